"""Reading an answer as models really write it, and the result of applying one."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.history.quotes import UserQuote
from toldonce.store.redact import redact
from toldonce.text.display import clip, counted, encodable
from toldonce.upkeep.review.learned import TriedCheck

_START = re.compile(r'\{\s*"(?:job|entries)"\s*:')
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[]}])', re.DOTALL)
_MOST_DRAFTS = 20
_QUOTES_SHOWN = 2
_FORM = 'Give one JSON object: {"job": "…", "entries": […]}.'


class Unreadable(BadInput):
    """The answer holds no object of the right form. Its job still waits."""


class Answer(NamedTuple):
    job: str | None
    entries: list[Any]


def read_answer(given: str | dict[str, Any]) -> Answer:
    answer = given if isinstance(given, dict) else _last_object(given)
    if not isinstance(entries := answer.get("entries", "") or [], list) or "entries" not in answer:
        raise Unreadable(f"The answer has no list of entries. {_FORM}")
    if len(entries) > limits.LIST_ITEMS:
        raise TooLarge(f"The answer has {len(entries):,} entries, and the limit is {limits.LIST_ITEMS}.")
    job = answer.get("job")
    return Answer(encodable(str(job)).strip() if job else None, [_without_blanks(entry) for entry in entries])


def _last_object(text: str) -> dict[str, Any]:
    """Return the last answer in the text: prose, fences and drafts may stand around it."""
    if len(text) > limits.REQUEST_BYTES:
        raise TooLarge(f"The answer is longer than {limits.REQUEST_BYTES:,} characters.")
    starts = [found.start() for found in _START.finditer(text)][-_MOST_DRAFTS:] or [max(text.find("{"), 0)]
    for start in reversed(starts):
        rest = _STRING_OR_LAST_COMMA.sub(lambda found: found[1] or "", text[start:])
        try:
            value, _ = json.JSONDecoder(strict=False).raw_decode(rest)
        except (ValueError, RecursionError) as error:
            # Prose may echo the form that was asked for. A real answer that breaks off is not made good by a draft.
            if '"name"' in rest or start == starts[0]:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"
                raise Unreadable(f"The answer is no JSON, or was cut off ({cause}). {_FORM}") from None
        else:
            if isinstance(value, dict):
                return value
    raise Unreadable(f"The answer is no JSON object. {_FORM}")


def _without_blanks(value: Any, depth: int = 0) -> Any:
    """Drop the nulls and empty values with which a model fills the keys that it does not need."""
    if depth > limits.NESTING:
        raise TooLarge(f"The answer is nested more than {limits.NESTING} deep.")
    if isinstance(value, dict):
        parts = ((encodable(key), _without_blanks(part, depth + 1)) for key, part in value.items())
        return {key: part for key, part in parts if part not in (None, "", [], {})}
    if isinstance(value, list):
        return [part for each in value if (part := _without_blanks(each, depth + 1)) not in (None, "", {})]
    return encodable(value) if isinstance(value, str) else value


@dataclass(kw_only=True)
class Taken:
    """An entry of the answer that passed."""

    name: str
    text: str
    is_new: bool
    status: Literal["active", "waiting"]  # of the entry, or of the change to it
    proposal: int | None = None  # its number in Review
    replaces: str | None = None
    quotes: list[UserQuote] = field(default_factory=list)  # with those of earlier jobs
    tried: list[TriedCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left off, and why

    def render(self) -> str:
        times = f" (said {len(self.quotes)} times)" if self.quotes[1:] else ""
        lines = [f'{quote.at[:10]} "{clip(quote.text, 160)}"' for quote in self.quotes[-_QUOTES_SHOWN:]]
        lines += [f"It replaces [{self.replaces}]."] if self.replaces else []
        lines += [*(tried.render() for tried in self.tried), *self.notes]
        return "\n    ".join([f"- [{self.name}] {clip(self.text, 400)}{times}", *lines])


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str

    @classmethod
    def of(cls, given: object, number: int, error: BadInput) -> "LeftOut":
        name = given.get("name") if isinstance(given, dict) else None
        return cls(clip(redact(str(name)), 80) if name else f"entry {number}", redact(str(error)))


@dataclass(kw_only=True)
class Applied:
    """What came of one answer, or with `add` of several."""

    job: str
    entries: list[Taken] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    change: int | None = None  # which `toldonce undo` takes back
    is_repeat: bool = False  # whether the job had been answered before

    def add(self, later: "Applied") -> None:
        """Take in the result of a later job."""
        for taken in later.entries:
            self.take(taken)
        self.left_out += later.left_out
        self.job, self.change = later.job, later.change or self.change

    def take(self, taken: Taken) -> None:
        """Add an entry, in the place of an earlier line for it or for the one that it replaces."""
        for earlier in [each for each in self.entries if each.name in (taken.name, taken.replaces)]:
            if earlier.name == taken.name and earlier.quotes and taken.quotes:
                taken.is_new, taken.replaces = earlier.is_new, taken.replaces or earlier.replaces
                taken.tried = taken.tried or earlier.tried
            elif earlier.name == taken.name and earlier.proposal != taken.proposal:
                continue  # another matter, such as a merge
            self.entries.remove(earlier)
        self.entries.append(taken)

    def render(self) -> str:
        ordered = sorted(self.entries, key=lambda taken: -len(taken.quotes))
        repeated = [taken for taken in ordered if taken.quotes[1:]]
        these = f"these {len(repeated)} things" if repeated[1:] else "this"
        as_rules = "they are as rules" if repeated[1:] else "it is as a rule"
        headed = {
            f"You said {these} more than once. Here {as_rules}, with your words, and what each would have stopped:": (
                repeated
            ),
            "Said once, and meant to last:": [taken for taken in ordered if len(taken.quotes) == 1],
            "For the entries that you have:": [taken for taken in ordered if not taken.quotes],
        }
        parts = ["This job was answered before, so only what is new was taken."] if self.is_repeat else []
        parts += ["\n".join([title, *(each.render() for each in group)]) for title, group in headed.items() if group]
        if self.left_out:
            parts.append("\n".join(["Left out:", *(f"- {each.name}: {each.reason}" for each in self.left_out)]))
        return "\n\n".join([*parts, self._ending()])

    def _ending(self) -> str:
        waiting = sum(taken.status == "waiting" for taken in self.entries)
        lines = [] if self.entries else ["Nothing was saved."]
        if self.change and any(taken.status == "active" and taken.proposal for taken in self.entries):
            active = counted(len(self.entries) - waiting, "entry is", "entries are")
            name = next(taken.name for taken in reversed(self.entries) if taken.status == "active" and taken.proposal)
            lines.append(f"{active} in force. `toldonce undo {name}` puts it, and all that came with it, in Review.")
        if waiting:
            lines.append(f"{counted(waiting, 'proposal waits', 'proposals wait')} for you: run `toldonce review`.")
        return " ".join(lines) or "Nothing else changed."
