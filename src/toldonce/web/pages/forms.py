"""The form that adds, edits or replaces an entry. Its notes and cues follow the table in `model.entry`.

A form that is refused comes back with all that was typed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.calls.new_checks import with_valid_checks
from toldonce.entries.write_merge import MergedEdit, merged_edit
from toldonce.entries.write_replies import Settled, Written
from toldonce.errors import BadInput, Conflict
from toldonce.model.checks import Check
from toldonce.model.entry import FIELDS, GLOBAL, LIST_FIELDS, WRITTEN_KINDS, Content, Entry
from toldonce.web.pages import differences
from toldonce.web.pages.actions import written
from toldonce.web.pages.check_rows import CheckRow, checks_in, rebased, rows_sent
from toldonce.web.pages.trying import attempt
from toldonce.web.pages.typed_lists import is_same_text, items_of
from toldonce.web.request import Done, Page, PageRequest

FormMode = Literal["new", "edit", "rewrite"]

_FORM_FIELDS = ("kind", "text", "due", "weight", "enforce", "until", "branches", *FIELDS)
_LISTS = (*LIST_FIELDS, "branches")
# A replacement takes these over although the form does not show them. `replace` hands on the pin.
_CARRIED_UNSEEN = ("happened", "remind_from", "remind_days")


def new_form(request: PageRequest) -> Page:
    typed = _as_typed(Content(kind="rule", text=""))
    if not request.is_filled:
        return _form(request, "new", None, typed, [])
    return _form(request, "new", None, {**typed, **request.values}, rows_sent(request.values) or [])


def add(request: PageRequest) -> Done:
    filled = [name for name in ("name", *_FORM_FIELDS) if request[name] or name == "text"]
    arguments = _arguments(request, filled) | ({} if request["kind"] == "task" else {"due": None})
    arguments["checks"] = checks_in(rows_sent(request.values) or [])
    added = dispatch.invoke(request.caller_in(request["into"] or GLOBAL), Operations.remember, arguments)
    return written(request, added, f"Saved [{added.entry.name}].")


def edit_form(request: PageRequest) -> Page:
    return _form_of_entry(request, "edit")


def edit(request: PageRequest) -> Done:
    """Write only what the person changed, so that what an agent changed meanwhile stays."""
    caller, entry, results = request.entry_caller, request.entry, list[Written]()
    checks = _changed_checks(request)
    with request.store.lifecycle.change("revise", "person") as change:
        changes = _changes(request, "edit", checks)
        answer = changes.pop("answer", None)
        if changes:
            results.append(dispatch.invoke(caller, Operations.revise, {"name": entry.id} | changes))
        if answer is not None:
            results.append(_set_answer(caller, request.store.entries.get(entry.id), answer))
    saved = Written(entry, change=change.number, notes=_notes(results), replayed=results[0].replayed if changes else [])
    return written(request, saved, f"Saved [{entry.name}]." if change.number else "Nothing was changed.")


def rewrite_form(request: PageRequest) -> Page:
    return _form_of_entry(request, "rewrite")


def rewrite(request: PageRequest) -> Done:
    """Replace an entry with a new one, which takes over every field that the person did not change."""
    caller, checks = request.entry_caller, _changed_checks(request)
    with request.store.lifecycle.change("replace", "person"):
        old = request.store.entries.get(request.entry.id)
        if old.status != "active":
            raise Conflict(f"[{old.name}] is already {old.status}, so nothing was saved.")
        draft = _draft_replacement(old)
        arguments = {name: getattr(draft, name) for name in (*_FORM_FIELDS, *_CARRIED_UNSEEN)}
        arguments |= _changes(request, "rewrite", checks) | {"name": request["name"] or None}
        answer, carried = arguments.pop("answer"), arguments.pop("checks", old.checks)
        readable = list(filter(Check.from_stored, carried))
        new = dispatch.invoke(caller, Operations.remember, arguments | {"checks": readable})
        if carried != readable:  # `remember` would refuse a newer version's
            request.store.write.revise(new.entry.id, {"checks": carried}, author="person")
        answered = [_set_answer(caller, new.entry, answer)] if answer else []
        replacement = {"old": old.id, "new": new.entry.id, "reason": request["reason"] or None}
        replaced = dispatch.invoke(caller, Operations.replace, replacement)
    saved = replace(replaced, notes=_notes([new, *answered, replaced]), replayed=new.replayed)
    return written(request, saved, f"This replaces [{old.name}].")


def _notes(results: Iterable[Written]) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result.notes))


def _changed_checks(request: PageRequest) -> dict[str, Any]:
    """Return `checks` in the form to store, if the person changed them. It may start a process, so hold no lock."""
    rows, seen = rows_sent(request.values), _version_shown(request)
    if rows is None or (checks := checks_in(rows)) == seen.checks:
        return {}
    return with_valid_checks({"checks": checks}, seen)


def _changes(request: PageRequest, mode: FormMode, checks: Mapping[str, Any]) -> dict[str, Any]:
    """Return the person's changes, fitted to the entry as it is now. Call it in the write's transaction."""
    seen = _version_shown(request)
    merged = _merged(request, _arguments(request, _changed_fields(request, _start(seen, mode)), seen) | dict(checks))
    if merged.clashes:
        fields = " and ".join(f"“{name}”" for name in merged.clashes)
        raise Conflict(
            f"While you edited, someone else changed {fields}. "
            "Nothing was saved. Both versions are below: make yours what it should be, and save again."
        )
    return merged.changes


def _merged(request: PageRequest, changes: Mapping[str, Any]) -> MergedEdit:
    return merged_edit(request.store, request.entry.id, request["version"] or request.entry.version_id, changes)


def _form_of_entry(request: PageRequest, mode: FormMode) -> Page:
    """Return the form on the entry's present version. One that was refused holds the person's changes again."""
    entry = request.entry
    typed, rows = _start(entry, mode), list(map(CheckRow.of, entry.checks))
    if not request.is_filled:
        return _form(request, mode, entry, typed, rows)
    seen = _version_shown(request)
    if (sent := rows_sent(request.values)) is not None:
        rows = rebased(sent, seen.checks, entry.checks)
    changed = _changed_fields(request, _start(seen, mode))
    merged = _merged(request, {name: _lines_or_text(name, request[name]) for name in changed})
    typed |= {name: "\n".join(value) if name in _LISTS else value for name, value in merged.changes.items()}
    page = _form(request, mode, entry, typed | {name: request[name] for name in ("name", "reason")}, rows)
    clashes = {name: str(clash.theirs or "") for name, clash in merged.clashes.items()}
    return replace(page, values=page.values | {"meanwhile": differences.changes(seen, entry), "clashes": clashes})


def _start(content: Content, mode: FormMode) -> dict[str, str]:
    """Return what the form holds when it is opened."""
    return _as_typed(_draft_replacement(content) if mode == "rewrite" else content)


def _draft_replacement(old: Content) -> Content:
    """Return what a replacement begins as: all of the old entry but its text, in a kind that a person can write."""
    is_writable = old.kind in WRITTEN_KINDS and old.kind != "chain"
    return replace(old, kind=old.kind if is_writable else "observation", text="")


def _left_behind(old: Entry) -> list[str]:
    """Return the names of the filled fields that a replacement does not take over."""
    states = [name for name in ("progress", "verdict") if getattr(old, name) not in (None, "open")]
    return [*states, *(["steps"] if old.steps else []), *old.unknown]


def _set_answer(caller: Caller, entry: Entry, answer: str) -> Settled:
    """Write or clear an answer, the one note that `resolve` writes and `revise` does not."""
    if entry.kind != "question":
        raise BadInput(f"Only a question's answer can be written, and this is a {entry.kind}.")
    arguments = {"outcome": "answered", "note": answer} if answer.strip() else {"outcome": "open"}
    return dispatch.invoke(caller, Operations.resolve, {"name": entry.id} | arguments)


def _form(
    request: PageRequest, mode: FormMode, entry: Entry | None, typed: Mapping[str, str], rows: list[CheckRow]
) -> Page:
    def checks() -> list[dict[str, Any]]:
        forbids = items_of("forbids", typed["forbids"], entry.forbids if entry else ())
        return [*checks_in(rows), *([{"never_run": forbids}] if forbids else [])]

    kind = entry.kind if entry else None
    values = {
        "mode": mode,
        "entry": entry,
        "typed": typed,
        "fields": {name: spec for name, spec in FIELDS.items() if spec.kind in (None, kind) or typed.get(name)},
        "kinds": WRITTEN_KINDS,
        "left_behind": _left_behind(entry) if entry and mode == "rewrite" else [],
        "rows": rows,
        "attempt": attempt(request, entry, checks),
        "meanwhile": {},
    }
    return Page("entry_form.html", values)


def _version_shown(request: PageRequest) -> Content:
    """Return the entry's content as it was when the form was opened."""
    history = request.store.entries.history(request.entry.id)
    return next((version.content for version in history if version.id == request["version"]), request.entry)


def _changed_fields(request: PageRequest, shown: Mapping[str, str]) -> list[str]:
    sent = [name for name in _FORM_FIELDS if name in request.values]
    return [name for name in sent if not is_same_text(request[name], shown[name])]


def _as_typed(content: Content) -> dict[str, str]:
    """Return the form's fields as text, with a list's items one to a line."""
    typed = {}
    for name in _FORM_FIELDS:
        value = getattr(content, name)
        if name in _LISTS:
            typed[name] = "\n".join(value)
        else:
            typed[name] = "" if value is None else str(value)
    return typed


def _arguments(request: PageRequest, names: Iterable[str], seen: Content | None = None) -> dict[str, Any]:
    """Return these fields of the form as an operation's arguments."""
    typed = {name: request[name].replace("\r\n", "\n") for name in names}
    return {
        name: items_of(name, text, getattr(seen, name, ())) if name in _LISTS else text for name, text in typed.items()
    }


def _lines_or_text(name: str, typed: str) -> list[str] | str:
    return typed.splitlines() if name in _LISTS else typed.replace("\r\n", "\n")
