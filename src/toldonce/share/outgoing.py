"""Entries as they may leave the machine: what they say now, without their past or what is only of this machine."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from toldonce.errors import Refused
from toldonce.model.entry import Content, Entry
from toldonce.model.graph import Graph, History
from toldonce.model.lesson import quotes_the_user
from toldonce.model.project import Project
from toldonce.share.records import SHARED_KINDS
from toldonce.store.graph import collect
from toldonce.store.redact import redact_value, secrets_in
from toldonce.store.store import Store

_UNNAMED = "not-shared"  # for a chain's step that stays behind
# Other details, and `source`, tell of this machine's files and conversations.
_SHARED_DETAILS = {"lesson": "learning", "episode": "working"}


def require_running(store: Store, project: Project) -> None:
    if store.is_paused(project):
        raise Refused(f"{project.name} is paused, so nothing is sent or taken in. `toldonce resume` ends that.")


def require_allowed(project: Project) -> None:
    if not project.shared:
        raise Refused(f"The project {project.name} is private. To let its entries leave: toldonce share allow")


def outgoing(store: Store, entries: Sequence[Entry], known: Collection[str] = ()) -> Graph:
    """`known` has the ids of other entries that links and chains may name."""
    named = {*known, *(entry.id for entry in entries)}
    graph = collect(store, entries, past=False)
    links = [link for link in graph.links if link.source in named and link.target in named]
    return Graph([_public(history, named) for history in graph.entries], links)


def disclosed(store: Store, entry: str, audience: str) -> dict[str, bool]:
    """The versions that the audience has, and for each whether it came from there."""
    rows = store.db.rows("SELECT version, heard FROM disclosed WHERE entry = ? AND audience = ?", entry, audience)
    return {version: bool(heard) for version, heard in rows}


def known_to(store: Store, audience: str) -> set[str]:
    return set(store.db.column("SELECT DISTINCT entry FROM disclosed WHERE audience = ?", audience))


def note_disclosed(store: Store, entry: str, audience: str, versions: Iterable[str], *, heard: bool = False) -> None:
    noted = "INSERT OR IGNORE INTO disclosed SELECT id, ?, ?, ? FROM entries WHERE id = ?"
    store.db.run_many(noted, [(audience, version, heard, entry) for version in versions])


def shared_details(content: Content) -> dict[str, Any]:
    return {key: value for key, value in content.details.items() if key == _SHARED_DETAILS.get(content.kind)}


def quotes(entry: Entry) -> bool:
    """Whether it leaves only with `--corrections`."""
    return entry.kind == "lesson" and quotes_the_user(entry)


def with_steps(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """A chain is nothing without its steps."""
    projects = {entry.project for entry in entries}
    steps = [
        step
        for step in store.entries.many(step for entry in entries for step in entry.step_ids)
        if step.kind in SHARED_KINDS and step.project in projects and step.status == "active"
    ]
    return list({entry.id: entry for entry in [*entries, *steps]}.values())


def learned_cues(content: Content) -> list[str]:
    """The `when` cues that version 0.1.0 copied from the user's prompts. Stored entries still hold them."""
    learning = content.details.get("learning")
    cues = learning.get("cues") if isinstance(learning, dict) and content.kind != "lesson" else None
    return cues if isinstance(cues, list) else []


def secrets_of(history: History) -> list[str]:
    """Text was redacted when it was stored, but the redactor may have learned more since."""
    found = {
        kind
        for each in history.versions
        for text in _strings([vars(each.content), each.note])
        for kind in secrets_in(text)
    }
    keyed = any(redact_value(each.content.details) != each.content.details for each in history.versions)
    return sorted(found or (["secret"] if keyed else []))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _public(history: History, named: Collection[str]) -> History:
    versions, private = [], set()
    for version in history.versions:
        content, prompts = version.content, learned_cues(version.content)
        steps = zip(content.steps, content.step_ids, strict=False)
        public = replace(
            content,
            source=None,
            details=shared_details(content),
            when=[cue for cue in content.when if cue not in prompts],
            steps=[name if step in named else _UNNAMED for name, step in steps],
        )
        versions.append(replace(version, origin=None, content=public))
        # A stamp is filed under the very words that it dates.
        private |= {f"when:{cue}" for cue in prompts}
        private |= {f"details:{key}" for key in content.details.keys() - public.details.keys()}
    stamps = {
        version: {cell: stamp for cell, stamp in own.items() if cell not in private}
        for version, own in history.stamps.items()
    }
    return replace(history, versions=versions, stamps=stamps)
