// Drawing the sky with sigma. It knows nothing of the controls.

import { Backdrop } from "./backdrop.js";
import { FILLINGS, RING, linkPrimitives, starPrimitives } from "./glyphs.js";
import { frameOf, layOut } from "./layout.js";

const SIZES = { core: 1.3, hot: 1, warm: 0.78, cold: 0.56 };
const GLOWS = { core: 1, hot: 0.9, warm: 0.4, cold: 0 };
const LARGEST_PIXELS = 19;
const CLOSE_UP_PIXELS = 46; // a unit of the layout, when a star is read
const CROWDED = 1500; // from this many stars on, links and labels rest while the camera moves
const MOST_NAMED = 40;
const STYLED = ["size", "color", "opacity", "visibility", "label", "labelVisibility", "labelColor", "depth"];

const bound = (names) => Object.fromEntries(names.map((attribute) => [attribute, { attribute }]));
const flight = () => ({ duration: matchMedia("(prefers-reduced-motion: reduce)").matches ? 1 : 500 });

export class Chart {
  #graph = new graphology.MultiDirectedGraph();
  #colours = {};
  #lit = { stars: null, chosen: null, trail: [] };
  #trailKeys = [];

  constructor(sky, container, onPick) {
    this.sky = sky;
    const constellations = layOut(sky.stars, sky.links, innerHeight > innerWidth);
    const frame = frameOf(sky.stars, () => 2);
    const spans = [frame.x, frame.y].map(([low, high]) => high - low);
    frame.y[0] -= 0.09 * spans[1]; // for the time slider
    const { clientWidth, clientHeight } = container;
    this.unit = Math.min(clientWidth / spans[0], clientHeight / spans[1] / 1.15); // in pixels, with all in view
    for (const star of sky.stars) this.#graph.addNode(star.id, (star.look = { x: star.x, y: star.y }));
    for (const link of sky.links) this.#graph.addEdge(link.source.id, link.target.id, (link.look = {}));
    this.#readColours();
    this.#dress();
    const isCrowded = sky.stars.length > CROWDED;
    const family = getComputedStyle(container).fontFamily;
    this.sigma = new Sigma(this.#graph, container, {
      primitives: { nodes: { ...starPrimitives(), label: { margin: 0, font: { family } } }, edges: linkPrimitives() },
      styles: {
        nodes: [
          { ...bound(STYLED), labelSize: 12, cursor: "pointer" },
          { whenState: "isHovered", then: { label: { attribute: "name" }, labelVisibility: "visible", opacity: 1, depth: "topNodes" } },
        ],
        edges: [{ ...bound([...STYLED, "path", "head", "tail"]), labelSize: 10, labelPosition: "above", parallelPath: "curved" }],
      },
      settings: {
        itemSizesReference: "screen",
        zoomToSizeRatioFunction: (ratio) => this.#starPixels(1) / this.#starPixels(ratio),
        minCameraRatio: Math.min(this.unit / 200, 0.5),
        maxCameraRatio: 3,
        minEdgeThickness: 0.8,
        labelRenderedSizeThreshold: 8,
        labelDensity: 0.6,
        labelGridCellSize: 130,
        nodePickingPadding: 2,
        renderEdgeLabels: false,
        enableCameraRotation: false,
        hideEdgesOnMove: isCrowded,
        hideLabelsOnMove: isCrowded,
        allowInvalidContainer: true,
        stagePadding: 24,
      },
    });
    this.sigma.setCustomBBox(frame);
    this.camera = this.sigma.getCamera();
    this.backdrop = new Backdrop(this, constellations);
    this.sigma.on("clickNode", ({ node }) => onPick(sky.byId.get(node)));
    this.sigma.on("clickStage", () => onPick(null));
    document.addEventListener("themechange", () => {
      this.#readColours();
      this.redraw();
    });
  }

  /** Dim all but `stars`, ring `chosen`, and join the stars of `trail` in their order. */
  light({ stars = null, chosen = null, trail = [] } = {}) {
    this.#lit = { stars, chosen, trail };
    for (const key of this.#trailKeys) this.#graph.dropEdge(key);
    this.#trailKeys = trail.slice(1).map((star, index) => this.#graph.addEdge(trail[index].id, star.id, this.#trailLook()));
    if (chosen && !this.sigma.getSetting("renderEdgeLabels")) this.sigma.setSetting("renderEdgeLabels", true);
    this.redraw();
  }

  redraw() {
    this.#dress();
    this.backdrop.count();
    this.sigma.refresh({ schedule: true });
  }

  /** Move the camera so that the stars fill the view, though never closer than suits reading. */
  frame(stars) {
    if (!stars.length) return;
    const { x, y } = frameOf(stars, () => 2.5);
    const { width, height } = this.sigma.getDimensions();
    const pixels = Math.min(width / (x[1] - x[0]) / 1.1, height / (y[1] - y[0]) / 1.25, Math.max(CLOSE_UP_PIXELS, this.unit));
    const centre = this.sigma.graphToFramedGraph({ x: (x[0] + x[1]) / 2, y: (y[0] + y[1]) / 2 - 20 / pixels });
    this.camera.animate({ ...centre, ratio: this.unit / pixels }, flight());
  }

  zoom(factor) {
    this.camera.animate(factor ? { ratio: this.camera.ratio / factor } : { x: 0.5, y: 0.5, ratio: 1 }, flight());
  }

  pan(right, up) {
    const { x, y, ratio } = this.camera;
    this.camera.setState({ x: x + 0.08 * right * ratio, y: y + 0.08 * up * ratio });
  }

  /** Stars grow as the camera nears, up to a size at which every sign is clear. */
  #starPixels(ratio) {
    return Math.min(Math.max((0.72 * this.unit) / ratio, 2), LARGEST_PIXELS);
  }

  #dress() {
    const { stars: lit, chosen, trail } = this.#lit;
    const pixels = this.#starPixels(1);
    const thickness = pixels / 13;
    for (const star of this.sky.stars) {
      const { look } = star;
      const isLit = lit?.has(star) ?? false;
      const isDim = lit && !isLit;
      const isActive = star.status === "active";
      const size = Math.max(SIZES[star.layer], isLit ? 0.9 : 0, isActive ? 0 : 0.7, star.stale ? 0.9 : 0);
      [look.points, look.notch, look.turn, look.reach] = this.sky.signs[star.kind];
      look.size = pixels * (star === chosen ? 1.45 : size) + 1e-4 * Math.min(star.links.length, 20); // ties for a label
      look.color = this.#colours[star.kind];
      look.opacity = isDim ? 0.14 : isLit || (isActive && star.layer !== "cold") ? 1 : 0.75;
      look.filling = FILLINGS[star.status];
      look.ring = star === chosen ? RING.chosen : star.stale ? RING.stale : star.layer === "core" ? RING.core : RING.none;
      look.glow = isActive && star.kind !== "episode" ? GLOWS[star.layer] * this.#colours.glow : 0;
      look.visibility = star.isShown ? "visible" : "hidden";
      look.name = trail.includes(star) ? `${trail.indexOf(star) + 1}. ${star.name}` : star.name;
      look.label = isDim || (!isLit && star.kind === "episode") ? "" : look.name;
      look.labelVisibility = isLit && (lit.size <= MOST_NAMED || star === chosen) ? "visible" : "auto";
      look.labelColor = isLit ? this.#colours.text : this.#colours.quiet;
      look.depth = isLit ? "topNodes" : "nodes";
    }
    for (const link of this.sky.links) {
      const { look, source, target } = link;
      const stroke = this.sky.strokes[link.type];
      const isLit = !trail.length && (source === chosen || target === chosen);
      const isBridge = source.project !== target.project;
      const isFaint = source.kind === "episode" || target.kind === "episode";
      look.size = thickness * (isLit ? 1.2 : 0.65 + 0.45 * link.weight);
      look.color = look.labelColor = this.#colours[link.type];
      look.opacity = isLit ? 1 : lit ? 0.08 : isFaint ? 0.16 : this.sky.links.length > CROWDED ? 0.4 : 0.72;
      look.visibility = link.isShown ? "visible" : "hidden";
      [look.path, look.curvature] = isBridge ? ["curved", 0.2] : ["line", 0];
      [look.head, look.tail] = [stroke.head, stroke.tail];
      [look.dash, look.gap] = stroke.dash ? [stroke.dash * thickness, 3.5 * thickness] : [1e5, 1];
      look.label = isLit && lit.size <= MOST_NAMED ? stroke.forwards : "";
      look.labelVisibility = look.label ? "visible" : "hidden";
      look.depth = isLit ? "topEdges" : "edges";
    }
    for (const key of this.#trailKeys) Object.assign(this.#graph.getEdgeAttributes(key), this.#trailLook());
  }

  #trailLook() {
    const size = this.#starPixels(1) / 9;
    return { size, color: this.#colours.rule, opacity: 1, visibility: "visible", path: "line", head: "arrow", tail: "none", dash: 1e5, depth: "topEdges" };
  }

  /** The style sheet is the one place where colours are chosen. */
  #readColours() {
    const probe = document.body.appendChild(document.createElement("i"));
    const colourOf = (className) => getComputedStyle(Object.assign(probe, { className })).color;
    for (const kind in this.sky.signs) this.#colours[kind] = colourOf(`k-${kind}`);
    for (const type in this.sky.strokes) this.#colours[type] = colourOf(`l-${type}`);
    Object.assign(this.#colours, { text: colourOf(""), quiet: colourOf("quiet") });
    this.isDark = Number(this.#colours.text.match(/\d+/)) > 128;
    this.#colours.glow = this.isDark ? 0.85 : 0.3;
    probe.remove();
  }
}
