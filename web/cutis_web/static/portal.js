import { call, element } from "./api.js";
import { dropEmptyFields, setUpApiForm } from "./forms.js";
import { setUpHistogram } from "./histogram.js";
import { setUpReview } from "./review.js";
import { setUpUpload } from "./upload.js";
import { setUpViewer } from "./viewer.js";

async function watch(part, wait = 100) {
  const bar = part.querySelector("progress");
  const now = await call("GET", part.dataset.watch).catch(() => null);
  if (now && !(bar ? now.counts.pending : now.status === "pending")) return reloadWhenIdle();
  if (now && bar) {
    bar.max = Object.values(now.counts).reduce((sum, count) => sum + count);
    bar.value = bar.max - now.counts.pending;
    const doing = now.unpacking ? "Unpacking a zip." : `Analysed ${bar.value} of ${bar.max}.`;
    part.querySelector("[role=status]").textContent = `${doing} You can close this page; the work goes on.`;
  }
  setTimeout(() => watch(part, Math.min(1.5 * wait, bar ? 1000 : 5000)), wait);
}

let edited = false;
for (const kind of ["input", "drop", "submit"]) document.addEventListener(kind, () => (edited = true));

// Reloading would lose what the user is typing or uploading.
function reloadWhenIdle() {
  if (!edited) return location.reload();
  const link = element("a", { href: "", textContent: "The results are ready: show them." });
  document.querySelector("[data-watch]").replaceChildren(link);
}

const SET_UP = {
  "form[data-api]": setUpApiForm,
  "form[role=search]": dropEmptyFields,
  "[data-watch]": (part) => watch(part),
  "#upload": setUpUpload,
  "#viewer": setUpViewer,
  "#reviewing": setUpReview,
  "#histogram": setUpHistogram,
};
for (const [selector, setUp] of Object.entries(SET_UP)) document.querySelectorAll(selector).forEach(setUp);
