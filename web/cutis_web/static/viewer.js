// The image page's views, and calibration by two clicks.

import { call, onSubmit } from "./api.js";

export function setUpViewer(viewer) {
  const picture = viewer.querySelector(".stage img");
  const buttons = viewer.querySelectorAll("[data-picture]");
  for (const button of buttons) {
    button.addEventListener("click", () => {
      picture.src = button.dataset.picture;
      viewer.querySelector("figcaption").textContent = button.dataset.caption;
      for (const other of buttons) other.ariaPressed = other.classList.toggle("active", other === button);
    });
  }
  const ruler = viewer.querySelector("#ruler");
  if (ruler) setUpRuler(ruler, picture, viewer.querySelector(".stage svg"));
}

function setUpRuler(ruler, picture, overlay) {
  let points = [];
  picture.addEventListener("click", (event) => {
    if (!ruler.open) return;
    // The overlay's coordinates are the original's pixels.
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(overlay.getScreenCTM().inverse());
    points = points.length === 1 ? [points[0], [x, y]] : [[x, y]];
    overlay.firstElementChild.setAttribute("points", [points[0], points.at(-1)].join(" "));
  });
  const form = ruler.querySelector("form");
  onSubmit(form, async () => {
    if (points.length < 2) throw new Error("Click two marks in the picture first.");
    const [start, end] = points;
    await call("PUT", form.dataset.url, { start, end, millimetres: form.elements.millimetres.valueAsNumber });
    location.reload();
  });
}
