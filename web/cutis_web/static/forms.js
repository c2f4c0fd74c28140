// Forms whose data-api names the call that they make.

import { call, onSubmit } from "./api.js";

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

export function setUpApiForm(form) {
  const [method, url] = form.dataset.api.split(" ");
  // From the page as it came, since typing can start before this script has loaded.
  const pristine = form.cloneNode(true);
  pristine.reset();
  const shown = values(pristine);
  onSubmit(form, async () => {
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
    // Sending only what was edited keeps a colleague's edit of another field.
    const wanted = ([name, value]) => !("onlyChanges" in form.dataset) || value !== shown[name];
    const fields = Object.fromEntries(Object.entries(values(form)).filter(wanted));
    const inQuery = "inQuery" in form.dataset;
    const { secret } = await (inQuery ? call(method, `${url}?${new URLSearchParams(fields)}`) : call(method, url, fields));
    if (secret) {
      const dialog = document.querySelector("#secret");
      dialog.querySelector("code").textContent = secret;
      dialog.addEventListener("close", () => location.reload());
      dialog.showModal();
    } else if (form.dataset.next) {
      location.assign(form.dataset.next);
    } else {
      location.reload();
    }
  });
}

// So that a search's address, which people pass on, holds only what was asked.
export function dropEmptyFields(form) {
  form.addEventListener("formdata", ({ formData }) => {
    const [feature, least, most] = ["feature", "least", "most"].map((name) => formData.get(name));
    for (const name of ["feature", "least", "most"]) formData.delete(name);
    if (least) formData.set(`${feature}_min`, least);
    if (most) formData.set(`${feature}_max`, most);
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
}
