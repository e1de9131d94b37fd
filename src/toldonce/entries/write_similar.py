"""The saved entries that a writer should hear of: like the new ones, and not already known to belong with them."""

from toldonce.calls.caller import Caller
from toldonce.faults import log_fault
from toldonce.model import times
from toldonce.model.entry import Entry

_MOST = 3
_CANDIDATES = 8
_MOST_COMPARED = 20
_SAYS_THE_SAME = 0.8
_SAME_WORK_HOURS = 8
# An entry can repeat or outdate only one of a kind that it shares a group with.
_STANDING = {"rule", "rejection", "gotcha", "decision"}
_COMPARABLE = ({*_STANDING, "observation", "document"}, {"hypothesis", "rejection"})


def similar_to(caller: Caller, new: list[Entry]) -> list[Entry]:
    """Return the entries that are news to whoever wrote the `new` ones, the most alike first."""
    if caller.store.db.connection.in_transaction:
        return []  # the index must not learn of an entry that may yet be rolled back
    scores: dict[str, float] = {}
    for entry in new[:_MOST_COMPARED]:
        try:
            hits = caller.runtime.index.similar(entry, caller.visible, k=_CANDIDATES)
        except Exception:
            # The entry is saved. Failing now would make the caller believe that it is not.
            log_fault(caller.runtime.home, "finding similar entries")
            return []
        known = {each.id for each in new} | _neighbours(caller, entry)
        found = {hit.id: hit.score for hit in hits if hit.id not in known}
        for other in caller.store.entries.many(found):
            if _is_news(caller, entry, other, found[other.id]):
                scores[other.id] = max(found[other.id], scores.get(other.id, 0))
    return caller.store.entries.many(sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST])


def _is_news(caller: Caller, entry: Entry, other: Entry, score: float) -> bool:
    kinds = {entry.kind, other.kind}
    if other.is_closed or not (len(kinds) == 1 or any(kinds <= group for group in _COMPARABLE)):
        return False
    if score >= _SAYS_THE_SAME or kinds <= _STANDING or kinds == {"goal"}:
        return True
    # The parts of one piece of work share their words, and its writer has them in mind.
    return not (_neighbours(caller, entry) & _neighbours(caller, other) or _is_of_this_work(caller, other))


def _neighbours(caller: Caller, entry: Entry) -> set[str]:
    return {end for link in caller.store.links.around(entry.id) for end in (link.source, link.target)} - {entry.id}


def _is_of_this_work(caller: Caller, entry: Entry) -> bool:
    """Return whether the caller has the entry before its eyes. A person is told again: it costs them no tokens."""
    if caller.actor != "agent" or entry.author != "agent" or entry.origin:
        return False
    if caller.session and (session := caller.store.sessions.find(caller.session)):
        return entry.id in caller.store.sessions.seen(session)
    return times.days_between(entry.created, times.now()) * 24 < _SAME_WORK_HOURS
