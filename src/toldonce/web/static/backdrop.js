// What makes a project a constellation: a nebula behind its stars, their dots, and its name above them.

import { frameOf } from "./layout.js";

const HUES = [228, 285, 185, 340, 35, 150, 255, 205];
const COARSENESS = 2; // a nebula has no detail, so it is painted small and stretched
const DOT_SIZES = { core: 1, hot: 0.95, warm: 0.7, cold: 0.45 };

export function clearedContext(canvas, width, height, resolution) {
  [canvas.width, canvas.height] = [width * resolution, height * resolution];
  // This asks for a canvas on the processor, which is far quicker for many small shapes where there is no GPU.
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(resolution, resolution);
  return context;
}

export class Backdrop {
  #nebulae = document.createElement("canvas");
  #canvas = document.getElementById("backdrop");

  constructor(renderer, constellations) {
    this.renderer = renderer;
    this.constellations = constellations;
    for (const [index, constellation] of constellations.entries()) {
      constellation.hue = HUES[index % HUES.length];
      constellation.label = document.getElementById("names").appendChild(document.createElement("button"));
      constellation.label.append(renderer.data.projects[constellation.project], document.createElement("small"));
      constellation.label.addEventListener("click", () => renderer.frame(constellation.members));
    }
    renderer.sigma.on("afterRender", () => this.#paint());
  }

  /** Update frames and counts for the stars that exist on the day shown. */
  count() {
    for (const constellation of this.constellations) {
      const existing = constellation.members.filter((star) => star.exists);
      constellation.frame = existing.length ? frameOf(existing, () => 0.8) : null;
      constellation.label.hidden = !constellation.frame;
      constellation.label.lastChild.textContent = existing.filter((star) => star.isShown).length.toLocaleString("en");
      constellation.label.style.color = `light-dark(hsl(${constellation.hue} 55% 36%), hsl(${constellation.hue} 80% 82%))`;
    }
  }

  /** Return the boxes where no star's name may go. */
  nameBoxes() {
    const stage = this.#canvas.getBoundingClientRect();
    return [
      ...this.constellations.map(({ label }) => label),
      ...document.querySelectorAll(".time, .zoom, #status"),
    ].map((element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return { left: left - stage.left, right: right - stage.left, top: top - stage.top, bottom: bottom - stage.top };
    });
  }

  #paint() {
    const { width, height } = this.renderer.sigma.getDimensions();
    if (Math.min(width, height) < COARSENESS) return;
    this.#paintNebulae(clearedContext(this.#nebulae, width, height, 1 / COARSENESS));
    const context = clearedContext(this.#canvas, width, height, 1);
    context.drawImage(this.#nebulae, 0, 0, width, height);
    this.#paintDots(context, width, height);
  }

  #paintDots(context, width, height) {
    const { data, shapedStars, colours, highlight } = this.renderer;
    const { x, y, scale } = this.renderer.projection();
    const isInView = (star) => x(star) > 0 && x(star) < width && y(star) > 0 && y(star) < height;
    const isDot = (star) => star.isShown && !shapedStars.has(star);
    const strength = highlight.stars ? 0.2 : 1;
    if (scale > 5) {
      Object.assign(context, { strokeStyle: colours.grew_from, globalAlpha: 0.3 * strength, lineWidth: 1 });
      for (const { source, target, isShown } of data.links) {
        if (!isShown || source.project !== target.project || !(isDot(source) || isDot(target)) || !isInView(source))
          continue;
        context.beginPath();
        context.moveTo(x(source), y(source));
        context.lineTo(x(target), y(target));
        context.stroke();
      }
    }
    const size = Math.min(Math.max(scale * 0.5, 1.7), 6);
    for (const [kind, stars] of Map.groupBy(
      data.stars.filter((star) => isDot(star) && isInView(star)),
      (star) => star.kind,
    )) {
      Object.assign(context, { fillStyle: colours[kind], globalAlpha: 0.8 * strength });
      for (const star of stars) {
        const side = size * (0.4 + 0.6 * DOT_SIZES[star.layer]);
        context.fillRect(x(star) - side / 2, y(star) - side / 2, side, side);
      }
    }
  }

  #paintNebulae(context) {
    const { sigma, isDark } = this.renderer;
    for (const { frame, hue, label } of this.constellations.filter(({ frame }) => frame)) {
      const [low, high] = [0, 1].map((end) => sigma.graphToViewport({ x: frame.x[end], y: frame.y[end] }));
      const [x, y] = [(low.x + high.x) / 2, (low.y + high.y) / 2];
      const radius = 0.62 * Math.hypot(high.x - low.x, high.y - low.y) + 20;
      const nebula = context.createRadialGradient(x, y, 0, x, y, radius);
      for (const [stop, strength] of [
        [0, 1],
        [0.35, 0.72],
        [0.7, 0.2],
        [1, 0],
      ]) {
        nebula.addColorStop(stop, `hsl(${hue} 75% ${isDark ? 48 : 62}% / ${strength * (isDark ? 0.25 : 0.17)})`);
      }
      context.fillStyle = nebula;
      context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      label.style.translate = `calc(${x}px - 50%) calc(${high.y}px - 100%)`;
    }
  }
}
