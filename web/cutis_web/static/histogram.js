// The spread of one value in a selection. Each bar narrows the search to its range.

import { attempt, call, element } from "./api.js";

const short = (value) => Number(value.toPrecision(3)).toLocaleString("en");

export function setUpHistogram(panel) {
  const choice = panel.querySelector("select");
  async function draw() {
    const url = new URL(panel.dataset.url, location);
    url.searchParams.set("of", choice.value);
    const { edges, counts, sampled } = await call("GET", url);
    const bars = counts.map((count, index) => {
      const narrowed = new URL(location);
      narrowed.searchParams.delete("after");
      narrowed.searchParams.set(`${choice.value}_min`, edges[index]);
      narrowed.searchParams.set(`${choice.value}_max`, edges[index + 1]);
      const title = `${short(edges[index])} to ${short(edges[index + 1])}: ${count}`;
      const bar = element("a", { href: narrowed, title, ariaLabel: title });
      bar.style.setProperty("--height", `${(100 * count) / Math.max(...counts)}%`);
      return bar;
    });
    panel.querySelector(".bars").replaceChildren(...bars);
    const total = counts.reduce((sum, count) => sum + count, 0).toLocaleString("en");
    const words = counts.length
      ? [short(edges[0]), `${sampled ? "The newest " : "Images: "}${total}`, short(edges.at(-1))]
      : ["No image here has this value."];
    panel.querySelector(".axis").replaceChildren(...words.map((textContent) => element("span", { textContent })));
  }
  choice.addEventListener("change", () => attempt(panel, draw));
  attempt(panel, draw);
}
