"""What a lesson holds and how it reads. It is a dated observation with quotes, never an order."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from toldonce.lessons.remarks import Remark
from toldonce.lessons.wording.claims import sounds_lasting
from toldonce.model.entry import LESSON_KEY, Entry
from toldonce.model.stored import keeping_unknown_keys
from toldonce.model.wording import as_code, in_turn, quoted
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.text.hand_backs import classify

_MOST_QUOTES = 8


@dataclass(frozen=True, kw_only=True)
class Quote:
    """One correction, with what led to it."""

    at: str
    user: str
    agent: str = ""
    request: str = ""
    hand_back: str = ""  # the agent's question or offer, if that is what the user answered
    unknown: dict[str, Any] = field(default_factory=dict)  # keys of a newer version, kept as they are

    @classmethod
    def of(cls, remark: Remark) -> Self:
        return cls(
            at=remark.at,
            user=remark.own_words,
            agent=ending(remark.agent, 300),
            request=clip(remark.request, 200),
            hand_back=ending(classify(remark.agent).request, 300),
        )


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What was learned. It is stored in its entry's details, so that it travels with exports."""

    of: Literal["correction", "failure"] = "correction"
    sessions: int = 1
    needs: int = 0  # the sessions that it takes to reach agents, where that is more than two
    first: str = ""
    last: str = ""
    quotes: list[Quote] = field(default_factory=list)  # oldest first
    chance: float = 0.0  # that the surest of them is a correction
    signature: str = ""  # a failure's fingerprint
    command: str = ""
    error: str = ""
    worked: str = ""
    faded: bool = False  # archived for lack of use; unlike a veto, this ends when the lesson recurs
    ended: str = ""  # when the user took it back. What they say afterwards starts a new lesson
    came_true: str = ""  # when a lesson from elsewhere first applied here
    global_rule: str = ""  # the wording that Review proposes, as the same was said in another project
    unknown: dict[str, Any] = field(default_factory=dict)  # keys of a newer version, kept as they are

    @staticmethod
    def read(entry: Entry) -> "Lesson | None":
        """Return the entry's lesson, or None if its details are malformed, as those from a file or a peer may be."""
        try:
            stored = entry.details[LESSON_KEY]
            quotes = [keeping_unknown_keys(Quote, quote) for quote in stored.get("quotes", [])]
            lesson = keeping_unknown_keys(Lesson, stored | {"quotes": quotes})
            return lesson if lesson._is_well_formed() else None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            return None

    @property
    def recurs(self) -> bool:
        return self.sessions >= max(2, self.needs)

    @property
    def sounds_lasting(self) -> bool:
        return any(sounds_lasting(quote.user) for quote in self.quotes)

    @property
    def situations(self) -> list[str]:
        """The requests during which it matters."""
        requests = [clip(quote.request, 200) for quote in self.quotes if quote.request]
        return list(dict.fromkeys(requests))

    @property
    def subject(self) -> str:
        """The shortest way to tell a person which lesson is meant."""
        if self.of == "failure":
            return self._what_failed(command_characters=60, error_characters=90)
        return quoted(clip(self.quotes[-1].user, 140))

    @property
    def text(self) -> str:
        """The text of its entry."""
        return self._failure_text() if self.of == "failure" else self._correction_text()

    def with_quote(self, new: Quote) -> Self:
        """Return the lesson with one more quote. The first and the latest few are kept; its links lead to all."""
        ordered = sorted([*self.quotes, new], key=lambda quote: quote.at)
        distinct = {(quote.user, quote.request): quote for quote in ordered}
        first, *later = sorted(distinct.values(), key=lambda quote: quote.at)
        return replace(self, quotes=[first, *later[1 - _MOST_QUOTES :]])

    def entry_fields(self, details: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return the fields of its entry. Give the entry's present `details`, to keep those of other features."""
        stored = {name: value for name, value in _known_fields(self).items() if value}
        if self.quotes:
            stored["quotes"] = [quote.unknown | _known_fields(quote) for quote in self.quotes]
        return {
            "text": self.text,
            "when": self.situations,
            "happened": local_date(self.last),
            "weight": round(min(0.9, 0.25 * self.sessions + 0.1 * self.sounds_lasting + 0.14 * self.chance), 2),
            "tags": ["theme"] if len({quote.user for quote in self.quotes}) > 1 else [],
            "details": (details or {}) | {LESSON_KEY: self.unknown | stored},
        }

    def _is_well_formed(self) -> bool:
        """Return whether every field has its type and none is missing. Raises if a time cannot be read."""
        for time in (self.first, self.last, *(quote.at for quote in self.quotes)):
            local_date(time)
        texts = [text for quote in self.quotes for text in _known_fields(quote).values()]
        return (
            all(type(value) is type(getattr(_BLANK, name)) for name, value in vars(self).items())
            and all(isinstance(text, str) for text in texts)
            and bool(self.signature if self.of == "failure" else self.quotes)
        )

    def _failure_text(self) -> str:
        fix = f"What then worked: {in_turn(self.worked)}" if self.worked else "No fix was seen."
        failed = self._what_failed(command_characters=160, error_characters=240)
        return f"In {self.sessions} sessions, last on {local_date(self.last)}, {failed}. {fix}"

    def _what_failed(self, *, command_characters: int, error_characters: int) -> str:
        what = f"{as_code(clip(self.command, command_characters))} failed" if self.command else "something failed"
        return f"{what} with {quoted(clip(self.error, error_characters))}" if self.error else what

    def _correction_text(self) -> str:
        latest = self.quotes[-1]
        distinct = {quote.user: quote for quote in self.quotes}.values()
        if len(distinct) > 1:
            dated = (f"{local_date(quote.at)}: {quoted(clip(quote.user, 240))}" for quote in reversed(distinct))
            text = f"The user said this more than once. {'; '.join(dated)}"
        elif self.sessions > 1:
            when = f"In {self.sessions} sessions, last on {local_date(self.last)}"
            text = f"{when}, the user said: {quoted(clip(latest.user, 400))}"
        else:
            text = f"On {local_date(latest.at)} the user said: {quoted(clip(latest.user, 400))}"
        if agent := next((quote.agent for quote in reversed(self.quotes) if quote.agent), ""):
            text += f" The agent had said: {quoted(ending(agent, 180))}"
        if latest.request:
            text += f" The request was: {quoted(clip(latest.request, 100))}"
        return text


class LessonEntry(NamedTuple):
    entry: Entry
    lesson: Lesson


_BLANK = Lesson()


def by_importance(entries: Iterable[Entry]) -> list[LessonEntry]:
    """Return the readable lessons: first those that recur, then the lasting or surest, then the newest."""
    lessons = [LessonEntry(entry, lesson) for entry in entries if (lesson := Lesson.read(entry))]
    return sorted(lessons, key=lambda pair: (pair.entry.weight, pair.lesson.last, pair.entry.name), reverse=True)


def is_vetoed(entry: Entry, lesson: Lesson) -> bool:
    """Return whether someone ended the lesson, by a veto or by `forget`. One that only faded may return."""
    return entry.status == "archived" and not lesson.faded


def veto_lesson(store: Store, entry: Entry, note: str) -> Entry:
    """Archive a lesson for good, also one that had only faded or been forgotten."""
    lesson = Lesson.read(entry)
    if entry.status == "archived" and store.entries.history(entry.id)[-1].note == note:
        return entry
    changes = replace(lesson, faded=False).entry_fields(entry.details) if lesson else {}
    return store.write.revise(entry.id, changes | {"status": "archived"}, author="person", note=note)


def local_date(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().date().isoformat()


def ending(text: str, characters: int) -> str:
    """Return one line from a text's end, where an agent says what it did or proposes."""
    line = clip(text, len(text) + 1)
    return line if len(line) <= characters else "…" + line[1 - characters :].split(" ", 1)[-1]


def _known_fields(value: Lesson | Quote) -> dict[str, Any]:
    return {name: item for name, item in vars(value).items() if name != "unknown"}
