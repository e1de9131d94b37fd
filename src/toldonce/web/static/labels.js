// The names beside the stars. The brightest choose first, and no name covers another, or a star.

import { clearedPen } from "./backdrop.js";

const LINE = 15;
const MOST_TRIED = 150;
const SCREEN_FOR_A_NAME = 20_000; // square pixels
const UNNAMED = new Set(["episode", "failure", "correction"]); // their names are made by machine
const LONGEST = 30;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const boxAround = (x, y, across, up) => ({ left: x - across, right: x + across, top: y - up, bottom: y + up, x, y });

export class Labels {
  #canvas = document.getElementById("labels");
  #family = getComputedStyle(this.#canvas).fontFamily;
  #hovered = null;

  constructor(chart) {
    this.chart = chart;
    chart.sigma.on("afterRender", () => this.#paint());
  }

  hover(star) {
    if (star === this.#hovered) return;
    this.#hovered = star;
    this.#paint();
  }

  #paint() {
    const { lit, colours, signed, sigma, backdrop } = this.chart;
    const { x, y } = this.chart.projection();
    const { width, height } = sigma.getDimensions();
    const pen = clearedPen(this.#canvas, width, height, devicePixelRatio);
    Object.assign(pen, {
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
      lineWidth: 3,
      strokeStyle: colours.halo,
    });
    const radius = (star) =>
      this.chart.starPixels() * this.chart.sizeOf(star) * (star.layer === "core" || star === lit.chosen ? 0.85 : 0.6);
    const stars = [...signed].filter(
      (star) => (lit.stars?.has(star) ?? true) && x(star) > 0 && x(star) < width && y(star) > 0 && y(star) < height,
    );
    const taken = stars
      .filter((star) => star.kind !== "episode" && radius(star) > 3)
      .map((star) => boxAround(x(star), y(star), radius(star), radius(star)));
    taken.push(...backdrop.nameBoxes());
    const isFree = (box) =>
      box.left > 0 && box.right < width && box.top > 0 && !taken.some((other) => overlap(box, other));
    const write = (text, box, colour) => {
      taken.push(box);
      pen.fillStyle = colour;
      pen.strokeText(text, box.x, box.y);
      pen.fillText(text, box.x, box.y);
    };
    const spotsFor = (star, text) => {
      const [half, gap] = [pen.measureText(text).width / 2 + 1, radius(star) + 3];
      const [aside, above] = [gap + half, gap + LINE / 2 - 2];
      const shifts = [
        [aside, 0],
        [-aside, 0],
        [0, above],
        [0, -above],
        [half, above],
        [-half, above],
        [half, -above],
        [-half, -above],
      ];
      return shifts.map(([right, down]) => boxAround(x(star) + right, y(star) + down, half, LINE / 2));
    };

    pen.font = `${lit.stars ? 13 : 11.5}px ${this.#family}`;
    let room = lit.stars ? MOST_TRIED : (width * height) / SCREEN_FOR_A_NAME / (this.chart.starPixels() < 6 ? 4 : 1);
    for (const star of stars.slice(0, MOST_TRIED)) {
      const step = lit.trail.indexOf(star) + 1;
      const insists = step || star === lit.chosen;
      if (!insists && (room < 1 || star.kind === "episode" || (!lit.stars && UNNAMED.has(star.kind)))) continue;
      const text =
        (step ? `${step}. ` : "") + (star.name.length > LONGEST ? `${star.name.slice(0, LONGEST - 1)}…` : star.name);
      const spots = spotsFor(star, text);
      const spot = spots.find(isFree) ?? (insists && spots[0]);
      if (!spot) continue;
      write(text, spot, lit.stars || star.layer === "core" ? colours.text : colours.quiet);
      room--;
    }

    pen.font = `italic 11px ${this.#family}`;
    for (const { source, target, type, isShown } of lit.trail.length
      ? []
      : (lit.chosen?.links.slice(0, MOST_TRIED) ?? [])) {
      if (!isShown || source.project !== target.project || source.kind === "episode") continue;
      const text = this.chart.sky.strokes[type].forwards;
      const box = boxAround(
        (x(source) + x(target)) / 2,
        (y(source) + y(target)) / 2,
        pen.measureText(text).width / 2,
        5,
      );
      if (isFree(box)) write(text, box, colours[type]);
    }

    if (this.#hovered?.isShown) {
      const text = `${this.#hovered.name} · ${this.#hovered.kind}`;
      pen.font = `bold 13px ${this.#family}`;
      const spots = spotsFor(this.#hovered, text);
      Object.assign(pen, { lineWidth: 12, strokeStyle: colours.halo.slice(0, 7) });
      write(text, spots[spots[0].right < width ? 3 : 7], colours.text);
    }
  }
}
