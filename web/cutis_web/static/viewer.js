// The image page's views, calibration by two clicks, and picking one of several lesions.

import { attempt, call, onSubmit } from "./api.js";
import { press, Stage } from "./stage.js";

export function setUpViewer(viewer) {
  const stage = new Stage(viewer);
  const { width, height } = viewer.querySelector(".sheet svg").viewBox.baseVal;
  const onClick = (action) =>
    stage.sheet.addEventListener("click", (event) => stage.dragged || action(stage.point(event, width, height)));
  const buttons = viewer.querySelectorAll("[data-picture]");
  for (const button of buttons) {
    button.addEventListener("click", () => {
      stage.show(button.dataset.picture);
      viewer.querySelector("figcaption").textContent = button.dataset.caption;
      press(buttons, button);
    });
  }
  const ruler = viewer.querySelector("#ruler");
  if (!ruler) return;
  setUpRuler(ruler, viewer.querySelector(".sheet polyline"), onClick);
  onClick(([x, y]) => {
    if (ruler.open || !viewer.querySelector(".active[data-view=regions]")) return;
    attempt(viewer, async () => {
      await call("POST", viewer.dataset.pick, { x, y, mask_version: viewer.dataset.version });
      location.reload();
    });
  });
}

function setUpRuler(ruler, line, onClick) {
  let points = [];
  onClick((point) => {
    if (!ruler.open) return;
    points = points.length === 1 ? [points[0], point] : [point];
    line.setAttribute("points", [points[0], points.at(-1)].join(" "));
  });
  const form = ruler.querySelector("form");
  onSubmit(form, async () => {
    if (points.length < 2) throw new Error("Click two marks in the picture first.");
    const [start, end] = points;
    await call("PUT", form.dataset.url, { start, end, millimetres: form.elements.millimetres.valueAsNumber });
    location.reload();
  });
}
