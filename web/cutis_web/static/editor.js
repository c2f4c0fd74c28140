// Draws on a mask, at the size at which it is stored and measured.

import { follow } from "./stage.js";

const INK = [0, 229, 255];
const MOST_UNDONE = 50;

export class Editor {
  tool = "brush";
  radius = 12;
  #earlier = [];
  #corners = [];

  constructor(stage) {
    this.stage = stage;
    this.canvas = stage.sheet.querySelector("canvas");
    this.guide = stage.sheet.querySelector("svg");
    this.pen = this.canvas.getContext("2d", { willReadFrequently: true });
    stage.sheet.addEventListener("pointerdown", (event) => event.isPrimary && !event.button && this.#press(event));
    stage.sheet.addEventListener("pointermove", (event) => this.#hover(event));
    stage.sheet.addEventListener("dblclick", () => this.closePolygon());
  }

  get changed() {
    return this.#earlier.length > 0 || this.#corners.length > 0;
  }

  get drawingPolygon() {
    return this.#corners.length > 0;
  }

  async open(maskUrl) {
    const mask = new Image();
    mask.src = maskUrl;
    await mask.decode();
    Object.assign(this.canvas, { width: mask.width, height: mask.height });
    this.guide.setAttribute("viewBox", `0 0 ${mask.width} ${mask.height}`);
    this.pen.drawImage(mask, 0, 0);
    const pixels = this.#snapshot();
    for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set([...INK, pixels.data[at]], at);
    this.pen.putImageData(pixels, 0, 0);
    Object.assign(this.pen, { fillStyle: `rgb(${INK})`, strokeStyle: `rgb(${INK})`, lineCap: "round" });
    this.#earlier = [];
    this.#trace([]);
    this.canvas.hidden = false;
  }

  close() {
    this.#earlier = [];
    this.#trace([]);
    this.canvas.hidden = this.stage.movable = true;
  }

  choose(tool) {
    this.closePolygon();
    this.tool = tool;
    this.stage.movable = tool === "move";
  }

  undo() {
    if (this.drawingPolygon) this.#trace(this.#corners.slice(0, -1));
    else if (this.#earlier.length) this.pen.putImageData(this.#earlier.pop(), 0, 0);
  }

  clear() {
    this.#remember();
    this.pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
  }

  closePolygon() {
    if (this.#corners.length > 2) {
      this.#remember();
      this.pen.globalCompositeOperation = "source-over";
      this.pen.fill(new Path2D(`M${this.#corners.join("L")}Z`));
    }
    this.#trace([]);
  }

  png() {
    this.closePolygon();
    return new Promise((resolve) => this.canvas.toBlob(resolve));
  }

  #press(start) {
    if (this.canvas.hidden || this.tool === "move") return;
    let last = this.#point(start);
    if (this.tool === "polygon") {
      const [first] = this.#corners;
      const closes = this.#corners.length > 2 && Math.hypot(first[0] - last[0], first[1] - last[1]) < 8 / this.stage.zoom;
      return closes ? this.closePolygon() : this.#trace([...this.#corners, last]);
    }
    this.#remember();
    this.pen.globalCompositeOperation = this.tool === "eraser" ? "destination-out" : "source-over";
    this.pen.lineWidth = 2 * this.radius;
    const stroke = (event) => {
      const next = this.#point(event);
      // A line of no length would leave no mark.
      this.pen.stroke(new Path2D(`M${last}L${next}l0.01,0`));
      last = next;
    };
    stroke(start);
    follow(start, stroke);
  }

  #hover(event) {
    const [cx, cy] = this.#point(event);
    const r = !this.canvas.hidden && ["brush", "eraser"].includes(this.tool) ? this.radius : 0;
    for (const [name, value] of Object.entries({ cx, cy, r })) this.guide.querySelector("circle").setAttribute(name, value);
  }

  #trace(corners) {
    this.#corners = corners;
    this.guide.querySelector("polyline").setAttribute("points", [...corners.slice(0, 1), ...corners].join(" "));
  }

  #remember() {
    this.#earlier = [...this.#earlier.slice(-MOST_UNDONE), this.#snapshot()];
  }

  #snapshot() {
    return this.pen.getImageData(0, 0, this.canvas.width, this.canvas.height);
  }

  #point(event) {
    return this.stage.point(event, this.canvas.width, this.canvas.height);
  }
}
