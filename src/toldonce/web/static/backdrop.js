// What makes a project a constellation: a nebula behind its stars, their dust, and its name above them.

import { frameOf } from "./layout.js";

const HUES = [228, 285, 185, 340, 35, 150, 255, 205];
const COARSENESS = 2; // a nebula has no detail, so it is painted small and stretched
const DUST_SIZES = { core: 1, hot: 0.95, warm: 0.7, cold: 0.45 };

export function clearedPen(canvas, width, height, fineness) {
  [canvas.width, canvas.height] = [width * fineness, height * fineness];
  // This asks for a canvas on the processor, which is far quicker for many small shapes where there is no GPU.
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(fineness, fineness);
  return pen;
}

export class Backdrop {
  #nebulae = document.createElement("canvas");
  #canvas = document.getElementById("backdrop");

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

  /** Where no star's name may go. */
  nameBoxes() {
    const stage = this.#canvas.getBoundingClientRect();
    return [
      ...this.constellations.map((each) => each.label),
      ...document.querySelectorAll(".time, .zoom, #status"),
    ].map((element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return { left: left - stage.left, right: right - stage.left, top: top - stage.top, bottom: bottom - stage.top };
    });
  }

  #paint() {
    const { width, height } = this.chart.sigma.getDimensions();
    if (Math.min(width, height) < COARSENESS) return;
    this.#paintNebulae(clearedPen(this.#nebulae, width, height, 1 / COARSENESS));
    const pen = clearedPen(this.#canvas, width, height, 1);
    pen.drawImage(this.#nebulae, 0, 0, width, height);
    this.#paintDust(pen, width, height);
  }

  #paintDust(pen, width, height) {
    const { sky, signed, colours, lit } = this.chart;
    const { x, y, scale } = this.chart.projection();
    const isInView = (star) => x(star) > 0 && x(star) < width && y(star) > 0 && y(star) < height;
    const isDust = (star) => star.isShown && !signed.has(star);
    const strength = lit.stars ? 0.2 : 1;
    if (scale > 5) {
      Object.assign(pen, { strokeStyle: colours.grew_from, globalAlpha: 0.3 * strength, lineWidth: 1 });
      for (const { source, target, isShown } of sky.links) {
        if (!isShown || source.project !== target.project || !(isDust(source) || isDust(target)) || !isInView(source))
          continue;
        pen.beginPath();
        pen.moveTo(x(source), y(source));
        pen.lineTo(x(target), y(target));
        pen.stroke();
      }
    }
    const size = Math.min(Math.max(scale * 0.5, 1.7), 6);
    for (const [kind, stars] of Map.groupBy(
      sky.stars.filter((star) => isDust(star) && isInView(star)),
      (star) => star.kind,
    )) {
      Object.assign(pen, { fillStyle: colours[kind], globalAlpha: 0.8 * strength });
      for (const star of stars) {
        const side = size * (0.4 + 0.6 * DUST_SIZES[star.layer]);
        pen.fillRect(x(star) - side / 2, y(star) - side / 2, side, side);
      }
    }
  }

  #paintNebulae(pen) {
    const { sigma, isDark } = this.chart;
    for (const { frame, hue, label } of this.constellations.filter((each) => each.frame)) {
      const [low, high] = [0, 1].map((end) => sigma.graphToViewport({ x: frame.x[end], y: frame.y[end] }));
      const [x, y] = [(low.x + high.x) / 2, (low.y + high.y) / 2];
      const radius = 0.62 * Math.hypot(high.x - low.x, high.y - low.y) + 20;
      const nebula = pen.createRadialGradient(x, y, 0, x, y, radius);
      for (const [stop, strength] of [
        [0, 1],
        [0.35, 0.72],
        [0.7, 0.2],
        [1, 0],
      ]) {
        nebula.addColorStop(stop, `hsl(${hue} 75% ${isDark ? 48 : 62}% / ${strength * (isDark ? 0.25 : 0.17)})`);
      }
      pen.fillStyle = nebula;
      pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      label.style.translate = `calc(${x}px - 50%) calc(${high.y}px - 100%)`;
    }
  }
}
