"""Searching on request."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from toldonce import limits
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, TooLarge
from toldonce.history.outdated import states_the_old
from toldonce.history.recall import find_turns, turn_line, with_turns
from toldonce.history.turns import Turns
from toldonce.model import times, wording
from toldonce.model.entry import GLOBAL, WRITTEN_KINDS, Entry, Kind, Progress, has_expired, is_unproven
from toldonce.model.hit import Hit
from toldonce.store.graph.reasoning import Reasoning
from toldonce.store.store import Store
from toldonce.text.questions import asks_why

_SHOWN_CHARACTERS = 12_000
_FEW_HITS = 8
_SHARE_OF_THE_BEST = 0.5  # that a replaced entry must score


class _Replaced(NamedTuple):
    entry: Entry
    score: float
    reason: str | None
    successor: Entry | None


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
            else wording.line(wording.as_reversed(hit, hit.reversed_because, hit.replaced_by), room)
            if hit.status == "replaced"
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
        if not query:
            return Recalled(_hits(Turns(caller.store.db).entries(projects, k), {}))
        turns = find_turns(caller.runtime, query, projects, k)
        return Recalled(_marked(turns, _replaced(caller, query, projects, None)), query)
    replaced = _replaced(caller, query, projects, kind) if query and not progress else []
    hits = _find_entries(caller, query, projects, k, kind, progress, replaced)
    if query and not kind and not progress:
        turns = _marked(find_turns(caller.runtime, query, projects, k + 20, closely=True), replaced)
        hits = _current_first(with_turns(hits, turns, k + sum(bool(turn.replaced_by) for turn in turns)))[:k]
    return Recalled(sorted(hits, key=_is_guess), query)


def _is_guess(entry: Entry) -> bool:
    """Return whether it was drawn from a conversation and nobody has adopted it. Such a hit comes last."""
    return entry.kind in ("lesson", "correction") or entry.status == "candidate"


def best_written(caller: Caller, words: str) -> Entry | None:
    """Return the entry that the words most likely ask about: a decision, if one fits about as well as any."""
    if not words.strip():
        return None
    words, projects = words[: limits.QUERY_CHARACTERS], caller.within(not caller.has_place)
    index, statuses = caller.runtime.index, ("active", "replaced")
    scores = dict(index.search(words, projects, k=_FEW_HITS, kinds=(*WRITTEN_KINDS, "lesson"), statuses=statuses))
    reasoning, found = Reasoning(caller.store, projects), caller.store.entries.many(scores)
    entries = [entry for entry in found if not (is_unproven(entry) or reasoning.was_only_a_guess(entry))]
    return max(entries, key=lambda entry: scores[entry.id] * (1.25 if entry.kind == "decision" else 1), default=None)


def _replaced(caller: Caller, query: str, projects: list[str] | None, kind: Kind | None) -> list[_Replaced]:
    kinds = [kind] if kind else WRITTEN_KINDS
    scores = dict(caller.runtime.index.search(query, projects, k=_FEW_HITS, kinds=kinds, statuses=["replaced"]))
    reasoning = Reasoning(caller.store, projects)
    found = ((entry, reasoning.reversal(entry)) for entry in caller.store.entries.many(scores))
    return [_Replaced(entry, scores[entry.id], *reversal) for entry, reversal in found if reversal]


def _find_entries(
    caller: Caller,
    query: str,
    projects: list[str] | None,
    k: int,
    kind: Kind | None,
    progress: Progress | None,
    replaced: list[_Replaced],
) -> list[Hit]:
    store, kinds, statuses = caller.store, kind and [kind], ("active", "candidate")
    if query:
        index = caller.runtime.index
        scores = dict(index.search(query, projects, k=k + 20, kinds=kinds, statuses=statuses, progress=progress))
        least = _SHARE_OF_THE_BEST * max(scores.values(), default=0)
        replaced = [each for each in replaced if each.score >= least]
        # What finds a replaced entry finds its successor, and a reversed decision just behind it.
        for old, score, _, successor in replaced:
            if successor and kind in (None, successor.kind):
                scores[successor.id] = max(scores.get(successor.id, 0), score)
            if old.kind == "decision":
                scores[old.id] = score
        entries = store.entries.many(scores)
        entries.sort(key=lambda entry: (-scores[entry.id], entry.status == "replaced"))
        if not kind and not progress and asks_why(query):
            entries = _with_their_chains(store, entries, scores, projects)
        elif not kind and not progress:  # behind the best hit, since its chain says what came of it
            entries = list(
                {
                    entry.id: entry
                    for entry in [*entries[:1], *_with_their_chains(store, entries[:1], scores, projects), *entries]
                }.values()
            )
    else:
        scores = {}
        entries = store.entries.select(projects, kinds=kinds, statuses=statuses, progress=progress, limit=k + 20)
    current = [entry for entry in entries if (entry.remind_from or "") <= times.today() and not has_expired(entry)]
    lacking = store.followed.lacking(caller.project)
    found = [entry for entry in current if entry.id not in lacking and (kind or not is_unproven(entry))]
    hits = _hits(sorted(found, key=_is_guess)[:k], scores)
    reversals = {old.id: (successor.name if successor else None, reason) for old, _, reason, successor in replaced}
    return [
        replace(hit, replaced_by=told[0], reversed_because=told[1]) if (told := reversals.get(hit.id)) else hit
        for hit in hits
    ]


def _marked(turns: list[Hit], replaced: list[_Replaced]) -> list[Hit]:
    """Have each turn that states a replaced fact name the current one."""

    def marked(turn: Hit) -> Hit:
        for old, _, _, new in replaced:
            if new and old.project in (turn.project, GLOBAL) and states_the_old(turn.text, old.text, new.text):
                return replace(turn, replaced_by=new.name)
        return turn

    return list(map(marked, turns))


def _current_first(hits: list[Hit]) -> list[Hit]:
    """Put the current fact in the place of the first turn that it outdates, and those turns last."""
    by_name = {hit.name: hit for hit in reversed(hits)}
    outdated = [hit for hit in hits if hit.kind == "turn" and hit.replaced_by]
    leading = (by_name.get(hit.replaced_by or "") if hit in outdated else hit for hit in hits)
    return [*{hit.id: hit for hit in leading if hit}.values(), *outdated]


def _hits(entries: list[Entry], scores: dict[str, float]) -> list[Hit]:
    return [Hit(**vars(entry), score=round(scores.get(entry.id, 0.0), 4)) for entry in entries]


def _with_their_chains(
    store: Store, entries: list[Entry], scores: dict[str, float], projects: list[str] | None
) -> list[Entry]:
    """Put before each of the best hits the chain of reasoning that holds it."""
    ordered: dict[str, Entry] = {}
    for entry in entries[:3]:
        wholes = store.links.select(source=entry.id, type="part_of")
        for whole in store.entries.many(link.target for link in wholes):
            if whole.kind == "chain" and whole.status == "active" and (projects is None or whole.project in projects):
                ordered.setdefault(whole.id, whole)
                scores[whole.id] = max(scores.get(whole.id, 0.0), scores[entry.id])
        ordered.setdefault(entry.id, entry)
    return list((ordered | {entry.id: entry for entry in entries}).values())
