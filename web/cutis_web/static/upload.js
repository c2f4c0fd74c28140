// The upload form. Uploading the same batch under the same name goes on where it stopped.

import { attempt, element, onSubmit, pause } from "./api.js";
import { fromDrop, fromInput, onlySheet, withoutCommonFolder } from "./batch.js";
import { Transfer } from "./transfer.js";

const MOST_LISTED = 200;
const WORDS = {
  "name taken": "not stored: the study has another image under this name",
  skipped: "skipped: a system file",
};

function timeLeft(seconds) {
  return seconds > 90 ? `About ${Math.round(seconds / 60)} minutes left.` : `About ${Math.ceil(seconds)} s left.`;
}

class Progress {
  receipts = [];
  #began = performance.now();
  #moved = 0;

  constructor(part, items) {
    [this.bar, this.status, this.list] = ["progress", "[role=status]", "ul"].map((one) => part.querySelector(one));
    this.files = items.length;
    this.bar.max = items.reduce((sum, { file }) => sum + file.size, 0) || 1;
    this.bar.value = 0;
    this.list.replaceChildren();
    part.hidden = false;
  }

  // `moved` is false for bytes that the study had already, which say nothing of the connection's speed.
  sent(bytes, moved) {
    this.bar.value += bytes;
    this.#moved += moved ? bytes : 0;
    const seconds = (((performance.now() - this.#began) / 1000) * (this.bar.max - this.bar.value)) / this.#moved;
    this.waiting(`Sent ${this.receipts.length} of ${this.files}. ${this.#moved ? timeLeft(seconds) : ""} Keep this page open.`);
  }

  settled(receipt) {
    this.receipts.push(receipt);
    const twin = receipt.same_as ? `, a duplicate of ${receipt.same_as.file} in ${receipt.same_as.study}` : "";
    const outcome = receipt.reason ?? WORDS[receipt.outcome] ?? receipt.outcome + twin;
    this.list.prepend(element("li", { textContent: `${receipt.file}: ${outcome}` }));
    this.list.children[MOST_LISTED]?.remove();
  }

  waiting(words) {
    this.status.textContent = words;
  }
}

export function setUpUpload(form) {
  const { name, method, images, folder, sheet, date_order: dateOrder } = form.elements;
  const [zone, stop] = [form.querySelector(".drop-zone"), form.querySelector("#stop")];
  let dropped = [];
  let running;
  const chosen = () => [...dropped, ...fromInput(images), ...fromInput(folder)];

  function showChosen() {
    const table = !sheet.files.length && onlySheet(chosen());
    if (table) {
      const holder = new DataTransfer();
      holder.items.add(table);
      sheet.files = holder.files;
    }
    zone.querySelector("output").value = `Files chosen: ${chosen().length.toLocaleString("en")}`;
  }

  async function send() {
    const [table] = sheet.files;
    const items = withoutCommonFolder(chosen().filter(({ file }) => !(file.name === table?.name && file.size === table.size)));
    if (!items.length && (!table || name.type !== "hidden")) throw new Error("Choose images, a folder or a zip first.");
    const progress = new Progress(form.querySelector("#sending"), items);
    const transfer = new Transfer(null, form.dataset, running.signal, progress);
    const study = await transfer.call("POST", form.dataset.studies, { name: name.value, method: method?.value });
    transfer.studyUrl = `${form.dataset.studies}/${study.id}`;
    await transfer.send(items);

    const taken = progress.receipts.filter(({ outcome }) => outcome === "name taken").map(({ file }) => file);
    progress.waiting(items.length ? `${items.length - taken.length} of ${items.length} files have arrived.` : "");
    if (taken.length) {
      throw new Error(`The study has other images under these names, so they were not stored: ${taken.slice(0, 10).join(", ")}. Rename them, or send them as another study.`);
    }
    const page = `/studies/${study.id}`;
    const applied = table && (await sendSheet(transfer, table, dateOrder.value, progress));
    if (!applied?.unmatched) return page;
    progress.waiting(`The sheet was applied to ${applied.matched} of the files. ${applied.unmatched} of its rows matched no file of this study, such as ${applied.first_unmatched.join(", ")}. `);
    progress.status.append(element("a", { href: page, textContent: "Open the study." }));
  }

  for (const input of [images, folder]) input.addEventListener("change", showChosen);
  // On the whole page, since a file dropped beside the zone would replace the page.
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
    });
  }
  addEventListener("drop", ({ dataTransfer }) => {
    form.closest("details")?.setAttribute("open", "");
    attempt(form, async () => {
      dropped = [...dropped, ...(await fromDrop(dataTransfer))];
      showChosen();
    });
  });
  form.addEventListener("reset", () => (dropped = []));
  stop.addEventListener("click", () => running.abort(new Error("Stopped. Upload again to go on where it stopped.")));
  onSubmit(form, async () => {
    running = new AbortController();
    stop.hidden = false;
    addEventListener("beforeunload", (event) => event.preventDefault(), running);
    const page = await send().finally(() => {
      stop.hidden = true;
      running.abort();
    });
    if (page) location.assign(page);
  });
}

async function sendSheet(transfer, sheet, dateOrder, progress) {
  while ((await transfer.call("GET", transfer.studyUrl)).unpacking) {
    progress.waiting("The sheet is applied once the zip is unpacked. Keep this page open.");
    await pause(500);
  }
  const body = new FormData();
  body.append("sheet", sheet);
  if (dateOrder) body.append("date_order", dateOrder);
  return transfer.call("POST", `${transfer.studyUrl}/sheet`, body);
}
