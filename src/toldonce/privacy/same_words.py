"""Finding where else an entry's words stand: in the turns in which they were said, and in what was made of those."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from toldonce.clients.transcripts.withheld import Withheld, is_prompt, words_of
from toldonce.history.quotes import entries_quoting, quotes_of
from toldonce.history.turns import Turns
from toldonce.model import times
from toldonce.model.conversation import Step, is_persons
from toldonce.model.entry import GLOBAL, Content, Entry
from toldonce.store.graph.erased import notes_in, reasons_for
from toldonce.store.purge import raw_state
from toldonce.store.store import Store
from toldonce.text.sentences import sentences
from toldonce.text.terms import content_terms

# A text repeats a passage if this share of the passage's terms stand close together in it.
_SHARE = 0.8
# An agent rewords what it saves, so less is asked of what was said around that time.
_SHARE_WHEN_WRITTEN = 0.5
_MINUTES_AROUND = 15
_FEWEST_TERMS = 3
_RECORDED_KINDS = ("episode", "correction", "failure", "lesson")


@dataclass
class SameWords:
    steps: dict[int, str] = field(default_factory=dict)  # their texts, by number
    recorded: list[Entry] = field(default_factory=list)  # what toldonce wrote by itself
    written: list[Entry] = field(default_factory=list)  # what someone saved, which only they can judge
    sessions: list[str] = field(default_factory=list)  # whose raw state holds the words
    notes: dict[str, str] = field(default_factory=dict)  # reasons given for changes to other entries, by version
    exceptions: dict[str, str] = field(default_factory=dict)  # the texts of other entries' exceptions, by id
    conversations: set[str] = field(default_factory=set)  # of the steps


class Passages:
    """An entry's texts and notes in all its versions, each whole and sentence by sentence."""

    def __init__(self, store: Store, entry: Entry) -> None:
        versions = store.entries.history(entry.id)
        contents = [entry, *(version.content for version in versions)]  # a turn has no versions
        texts = {text for content in contents for text in (content.text, *content.notes.values())}
        parts = {frozenset(content_terms(sentence)) for text in texts for sentence in sentences(text)}
        wholes = {frozenset(content_terms(text)) for text in texts}
        self._passages = [terms for terms in wholes | parts if len(terms) >= _FEWEST_TERMS + (terms not in wholes)]
        self._short = {terms for terms in wholes if 0 < len(terms) < _FEWEST_TERMS}
        self._written = [
            (times.shifted(v.recorded, minutes=-_MINUTES_AROUND), times.shifted(v.recorded, minutes=_MINUTES_AROUND))
            for v in versions
        ]

    def stand_in(self, text: str, at: str = "") -> bool:
        terms = content_terms(text)
        present = set(terms)
        share = _SHARE_WHEN_WRITTEN if any(start <= at <= end for start, end in self._written) else _SHARE
        for passage in self._passages:
            needed = max(math.ceil(share * len(passage)), _FEWEST_TERMS)
            if len(passage & present) >= needed and _most_together(passage, terms) >= needed:
                return True
        # One or two terms stand in many texts, so they count only as a sentence of their own.
        short = [passage for passage in self._short if passage <= present]
        return bool(short) and any(frozenset(content_terms(sentence)) in short for sentence in sentences(text))


def find_same_words(store: Store, entry: Entry) -> SameWords:
    """Search the entry's project, or every project for a global entry."""
    passages, found, turns = Passages(store, entry), SameWords(), Turns(store.db)
    projects = [project.id for project in store.projects.all()] if entry.project == GLOBAL else [entry.project]
    echoes: set[str] = set()  # what the agent answered, which episodes and corrections of these conversations quote
    quoting: set[str] = set()
    quotes = {quote.turn: _squeezed(quote.text) for quote in quotes_of(store.db, entry.id)}
    for project in projects:
        for conversation in turns.conversations([project]):
            steps = turns.after(turns.find(project, conversation) or 0, 0)
            for number, step in steps:
                text = "\n".join(_texts_in({**vars(step), "at": None, "role": None, "tags": None, "outcome": None}))
                if passages.stand_in(text, step.at) or entry.id == f"turn-{number}" or number in quotes:
                    found.steps[number] = text
            if any(number in found.steps for number, _ in steps):
                found.conversations.add(conversation.id)
                answers = dict(_answers(entry, steps, found.steps))
                found.steps |= answers
                echoes |= _sentences_sharing_a_term(entry, answers.values())
                found.sessions += store.sessions.of_conversation(conversation.id) if answers else []
                quoting |= {made.id for made in store.entries.recorded_from(conversation.id)}
    learned_from = set(entries_quoting(store.db, found.steps))
    for other in store.entries.select([*projects, GLOBAL], statuses=None):
        is_recorded = other.author == "toldonce" and (other.status != "active" or other.kind in _RECORDED_KINDS)
        contents: list[Content] = [v.content for v in store.entries.history(other.id)] if is_recorded else [other]
        texts = ("\n".join(_texts_in([content.text, content.notes, content.details])) for content in contents)
        if other.id != entry.id and any(
            other.id in learned_from
            or passages.stand_in(text, other.updated if is_recorded else "")
            or (is_recorded and any(quote in _squeezed(text) for quote in quotes.values()))
            or (is_recorded and other.id in quoting and any(echo in text for echo in echoes))
            for text in texts
        ):
            (found.recorded if is_recorded else found.written).append(other)
    near = {each.key for each in store.sessions.select() if each.project in (None, *projects) or each.notes.folders}
    for session, at, text in raw_state(store.sessions):
        if session in near and session not in found.sessions and passages.stand_in(text, at):
            found.sessions.append(session)
    for exception in store.exceptions.select(projects=projects, with_lifted=True):
        text, start = exception.text, _squeezed(exception.text.partition("…")[0])
        is_from_a_step = start and exception.conversation in found.conversations
        is_from_a_step = is_from_a_step and any(start in _squeezed(step) for step in found.steps.values())
        if exception.entry != entry.id and (is_from_a_step or passages.stand_in(text, exception.at)):
            found.exceptions[exception.id] = text
    own = {version.id for version in store.entries.history(entry.id)}
    found.notes = {version.id: version.note or "" for version in reasons_for(store, entry)}
    for version, at, note in notes_in(store, [*projects, GLOBAL]):
        if version not in own and passages.stand_in(note, at):
            found.notes[version] = note
    return found


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _answers(entry: Entry, steps: Sequence[tuple[int, Step]], going: Container[int]) -> Iterator[tuple[int, str]]:
    """Yield the steps that a reading would not have kept, had it known that those `going` are purged.

    A prompt in an entry's words may ask for much else, so there a step must also share a term with the entry.
    """
    withheld, terms = Withheld(), set(content_terms(entry.text))
    for number, step in steps:
        if number in going:
            withheld.add_step(step)
        elif not (withheld.admits(step) or is_prompt(step) or is_persons(step)):
            text = words_of(step)
            if entry.kind == "turn" or not terms.isdisjoint(content_terms(text)):
                yield number, text


def _sentences_sharing_a_term(entry: Entry, texts: Iterable[str]) -> set[str]:
    terms = set(content_terms(entry.text))
    return {each for text in texts for each in sentences(text) if not terms.isdisjoint(content_terms(each))}


def _most_together(passage: frozenset[str], terms: list[str]) -> int:
    """Return the most of the passage's terms that stand within about twice its length."""
    latest: dict[str, int] = {}
    most = 0
    for place, term in enumerate(terms):
        if term in passage:
            latest[term] = place
            most = max(most, sum(place - other < 2 * len(passage) + 4 for other in latest.values()))
    return most


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)
