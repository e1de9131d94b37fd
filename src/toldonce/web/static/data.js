// The memory as the map knows it: stars and links, and which of them existed on a day.

const DAY = 86400;
const LAYERS = ["cold", "warm", "hot", "core"];

function brightnessOf({ kind, status, layer, stale, links }) {
  if (kind === "episode") return -1;
  return LAYERS.indexOf(layer) + stale + (status === "active") + Math.min(links.length, 10) / 5;
}

/** Days are counted in the browser's time zone. */
const dayOf = (seconds) => Math.floor((seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) / DAY);
export const dateOf = (day) => new Date(day * DAY * 1000);

/** Return the last instant of the day, as the server reads a time. */
export function endOf(day) {
  return new Date(`${dateOf(day).toISOString().slice(0, 10)}T23:59:59.999`).toISOString();
}

export class MapData {
  constructor(rows) {
    Object.assign(this, { projects: rows.projects, shapes: rows.shapes, strokes: rows.strokes, leftOut: rows.leftOut });
    this.stars = rows.stars.map(([id, project, name, kind, status, layer, created, stale], order) => ({
      id,
      project,
      name,
      kind,
      status,
      layer,
      created,
      stale,
      order,
      createdDay: dayOf(created),
      latest: { kind, status, stale },
      versions: [],
      links: [],
      brightness: 0,
      exists: true,
      x: 0,
      y: 0,
      isShown: true,
    }));
    this.byId = new Map(this.stars.map((star) => [star.id, star]));
    for (const [star, time, kind, status] of rows.versions)
      this.stars[star].versions.push({ day: dayOf(time), kind, status, stale: 0 });
    this.links = rows.links.map(([source, target, type, weight, created, removed]) => ({
      source: this.stars[source],
      target: this.stars[target],
      type,
      weight,
      created,
      createdDay: dayOf(created),
      removedDay: removed ? dayOf(removed) : Infinity,
      exists: true,
      isShown: true,
    }));
    for (const link of this.links) for (const star of [link.source, link.target]) star.links.push(link);
    this.bridges = this.links.filter((link) => link.source.project !== link.target.project);
    for (const star of this.stars) star.brightness = brightnessOf(star);
    this.byBrightness = this.stars.toSorted((a, b) => b.brightness - a.brightness || b.order - a.order);
    this.today = this.stars.reduce((last, star) => Math.max(last, star.createdDay), dayOf(Date.now() / 1000));
    this.firstDay = this.stars.reduce((first, star) => Math.min(first, star.createdDay), this.today);
  }

  /** Mark what is shown on a day. `filters` holds, for a field, the values to keep; an empty set keeps all. */
  show(day, filters) {
    const active = Object.entries(filters).filter(([, values]) => values.size);
    const passes = (item) => active.every(([field, values]) => !(field in item) || values.has(String(item[field])));
    for (const star of this.stars) {
      const then = (day < this.today && star.versions.findLast((version) => version.day <= day)) || star.latest;
      [star.kind, star.status, star.stale] = [then.kind, then.status, day < this.today ? 0 : then.stale];
      star.exists = star.createdDay <= day;
      star.isShown = star.exists && passes(star);
    }
    for (const link of this.links) {
      link.exists = link.createdDay <= day && day < link.removedDay && link.source.exists && link.target.exists;
      link.isShown = link.exists && link.source.isShown && link.target.isShown && passes(link);
    }
  }

  around(star) {
    return new Set([star, ...star.links.filter((link) => link.isShown).flatMap((link) => [link.source, link.target])]);
  }
}
