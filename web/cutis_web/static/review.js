// Approve, reject or correct one outline. Every button has its key, in aria-keyshortcuts.

import { attempt, call } from "./api.js";
import { Editor } from "./editor.js";
import { press, Stage } from "./stage.js";

export function setUpReview(panel) {
  const { image, imageUrl, reviewsUrl, maskUrl, correctionUrl, photo, outline, next } = panel.dataset;
  const stage = new Stage(panel);
  const editor = new Editor(stage);
  const tools = panel.querySelectorAll("[data-tool]");
  const size = panel.querySelector("#size");
  let version = panel.dataset.version;

  function setEditing(editing) {
    panel.querySelector("#judging").hidden = editing;
    panel.querySelector("#editing").hidden = !editing;
    stage.show(editing ? photo : outline);
  }

  async function judge(verdict) {
    await call("POST", reviewsUrl, { image_id: image, mask_version: panel.dataset.version, verdict });
    location.assign(next);
  }

  async function save() {
    const body = new FormData();
    body.append("mask", await editor.png());
    body.append("mask_version", version);
    try {
      await call("POST", correctionUrl, body);
    } catch (error) {
      if (error.status !== 409) throw error;
      const now = await call("GET", imageUrl);
      version = now.mask_version;
      panel.querySelector("#theirs").hidden = false;
      throw new Error(`${now.reviewer ?? "A new analysis"} changed this outline while you were drawing. Your drawing is still here. Save again to make it the newest version; theirs stays in the history.`);
    }
    editor.close();
    location.assign(next);
  }

  const actions = {
    approve: () => judge("approved"),
    reject: () => judge("rejected"),
    outline: () => stage.show(stage.source === photo ? outline : photo),
    async correct() {
      await editor.open(maskUrl);
      tools[0].click();
      setEditing(true);
    },
    undo: () => editor.undo(),
    clear: () => editor.clear(),
    save,
    discard() {
      if (editor.changed && !confirm("Discard your drawing?")) return;
      editor.close();
      setEditing(false);
    },
  };
  for (const button of panel.querySelectorAll("[data-do]")) {
    button.addEventListener("click", () => attempt(panel, actions[button.dataset.do]));
  }
  for (const tool of tools) {
    tool.addEventListener("click", () => {
      editor.choose(tool.dataset.tool);
      press(tools, tool);
    });
  }
  size?.addEventListener("input", () => (editor.radius = size.valueAsNumber));

  addEventListener("keydown", (event) => {
    // A held key must not approve one unseen image after another.
    if (event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z")) return;
    if (size && "[]".includes(event.key)) size.valueAsNumber += event.key === "]" ? 2 : -2;
    if (size) editor.radius = size.valueAsNumber;
    const wanted = (button) => button.ariaKeyShortcuts.toLowerCase() === event.key.toLowerCase() && button.checkVisibility();
    [...panel.querySelectorAll("[aria-keyshortcuts]")].find(wanted)?.click();
  });
  addEventListener("beforeunload", (event) => editor.changed && event.preventDefault());
  if (location.hash === "#correct" && size) attempt(panel, actions.correct);
}
