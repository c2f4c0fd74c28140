import { call, onSubmit } from "./api.js";
import { setUpUpload } from "./upload.js";
import { setUpViewer } from "./viewer.js";

function values(form) {
  const found = {};
  for (const field of form.querySelectorAll("[name]")) {
    if ("list" in field.dataset) {
      found[field.name] = [...(found[field.name] ?? []), ...(field.checked ? [field.value] : [])];
    } else {
      found[field.name] = field.type === "checkbox" ? field.checked : field.value.trim() || null;
    }
  }
  return found;
}

function setUpApiForm(form) {
  const [method, url] = form.dataset.api.split(" ");
  const shown = values(form);
  onSubmit(form, async () => {
    // Sending only what was edited keeps a colleague's edit of another field.
    const wanted = ([name, value]) => !("onlyChanges" in form.dataset) || value !== shown[name];
    await call(method, url, Object.fromEntries(Object.entries(values(form)).filter(wanted)));
    location.reload();
  });
}

async function watch(element) {
  const bar = element.querySelector("progress");
  const now = await call("GET", element.dataset.watch).catch(() => null);
  if (now && !(bar ? now.counts.pending : now.status === "pending")) return reloadWhenIdle();
  if (now && bar) {
    bar.max = Object.values(now.counts).reduce((sum, count) => sum + count);
    bar.value = bar.max - now.counts.pending;
    element.querySelector("[role=status]").textContent =
      `Analysed ${bar.value} of ${bar.max}. You can close this page; the work goes on.`;
  }
  setTimeout(() => watch(element), 500);
}

let edited = false;
document.addEventListener("input", () => (edited = true));

// Reloading would lose what the user is typing or uploading.
function reloadWhenIdle() {
  if (!edited) return location.reload();
  const link = Object.assign(document.createElement("a"), { href: "", textContent: "The results are ready: show them." });
  document.querySelector("[data-watch]").replaceChildren(link);
}

document.querySelectorAll("form[data-api]").forEach(setUpApiForm);
document.querySelectorAll("[data-watch]").forEach(watch);
document.querySelectorAll("#upload").forEach(setUpUpload);
document.querySelectorAll("#viewer").forEach(setUpViewer);
