// Where each star lies. Stars are placed in the order of their creation, each from its own id and the stars before it,
// so a new one moves no other and the layout needs no storage.

const SPREAD = 1.08; // a constellation's radius, over the root of its size
const REACH = 1.5; // between a star and the one that it is linked to
const ELBOW_ROOM = 2; // more room than this is no better
const TRIES = 10;
const DIRECTIONS = [0, 180, 40, -22, -98, 112]; // in degrees: the first few fill a wide screen
const GOLDEN_ANGLE = 137.5;
const HOUR = 3600;

/** Sets `x` and `y` on the stars, and returns the constellations. */
export function layOut(stars, links, upright) {
  const anchors = new Map();
  for (const { source, target, created, type } of links) {
    const [older, newer] = source.order < target.order ? [source, target] : [target, source];
    // A link that came later must not move a star from where it has been seen.
    if (older.project !== newer.project || created > newer.created + HOUR) continue;
    if (!anchors.has(newer)) anchors.set(newer, []);
    anchors.get(newer).push({ star: older, created, isWeak: type === "part_of" });
  }
  const constellations = [];
  for (const [project, members] of Map.groupBy(stars, (star) => star.project)) {
    const grid = new Grid();
    members.forEach((star, count) => grid.add(Object.assign(star, place(star, count, anchors.get(star), grid))));
    // The room that it claims grows in steps, so that its neighbours seldom have to move.
    const room = radiusFor(1.3 ** Math.ceil(Math.log(members.length + 8) / Math.log(1.3))) + 0.4;
    constellations.push({ project, members, room, ...beside(constellations, room) });
  }
  for (const constellation of constellations) {
    if (upright) [constellation.x, constellation.y] = [constellation.y, -constellation.x];
    for (const star of constellation.members) [star.x, star.y] = [star.x + constellation.x, star.y + constellation.y];
  }
  return constellations;
}

const radiusFor = (count) => SPREAD * Math.sqrt(count + 3);

function place(star, count, anchors = [], grid) {
  const random = seeded(star.id);
  const anchor = anchors.toSorted(
    (a, b) => a.created - b.created || a.isWeak - b.isWeak || b.star.order - a.star.order,
  )[0];
  const rim = radiusFor(count);
  let best = { score: -Infinity };
  for (let attempt = 0; attempt < TRIES || (best.clear < 0.9 && attempt < 4 * TRIES); attempt++) {
    const angle = 2 * Math.PI * random();
    const crowding = 1 + Math.floor(attempt / TRIES) ** 1.5;
    const distance = anchor ? REACH * (1 + 0.5 * random()) * crowding : rim * random() ** 0.35;
    const x = (anchor?.star.x ?? 0) + distance * Math.cos(angle);
    const y = (anchor?.star.y ?? 0) + distance * Math.sin(angle);
    const clear = grid.clearance(x, y);
    const pull = anchors.slice(0, 6).reduce((sum, { star: other }) => sum + Math.hypot(x - other.x, y - other.y), 0);
    const score = clear - 0.3 * Math.max(0, Math.hypot(x, y) - rim) - (0.15 * pull) / Math.min(anchors.length || 1, 6);
    if (score > best.score) best = { x, y, clear, score };
  }
  return { x: best.x, y: best.y };
}

/** Return the nearest free spot in a direction that depends only on the project's age, so growth barely moves it. */
function beside(placed, room) {
  const angle = ((DIRECTIONS[placed.length] ?? placed.length * GOLDEN_ANGLE) * Math.PI) / 180;
  for (let distance = 0; ; distance += 0.5) {
    const [x, y] = [distance * Math.cos(angle), distance * Math.sin(angle)];
    if (placed.every((other) => Math.hypot(x - other.x, y - other.y) >= other.room + room)) return { x, y };
  }
}

export function frameOf(points, margin) {
  const frame = { x: [Infinity, -Infinity], y: [Infinity, -Infinity] };
  for (const point of points) {
    for (const axis of ["x", "y"]) {
      frame[axis][0] = Math.min(frame[axis][0], point[axis] - margin(point));
      frame[axis][1] = Math.max(frame[axis][1], point[axis] + margin(point));
    }
  }
  return frame;
}

class Grid {
  #cells = new Map();

  #key(x, y) {
    return Math.floor(x / ELBOW_ROOM) * 4096 + Math.floor(y / ELBOW_ROOM);
  }

  add(star) {
    const key = this.#key(star.x, star.y);
    this.#cells.get(key)?.push(star) ?? this.#cells.set(key, [star]);
  }

  clearance(x, y) {
    let nearest = ELBOW_ROOM ** 2;
    const key = this.#key(x, y);
    for (let column = key - 4096; column <= key + 4096; column += 4096) {
      for (let cell = column - 1; cell <= column + 1; cell++) {
        for (const star of this.#cells.get(cell) ?? [])
          nearest = Math.min(nearest, (star.x - x) ** 2 + (star.y - y) ** 2);
      }
    }
    return Math.sqrt(nearest);
  }
}

function seeded(text) {
  let state = 7;
  for (let index = 0; index < text.length; index++) state = Math.imul(state ^ text.charCodeAt(index), 16777619);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}
