// What makes a project a constellation: a nebula behind its stars, and its name above them.

import { frameOf } from "./layout.js";

const HUES = [228, 285, 185, 340, 35, 150, 255, 205];
const COARSENESS = 4; // a nebula has no detail, so it is painted small and stretched

export class Backdrop {
  #canvas = document.getElementById("nebulae");

  constructor(chart, constellations) {
    this.chart = chart;
    this.constellations = constellations;
    for (const [index, each] of constellations.entries()) {
      each.hue = HUES[index % HUES.length];
      each.label = document.getElementById("names").appendChild(document.createElement("button"));
      each.label.append(chart.sky.projects[each.project], document.createElement("small"));
      each.label.addEventListener("click", () => chart.frame(each.members));
    }
    chart.sigma.on("afterRender", () => this.#paint());
    this.count();
  }

  /** Follow the stars that exist on the day shown. */
  count() {
    for (const each of this.constellations) {
      const existing = each.members.filter((star) => star.exists);
      each.frame = existing.length ? frameOf(existing, () => 0.8) : null;
      each.label.hidden = !each.frame;
      each.label.lastChild.textContent = existing.filter((star) => star.isShown).length.toLocaleString("en");
      each.label.style.color = `light-dark(hsl(${each.hue} 55% 36%), hsl(${each.hue} 80% 82%))`;
    }
  }

  #paint() {
    const { sigma, isDark } = this.chart;
    const { width, height } = sigma.getDimensions();
    [this.#canvas.width, this.#canvas.height] = [width / COARSENESS, height / COARSENESS];
    const pen = this.#canvas.getContext("2d");
    pen.scale(1 / COARSENESS, 1 / COARSENESS);
    for (const { frame, hue, label } of this.constellations.filter((each) => each.frame)) {
      const [low, high] = [0, 1].map((end) => sigma.graphToViewport({ x: frame.x[end], y: frame.y[end] }));
      const [x, y] = [(low.x + high.x) / 2, (low.y + high.y) / 2];
      const radius = 0.62 * Math.hypot(high.x - low.x, high.y - low.y) + 20;
      const nebula = pen.createRadialGradient(x, y, 0, x, y, radius);
      for (const [stop, strength] of [[0, 1], [0.35, 0.72], [0.7, 0.2], [1, 0]]) {
        nebula.addColorStop(stop, `hsl(${hue} 75% ${isDark ? 48 : 62}% / ${strength * (isDark ? 0.25 : 0.17)})`);
      }
      pen.fillStyle = nebula;
      pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      label.style.translate = `calc(${x}px - 50%) calc(${high.y}px - 100%)`;
    }
  }
}
