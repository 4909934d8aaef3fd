// One value over time. The SVG is 100 by 100 units and stretches to its box.

import { byId, fill } from "./dom.js";
import { clock, compact } from "./format.js";

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= value) * unit;
}

export class Chart {
  #root;
  #format;
  #points = [];
  #pointer = null; // From 0 to 100.

  constructor(root, format) {
    this.#root = root;
    this.#format = format;
    root.append(byId("chart").content.cloneNode(true));
    const svg = root.querySelector("svg");
    svg.onpointermove = svg.onpointerdown = (event) => {
      const box = svg.getBoundingClientRect();
      this.#pointAt((100 * (event.clientX - box.left)) / box.width);
    };
    svg.onpointerleave = () => this.#pointAt(null);
  }

  draw(now, times, values) {
    const top = roundUp(Math.max(...values, 0) || 1);
    const span = times.at(-1) - times[0] || 1;
    const points = times.map((time, index) => ({
      x: (100 * (time - times[0])) / span,
      y: 100 - (100 * values[index]) / top,
      when: clock(new Date(time * 1000)),
      value: values[index],
    }));
    const line = points.map(({ x, y }) => `${x.toFixed(2)},${y.toFixed(2)}`).join(" ");
    this.#root.querySelector("polyline").setAttribute("points", line);
    this.#root.querySelector("polygon").setAttribute("points", line && `0,100 ${line} 100,100`);
    fill(this.#root, {
      now: this.#format(now),
      top: compact(top),
      middle: compact(top / 2),
      start: points[0]?.when ?? "",
      end: points.at(-1)?.when ?? "",
    });
    this.#points = points;
    this.#pointAt(this.#pointer);
  }

  #pointAt(x) {
    this.#pointer = x;
    const point = x === null ? null : (this.#points.find((p) => p.x >= x) ?? this.#points.at(-1));
    this.#root.querySelector(".cursor").setAttribute("d", point ? `M${point.x},0V100` : "");
    fill(this.#root, { reading: point ? `${this.#format(point.value)} at ${point.when}` : "" });
  }
}
