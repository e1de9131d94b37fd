// The map's page: it joins the sky, the chart, the panel and the keyboard.

import { Chart, makeSigma } from "./chart.js";
import { ChainPlayer, TimeSlider } from "./players.js";
import { Sky, endOf } from "./sky.js";

const TYPING_PAUSE_MS = 180;

const element = (id) => document.getElementById(id);
const given = new URLSearchParams(location.search);
const counted = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

async function get(path, query) {
  const response = await fetch(`/ui/${path}?${new URLSearchParams({ project: given.get("project") ?? "", ...query })}`);
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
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
      if (request === this.#requests)
        this.target.textContent = `${error.message} Is the daemon running? Try "toldonce ui".`;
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
  card = new Fragment("card");
  found = new Fragment("found");
  matches = null;
  chosen = null; // an id: an entry may be read that is not drawn

  constructor(sky, sigma) {
    this.sky = sky;
    this.time = new TimeSlider(sky, () => this.update());
    this.player = new ChainPlayer((steps) => this.showSteps(steps));
    sky.show(sky.today, this.filters);
    this.chart = new Chart(sky, sigma, (star) => this.choose(star?.id, { moves: false }));
    this.tally();
    this.listen();
  }

  starsOf(ids) {
    return ids.map((id) => this.sky.byId.get(id)).filter(Boolean);
  }

  update() {
    this.sky.show(this.time.day, this.filters);
    this.tally();
    if (this.chosen && this.sky.byId.get(this.chosen)?.isShown === false) this.choose(null);
    else if (this.chosen && !this.player.steps.length) this.choose(this.chosen, { moves: false });
    else this.chart.redraw();
  }

  tally() {
    const { stars, links, leftOut } = this.sky;
    const shown = (items) => items.reduce((count, item) => count + item.isShown, 0);
    element("status").textContent =
      `${counted(shown(stars), "entry", "entries")} · ${counted(shown(links), "link", "links")}` +
      (leftOut ? ` · ${leftOut.toLocaleString("en")} fainter entries are not drawn; search finds them` : "");
    const counts = {};
    for (const field in this.filters) {
      const existing = (field === "type" ? links : stars).filter((each) => each.exists);
      counts[field] = Object.groupBy(existing, (each) => each[field]);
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
    const star = this.sky.byId.get(id);
    if (star && !star.isShown) this.showAll();
    this.read(id);
    const stars = star ? this.sky.around(star) : this.matches;
    this.chart.light({ stars, chosen: star });
    if (star && moves) this.chart.frame([...stars].filter((each) => each.project === star.project));
  }

  showAll() {
    this.chosen = null;
    for (const values of Object.values(this.filters)) values.clear();
    this.time.toToday();
    this.update();
  }

  read(id) {
    const hadFocus = element("reader").contains(document.activeElement) || document.activeElement.matches("a.row");
    this.chosen = id;
    if (id)
      this.card.load(`entry/${encodeURIComponent(id)}/card`, this.time.isToday ? {} : { at: endOf(this.time.day) });
    else this.card.clear();
    element("reader").hidden = !id;
    element("found").hidden = id || !this.matches;
    element("overview").hidden = id || this.matches;
    element("search").parentElement.scrollTop = 0;
    if (hadFocus) element(id ? "card" : "sky").focus({ preventScroll: true });
    const address = new URL(location);
    address.searchParams.delete("play");
    address.searchParams[id ? "set" : "delete"](...(id ? ["entry", id] : ["entry"]));
    if (address.href !== location.href) history.replaceState(null, "", address);
  }

  playChain({ chain, steps }) {
    this.showAll();
    this.player.play(this.sky.byId.get(chain)?.name ?? "the chain", steps.split(" "));
    this.chart.frame(this.starsOf(this.player.steps));
    element("step-play").focus();
  }

  showSteps(ids) {
    const trail = this.starsOf(ids);
    this.read(ids.at(-1));
    this.chart.light({ stars: new Set(trail), chosen: this.sky.byId.get(ids.at(-1)), trail });
  }

  async search(q) {
    if (!q) this.found.clear();
    else if (!(await this.found.load("map/search", { q }))) return;
    const stars = this.starsOf([...this.found.target.querySelectorAll("[data-entry]")].map((row) => row.dataset.entry));
    this.matches = q ? new Set(stars) : null;
    this.choose(null);
    this.chart.frame(stars);
  }

  /** The entry that was written next, or before. */
  step(by) {
    const shown = this.sky.stars.filter((star) => star.isShown && (this.matches?.has(star) ?? true));
    const position = shown.findIndex((star) => star.id === this.chosen);
    this.choose(shown.at(position < 0 ? Math.min(by, 0) : (position + by) % shown.length)?.id);
  }

  listen() {
    const { chart } = this;
    const clicks = {
      "zoom-in": () => chart.zoom(1.8),
      "zoom-out": () => chart.zoom(1 / 1.8),
      "zoom-all": () => chart.zoom(),
      close: () => this.choose(null),
      unfilter: () => this.showAll(),
    };
    for (const id in clicks) element(id).addEventListener("click", clicks[id]);

    element("search").parentElement.addEventListener("click", (event) => {
      const data = event.target.closest("[data-by], [data-chain], [data-entry]")?.dataset;
      if (!data || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (data.chain) this.playChain(data);
      else if (data.entry) this.choose(data.entry);
      else {
        if (!this.filters[data.by].delete(data.value)) this.filters[data.by].add(data.value);
        this.update();
      }
    });

    let typing;
    element("search").addEventListener("input", ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(() => this.search(target.value.trim()), TYPING_PAUSE_MS);
    });
    element("search").addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.found.target.querySelector("a")?.click();
    });

    const sideways = (by) => (this.player.steps.length ? this.player.move(by) : chart.pan(by, 0));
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
      ArrowUp: () => chart.pan(0, 1),
      ArrowDown: () => chart.pan(0, -1),
    };
    document.addEventListener("keydown", (event) => {
      if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
      const action =
        anywhere[event.key] ?? (event.target.matches("body, #sky, .stage button, #player *") && onTheMap[event.key]);
      if (!action) return;
      event.preventDefault();
      action();
    });
  }
}

async function start() {
  const entry = given.get("entry") ?? "";
  const arriving = get("map.json", { entry });
  const sigma = makeSigma(element("sky"));
  const page = new MapPage(new Sky(await (await arriving).json()), sigma);
  const chain = given.has("play") && document.querySelector(`[data-chain="${CSS.escape(entry)}"]`);
  if (chain) page.playChain(chain.dataset);
  else if (entry) page.choose(entry);
  requestAnimationFrame(() => (element("sky").ariaBusy = false));
  return page;
}

export const page = start().catch((error) => {
  element("status").textContent = `The map cannot be drawn here. ${error.message} The Entries view lists everything.`;
  element("sky").ariaBusy = false;
  for (const control of document.querySelectorAll(".zoom, .time, #search, #key, .chain")) control.hidden = true;
});
