"""Whether a change weakens an entry's checks, and who may lift a `block`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from toldonce.errors import BlockStands, Refused
from toldonce.model.checks import FINISH, VERBS
from toldonce.model.entry import GLOBAL, Actor, Content, Entry, has_expired

_FIRMNESS = {"tell": 0, "hold": 1, "ask": 2, "block": 3}


@dataclass
class Lifting:
    """The blocks that a person has agreed to lift."""

    every: bool = False
    ids: set[str] = field(default_factory=set)
    refused: dict[str, tuple[str, str]] = field(default_factory=dict)  # by id, each entry's name and the deed


_lifting: ContextVar[Lifting | None] = ContextVar("lifting", default=None)


@contextmanager
def lifting_blocks(lifting: Lifting) -> Iterator[Lifting]:
    """Let the writes within lift those blocks. It is for the web UI's forms, and for a confirmation at a terminal."""
    token = _lifting.set(lifting)
    try:
        yield lifting
    finally:
        _lifting.reset(token)


def is_confirmed(entry: Entry) -> bool:
    """Return whether the person is making or has confirmed this very change, and so need not be told."""
    lifting = _lifting.get()
    return lifting is not None and (lifting.every or entry.id in lifting.ids)


def weakening(before: Entry, after: Entry | None) -> str:
    """Return what a change does to weaken the entry's checks, as words before its name; or nothing.

    `after` is None for a purge. Raises `BlockStands` if it lifts a block that the person has not agreed to lift.
    """
    if not (before.accepted and is_checking(before)):
        return ""
    deeds = list(loosenings(before, after)) if after else ["purged"]
    if after and not after.accepted and after.status == "active":
        deeds = ["changed"]  # so that it checks nothing until it is accepted again
    elif after and after.project not in (before.project, GLOBAL) and not deeds:
        deeds = ["moved"]
    deed = in_words(deeds)
    if deed and before.enforce == "block" and not is_confirmed(before):
        if lifting := _lifting.get():
            lifting.refused[before.id] = (before.name, deed)
        raise BlockStands(
            f"Nothing was changed: [{before.name}] is a block, and this would lift or weaken it. Only the user can do "
            "that: in the web UI (`toldonce ui`), or by running the command at a terminal and typing the entry's name."
        )
    return deed


def loosenings(before: Content, after: Content) -> Iterator[str]:
    """Yield each way in which `after` stops less than `before`. The other way round, those in which it stops more."""
    if before.status == "active" != after.status:
        yield "replaced" if after.status == "replaced" else "forgot"
        return
    if (
        (before.scope, after.scope) == ("global", "project")
        or before.kind != after.kind
        or (after.remind_from or "") > (before.remind_from or "")
        or (_is_closed(after) and not _is_closed(before))
        or not _takes_in(after.branches, before.branches)
    ):
        yield "narrowed"
    kept = _single_checks(after)
    if not all(old in kept or any(_covers(new, old) for new in kept) for old in _single_checks(before)):
        yield "took a check off"
    if _FIRMNESS[after.enforce] < _FIRMNESS[before.enforce]:
        yield "lowered the enforcement of"
    if after.until and after.until < (before.until or "~"):
        yield "set an end to"


def require_no_block_by_agent(before: Content | None, after: Content, author: Actor) -> None:
    """Refuse an agent a new block, or one that stops more than the person made it stop."""
    if author == "agent" and after.enforce == "block" and (before is None or any(loosenings(after, before))):
        raise Refused(
            "Nothing was saved: only the user can set or widen a block, in the web UI or with "
            "`toldonce revise NAME --enforce block`. Leave `enforce` out, or save the check in an entry of its own."
        )


def in_words(deeds: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(deeds[:-1]), *deeds[-1:]]))


def is_checking(content: Content) -> bool:
    """Return whether it has checks that apply now or will."""
    is_over = content.status != "active" or _is_closed(content) or has_expired(content)
    return bool(content.forbids or content.checks) and content.kind != "lesson" and not is_over


def _is_closed(content: Content) -> bool:
    return content.progress in ("done", "dropped")


def _single_checks(content: Content) -> list[dict[str, Any]]:
    """Return the checks with one for each forbidden command, however the commands were grouped."""
    checks: list[dict[str, Any]] = []
    for check in ({"never_run": content.forbids}, *content.checks):
        cues = check.get("never_run")
        checks += [check | {"never_run": [cue]} for cue in cues] if isinstance(cues, list) else [check]
    return checks


def _covers(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Return whether `new` plainly stops all that `old` does. What cannot be told counts as less."""
    return all(_key_covers(key, new.get(key), old.get(key)) for key in (new.keys() | old.keys()) - {"example"})


def _key_covers(key: str, new: Any, old: Any) -> bool:
    if new == old:
        return True
    if key in ("matching", "unless"):
        return not new
    if not all(value is None or isinstance(value, list) for value in (new, old)):
        return False
    new, old = list(map(str, new or ())), list(map(str, old or ()))
    if key in ("in", "branches"):
        return _takes_in(new, old)
    if key == "before":
        return _takes_in(new or [FINISH], old or [FINISH])
    if key == "not_in":
        return not new or (bool(old) and _takes_in(old, new))
    if key not in VERBS or not (new and old):
        return False
    # Any one item of a `must_` check meets it, so there fewer are stricter.
    return _takes_in(old, new) if key.startswith("must_") else _takes_in(new, old)


def _takes_in(wide: list[str], narrow: list[str]) -> bool:
    """Return whether one list of globs or cues plainly matches all that another does. An empty one matches all."""
    if not wide or wide == narrow:
        return True
    takes_out = any(item.startswith("!") for item in wide)
    taken_in = {item for item in narrow if not item.startswith("!")}
    return bool(narrow) and not (takes_out or narrow[0].startswith("!")) and taken_in <= set(wide)
