"""Finding all that is wrong with a refused write, so that the next call can be right.

A write stops at its first fault. Only then is each part of it tried alone, here, with the same checks and no change.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass, replace
from typing import Any

from toldonce import limits
from toldonce.calls.arguments import items_of, readable
from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.calls.new_checks import root_for, with_valid_checks
from toldonce.calls.parameters import Parameter, parameters_of_record
from toldonce.entries.write_links import NO_WEIGHT
from toldonce.entries.write_rules import (
    link_target,
    outcome_changes,
    require_of_agents,
    require_reason,
    require_revisable,
)
from toldonce.entries.write_steps import new_step, require_outline, saved_chain, saved_step
from toldonce.errors import BadInput
from toldonce.model.entry import CONTENT_FIELDS, GLOBAL, STATE_FIELDS, Content, Entry
from toldonce.store.matchable import require_matchable
from toldonce.store.validate import checked, checked_note, checked_weight, require_whole_reminder
from toldonce.text.display import clip, slug

_MOST_NAMED = 20
_A_REMINDER = {"remind_from": "2000-01-01", "remind_days": 1}


class _Call:
    """A call's arguments, as far as they have the right types, and the faults found in them."""

    def __init__(self, caller: Caller, parameters: Sequence[Parameter], arguments: Mapping[str, Any]) -> None:
        self.caller = caller
        self.values = readable(parameters, arguments)
        self.given = {name for name, value in arguments.items() if value is not None}
        self.faults: list[BadInput] = []
        self._records = {each.name: (each, arguments.get(each.name)) for each in parameters}

    @contextmanager
    def trying(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.faults.append(type(error)(f"{place}{error}"))

    def parts(self, name: str) -> list["_Call"]:
        """Return each item of a list of links or steps as a call of its own."""
        parameter, items = self._records[name]
        fields = parameters_of_record(parameter.item_type)
        records = (
            vars(item) if is_dataclass(item) else item for item in items_of(parameter, items)[: limits.LIST_ITEMS]
        )
        return [_Call(self.caller, fields, record) for record in records if isinstance(record, Mapping)]

    def entry(self, argument: str, *, is_changed: bool = False) -> Entry | None:
        with self.trying():
            entry = self.caller.entry(self.values[argument]) if argument in self.values else None
            if entry and is_changed:
                require_current(self.caller, entry)
            return entry
        return None


def all_faults(
    caller: Caller, operation: str, parameters: Sequence[Parameter], arguments: Mapping[str, Any], first: BadInput
) -> BadInput:
    """Return one error that names `first` and every other fault of the call."""
    call = _Call(caller, parameters, arguments)
    _FINDERS[operation](call)
    is_found = any(str(first) in str(fault) for fault in call.faults)
    faults = list({str(fault): fault for fault in ([] if is_found else [first]) + call.faults}.values())
    if len(faults) == 1:
        return faults[0]
    lines = [f"{number}. {fault}" for number, fault in enumerate(faults[:_MOST_NAMED], 1)]
    more = [f"And {len(faults) - _MOST_NAMED} more."] if len(faults) > _MOST_NAMED else []
    return type(first)("\n".join(["Nothing changed. Mend all of these, and call again:", *lines, *more]))


def _of_remember(call: _Call) -> None:
    if "kind" in call.values:
        with call.trying():
            require_of_agents(call.caller, call.values["kind"], _with_unread(call))
    _of_new_entry(call)
    _of_links(call)


def _of_revise(call: _Call) -> None:
    entry = call.entry("name", is_changed=True)
    changes = {name: value for name, value in call.values.items() if name != "name"}
    if entry:
        with call.trying():
            require_revisable(call.caller, entry, changes)
    _of_fields(call, changes, entry, is_whole=entry is not None)


def _of_chain(call: _Call) -> None:
    caller, steps = call.caller, call.parts("steps")
    if (name := call.values.get("name")) is None:
        return
    chain = saved_chain(caller, name)
    with call.trying():
        require_outline(caller, chain, call.values.get("summary"), len(steps))
    if chain is None:
        _of_name(call, name)
    names = {slug(name), *(slug(step.values.get("name", "")) for step in steps)}
    for step in (step for step in steps if "name" in step.values):
        _of_step(step, chain)
        _of_links(step, names)
        place = f"Step {clip(step.values['name'], 60)}: " if step.given != {"name"} else ""
        call.faults += [type(fault)(f"{place}{fault}") for fault in step.faults]


def _of_step(step: _Call, chain: Entry | None) -> None:
    given = {name: value for name, value in step.values.items() if name != "links"}
    with step.trying():
        entry, changes = saved_step(step.caller, chain, given)
        _of_fields(step, changes, entry)
        if entry is None and ("kind" in given or "kind" not in step.given):
            new_step(step.caller, _with_unread(step))


def _of_link(call: _Call) -> None:
    call.entry("name")
    call.entry("to")
    with call.trying():
        if "weight" not in call.given and not call.values.get("remove"):
            raise BadInput(NO_WEIGHT)
        checked_weight(call.values.get("weight", 1))


def _of_resolve(call: _Call) -> None:
    entry, outcome = call.entry("name"), call.values.get("outcome")
    if entry and outcome not in (None, "still_true", "not_here"):
        with call.trying():
            outcome_changes(call.caller, entry, str(outcome), call.values.get("note"))
    with call.trying():
        checked_note(call.values.get("note"), "note")


def _of_retiring(call: _Call) -> None:
    for argument in ("name", "old", "new"):
        call.entry(argument)
    with call.trying():
        require_reason(call.caller, call.values.get("reason"))


def _with_unread(call: _Call) -> dict[str, Any]:
    """Return the values, and a stand-in for each that has the wrong type, which is not also missing."""
    return dict.fromkeys(call.given, "open") | call.values


def _of_new_entry(call: _Call) -> None:
    caller, values = call.caller, call.values
    _of_fields(call, values, None)
    if "name" in values:
        _of_name(call, values["name"])
    if values.get("pinned") and (project := _project(call)):
        with call.trying():
            caller.store.write.require_room_to_pin(project, Content(kind="rule", text="", pinned=True), caller.actor)


def _project(call: _Call) -> str | None:
    own = call.caller.project.id if call.caller.project else None
    return GLOBAL if call.values.get("scope") == "global" else own


def _of_name(call: _Call, name: str) -> None:
    if project := _project(call):
        with call.trying():
            call.caller.store.write.require_free(project, slug(name))


def _of_fields(call: _Call, given: Mapping[str, Any], stored: Entry | None, *, is_whole: bool = True) -> None:
    kind = given.get("kind") or (stored and stored.kind)
    blank = Content(kind="document" if kind in (None, "document") else "observation", text="text")
    for name in (name for name in given if name in CONTENT_FIELDS and name not in ("checks", "steps")):
        alone: dict[str, Any] = (_A_REMINDER if name in _A_REMINDER and given[name] else {}) | {name: given[name]}
        if name in STATE_FIELDS:
            alone["kind"] = kind or STATE_FIELDS[name][0]
        if given[name] != "" or name == "text":
            with call.trying():
                require_matchable(alone, stored)
                checked(replace(blank, **alone), stored)
    if is_whole and given.get("remind_from") != "":
        with call.trying():
            require_whole_reminder(*(name in call.given or bool(getattr(stored, name, None)) for name in _A_REMINDER))
    checks = given.get("checks", [])[: limits.LIST_ITEMS]
    root = root_for(call.caller, given.get("scope") or (stored.scope if stored else None)) if checks else None
    for number, check in enumerate(checks, 1):
        with call.trying(f"Check {number}: " if checks[1:] else ""):
            with_valid_checks({"checks": [check]}, stored, root)


def _of_links(call: _Call, new_names: set[str] | None = None) -> None:
    for link in call.parts("links"):
        with call.trying():
            checked_weight(link.values.get("weight", 1))
        if "to" in link.values and slug(link.values["to"]) not in (new_names or ()):
            with call.trying():
                link_target(call.caller, None, link.values.get("type", "grew_from"), link.values["to"])


_FINDERS: dict[str, Callable[[_Call], None]] = {
    "remember": _of_remember,
    "revise": _of_revise,
    "chain": _of_chain,
    "link": _of_link,
    "resolve": _of_resolve,
    "replace": _of_retiring,
    "forget": _of_retiring,
}
