"""Turns among the hits of `recall`: their scores, their place beside entries, and how they read."""

import math
from collections.abc import Sequence
from dataclasses import replace
from heapq import merge
from typing import TYPE_CHECKING

from toldonce.history.turns import Turns
from toldonce.model import times
from toldonce.model.entry import WRITTEN_KINDS
from toldonce.model.hit import Hit
from toldonce.runtime import Runtime
from toldonce.text.display import clip, for_model
from toldonce.text.terms import content_terms

if TYPE_CHECKING:
    from toldonce.history.search import TurnSearch

_LEAST_RELEVANCE = 0.2  # of a turn that nobody asked for by kind
_RANK_SCALE = 5  # a rank so much below the best divides the score by e
_BESIDE_ENTRIES = 0.7  # what was written on purpose outranks the talk that led to it
_SHARE_BESIDE_ENTRIES = 1 / 3
_SEARCHED_CHARACTERS = 50_000


def find_turns(
    runtime: Runtime, query: str, projects: Sequence[str] | None, k: int, *, closely: bool = False
) -> list[Hit]:
    """Return the best turns. `closely` leaves out those that match only faintly, or only through their neighbours."""
    turns = Turns(runtime.store.db)
    if not turns.conversations(projects, limit=1):
        return []
    hits = runtime.shared(_open_search).search(query, projects, k)
    hits = [hit for hit in hits if hit.relevance >= _LEAST_RELEVANCE or not closely]
    entries = turns.numbered([hit.turn for hit in hits])
    best = max((hit.relevance for hit in hits), default=0)
    scores = {hit.turn: best * math.exp((hit.rank - hits[0].rank) / _RANK_SCALE) for hit in hits}
    return [Hit(**vars(entries[turn]), score=round(score, 4)) for turn, score in scores.items() if turn in entries]


def with_turns(entries: list[Hit], turns: list[Hit], k: int) -> list[Hit]:
    """Merge the two lists by score. Turns take a third of the places, and those that written entries leave free."""
    written = sum(entry.kind in WRITTEN_KINDS for entry in entries)
    distinct = {turn.text: turn for turn in reversed(turns)}
    turns = [turn for turn in turns if distinct[turn.text] is turn]
    turns = turns[: max(k - written, math.ceil(k * _SHARE_BESIDE_ENTRIES))]
    if written:
        turns = [replace(turn, score=round(turn.score * _BESIDE_ENTRIES, 4)) for turn in turns]
    sources = [turn.source for turn in turns]  # a correction only repeats its turn
    entries = [entry for entry in entries if entry.kind != "correction" or entry.source not in sources]
    return list(merge(entries, turns, key=lambda hit: -hit.score))[:k]


def turn_line(turn: Hit, query: str, characters: int) -> str:
    """Return a line with who said it and when, and of a long turn the part that best matches the query."""
    about = turn.details["turn"]
    who = about["speaker"] or ("the user" if about["role"] == "human" else "the agent")
    place = f"from {turn.origin}" if turn.origin else f"in {about['client']}"
    flag = f", OUTDATED: see {turn.replaced_by}" if turn.replaced_by else ""
    head = f"- [{turn.name}] ({clip(who, 40)} said, {clip(place, 60)}, {times.age(turn.created)}{flag}) "
    room = max(characters - len(head), 40)
    return for_model(head + clip(_passage(turn.text, query, room), room))


def _passage(text: str, query: str, characters: int) -> str:
    wanted, stride = set(content_terms(query)), characters // 2
    starts = range(0, min(len(text), _SEARCHED_CHARACTERS) - stride, stride)
    start = max(starts, key=lambda at: len(wanted & set(content_terms(text[at : at + characters - 20]))), default=0)
    return "…" + text[text.find(" ", start, start + 20) + 1 or start :] if start else text


def _open_search(runtime: Runtime) -> "TurnSearch":
    from toldonce.history.search import TurnSearch  # numpy, which a store without turns does not need

    return TurnSearch(runtime.store, runtime.index)
