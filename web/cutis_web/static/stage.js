// A picture that can be zoomed and moved, by mouse, touch and keyboard.

const MOST_ZOOM = 12;
const ARROWS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };

export class Stage {
  zoom = 1;
  #left = 0;
  #top = 0;
  // Off while a tool takes the pointer.
  movable = true;
  // Whether the last press was a drag, and so no click on the picture.
  dragged = false;

  constructor(part) {
    this.frame = part.querySelector(".stage");
    this.sheet = this.frame.querySelector(".sheet");
    this.picture = this.sheet.querySelector("img");
    this.source = this.picture.src;
    for (const button of part.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoomBy(Number(button.dataset.zoom)));
    }
    this.frame.addEventListener("wheel", (event) => {
      if (this.zoom === 1 && event.deltaY > 0) return;
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, event);
    });
    this.frame.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS) || this.zoom === 1) return;
      event.preventDefault();
      this.#move(...ARROWS[event.key]);
    });
    this.frame.addEventListener("pointerdown", (event) => this.movable && this.#drag(event));
  }

  show(source) {
    this.source = source;
    const wanted = new URL(this.zoom > 1.3 ? `${source}&large=true` : source, location).href;
    if (this.picture.src !== wanted) this.picture.src = wanted;
  }

  // Where the pointer is, on a grid of this size laid over the picture.
  point({ clientX, clientY }, width, height) {
    const box = this.sheet.getBoundingClientRect();
    return [((clientX - box.left) / box.width) * width, ((clientY - box.top) / box.height) * height];
  }

  zoomBy(factor, pointer) {
    const box = this.frame.getBoundingClientRect();
    const [x, y] = pointer ? [pointer.clientX - box.left, pointer.clientY - box.top] : [box.width / 2, box.height / 2];
    const growth = Math.min(MOST_ZOOM, Math.max(1, this.zoom * factor)) / this.zoom;
    this.zoom *= growth;
    this.#move((this.#left - x) * (growth - 1), (this.#top - y) * (growth - 1));
    this.frame.classList.toggle("zoomed", this.zoom > 1);
    this.show(this.source);
  }

  #move(across, down) {
    const within = (offset, side) => Math.min(0, Math.max(side * (1 - this.zoom), offset));
    this.#left = within(this.#left + across, this.frame.clientWidth);
    this.#top = within(this.#top + down, this.frame.clientHeight);
    this.sheet.style.transform = `translate(${this.#left}px, ${this.#top}px) scale(${this.zoom})`;
  }

  #drag(start) {
    let last = start;
    this.dragged = false;
    follow(start, (event) => {
      this.dragged ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
      this.#move(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    });
  }
}

// Calls `moved` until this pointer is lifted. A second finger, or a resting palm, is ignored.
export function follow(start, moved) {
  const held = new AbortController();
  const own = (action) => (event) => event.pointerId === start.pointerId && action(event);
  addEventListener("pointermove", own(moved), held);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, own(() => held.abort()), held);
}

export function press(buttons, chosen) {
  for (const button of buttons) button.ariaPressed = button.classList.toggle("active", button === chosen);
}
