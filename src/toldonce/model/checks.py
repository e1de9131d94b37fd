"""A check: data that says how a breach of its entry can be seen. It is stored as a JSON object with one verb."""

import json
import zlib
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

Enforce = Literal["hold", "tell", "ask", "block"]
# What a verb's value is. Those in the plural are lists of text.
ValueKind = Literal["commands", "globs", "tools", "regex", "code", "true"]

FINISH = "finish"  # in `before`, beside command cues


class Verb(NamedTuple):
    value: ValueKind
    keys: tuple[str, ...]  # the narrowing keys that mean something beside it
    meaning: str  # for people; {} stands for the value


_ANY = ("matching", "unless", "branches", "example")
_FILES = ("in", "not_in", *_ANY)
_STEPS = ("before", *_FILES)

VERBS = {
    "never_run": Verb("commands", _ANY, "never run {}"),
    "never_edit": Verb("globs", _FILES, "never edit {}"),
    "never_create": Verb("globs", _FILES, "never create {}"),
    "never_write": Verb("regex", _FILES, "never add a line that matches {}"),
    "never_remove": Verb("regex", _FILES, "never remove a line that matches {}"),
    "never_code": Verb("code", _FILES, "never add code that matches {}"),
    "never_call": Verb("tools", _ANY, "never call {}"),
    "never_say": Verb("regex", _ANY, "never finish with a message that matches {}"),
    "must_read": Verb("globs", _FILES, "before an edit, read {}"),
    "must_run": Verb("commands", _STEPS, "after a change, run {}"),
    "must_change": Verb("globs", _STEPS, "with a change, also change {}"),
    "must_confirm": Verb("true", _STEPS, "after a change, ask the agent once"),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    verb: str
    items: tuple[str, ...] = ()  # the value, where it is a list
    pattern: str | dict[str, Any] = ""  # the value, where it is a regex or code
    within: tuple[str, ...] = ()  # `in`
    not_in: tuple[str, ...] = ()
    matching: str = ""
    unless: str = ""
    before: tuple[str, ...] = (FINISH,)
    branches: tuple[str, ...] = ()
    example: str = ""
    key: str = ""  # the same for checks that do the same

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self | None:
        """Return None for one that this version cannot read: without a key that narrows it, it would stop too much."""
        verb = next((name for name in stored if name in VERBS), None)
        if verb is None or not set(stored) <= {verb, *_STEPS}:
            return None
        is_list = VERBS[verb].value in ("commands", "globs", "tools")
        lists = {name: stored.get(name, []) for name in ("in", "not_in", "before", "branches")}
        texts = {name: stored.get(name, "") for name in ("matching", "unless", "example")}
        items, pattern = (stored[verb], "") if is_list else ([], "" if verb == "must_confirm" else stored[verb])
        if not (
            all(map(_is_texts, (items, list(texts.values()), *lists.values())))
            and isinstance(pattern, str | dict if verb == "never_code" else str)
        ):
            return None
        what_it_does = json.dumps({name: stored[name] for name in stored if name != "example"}, sort_keys=True)
        return cls(
            verb=verb,
            items=tuple(items),
            pattern=pattern,
            within=tuple(lists["in"]),
            not_in=tuple(lists["not_in"]),
            before=tuple(lists["before"]) or (FINISH,),
            branches=tuple(lists["branches"]),
            key=f"{zlib.crc32(what_it_does.encode()):08x}",
            **texts,
        )

    def describe(self) -> str:
        """Return it as one line of words."""
        pattern = self.pattern if isinstance(self.pattern, str) else json.dumps(self.pattern, ensure_ascii=False)
        is_step = "before" in VERBS[self.verb].keys
        parts = {
            "in": self.within,
            "not in": self.not_in,
            "only with": (self.matching,),
            "unless with": (self.unless,),
            "before": self.before if is_step else (),
            "on the branch": self.branches,
        }
        narrowed = [f"{words} {_either(values)}" for words, values in parts.items() if any(values)]
        return ", ".join([VERBS[self.verb].meaning.format(_either(self.items or (pattern,))), *narrowed])


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _either(values: tuple[str, ...]) -> str:
    return " or ".join("the finish" if value == FINISH else f"`{value}`" for value in values)
