"""Searching on request."""

from dataclasses import dataclass
from typing import Annotated

from toldonce import limits
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, TooLarge
from toldonce.history.recall import find_turns, turn_line, with_turns
from toldonce.history.turns import Turns
from toldonce.model import times, wording
from toldonce.model.entry import Entry, Kind, Progress, has_expired
from toldonce.model.hit import Hit
from toldonce.store.store import Store

_SHOWN_CHARACTERS = 12_000
_FEW_HITS = 8
_ASKS_WHY = ("why", "how come", "what made", "почему", "зачем", "为什么", "なぜ")


@dataclass(frozen=True)
class Recalled:
    hits: list[Hit]
    query: str = ""

    def render(self) -> str:
        if not self.hits:
            return "Nothing is remembered about that."
        shown = self.hits[:50]
        room = min(700, _SHOWN_CHARACTERS // len(shown))
        for_a_rule = room * 3 if len(shown) <= _FEW_HITS else room  # it comes whole or not at all
        lines = [
            turn_line(hit, self.query, room)
            if hit.kind == "turn"
            else wording.line(hit, for_a_rule if wording.is_binding(hit) else room)
            for hit in shown
        ]
        if any(line.endswith("…") or ") …" in line for line in lines) or any(hit.kind == "chain" for hit in shown):
            lines.append("Use read for the whole of an entry or chain.")
        if len(self.hits) > len(shown):
            lines.append(f"{len(self.hits) - len(shown)} more were found. Narrow the query.")
        return "\n".join(lines)


def recall(
    caller: Caller,
    query: Annotated[str | None, "none: the newest"] = None,
    k: Annotated[int, "how many"] = 8,
    kind: Kind | None = None,
    progress: Annotated[Progress | None, "of tasks"] = None,
    all_projects: bool = False,
) -> Recalled:
    """Search entries and past conversations."""
    if not 1 <= k <= limits.RECALL_HITS:
        raise BadInput(f"k cannot be {k}. Give a number from 1 to {limits.RECALL_HITS}.")
    if len(query or "") > limits.QUERY_CHARACTERS:
        raise TooLarge(f"query has {len(query or ''):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}.")
    projects, query = caller.within(all_projects or not caller.has_place), (query or "").strip()
    if kind == "turn":
        if progress:
            raise BadInput("Only a task has a progress, and kind is turn.")
        newest = [] if query else Turns(caller.store.db).entries(projects, k)
        return Recalled(find_turns(caller.runtime, query, projects, k) if query else _hits(newest, {}), query)
    hits = _find_entries(caller, query, projects, k, kind, progress)
    if query and not kind and not progress:
        hits = with_turns(hits, find_turns(caller.runtime, query, projects, k + 20, closely=True), k)
    return Recalled(hits, query)


def _find_entries(
    caller: Caller, query: str, projects: list[str] | None, k: int, kind: Kind | None, progress: Progress | None
) -> list[Hit]:
    store, kinds, statuses = caller.store, kind and [kind], ("active", "candidate")
    if query:
        index = caller.runtime.index
        scores = dict(index.search(query, projects, k=k + 20, kinds=kinds, statuses=statuses, progress=progress))
        entries = store.entries.many(scores)
        if not kind and not progress and any(word in query.lower() for word in _ASKS_WHY):
            entries = _with_their_chains(store, entries, scores)
    else:
        scores = {}
        entries = store.entries.select(projects, kinds=kinds, statuses=statuses, progress=progress, limit=k + 20)
    current = [entry for entry in entries if (entry.remind_from or "") <= times.today() and not has_expired(entry)]
    lacking = store.followed.lacking(caller.project)
    return _hits([entry for entry in current if entry.id not in lacking][:k], scores)


def _hits(entries: list[Entry], scores: dict[str, float]) -> list[Hit]:
    return [Hit(**vars(entry), score=round(scores.get(entry.id, 0.0), 4)) for entry in entries]


def _with_their_chains(store: Store, entries: list[Entry], scores: dict[str, float]) -> list[Entry]:
    """Put before each of the best hits the chain of reasoning that holds it."""
    ordered: dict[str, Entry] = {}
    for entry in entries[:3]:
        wholes = store.links.select(source=entry.id, type="part_of")
        for whole in store.entries.many(link.target for link in wholes):
            if whole.kind == "chain" and whole.status == "active":
                ordered.setdefault(whole.id, whole)
                scores[whole.id] = max(scores.get(whole.id, 0.0), scores[entry.id])
        ordered.setdefault(entry.id, entry)
    return list((ordered | {entry.id: entry for entry in entries}).values())
