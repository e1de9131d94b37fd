"""Writing and changing an entry. A form that is refused comes back with all that was typed."""

from collections.abc import Callable, Mapping
from typing import Any

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller, Result
from toldonce.entries import write
from toldonce.entries.write_results import Changed, Replaced
from toldonce.errors import BadInput, Conflict, NotFound
from toldonce.lessons.operations import veto
from toldonce.model.entry import CUE_FIELDS, GLOBAL, WRITTEN_KINDS, Content
from toldonce.share import operations as sharing
from toldonce.text.display import printable
from toldonce.web.request import Done, Page, PageRequest

_LISTS = (*CUE_FIELDS, "tags")
_FIELDS = ("kind", "text", "why", "how", "evidence", "due", "weight", *_LISTS)


def new_form(request: PageRequest) -> Page:
    return _form(None, _as_typed(Content(kind="rule", text="")))


def add(request: PageRequest) -> Page | Done:
    given = {name: value for name, value in _arguments(request, _FIELDS).items() if value or name == "text"}
    try:
        caller = request.caller_in(request["into"] or GLOBAL)
        saved: Any = dispatch.invoke(caller, Operations.remember, given | {"name": request["name"] or None})
    except BadInput as error:
        return _form(None, request.values, error)
    return Done(request.url(f"entry/{saved.entry.id}"), Changed(saved.entry).render())


def edit_form(request: PageRequest) -> Page:
    return _form(request.entry, _as_typed(request.entry) | {"version": request.entry.version_id})


def edit(request: PageRequest) -> Page | Done:
    """Only what the person changed is written, so what an agent changed meanwhile stays."""
    entry, message = request.entry, "Nothing was changed."
    opened = next(
        (each.content for each in request.store.entries.history(entry.id) if each.id == request["version"]), entry
    )
    before, now = _as_typed(opened), _as_typed(entry)
    changed = [name for name in _FIELDS if name in request.values and _plain(request[name]) != _plain(before[name])]
    try:
        if clashing := [name for name in changed if now[name] != before[name]]:
            raise Conflict(
                f"While you edited, someone else changed {' and '.join(clashing)}. "
                "Nothing was saved. Save again to put yours in its place; the history keeps both."
            )
        if changed:
            arguments = {"name": entry.id} | _arguments(request, changed)
            message = dispatch.invoke(request.caller_in(entry.project), Operations.revise, arguments).render()
    except BadInput as error:
        return _form(entry, now | {name: request[name] for name in changed} | {"version": entry.version_id}, error)
    return Done(request.url(f"entry/{entry.id}"), message)


def act(request: PageRequest) -> Done:
    entry, reason = request.entry, request["reason"] or None
    caller, name = request.caller_in(entry.project), entry.id
    actions: dict[str, Callable[[], Result]] = {
        "pin": lambda: write.revise(caller, name, pinned=True),
        "unpin": lambda: write.revise(caller, name, pinned=False),
        "confirm": lambda: write.resolve(caller, name, "still_true"),
        "accept": lambda: write.accept(caller, name),
        "forget": lambda: write.forget(caller, name, reason),
        "undo": lambda: _undo(request, caller),
        "veto": lambda: veto(caller, name),
        "replace": lambda: write.replace(caller, name, request["by"], reason),
        "rewrite": lambda: _rewrite(request, caller),
        "share": lambda: _share(request, caller),
        "unshare": lambda: sharing.share_revoke(caller, [name]),
    }
    if request["action"] not in actions:
        raise NotFound("There is no such action.")
    result = actions[request["action"]]()
    shown = result.entry if isinstance(result, Replaced) else entry
    return Done(request.url(f"entry/{shown.id}"), result.render())


def _undo(request: PageRequest, caller: Caller) -> Result:
    if request["version"] != request.entry.version_id:
        raise Conflict(f"[{request.entry.name}] has changed since its page was shown, so nothing was undone.")
    # An entry that was made global goes back to the project that is chosen.
    return write.undo(request.caller if request.entry.project == GLOBAL else caller, request.entry.id)


def _rewrite(request: PageRequest, caller: Caller) -> Result:
    """Replace an entry with a new one that takes over its cues. What it forbade may be just what is now wanted."""
    old = request.entry
    cues = {name: getattr(old, name) for name in _LISTS if name != "forbids"}
    kind: Any = old.kind if old.kind in WRITTEN_KINDS and old.kind != "chain" else "observation"
    new = write.remember(caller, kind, request["text"], why=request["reason"] or None, weight=old.weight, **cues).entry
    return write.replace(caller, old.id, new.id, request["reason"] or None)


def _share(request: PageRequest, caller: Caller) -> Result:
    if request["allow"]:
        sharing.share_allow(caller)
    return sharing.share_add(request.caller_in(request.entry.project), [request.entry.id])


def _form(entry: Content | None, typed: Mapping[str, str], error: BadInput | None = None) -> Page:
    values = {"entry": entry, "typed": typed, "problem": error and str(error), "kinds": WRITTEN_KINDS}
    return Page("edit.html", values, error.http_status if error else 200)


def _as_typed(content: Content) -> dict[str, str]:
    values = {name: getattr(content, name) for name in _FIELDS}
    return {
        name: "\n".join(each) if name in _LISTS else "" if each is None else str(each) for name, each in values.items()
    }


def _plain(text: str) -> str:
    """As it comes back from a form that nobody touched."""
    return printable(text).strip()


def _arguments(request: PageRequest, names: tuple[str, ...] | list[str]) -> dict[str, Any]:
    typed = {name: request[name].replace("\r\n", "\n") for name in names}
    return {name: text.splitlines() if name in _LISTS else text for name, text in typed.items()}
