"""A model's cues and checks: a bad one is left off with the reason, and costs neither its entry nor the others."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toldonce import limits
from toldonce.calls.arguments import validated
from toldonce.calls.new_checks import with_valid_checks
from toldonce.calls.parameters import parameters_of
from toldonce.checks.rules import Rule
from toldonce.entries.write import remember
from toldonce.errors import BadInput
from toldonce.history.quotes import UserQuote
from toldonce.history.replay import replay
from toldonce.model.checks import Check
from toldonce.model.entry import CONTENT_FIELDS, CUE_FIELDS, Entry
from toldonce.model.project import Project
from toldonce.store.matchable import require_matchable
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text.display import clip
from toldonce.upkeep.review.learned import TriedCheck

_REPLAY_SECONDS = 20
_MOST_CHECKS = 12  # of one entry
_ESSENTIAL = ("kind", "text", "name")
_PARAMETERS = {each.name: each for each in parameters_of(remember) if each.name in CONTENT_FIELDS}


@dataclass(kw_only=True)
class EntryDraft:
    """An entry of an answer, on its way to the store."""

    number: int  # in the answer
    fields: dict[str, Any]
    quotes: list[UserQuote] = field(default_factory=list)
    replaces: str | None = None
    tried: list[TriedCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def drafted(number: int, given: dict[str, Any], root: str | None) -> EntryDraft:
    """Return the valid ones of `remember`'s arguments. Raise `BadInput` only if the entry cannot do without one."""
    draft = EntryDraft(number=number, fields={})
    for name, value in list(given.items())[: limits.LIST_ITEMS]:
        try:
            if name not in _PARAMETERS:
                raise BadInput("it is no field that `learn` sets.")
            draft.fields |= validated("remember", [_PARAMETERS[name]], {name: value})
        except BadInput as error:
            if name in _ESSENTIAL:
                raise
            _note(draft, name, error)
    if draft.fields.get("enforce") in ("ask", "block"):
        draft.notes.append(f"Its checks hold: only you can have them {draft.fields.pop('enforce')}.")
    for name in draft.fields.keys() & set(CUE_FIELDS):
        draft.fields[name] = _matchable(draft, name)
    checks = draft.fields.pop("checks", [])
    if checks[_MOST_CHECKS:]:
        draft.notes.append(f"Only the first {_MOST_CHECKS} checks were taken.")
    if valid := [each for check in checks[:_MOST_CHECKS] for each in _valid(draft, check, root)]:
        draft.fields["checks"] = valid
    return draft


def _matchable(draft: EntryDraft, name: str) -> list[str]:
    kept: list[str] = []
    for cue in draft.fields[name][: limits.LIST_ITEMS]:
        try:
            require_matchable({name: [*kept, cue]})
            kept.append(cue)
        except BadInput as error:
            _note(draft, "a cue", error)
    return kept


def _valid(draft: EntryDraft, check: dict[str, Any], root: str | None) -> list[dict[str, Any]]:
    try:
        given = {key: value for key, value in check.items() if value is not False}  # as in `"must_confirm": false`
        return list(with_valid_checks({"checks": [given]}, root=root)["checks"])
    except BadInput as error:
        _note(draft, "a check", error)
        return []


def _note(draft: EntryDraft, what: str, error: BadInput) -> None:
    draft.notes.append(clip(redact(f"Left off {what}: {str(error).removeprefix('remember: ')}"), 400))


def try_checks(store: Store, project: Project, drafts: Sequence[EntryDraft]) -> None:
    """Replay all the drafts' checks in one pass, and take off those that would have fired all the time."""
    stand_ins = [_stand_in(draft, project) for draft in drafts]
    pairs = list(zip(drafts, stand_ins, strict=True))
    starts = {entry.id: draft.quotes[0].at for draft, entry in pairs if draft.replaces and draft.quotes}
    results = {each.key: each for each in replay(store, project, stand_ins, _REPLAY_SECONDS, starts=starts).checks}

    def is_armed(draft: EntryDraft, entry: Entry, stored: dict[str, Any]) -> bool:
        check = Check.from_stored(stored)
        assert check  # it was validated
        result = results[Rule(entry, check).key]
        counts = {"firings": len(result.firings), "chances": result.chances, "sessions": len(result.sessions)}
        counts["of_sessions"] = result.sessions_with_chances if result.is_in_most_sessions else 0
        bare = {key: value for key, value in stored.items() if key != "example"}  # which may be the user's words
        is_kept = result.is_too_wide and all(redact(text) == text for text in (result.check, json.dumps(bare)))
        draft.tried.append(
            TriedCheck(
                check=redact(result.check),
                is_armed=not result.is_too_wide,
                left_off=bare if is_kept else None,
                **counts,
            )
        )
        return not result.is_too_wide

    for draft, entry in pairs:
        if entry.forbids and not is_armed(draft, entry, {"never_run": entry.forbids}):
            del draft.fields["forbids"]
        if entry.checks:
            draft.fields["checks"] = [check for check in entry.checks if is_armed(draft, entry, check)]


def _stand_in(draft: EntryDraft, project: Project) -> Entry:
    name = f"{draft.number:08}"
    blank = {"version": 1, "version_id": "", "origin": None, "created": "", "updated": ""}
    entry = Entry(kind="rule", text="", id=name, name=name, project=project.id, author="toldonce", **blank)  # type: ignore[arg-type]
    return replace(
        entry, **{key: draft.fields[key] for key in ("checks", "forbids", "branches") if key in draft.fields}
    )
