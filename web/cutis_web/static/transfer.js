// Sends a batch in small requests, and only what the study does not hold yet.

import { call, pause } from "./api.js";

const REQUEST_FILES = 32;
const REQUEST_BYTES = 16 * 2 ** 20;
const PART_BYTES = 8 * 2 ** 20;
const PAUSES = [1, 2, 4, 8, 15, 30];

async function sha256(blob) {
  const digest = await crypto.subtle.digest("SHA-256", await blob.arrayBuffer());
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Transfer {
  // `on` has sent(bytes), settled(receipt) and waiting(words).
  constructor(studyUrl, limits, signal, on) {
    Object.assign(this, { studyUrl, limits, signal, on });
  }

  async send(items) {
    const { files: held } = await this.call("GET", `${this.studyUrl}/files`);
    let batch = [];
    for (const item of items) {
      this.signal.throwIfAborted();
      const { file, path } = item;
      // Hashing needs HTTPS or localhost. Without it a zip goes whole, and the server tells what it has.
      const inParts = /\.zip$/i.test(path) && file.size && crypto.subtle;
      const limit = Number(inParts ? this.limits.maxZipBytes : this.limits.maxBytes);
      const known = Object.hasOwn(held, path.normalize()) && crypto.subtle && held[path.normalize()];
      if (file.size > limit) {
        await this.#refuse(item, `The file is larger than ${(limit / 2 ** 20).toLocaleString("en")} MB.`);
      } else if (!(await file.slice(0, 1).arrayBuffer().catch(() => null))) {
        await this.#refuse(item, "The file could not be read. It may have been moved or changed.");
      } else if (inParts) {
        await this.#sendZip(item);
      } else if (known) {
        this.#settle(item, { outcome: known === (await sha256(file)) ? "already stored" : "name taken" });
      } else {
        const bytes = batch.reduce((sum, one) => sum + one.file.size, file.size);
        if (batch.length === REQUEST_FILES || bytes > REQUEST_BYTES) await this.#sendFiles(batch.splice(0));
        batch.push(item);
      }
    }
    await this.#sendFiles(batch);
  }

  // Every call here is safe to repeat, so a dropped connection is waited out.
  async call(method, url, body) {
    for (const seconds of [...PAUSES, 0]) {
      try {
        return await call(method, url, body, this.signal);
      } catch (error) {
        if (!seconds || ![502, 503, 504].includes(error.status)) throw error;
        this.on.waiting(`The connection is interrupted. Trying again in ${seconds} s.`);
        await pause(1000 * seconds);
      }
    }
  }

  async #sendFiles(batch) {
    if (!batch.length) return;
    const body = new FormData();
    for (const { file, path } of batch) {
      body.append("files", file, "file");
      body.append("paths", path);
    }
    const { receipts } = await this.call("POST", `${this.studyUrl}/images`, body);
    batch.forEach((item, index) => this.#settle(item, receipts[index]));
  }

  async #sendZip({ file, path }) {
    const part = (number) => file.slice(number * PART_BYTES, (number + 1) * PART_BYTES);
    const offer = { file: path, parts: [] };
    while (offer.parts.length * PART_BYTES < file.size) {
      this.signal.throwIfAborted();
      this.on.waiting(`Checking ${path}: ${Math.round((100 * offer.parts.length * PART_BYTES) / file.size)}%.`);
      offer.parts.push(await sha256(part(offer.parts.length)));
    }
    const { id, missing } = await this.call("POST", `${this.studyUrl}/archives`, offer);
    this.on.sent(missing.reduce((left, number) => left - part(number).size, file.size), false);
    for (const number of missing) {
      const body = new FormData();
      body.append("part", part(number));
      await this.call("PUT", new URL(`../archives/${id}/parts/${number}`, new URL(this.studyUrl, location)), body);
      this.on.sent(part(number).size, true);
    }
    const after = await this.call("POST", `${this.studyUrl}/archives`, offer);
    if (after.missing.length) throw new Error(`${path} did not arrive whole. Upload again.`);
    this.on.settled({ file: path, outcome: missing.length ? "stored" : "already stored" });
  }

  async #refuse(item, reason) {
    await this.call("POST", `${this.studyUrl}/refusals`, { refusals: [{ file: item.path, reason }] });
    this.#settle(item, { outcome: "rejected", reason });
  }

  #settle({ file, path }, receipt) {
    this.on.sent(file.size, receipt.outcome === "stored");
    this.on.settled({ file: path, ...receipt });
  }
}
