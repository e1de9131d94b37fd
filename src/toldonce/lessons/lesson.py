"""What a lesson holds and how it reads. It is a dated observation with quotes, never an order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

from toldonce.lessons.correction_features import sounds_lasting
from toldonce.lessons.remarks import Remark
from toldonce.model.entry import Entry
from toldonce.model.lesson import LESSON_KEY
from toldonce.store.store import Store
from toldonce.text.display import clip, plain_words
from toldonce.text.hand_backs import classify

_MOST_QUOTES = 8
_ABOUT_ASKING = re.compile(
    r"\b(?:ask(?:ing)?\b(?! for| you)|permission|confirm\w*|just (?:do|run|go)\b|check(?:ing)? with me)"
)


@dataclass(frozen=True, kw_only=True)
class Quote:
    at: str
    user: str
    agent: str = ""
    request: str = ""
    hand_back: str = ""  # the agent's question or offer, if that is what the user answered

    @classmethod
    def of(cls, remark: Remark) -> Self:
        return cls(
            at=remark.at,
            user=remark.text,
            agent=ending(remark.agent, 300),
            request=clip(remark.request, 200),
            hand_back=ending(classify(remark.agent).request, 300),
        )


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """It stands in the entry's details, so that it travels with exports."""

    of: Literal["correction", "failure"] = "correction"
    sessions: int = 1
    first: str = ""
    last: str = ""
    quotes: list[Quote] = field(default_factory=list)  # oldest first
    chance: float = 0.0  # that the surest of them is a correction
    signature: str = ""  # a failure's fingerprint
    command: str = ""
    error: str = ""
    worked: str = ""
    unchanged: bool = False
    gist: str = ""  # worded by the optional model, like `cues`
    cues: list[str] = field(default_factory=list)
    worded: str = ""  # the value of `last` when the model saw it
    faded: bool = False  # unlike a veto, this gives way when the lesson recurs
    came_true: str = ""  # when a lesson from elsewhere first applied here

    @classmethod
    def read(cls, entry: Entry) -> Self | None:
        """None if its details are not a lesson's, as may be with one from a file or another person."""
        try:
            given = entry.details[LESSON_KEY]
            values = {name: given[name] for name in cls.__dataclass_fields__ if name in given}
            lesson = replace(cls(**values), quotes=[Quote(**quote) for quote in given.get("quotes", [])])
            texts = [*lesson.cues, *(text for quote in lesson.quotes for text in vars(quote).values())]
            same_types = all(type(value) is type(vars(_BLANK)[name]) for name, value in values.items())
            is_whole = lesson.signature if lesson.of == "failure" else lesson.quotes
            if same_types and is_whole and all(isinstance(text, str) for text in texts):
                for moment in (lesson.first, lesson.last, *(quote.at for quote in lesson.quotes)):
                    day(moment)
                return lesson
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            pass
        return None

    @property
    def recurs(self) -> bool:
        return self.sessions > 1

    @property
    def sounds_lasting(self) -> bool:
        return any(sounds_lasting(quote.user) for quote in self.quotes)

    @property
    def is_about_asking(self) -> bool:
        return any(quote.hand_back and _ABOUT_ASKING.search(plain_words(quote.user)) for quote in self.quotes)

    @property
    def situations(self) -> list[str]:
        requests = [clip(quote.request, 200) for quote in self.quotes if quote.request]
        return list(dict.fromkeys([*requests, *self.cues]))

    @property
    def subject(self) -> str:
        """The shortest way to tell a person which lesson is meant."""
        if self.of == "failure":
            return _failing(self, 60, 90)
        return clip(self.gist, 140) or f'"{clip(self.quotes[-1].user, 140)}"'

    def quoting(self, quote: Quote) -> Self:
        """With one more quote. The first and the latest are kept; its links lead to every one."""
        ordered = sorted([*self.quotes, quote], key=lambda each: each.at)
        quotes = sorted({(each.user, each.request): each for each in ordered}.values(), key=lambda each: each.at)
        return replace(self, quotes=quotes[:1] + quotes[1:][1 - _MOST_QUOTES :])

    def fields(self, details: dict[str, Any] | None = None) -> dict[str, Any]:
        """The fields of its entry."""
        own = {name: value for name, value in vars(self).items() if value or name == "of"}
        if self.quotes:
            own["quotes"] = [vars(quote) for quote in self.quotes]
        return {
            "text": self._text(),
            "when": self.situations,
            "happened": day(self.last),
            "weight": round(min(0.9, 0.25 * self.sessions + 0.1 * self.sounds_lasting + 0.14 * self.chance), 2),
            "tags": ["theme"] if len({quote.user for quote in self.quotes}) > 1 else [],
            "details": (details or {}) | {LESSON_KEY: own},
        }

    def _text(self) -> str:
        gist = f" A model's gist: {self.gist}" if self.gist else ""
        if self.of == "failure":
            fix = f" What then worked: `{self.worked}`" if self.worked else " No fix was seen."
            fix = " It passed when run again, after other changes." if self.unchanged else fix
            return f"In {self.sessions} sessions, last on {day(self.last)}, {_failing(self, 160, 240)}.{fix}{gist}"
        latest = self.quotes[-1]
        distinct = {quote.user: quote for quote in self.quotes}.values()
        if len(distinct) == 1:
            when = f"In {self.sessions} sessions, last on {day(self.last)}," if self.recurs else f"On {day(latest.at)}"
            said = f'{when} the user said: "{clip(latest.user, 400)}"'
        else:
            each = (f'{day(quote.at)}: "{clip(quote.user, 240)}"' for quote in reversed(distinct))
            said = f"The user said this more than once. {'; '.join(each)}"
        agent = next((quote.agent for quote in reversed(self.quotes) if quote.agent), "")
        context = f' The agent had said: "{ending(agent, 180)}"' if agent else ""
        return said + context + (f' The request was: "{clip(latest.request, 100)}"' if latest.request else "") + gist


_BLANK = Lesson()


def by_importance(entries: Iterable[Entry]) -> list[tuple[Entry, Lesson]]:
    """Those that recur first, then those that sound lasting or are surest, then the newest."""
    lessons = [(entry, lesson) for entry in entries if (lesson := Lesson.read(entry))]
    return sorted(lessons, key=lambda each: (each[0].weight, each[1].last, each[0].name), reverse=True)


def is_vetoed(entry: Entry, lesson: Lesson) -> bool:
    """Whoever archived it, by a veto or by `forget`, it stays so, unless it only faded."""
    return entry.status == "archived" and not lesson.faded


def veto(store: Store, entry: Entry, note: str) -> Entry:
    lesson = Lesson.read(entry)
    changes = replace(lesson, faded=False).fields(entry.details) if lesson else {}
    if entry.status == "archived" and not (lesson and lesson.faded):
        return entry
    return store.write.revise(entry.id, changes | {"status": "archived"}, author="person", note=note)


def day(moment: str) -> str:
    """The local date."""
    return datetime.fromisoformat(moment).astimezone().date().isoformat()


def ending(text: str, characters: int) -> str:
    """One line from a text's end, where an agent says what it did or proposes."""
    line = clip(text, len(text) + 1)
    return line if len(line) <= characters else "…" + line[1 - characters :].split(" ", 1)[-1]


def _failing(lesson: Lesson, command: int, error: int) -> str:
    what = f"`{clip(lesson.command, command)}` failed" if lesson.command else "something failed"
    return f'{what} with "{clip(lesson.error, error)}"' if lesson.error else what
