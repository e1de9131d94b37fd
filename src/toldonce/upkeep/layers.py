"""Moving entries between layers. The briefing leaves cold entries out; cues, holds and search ignore layers.

A layer must not feed itself, and toldonce's own bookkeeping is no sign of use. So these do not count: being shown in
the briefing, the links that toldonce makes, and the versions that it adds to someone else's entry. Other deliveries
count, since the user's work brings them about whatever the layer is.
"""

from collections import defaultdict

from toldonce.model import times
from toldonce.model.entry import Layer
from toldonce.store import scans
from toldonce.store.store import Store

_HALF_LIFE_DAYS = 30
_HOT, _WARM = 0.6, 0.2
_LINKS_FOR_FULL_WARMTH = 4.0  # in summed weight
_LINKS_FOR_CORE = 6.0
_USE_DAYS = 180
_NOT_A_USE = ("briefing", "write")  # moments
_MOVES_A_TRANSACTION = 2000


def move_layers(store: Store, project: str) -> None:
    """Put each of the project's entries in the layer that fits it today."""
    now = times.now()
    link_weights: dict[str, float] = defaultdict(float)
    for source, target, weight in scans.deliberate_links(store.db, project):
        link_weights[source] += weight / 2
        link_weights[target] += weight
    uses = scans.delivery_counts(store.sessions.db, times.shifted(now, days=-_USE_DAYS), except_at=_NOT_A_USE)
    moves: list[tuple[str, Layer]] = []
    for entry in scans.layer_inputs(store.db, project):
        sessions, last_used = uses.get(entry.id, (0, entry.written))
        idle_days = times.days_between(max(entry.written, last_used), now)
        layer = _layer_of(entry, idle_days, link_weights[entry.id], sessions)
        if layer != entry.layer:
            moves.append((entry.id, layer))
    for start in range(0, len(moves), _MOVES_A_TRANSACTION):
        with store.transaction():
            for entry_id, layer in moves[start : start + _MOVES_A_TRANSACTION]:
                store.write.set_layer(entry_id, layer)


def _layer_of(entry: scans.LayerInputs, idle_days: float, link_weight: float, sessions: int) -> Layer:
    if not entry.is_in_force:
        return "cold"
    if entry.pinned:
        return "core"
    warmth = _warmth(idle_days, entry.weight, link_weight, sessions)
    if entry.is_pending or warmth >= _HOT:
        return "core" if link_weight >= _LINKS_FOR_CORE else "hot"
    return "warm" if warmth >= _WARM else "cold"


def _warmth(idle_days: float, weight: float, link_weight: float, sessions: int) -> float:
    """Return 1 for an unlinked entry that was written or used today. Weight and use slow its cooling."""
    half_life = _HALF_LIFE_DAYS * (0.5 + weight) ** 2 * (1 + min(sessions, 10) / 10)
    freshness: float = 0.5 ** (max(idle_days, 0) / half_life)
    return freshness + 0.8 * min(link_weight / _LINKS_FOR_FULL_WARMTH, 1)
