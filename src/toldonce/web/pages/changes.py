"""Writing and changing an entry. A form that is refused comes back with all that was typed."""

from collections.abc import Callable, Mapping
from typing import Any

from toldonce.errors import BadInput, Conflict, NotFound
from toldonce.model.entry import CUE_FIELDS, GLOBAL, WRITTEN_KINDS, Content
from toldonce.model.text import printable
from toldonce.operations import registry, sharing, writing
from toldonce.operations.declare import Caller, Result
from toldonce.operations.sleeping import veto
from toldonce.operations.write_results import Changed, Replaced
from toldonce.web.asking import Asked, Done, Page

_LISTS = (*CUE_FIELDS, "tags")
_FIELDS = ("kind", "text", "why", "how", "evidence", "due", "weight", *_LISTS)


def new_form(asked: Asked) -> Page:
    return _form(None, _as_typed(Content(kind="rule", text="")))


def add(asked: Asked) -> Page | Done:
    given = {name: value for name, value in _arguments(asked, _FIELDS).items() if value or name == "text"}
    try:
        caller = asked.caller_in(asked["into"] or GLOBAL)
        saved: Any = registry.invoke(caller, registry.find("remember"), given | {"name": asked["name"] or None})
    except BadInput as error:
        return _form(None, asked.values, error)
    return Done(asked.url(f"entry/{saved.entry.id}"), Changed(saved.entry).render())


def edit_form(asked: Asked) -> Page:
    return _form(asked.entry, _as_typed(asked.entry) | {"version": asked.entry.version_id})


def edit(asked: Asked) -> Page | Done:
    """Only what the person changed is written, so what an agent changed meanwhile stays."""
    entry, message = asked.entry, "Nothing was changed."
    opened = next(
        (each.content for each in asked.store.entries.history(entry.id) if each.id == asked["version"]), entry
    )
    before, now = _as_typed(opened), _as_typed(entry)
    changed = [name for name in _FIELDS if name in asked.values and _plain(asked[name]) != _plain(before[name])]
    try:
        if clashing := [name for name in changed if now[name] != before[name]]:
            raise Conflict(
                f"While you edited, someone else changed {' and '.join(clashing)}. "
                "Nothing was saved. Save again to put yours in its place; the history keeps both."
            )
        if changed:
            arguments = {"name": entry.id} | _arguments(asked, changed)
            message = registry.invoke(asked.caller_in(entry.project), registry.find("revise"), arguments).render()
    except BadInput as error:
        return _form(entry, now | {name: asked[name] for name in changed} | {"version": entry.version_id}, error)
    return Done(asked.url(f"entry/{entry.id}"), message)


def act(asked: Asked) -> Done:
    entry, reason = asked.entry, asked["reason"] or None
    caller, name = asked.caller_in(entry.project), entry.id
    actions: dict[str, Callable[[], Result]] = {
        "pin": lambda: writing.revise(caller, name, pinned=True),
        "unpin": lambda: writing.revise(caller, name, pinned=False),
        "confirm": lambda: writing.resolve(caller, name, "still_true"),
        "accept": lambda: writing.accept(caller, name),
        "forget": lambda: writing.forget(caller, name, reason),
        "undo": lambda: _undo(asked, caller),
        "veto": lambda: veto(caller, name),
        "replace": lambda: writing.replace(caller, name, asked["by"], reason),
        "rewrite": lambda: _rewrite(asked, caller),
        "share": lambda: _share(asked, caller),
        "unshare": lambda: sharing.share_revoke(caller, [name]),
    }
    if asked["action"] not in actions:
        raise NotFound("There is no such action.")
    result = actions[asked["action"]]()
    shown = result.entry if isinstance(result, Replaced) else entry
    return Done(asked.url(f"entry/{shown.id}"), result.render())


def _undo(asked: Asked, caller: Caller) -> Result:
    if asked["version"] != asked.entry.version_id:
        raise Conflict(f"[{asked.entry.name}] has changed since its page was shown, so nothing was undone.")
    # An entry that was made global goes back to the project that is chosen.
    return writing.undo(asked.caller if asked.entry.project == GLOBAL else caller, asked.entry.id)


def _rewrite(asked: Asked, caller: Caller) -> Result:
    """Replace an entry with a new one that takes over its cues. What it forbade may be just what is now wanted."""
    old = asked.entry
    cues = {name: getattr(old, name) for name in _LISTS if name != "forbids"}
    kind: Any = old.kind if old.kind in WRITTEN_KINDS and old.kind != "chain" else "observation"
    new = writing.remember(caller, kind, asked["text"], why=asked["reason"] or None, weight=old.weight, **cues).entry
    return writing.replace(caller, old.id, new.id, asked["reason"] or None)


def _share(asked: Asked, caller: Caller) -> Result:
    if asked["allow"]:
        sharing.share_allow(caller)
    return sharing.share_add(asked.caller_in(asked.entry.project), [asked.entry.id])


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


def _arguments(asked: Asked, names: tuple[str, ...] | list[str]) -> dict[str, Any]:
    typed = {name: asked[name].replace("\r\n", "\n") for name in names}
    return {name: text.splitlines() if name in _LISTS else text for name, text in typed.items()}
