// Drawing the map. It knows nothing of the controls.
//
// Sigma draws the brightest stars in view with their shapes and links. The rest, too small for a shape, are the
// backdrop's dots, and get theirs as the camera nears. So a frame costs the same however large the memory is.

import { Backdrop } from "./backdrop.js";
import { FILLINGS, RING, linkPrimitives, starPrimitives } from "./glyphs.js";
import { Labels } from "./labels.js";
import { frameOf, layOut } from "./layout.js";

const MOST_SHAPES = 600;
const MOST_BRIDGES = 40;
const SIZES = { core: 1.3, hot: 1, warm: 0.8, cold: 0.6 };
const GLOWS = { core: 1, hot: 0.9, warm: 0.4, cold: 0 };
const STAR_PIXELS = { least: 5, most: 19 };
const CLOSE_UP_PIXELS = 72; // a unit of the layout, when a star is read
const RESTING_MS = 120;
const SOLID = { dash: 1e5, gap: 1 };

const bound = (...names) => Object.fromEntries(names.map((attribute) => [attribute, { attribute }]));
const animation = () => ({ duration: matchMedia("(prefers-reduced-motion: reduce)").matches ? 1 : 500 });

/** Start sigma. It draws a hidden link at once, so that the shaders compile while the data loads. */
export function makeSigma(container) {
  const hidden = new graphology.MultiDirectedGraph();
  for (const x of [0, 1]) hidden.addNode(x, { x, y: 0, size: 1, color: "#000", opacity: 0, depth: "nodes" });
  hidden.addEdge(0, 1, { size: 1, color: "#000", opacity: 0, path: "line" });
  return new Sigma(hidden, container, {
    primitives: { nodes: starPrimitives(), edges: linkPrimitives() },
    styles: {
      nodes: bound("size", "color", "opacity", "depth"),
      edges: { ...bound("size", "color", "opacity", "path", "head", "tail"), parallelPath: "curved" },
    },
    settings: {
      itemSizesReference: "screen",
      maxCameraRatio: 3,
      minEdgeThickness: 0.9,
      renderLabels: false,
      enableCameraRotation: false,
      allowInvalidContainer: true,
      stagePadding: 20,
    },
  });
}

export class Renderer {
  colours = {};
  highlight = { stars: null, chosen: null, trail: [] };
  shapedStars = new Set(); // the stars that sigma draws, brightest first
  #hasDrawn = false; // until then sigma's scale is not the layout's

  constructor(data, sigma, onPick) {
    const container = sigma.getContainer();
    this.data = data;
    const constellations = layOut(data.stars, data.links, innerHeight > innerWidth);
    this.#readColours();
    this.sigma = sigma;
    this.camera = this.sigma.getCamera();
    this.#fit(container);
    this.backdrop = new Backdrop(this, constellations);
    this.labels = new Labels(this);
    this.#listen(container, onPick);
    this.redraw();
  }

  /** Dim all but `stars`, ring `chosen`, and join the stars of `trail` in their order. */
  setHighlight({ stars = null, chosen = null, trail = [] } = {}) {
    this.highlight = { stars, chosen, trail };
    this.redraw();
  }

  redraw() {
    const graph = new graphology.MultiDirectedGraph();
    const { trail } = this.highlight;
    this.shapedStars = this.#brightestInView();
    for (const star of this.shapedStars) graph.addNode(star.id, this.#starLook(star));
    for (const link of this.data.links) {
      if (link.isShown && this.shapedStars.has(link.source) && this.shapedStars.has(link.target)) {
        graph.addEdge(link.source.id, link.target.id, this.#linkLook(link));
      }
    }
    const step = {
      ...SOLID,
      size: this.starPixels(1) / 10,
      color: this.colours.rule,
      opacity: 1,
      path: "line",
      head: "arrow",
    };
    trail.slice(1).forEach((star, index) => graph.addEdge(trail[index].id, star.id, { ...step }));
    this.backdrop.count();
    this.sigma.setGraph(graph);
    this.#hasDrawn = true;
  }

  /** Move the camera so that the stars fill the view, though never closer than suits reading. */
  frame(stars) {
    if (!stars.length) return;
    const { x, y } = frameOf(stars, () => 2);
    const { width, height } = this.sigma.getDimensions();
    const pixels = Math.min(
      width / (x[1] - x[0]) / 1.1,
      height / (y[1] - y[0]) / 1.25,
      Math.max(CLOSE_UP_PIXELS, this.unit),
    );
    const centre = this.sigma.graphToFramedGraph({ x: (x[0] + x[1]) / 2, y: (y[0] + y[1]) / 2 - 20 / pixels });
    this.camera.animate({ ...centre, ratio: (this.projection().scale * this.camera.ratio) / pixels }, animation());
  }

  zoom(factor) {
    this.camera.animate(factor ? { ratio: this.camera.ratio / factor } : { x: 0.5, y: 0.5, ratio: 1 }, animation());
  }

  pan(right, up) {
    const { x, y, ratio } = this.camera;
    this.camera.setState({ x: x + 0.08 * right * ratio, y: y + 0.08 * up * ratio });
  }

  /** Return the mapping from the layout to the screen, quick enough to use for every star. */
  projection() {
    const override = { cameraState: this.camera.getState() };
    const [origin, one] = [0, 1].map((x) => this.sigma.graphToViewport({ x, y: 0 }, override));
    const scale = one.x - origin.x;
    return { scale, x: (star) => origin.x + star.x * scale, y: (star) => origin.y - star.y * scale };
  }

  /** Stars grow as the camera nears, up to a size at which every shape is clear. */
  starPixels(ratio = this.camera.ratio) {
    return Math.min(Math.max((0.72 * this.unit) / ratio, STAR_PIXELS.least), STAR_PIXELS.most);
  }

  /** Return a star's size as a share of `starPixels`. */
  sizeOf(star) {
    if (star === this.highlight.chosen) return 1.45;
    return Math.max(
      SIZES[star.layer],
      star.stale || this.highlight.stars?.has(star) ? 0.9 : star.status === "active" ? 0 : 0.75,
    );
  }

  #fit(container) {
    const frame = frameOf(this.data.stars, () => 1);
    const [width, height] = [frame.x, frame.y].map(([low, high]) => high - low);
    const inside = [container.clientWidth - 70, container.clientHeight - 130].map((pixels) => Math.max(pixels, 50));
    this.unit = Math.min(inside[0] / width, inside[1] / height, CLOSE_UP_PIXELS); // in pixels, with all in view
    // The view is the frame, with room for the names above and the time slider below.
    const [x, y] = [(frame.x[0] + frame.x[1]) / 2, (frame.y[0] + frame.y[1]) / 2 - 10 / this.unit];
    const [across, up] = [container.clientWidth, container.clientHeight].map((pixels) => (pixels - 40) / 2 / this.unit);
    this.sigma.setCustomBBox({ x: [x - across, x + across], y: [y - up, y + up] });
    this.sigma.setSettings({
      minCameraRatio: this.unit / 250,
      zoomToSizeRatioFunction: (ratio) => this.starPixels(1) / this.starPixels(ratio),
    });
  }

  #listen(container, onPick) {
    let resting;
    this.camera.on("updated", () => {
      clearTimeout(resting);
      if (this.data.stars.length > MOST_SHAPES) resting = setTimeout(() => this.redraw(), RESTING_MS);
    });
    for (const name of ["clickNode", "clickStage"]) this.sigma.on(name, ({ event }) => onPick(this.#starAt(event)));
    container.addEventListener("mousemove", ({ offsetX: x, offsetY: y, buttons }) => {
      const star = buttons ? null : this.#starAt({ x, y });
      container.classList.toggle("pointing", Boolean(star));
      this.labels.hover(star);
    });
    container.addEventListener("mouseleave", () => this.labels.hover(null));
    document.addEventListener("themechange", () => {
      this.#readColours();
      this.redraw();
    });
  }

  /** Return the star at a point. Dots can be picked too, so this does not ask sigma. */
  #starAt(point) {
    const { x, y } = this.projection();
    let [nearest, least] = [null, (this.starPixels() + 3) ** 2];
    for (const star of this.data.stars) {
      const distance = (x(star) - point.x) ** 2 + (y(star) - point.y) ** 2;
      if (distance < least && star.isShown) [nearest, least] = [star, distance];
    }
    return nearest;
  }

  #brightestInView() {
    const { stars: highlighted, chosen, trail } = this.highlight;
    const { x, y } = this.projection();
    const { width, height } = this.sigma.getDimensions();
    const takesAll = this.data.stars.length <= MOST_SHAPES || !this.#hasDrawn;
    const isInView = (star) => Math.abs(x(star) / width - 0.5) < 0.6 && Math.abs(y(star) / height - 0.5) < 0.6;
    const inView = this.data.byBrightness.filter((star) => star.isShown && (takesAll || isInView(star)));
    const brightest = inView.slice(0, MOST_SHAPES);
    const links =
      inView.length > MOST_SHAPES ? this.data.bridges.slice(0, MOST_BRIDGES) : brightest.flatMap((star) => star.links);
    const ends = links.filter((link) => link.isShown).flatMap((link) => [link.source, link.target]);
    const wanted = [...(highlighted ?? [])].filter((star) => star.isShown).slice(0, MOST_SHAPES);
    return new Set([...(chosen ? [chosen] : []), ...trail, ...wanted, ...brightest, ...ends.slice(0, 4 * MOST_SHAPES)]);
  }

  #starLook(star) {
    const { stars: highlighted, chosen } = this.highlight;
    const [points, notch, turn, reach] = this.data.shapes[star.kind];
    const [isHighlighted, isActive] = [highlighted?.has(star), star.status === "active"];
    return {
      x: star.x,
      y: star.y,
      points,
      notch,
      turn,
      reach,
      size: this.starPixels(1) * this.sizeOf(star),
      color: this.colours[star.kind],
      opacity: highlighted && !isHighlighted ? 0.16 : isHighlighted || (isActive && star.layer !== "cold") ? 1 : 0.8,
      filling: FILLINGS[star.status],
      ring: star === chosen ? RING.chosen : star.stale ? RING.stale : star.layer === "core" ? RING.core : RING.none,
      glow: isActive && star.kind !== "episode" ? GLOWS[star.layer] * this.colours.glow : 0,
      depth: isHighlighted ? "topNodes" : "nodes",
    };
  }

  #linkLook({ source, target, type, weight }) {
    const { stars: highlighted, chosen, trail } = this.highlight;
    const { dash, head, tail } = this.data.strokes[type];
    const thickness = this.starPixels(1) / 13;
    const isHighlighted = !trail.length && (source === chosen || target === chosen);
    const isBridge = source.project !== target.project;
    const isFaint = source.kind === "episode" || target.kind === "episode";
    return {
      head,
      tail,
      size: thickness * (isHighlighted ? 1.2 : 0.75 + 0.5 * weight),
      color: this.colours[type],
      opacity: isHighlighted ? (isFaint ? 0.4 : 1) : highlighted ? 0.08 : isFaint ? 0.2 : isBridge ? 0.55 : 0.9,
      path: isBridge ? "curved" : "line",
      curvature: isBridge ? 0.2 : 0,
      ...(dash ? { dash: dash * thickness, gap: 3.5 * thickness } : SOLID),
    };
  }

  /** The style sheet is the one place where colours are chosen. */
  #readColours() {
    const probe = document.body.appendChild(document.createElement("i"));
    const colourOf = (className) => getComputedStyle(Object.assign(probe, { className })).color;
    for (const kind in this.data.shapes) this.colours[kind] = colourOf(`k-${kind}`);
    for (const type in this.data.strokes) this.colours[type] = colourOf(`l-${type}`);
    Object.assign(this.colours, { text: colourOf(""), quiet: colourOf("quiet") });
    this.isDark = Number(this.colours.text.match(/\d+/)) > 128;
    Object.assign(this.colours, this.isDark ? { glow: 0.85, halo: "#0b0d20c0" } : { glow: 0.3, halo: "#fbfbfdd0" });
    probe.remove();
  }
}
