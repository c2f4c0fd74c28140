// The files that a user chose or dropped, each with its path.

const SHEET = /\.(csv|tsv|xlsx?|ods)$/i;

export const fromInput = (input) =>
  [...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

export async function fromDrop(transfer) {
  // The items are gone after the first await.
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return fromInput(transfer);
  const found = [];
  async function walk(entry, path) {
    if (entry.isFile) return found.push({ path, file: await new Promise((...settle) => entry.file(...settle)) });
    const reader = entry.createReader();
    // A reader gives a hundred entries at a time.
    for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
      for (const child of some) await walk(child, path ? `${path}/${child.name}` : child.name);
    }
  }
  for (const entry of entries) await walk(entry, entry.name);
  return found;
}

// A batch that is one folder is named from inside it.
export function withoutCommonFolder(items) {
  const tops = new Set(items.map(({ path }) => path.slice(0, path.indexOf("/") + 1)));
  const [top] = tops;
  return tops.size === 1 ? items.map(({ file, path }) => ({ file, path: path.slice(top.length) })) : items;
}

// A batch's one table is its metadata sheet.
export function onlySheet(items) {
  const sheets = items.filter(({ file }) => SHEET.test(file.name) && !/^(\.|~\$)/.test(file.name));
  return sheets.length === 1 ? sheets[0].file : null;
}
