// Sends a batch in small requests. Submitting again after a failure goes on where it stopped.

import { call, onSubmit } from "./api.js";

const REQUEST_FILES = 32;
const REQUEST_BYTES = 16 * 2 ** 20;

// Within a chosen folder, as the command line names files.
const pathOf = (file) => file.webkitRelativePath.split("/").slice(1).join("/") || file.name;

function* batches(files) {
  let batch = [];
  for (const file of files) {
    const bytes = batch.reduce((sum, one) => sum + one.size, file.size);
    if (batch.length && (batch.length === REQUEST_FILES || bytes > REQUEST_BYTES)) {
      yield batch;
      batch = [];
    }
    batch.push(file);
  }
  if (batch.length) yield batch;
}

async function sendFiles(studyUrl, batch, maxBytes) {
  if (batch[0].size > maxBytes) {
    const reason = `The file is larger than ${maxBytes / 2 ** 20} MB. Save a smaller copy.`;
    return call("POST", `${studyUrl}/refusals`, { refusals: [{ file: pathOf(batch[0]), reason }] });
  }
  const body = new FormData();
  for (const file of batch) {
    body.append("files", file, "file");
    body.append("paths", pathOf(file));
  }
  return call("POST", `${studyUrl}/images`, body);
}

function sendSheet(studyUrl, sheet, dateOrder) {
  const body = new FormData();
  body.append("sheet", sheet);
  if (dateOrder) body.append("date_order", dateOrder);
  return call("POST", `${studyUrl}/sheet`, body);
}

export function setUpUpload(form) {
  const { name, images, folder, sheet, date_order: dateOrder } = form.elements;
  const sending = form.querySelector("#sending");
  const [bar, status] = sending.children;
  const sentTo = new WeakMap();
  const warn = (event) => event.preventDefault();

  async function send() {
    const [table] = sheet.files;
    const isSheet = (file) => file.name === table?.name && file.size === table.size;
    const files = [...images.files, ...folder.files].filter((file) => !isSheet(file));
    if (!files.length && (!table || name.type !== "hidden")) throw new Error("Choose images or a folder first.");

    const study = await call("POST", form.dataset.studies, { name: name.value });
    const studyUrl = `${form.dataset.studies}/${study.id}`;
    const waiting = files.filter((file) => sentTo.get(file) !== study.id);
    const taken = [];
    sending.hidden = false;
    bar.max = files.length || 1;
    bar.value = files.length - waiting.length;
    for (const batch of batches(waiting)) {
      const { receipts } = await sendFiles(studyUrl, batch, Number(form.dataset.maxBytes));
      receipts.forEach(({ file, outcome }, index) =>
        outcome === "name taken" ? taken.push(file) : sentTo.set(batch[index], study.id));
      bar.value += batch.length;
      status.textContent = `Sent ${bar.value} of ${files.length}. Keep this page open.`;
    }
    status.textContent = files.length ? `${files.length - taken.length} of ${files.length} files are stored.` : "";
    if (taken.length) {
      throw new Error(`The study has other images under these names, so they were not stored: ${taken.slice(0, 10).join(", ")}. Rename them, or send them as another study.`);
    }
    const page = `/studies/${study.id}`;
    const applied = table && (await sendSheet(studyUrl, table, dateOrder.value));
    if (!applied?.unmatched) return page;
    const link = Object.assign(document.createElement("a"), { href: page, textContent: "Open the study." });
    status.append(` ${applied.matched} rows of the sheet were applied. ${applied.unmatched} name no file of this study, such as ${applied.first_unmatched.join(", ")}. `, link);
  }

  onSubmit(form, async () => {
    addEventListener("beforeunload", warn);
    const page = await send().finally(() => removeEventListener("beforeunload", warn));
    if (page) location.assign(page);
  });
}
