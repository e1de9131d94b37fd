"""Moving entries between layers. A layer decides what the briefing offers unasked; cues and search ignore it."""

from collections import Counter

from toldonce.model import times
from toldonce.model.entry import Layer
from toldonce.store.store import Store

_HALF_LIFE_DAYS = 30
_HOT, _WARM = 0.6, 0.2
_LINKS_FOR_FULL_WARMTH = 4.0  # in summed weight
_LINKS_FOR_CORE = 6.0
_USE_DAYS = 180
_MOVES_A_TRANSACTION = 2000

_STANDINGS = """
    SELECT e.id, e.layer, e.status = 'active' AND coalesce(e.progress, '') NOT IN ('done', 'dropped'), e.pinned,
           coalesce(e.progress IN ('open', 'doing'), 0) OR (e.remind_from IS NOT NULL AND e.reminded IS NULL),
           coalesce(v.content ->> 'weight', 0.5),
           julianday(?2) - julianday(iif(v.author = 'toldonce' AND e.author != 'toldonce', e.created, e.updated))
    FROM entries e CROSS JOIN versions v ON v.id = e.head WHERE e.project = ?1
"""
_LINKS = """
    SELECT a.id, b.id, l.weight FROM links l JOIN entries a ON a.id = l.source JOIN entries b ON b.id = l.target
    WHERE l.removed IS NULL AND l.type != 'contradicts' AND a.status = 'active' AND b.status = 'active'
    AND ? IN (a.project, b.project)
"""
# Being in the briefing is no use: it would keep there whatever is there.
_USES = """
    SELECT entry, count(DISTINCT session), julianday(?1) - julianday(max(at)) FROM deliveries
    WHERE entry IS NOT NULL AND at > ?2 AND moment NOT IN ('briefing', 'write') GROUP BY entry
"""


def move_layers(store: Store, project: str) -> None:
    now = times.now()
    links: Counter[str] = Counter()
    for source, target, weight in store.db.rows(_LINKS, project):
        links[source] += weight / 2
        links[target] += weight
    uses = {row[0]: row[1:] for row in store.sessions.db.rows(_USES, now, times.shifted(now, days=-_USE_DAYS))}
    moves: list[tuple[str, Layer]] = []
    for entry, layer, in_force, pinned, is_awaited, weight, age in store.db.rows(_STANDINGS, project, now):
        sessions, unused = uses.get(entry, (0, age))
        warmth = _warmth(min(age, unused), weight, links[entry], sessions)
        fitting: Layer = "hot" if is_awaited or warmth >= _HOT else "warm" if warmth >= _WARM else "cold"
        if pinned or (fitting == "hot" and links[entry] >= _LINKS_FOR_CORE):
            fitting = "core"
        if (fitting := fitting if in_force else "cold") != layer:
            moves.append((entry, fitting))
    for start in range(0, len(moves), _MOVES_A_TRANSACTION):
        with store.transaction():
            for entry, fitting in moves[start : start + _MOVES_A_TRANSACTION]:
                store.write.set_layer(entry, fitting)


def _warmth(idle_days: float, weight: float, links: float, sessions: int) -> float:
    """1 for an entry written or used today. It cools more slowly the weightier and the more used the entry is."""
    half_life = _HALF_LIFE_DAYS * (0.5 + weight) ** 2 * (1 + min(sessions, 10) / 10)
    freshness: float = 0.5 ** (max(idle_days, 0) / half_life)
    return freshness + 0.8 * min(links / _LINKS_FOR_FULL_WARMTH, 1)
