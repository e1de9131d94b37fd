// The map's page: it joins the data, the renderer, the panel and the keyboard.

import { Renderer, makeSigma } from "./renderer.js";
import { ChainPlayer, TimeSlider } from "./players.js";
import { MapData, endOf } from "./data.js";

const TYPING_PAUSE_MS = 180;

const element = (id) => document.getElementById(id);
const given = new URLSearchParams(location.search);
const counted = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** The map is the page at the base path, so the others are found from here. */
async function get(path, query) {
  const address = `${path}?${new URLSearchParams({ project: given.get("project") ?? "", ...query })}`;
  const response = await fetch(address).catch(() => {
    throw new Error('The daemon does not answer. Run "toldonce ui".');
  });
  if (response.status === 401) location.reload();
  if (!response.ok) {
    const refusal = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[role=alert]");
    throw new Error(refusal?.textContent ?? `The daemon answered ${response.status}.`);
  }
  return response;
}

/** A part of the panel that the server renders. Only the latest request counts. */
class Fragment {
  #requests = 0;

  constructor(id) {
    this.target = element(id);
  }

  async load(path, query) {
    const request = ++this.#requests;
    try {
      const html = await (await get(path, query)).text();
      if (request === this.#requests) this.target.innerHTML = html;
    } catch (error) {
      if (request === this.#requests) this.target.textContent = error.message;
    }
    return request === this.#requests;
  }

  clear() {
    this.#requests++;
    this.target.replaceChildren();
  }
}

class MapPage {
  filters = { kind: new Set(), layer: new Set(), status: new Set(), stale: new Set(), type: new Set() };
  preview = new Fragment("preview");
  found = new Fragment("found");
  lists = new Fragment("lists");
  matches = null;
  chain = null; // the id of the one that is played
  #settling = null;
  chosen = null; // an id: an entry may be read that is not drawn

  constructor(data, sigma) {
    this.data = data;
    this.time = new TimeSlider(data, () => this.changeDay());
    this.player = new ChainPlayer((steps) => this.showSteps(steps));
    data.show(data.today, this.filters);
    this.renderer = new Renderer(data, sigma, (star) => this.choose(star?.id, { moves: false }));
    this.showCounts();
    this.listen();
  }

  starsOf(ids) {
    return ids.map((id) => this.data.byId.get(id)).filter((star) => star?.exists);
  }

  /** What asks the server for the day that the slider shows. */
  get then() {
    return this.time.isToday ? {} : { at: endOf(this.time.day) };
  }

  changeDay() {
    // A chain that is played gives way to its own card, from which it can be played as it stood on that day.
    if (this.player.steps.length) this.chosen = this.chain;
    this.player.stop();
    this.update();
    // While the slider moves, the panel follows at intervals, and once more at its end.
    this.#settling ??= setTimeout(() => {
      this.#settling = null;
      this.lists.load("map/overview", this.then);
      if (element("search").value.trim()) this.refreshMatches();
    }, TYPING_PAUSE_MS);
  }

  update() {
    this.data.show(this.time.day, this.filters);
    this.showCounts();
    if (this.chosen && this.data.byId.get(this.chosen)?.isShown === false) this.choose(null);
    else if (this.chosen && !this.player.steps.length) this.choose(this.chosen, { moves: false });
    else this.renderer.redraw();
  }

  showCounts() {
    const { stars, links, leftOut } = this.data;
    const shown = (items) => items.reduce((count, item) => count + item.isShown, 0);
    element("status").textContent =
      `${counted(shown(stars), "entry", "entries")} · ${counted(shown(links), "link", "links")}` +
      (leftOut ? ` · ${leftOut.toLocaleString("en")} fainter entries are not drawn; search finds them` : "");
    const counts = {};
    for (const field in this.filters) {
      const existing = (field === "type" ? links : stars).filter((item) => item.exists);
      counts[field] = Object.groupBy(existing, (item) => item[field]);
    }
    for (const button of document.querySelectorAll(".filter")) {
      const { by, value } = button.dataset;
      const count = counts[by][value]?.length ?? 0;
      button.lastChild.textContent = count.toLocaleString("en");
      button.ariaPressed = this.filters[by].has(value);
      if (this.time.isToday) button.hidden = !count && !this.filters[by].has(value);
    }
    element("unfilter").hidden = Object.values(this.filters).every((values) => !values.size);
  }

  /** Read an entry, or with no id go back to the search's results or the overview. */
  choose(id, { moves = true } = {}) {
    this.player.stop();
    const star = this.data.byId.get(id);
    if (star?.exists && !star.isShown) this.showAll();
    this.read(id);
    const chosen = star?.exists ? star : undefined;
    const stars = chosen ? this.data.around(chosen) : this.matches;
    this.renderer.setHighlight({ stars, chosen });
    if (chosen && moves) this.renderer.frame([...stars].filter((other) => other.project === star.project));
  }

  showAll() {
    this.chosen = null;
    for (const values of Object.values(this.filters)) values.clear();
    this.update();
  }

  read(id) {
    const hadFocus = element("reader").contains(document.activeElement) || document.activeElement.matches("a.row");
    this.chosen = id;
    if (id) this.preview.load(`entry/${encodeURIComponent(id)}/preview`, this.then);
    else this.preview.clear();
    element("reader").hidden = !id;
    element("found").hidden = id || !this.matches;
    element("overview").hidden = id || this.matches;
    element("search").parentElement.scrollTop = 0;
    if (hadFocus) element(id ? "preview" : "graph").focus({ preventScroll: true });
    const address = new URL(location);
    address.searchParams.delete("play");
    address.searchParams[id ? "set" : "delete"](...(id ? ["entry", id] : ["entry"]));
    if (address.href !== location.href) history.replaceState(null, "", address);
  }

  playChain({ chain, steps }) {
    this.showAll();
    this.time.stop();
    this.chain = chain;
    this.player.play(this.data.byId.get(chain)?.name ?? "the chain", steps.split(" "));
    this.renderer.frame(this.starsOf(this.player.steps));
    element("step-play").focus();
  }

  showSteps(ids) {
    const trail = this.starsOf(ids);
    this.read(ids.at(-1));
    this.renderer.setHighlight({ stars: new Set(trail), chosen: this.starsOf(ids.slice(-1))[0], trail });
  }

  async search() {
    if (!(await this.refreshMatches())) return;
    this.choose(null);
    this.renderer.frame([...(this.matches ?? [])]);
  }

  /** Find what the search field holds, on the slider's day. Return whether that is still what is asked. */
  async refreshMatches() {
    const q = element("search").value.trim();
    if (!q) this.found.clear();
    else if (!(await this.found.load("map/search", { q, ...this.then }))) return false;
    const stars = this.starsOf([...this.found.target.querySelectorAll("[data-entry]")].map((row) => row.dataset.entry));
    this.matches = q ? new Set(stars) : null;
    if (!this.chosen) this.choose(null);
    return true;
  }

  /** Read the entry that was written next, or before. */
  step(by) {
    const shown = this.data.stars.filter((star) => star.isShown && (this.matches?.has(star) ?? true));
    const position = shown.findIndex((star) => star.id === this.chosen);
    this.choose(shown.at(position < 0 ? Math.min(by, 0) : (position + by) % shown.length)?.id);
  }

  listen() {
    const { renderer } = this;
    const clicks = {
      "zoom-in": () => renderer.zoom(1.8),
      "zoom-out": () => renderer.zoom(1 / 1.8),
      "zoom-all": () => renderer.zoom(),
      close: () => this.choose(null),
      unfilter: () => this.showAll(),
    };
    for (const id in clicks) element(id).addEventListener("click", clicks[id]);

    element("search").parentElement.addEventListener("click", (event) => {
      const dataset = event.target.closest("[data-by], [data-chain], [data-entry]")?.dataset;
      if (!dataset || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (dataset.chain) this.playChain(dataset);
      else if (dataset.entry) this.choose(dataset.entry);
      else {
        if (!this.filters[dataset.by].delete(dataset.value)) this.filters[dataset.by].add(dataset.value);
        this.update();
      }
    });

    let typing;
    element("search").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.search(), TYPING_PAUSE_MS);
    });
    element("search").addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.found.target.querySelector("a")?.click();
    });

    const sideways = (by) => (this.player.steps.length ? this.player.move(by) : renderer.pan(by, 0));
    const anywhere = { "/": () => element("search").focus(), Escape: clicks.close };
    const onTheMap = {
      "+": clicks["zoom-in"],
      "=": clicks["zoom-in"],
      "-": clicks["zoom-out"],
      0: clicks["zoom-all"],
      n: () => this.step(1),
      p: () => this.step(-1),
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      ArrowUp: () => renderer.pan(0, 1),
      ArrowDown: () => renderer.pan(0, -1),
    };
    document.addEventListener("keydown", (event) => {
      if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
      const action =
        anywhere[event.key] ?? (event.target.matches("body, #graph, .stage button, #player *") && onTheMap[event.key]);
      if (!action) return;
      event.preventDefault();
      action();
    });
  }
}

async function start() {
  const entry = given.get("entry") ?? "";
  const arriving = get("map.json", { entry });
  const sigma = makeSigma(element("graph"));
  const page = new MapPage(new MapData(await (await arriving).json()), sigma);
  const chain = given.has("play") && document.querySelector(`[data-chain="${CSS.escape(entry)}"]`);
  if (chain) page.playChain(chain.dataset);
  else if (entry) page.choose(entry);
  requestAnimationFrame(() => (element("graph").ariaBusy = false));
  return page;
}

export const page = start().catch((error) => {
  element("status").textContent = `The map cannot be drawn here. ${error.message} The Entries view lists everything.`;
  element("graph").ariaBusy = false;
  for (const control of document.querySelectorAll(".zoom, .time, #search, #key, .chain")) control.hidden = true;
});
