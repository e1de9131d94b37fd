// The names beside the stars. The brightest choose first, and no name covers another, or a star.

import { clearedContext } from "./backdrop.js";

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

  constructor(renderer) {
    this.renderer = renderer;
    renderer.sigma.on("afterRender", () => this.#paint());
  }

  hover(star) {
    if (star === this.#hovered) return;
    this.#hovered = star;
    this.#paint();
  }

  #paint() {
    const { highlight, colours, shapedStars, sigma, backdrop } = this.renderer;
    const { x, y } = this.renderer.projection();
    const { width, height } = sigma.getDimensions();
    const context = clearedContext(this.#canvas, width, height, devicePixelRatio);
    Object.assign(context, {
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
      lineWidth: 3,
      strokeStyle: colours.halo,
    });
    const radius = (star) =>
      this.renderer.starPixels() *
      this.renderer.sizeOf(star) *
      (star.layer === "core" || star === highlight.chosen ? 0.85 : 0.6);
    const stars = [...shapedStars].filter(
      (star) =>
        (highlight.stars?.has(star) ?? true) && x(star) > 0 && x(star) < width && y(star) > 0 && y(star) < height,
    );
    const taken = stars
      .filter((star) => star.kind !== "episode" && radius(star) > 3)
      .map((star) => boxAround(x(star), y(star), radius(star), radius(star)));
    taken.push(...backdrop.nameBoxes());
    const isFree = (box) =>
      box.left > 0 && box.right < width && box.top > 0 && !taken.some((other) => overlap(box, other));
    const write = (text, box, colour) => {
      taken.push(box);
      context.fillStyle = colour;
      context.strokeText(text, box.x, box.y);
      context.fillText(text, box.x, box.y);
    };
    const spotsFor = (star, text) => {
      const [half, gap] = [context.measureText(text).width / 2 + 1, radius(star) + 3];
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

    context.font = `${highlight.stars ? 13 : 11.5}px ${this.#family}`;
    let room = highlight.stars
      ? MOST_TRIED
      : (width * height) / SCREEN_FOR_A_NAME / (this.renderer.starPixels() < 6 ? 4 : 1);
    for (const star of stars.slice(0, MOST_TRIED)) {
      const step = highlight.trail.indexOf(star) + 1;
      const isRequired = step || star === highlight.chosen;
      if (!isRequired && (room < 1 || star.kind === "episode" || (!highlight.stars && UNNAMED.has(star.kind))))
        continue;
      const text =
        (step ? `${step}. ` : "") + (star.name.length > LONGEST ? `${star.name.slice(0, LONGEST - 1)}…` : star.name);
      const spots = spotsFor(star, text);
      const spot = spots.find(isFree) ?? (isRequired && spots[0]);
      if (!spot) continue;
      write(text, spot, highlight.stars || star.layer === "core" ? colours.text : colours.quiet);
      room--;
    }

    context.font = `italic 11px ${this.#family}`;
    for (const { source, target, type, isShown } of highlight.trail.length
      ? []
      : (highlight.chosen?.links.slice(0, MOST_TRIED) ?? [])) {
      if (!isShown || source.project !== target.project || source.kind === "episode") continue;
      const text = this.renderer.data.strokes[type].forwards;
      const box = boxAround(
        (x(source) + x(target)) / 2,
        (y(source) + y(target)) / 2,
        context.measureText(text).width / 2,
        5,
      );
      if (isFree(box)) write(text, box, colours[type]);
    }

    if (this.#hovered?.isShown) {
      const text = `${this.#hovered.name} · ${this.#hovered.kind}`;
      context.font = `bold 13px ${this.#family}`;
      const spots = spotsFor(this.#hovered, text);
      Object.assign(context, { lineWidth: 12, strokeStyle: colours.halo.slice(0, 7) });
      write(text, spots[spots[0].right < width ? 3 : 7], colours.text);
    }
  }
}
