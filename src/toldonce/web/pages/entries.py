"""The list of entries, one entry's page, and the actions of its buttons. Forms that write text are in `forms`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, get_args

from toldonce import limits
from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.entries.read import EntryDetail
from toldonce.errors import BadInput, Conflict, NotFound, TooLarge
from toldonce.model.entry import CONTENT_FIELDS, GLOBAL, RECORDED_KINDS, WRITTEN_KINDS, Content, Entry, Status, Version
from toldonce.share import choices
from toldonce.store import overview
from toldonce.text.display import clip
from toldonce.web.request import Page, PageRequest, Redirect
from toldonce.web.symbols import STROKES

PAGE_SIZE = 50
_MOST_VERSIONS = 50
_MOST_RELATED = 60
_MOST_EPISODES = 3
_MOST_SUCCESSORS = 200
_KINDS = (*WRITTEN_KINDS, *(kind for kind in RECORDED_KINDS if kind != "turn"))
Part = tuple[Literal["same", "del", "ins"], str]

_HIDDEN_FIELDS = ("details", "step_ids", "commit", "branch", "source", "taken_by", "unknown")
_MOST_PIECES = 1500  # comparing takes quadratic time
_CONTEXT_CHARACTERS = 120
_PART_CHARACTERS = 5000


class Revision(NamedTuple):
    version: Version
    changes: dict[str, list[Part]]  # by field; none for the first version


def revisions(history: Sequence[Version], most: int) -> list[Revision]:
    """Return the latest versions, newest first, each with its changes from its parent."""
    contents = {version.id: version.content for version in history}
    found = []
    for version in history[::-1][:most]:
        before = next((contents[parent] for parent in version.parents if parent in contents), version.content)
        found.append(Revision(version, _changes(before, version.content)))
    return found


def _changes(before: Content, after: Content) -> dict[str, list[Part]]:
    old_texts, new_texts = _field_texts(before), _field_texts(after)
    changes = {}
    for name in old_texts | new_texts:
        old, new = old_texts.get(name, ""), new_texts.get(name, "")
        if old != new:
            changes[name] = [(verb, text) for verb, text in _parts(old, new) if text]
    return changes


def _field_texts(content: Content) -> dict[str, str]:
    values = {name: getattr(content, name) for name in CONTENT_FIELDS if name not in _HIDDEN_FIELDS}
    return {name: _as_text(value) for name, value in (values | content.unknown).items()}


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(value)


def _parts(old: str, new: str) -> Iterator[Part]:
    """Yield the difference by words; for long texts by lines, or as a whole."""
    for pattern in (r"\s+|\S+", r".*\n|.+", r"(?s).+"):
        before, after = re.findall(pattern, old), re.findall(pattern, new)
        if max(len(before), len(after)) <= _MOST_PIECES:
            break
    for verb, start, end, new_start, new_end in SequenceMatcher(str.isspace, before, after).get_opcodes():
        removed, added = "".join(before[start:end]), "".join(after[new_start:new_end])
        if verb != "equal":
            yield "del", _bounded(removed)
            yield "ins", _bounded(added)
        elif len(removed) > 3 * _CONTEXT_CHARACTERS:
            yield "same", f"{removed[:_CONTEXT_CHARACTERS]} … {removed[-_CONTEXT_CHARACTERS:]}"
        else:
            yield "same", removed


def _bounded(text: str) -> str:
    return text if len(text) <= _PART_CHARACTERS else clip(text, _PART_CHARACTERS)


def list_page(request: PageRequest) -> Page:
    query, kind, status = request["q"].strip(), request["kind"] or None, request["status"] or "active"
    page = max(request.number("page"), 1)
    if kind not in (None, *_KINDS) or status not in get_args(Status):
        raise BadInput("There is no such kind or status.")
    found: Sequence[Entry]
    if query and status == "active":
        arguments = {"query": query, "k": PAGE_SIZE, "kind": kind, "all_projects": not request.project}
        found = dispatch.invoke(request.caller, Operations.recall, arguments).hits
    elif len(query) > limits.ITEM_CHARACTERS:
        raise TooLarge(f"A search among {status} entries may have {limits.ITEM_CHARACTERS:,} characters at most.")
    else:
        found = overview.page_of_entries(
            request.store,
            request.project_id,
            kind=kind,
            status=status,
            containing=query,
            limit=PAGE_SIZE + 1,
            offset=(page - 1) * PAGE_SIZE,
        )
    values = {"found": found[:PAGE_SIZE], "page": page, "has_more": len(found) > PAGE_SIZE}
    return Page("entries.html", values | {"kinds": _KINDS, "statuses": get_args(Status)})


def preview(request: PageRequest) -> Page:
    """Return what the map shows of an entry in its side panel."""
    reading = _read(request)
    return Page("preview.html", {"entry": reading.entry, "reading": reading, "related": _related(request, reading)})


def entry_page(request: PageRequest) -> Page:
    store, reading = request.store, _read(request)
    entry = reading.entry
    linked = {link.id for link in reading.links}
    resting = [entry_id for entry_id in store.links.resting_on(entry.id) if entry_id not in linked]
    log = dispatch.invoke(request.entry_caller, Operations.log, {"n": _MOST_RELATED, "name": entry.id})
    newest = store.entries.select([entry.project], limit=_MOST_SUCCESSORS)
    values = {
        "entry": entry,
        "reading": reading,
        "related": _related(request, reading),
        "resting": store.entries.many(resting[:_MOST_RELATED]),
        "revisions": revisions(reading.history, _MOST_VERSIONS),
        "deliveries": log.deliveries[::-1],
        "can_share": entry.scope == "project" and not choices.why_not_shareable(store, entry, entry.project),
        "is_shared": choices.is_chosen(store, entry),
        "is_written": entry.kind in WRITTEN_KINDS,
        "successors": [other for other in newest if other.id != entry.id],
    }
    return Page("entry.html", values)


def run_action(request: PageRequest) -> Redirect:
    entry, action, caller = request.entry, request["action"], request.entry_caller
    reason = request["reason"] or None
    actions: dict[str, tuple[AnyOperation, dict[str, object]]] = {
        "pin": (Operations.revise, {"name": entry.id, "pinned": True}),
        "unpin": (Operations.revise, {"name": entry.id, "pinned": False}),
        "confirm": (Operations.resolve, {"name": entry.id, "outcome": "still_true"}),
        "accept": (Operations.accept, {"name": entry.id}),
        "forget": (Operations.forget, {"name": entry.id, "reason": reason}),
        "undo": (Operations.undo, {"name": entry.id}),
        "veto": (Operations.veto, {"name": entry.id}),
        "replace": (Operations.replace, {"old": entry.id, "new": request["by"], "reason": reason}),
        "share": (Operations.share_add, {"name": [entry.id]}),
        "unshare": (Operations.share_revoke, {"name": [entry.id]}),
    }
    if action not in actions:
        raise NotFound("There is no such action.")
    if action == "undo" and request["version"] != entry.version_id:
        raise Conflict(f"[{entry.name}] has changed since its page was shown, so nothing was undone.")
    if action == "undo" and entry.project == GLOBAL:
        caller = request.caller  # an entry that was made global goes back to the project that is chosen
    if action == "share" and request["allow"]:
        dispatch.invoke(request.entry_caller, Operations.share_allow, {})
    result = dispatch.invoke(caller, *actions[action])
    shown = result.entry if action == "replace" else entry
    return Redirect(request.url(f"entry/{shown.id}"), result.render())


def _read(request: PageRequest) -> EntryDetail:
    arguments = {"name": request.entry.id, "at": request["at"] or None}
    return dispatch.invoke(request.entry_caller, Operations.read, arguments)


def _related(request: PageRequest, reading: EntryDetail) -> dict[str, list[Entry]]:
    """Return the linked entries by what the link says. Contradictions come first, and the latest episodes last."""
    links = sorted(reading.links, key=lambda link: (link.type != "contradicts", link.direction == "in"))
    others = {other.id: other for other in request.store.entries.many(link.id for link in links)}
    groups, episodes = defaultdict(list), []
    for link in links:
        if others[link.id].kind == "episode":
            episodes.append(others[link.id])
        elif not (link.type == "part_of" and link.id in reading.entry.step_ids):
            stroke = STROKES[link.type]
            groups[stroke.forwards if link.direction == "out" else stroke.backwards].append(others[link.id])
    groups["work that it bore on"] = episodes[::-1][:_MOST_EPISODES]
    return {title: entries[:_MOST_RELATED] for title, entries in groups.items() if entries}
