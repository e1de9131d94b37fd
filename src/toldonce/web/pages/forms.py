"""The form that adds, edits or replaces an entry. Its notes and cues follow the table in `model.entry`.

A form that is refused comes back with all that was typed.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.entries.write import Changed
from toldonce.errors import BadInput, Conflict
from toldonce.model.entry import FIELDS, GLOBAL, LIST_FIELDS, WRITTEN_KINDS, Content, Entry
from toldonce.text.display import printable
from toldonce.web.request import Page, PageRequest, Redirect

FormMode = Literal["new", "edit", "rewrite"]

_FORM_FIELDS = ("kind", "text", "due", "weight", *FIELDS)
# A replacement takes these over although the form does not show them. `replace` hands on the pin.
_CARRIED_UNSEEN = ("happened", "remind_from", "remind_days")


def new_form(request: PageRequest) -> Page:
    return _form("new", None, _as_typed(Content(kind="rule", text="")))


def add(request: PageRequest) -> Page | Redirect:
    filled = [name for name in ("name", *_FORM_FIELDS) if request[name] or name == "text"]
    try:
        caller = request.caller_in(request["into"] or GLOBAL)
        entry = dispatch.invoke(caller, Operations.remember, _arguments(request, filled)).entry
    except BadInput as error:
        return _form("new", None, request.values, error)
    return Redirect(request.url(f"entry/{entry.id}"), Changed(entry).render())


def edit_form(request: PageRequest) -> Page:
    return _form("edit", request.entry, _as_typed(request.entry))


def edit(request: PageRequest) -> Page | Redirect:
    """Write only the fields that the person changed, so that what an agent changed meanwhile stays."""
    entry = request.entry
    shown, current = _as_typed(_version_shown(request)), _as_typed(entry)
    changed = _changed_fields(request, shown)
    try:
        if clashing := [name for name in changed if current[name] != shown[name]]:
            raise Conflict(
                f"While you edited, someone else changed {' and '.join(clashing)}. "
                "Nothing was saved. Save again to put yours in its place; the history keeps both."
            )
        message = _revise(request, _arguments(request, changed)) if changed else "Nothing was changed."
    except BadInput as error:
        return _form("edit", entry, current | {name: request[name] for name in changed}, error)
    return Redirect(request.url(f"entry/{entry.id}"), message)


def _revise(request: PageRequest, changes: dict[str, Any]) -> str:
    caller, entry = request.entry_caller, request.entry
    answer = changes.pop("answer", None)
    with request.store.transaction():
        if changes:
            entry = dispatch.invoke(caller, Operations.revise, {"name": entry.id} | changes).entry
        if answer is not None:
            entry = _set_answer(caller, entry, answer)
    return Changed(entry).render()


def rewrite_form(request: PageRequest) -> Page:
    return _form("rewrite", request.entry, _as_typed(_draft_replacement(request.entry)))


def rewrite(request: PageRequest) -> Page | Redirect:
    """Replace an entry with a new one, which takes over every field that the person did not change."""
    old = request.entry
    draft = _draft_replacement(old)
    changed = _changed_fields(request, _as_typed(_draft_replacement(_version_shown(request))))
    arguments = {name: getattr(draft, name) for name in (*_FORM_FIELDS, *_CARRIED_UNSEEN)}
    arguments |= _arguments(request, changed) | {"name": request["name"] or None}
    answer, caller = arguments.pop("answer"), request.entry_caller
    try:
        with request.store.transaction():
            if (status := request.store.entries.get(old.id).status) != "active":
                raise Conflict(f"[{old.name}] is already {status}, so nothing was saved.")
            new = dispatch.invoke(caller, Operations.remember, arguments).entry
            if answer:
                _set_answer(caller, new, answer)
            replacement = {"old": old.id, "new": new.id, "reason": request["reason"] or None}
            replaced = dispatch.invoke(caller, Operations.replace, replacement)
    except BadInput as error:
        typed = {name: request[name] for name in (*changed, "name", "reason")}
        return _form("rewrite", old, _as_typed(draft) | typed, error)
    return Redirect(request.url(f"entry/{new.id}"), replaced.render())


def _draft_replacement(old: Content) -> Content:
    """Return what a replacement begins as: all of the old entry but its text, in a kind that a person can write."""
    is_writable = old.kind in WRITTEN_KINDS and old.kind != "chain"
    return replace(old, kind=old.kind if is_writable else "observation", text="")


def _left_behind(old: Entry) -> list[str]:
    """Return the names of the filled fields that a replacement does not take over."""
    states = [name for name in ("progress", "verdict") if getattr(old, name) not in (None, "open")]
    return [*states, *(["steps"] if old.steps else []), *old.unknown]


def _set_answer(caller: Caller, entry: Entry, answer: str) -> Entry:
    """Write or clear an answer, the one note that `resolve` writes and `revise` does not."""
    if entry.kind != "question":
        raise BadInput(f"Only a question's answer can be written, and this is a {entry.kind}.")
    arguments = {"outcome": "answered", "note": answer} if answer.strip() else {"outcome": "open"}
    return dispatch.invoke(caller, Operations.resolve, {"name": entry.id} | arguments).entry


def _form(mode: FormMode, entry: Entry | None, typed: Mapping[str, str], error: BadInput | None = None) -> Page:
    kind = entry.kind if entry else None
    values = {
        "mode": mode,
        "entry": entry,
        "typed": typed,
        "fields": {name: spec for name, spec in FIELDS.items() if spec.kind in (None, kind) or typed.get(name)},
        "kinds": WRITTEN_KINDS,
        "left_behind": _left_behind(entry) if entry and mode == "rewrite" else [],
        "problem": error and str(error),
    }
    return Page("entry_form.html", values, error.http_status if error else 200)


def _version_shown(request: PageRequest) -> Content:
    """Return the entry's content as it was when the form was opened."""
    history = request.store.entries.history(request.entry.id)
    return next((version.content for version in history if version.id == request["version"]), request.entry)


def _changed_fields(request: PageRequest, shown: Mapping[str, str]) -> list[str]:
    sent = [name for name in _FORM_FIELDS if name in request.values]
    # A page leaves out control characters and a browser changes line ends, and neither is the person's change.
    return [name for name in sent if printable(request[name]).strip() != printable(shown[name]).strip()]


def _as_typed(content: Content) -> dict[str, str]:
    """Return the form's fields as text, with a list's items one to a line."""
    typed = {}
    for name in _FORM_FIELDS:
        value = getattr(content, name)
        if name in LIST_FIELDS:
            typed[name] = "\n".join(value)
        else:
            typed[name] = "" if value is None else str(value)
    return typed


def _arguments(request: PageRequest, names: Iterable[str]) -> dict[str, Any]:
    """Return these fields of the form as an operation's arguments."""
    typed = {name: request[name].replace("\r\n", "\n") for name in names}
    return {name: text.splitlines() if name in LIST_FIELDS else text for name, text in typed.items()}
