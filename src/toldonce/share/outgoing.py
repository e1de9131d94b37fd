"""Entries as they may leave the machine: their current wording, without their past or anything local."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from toldonce.errors import Refused
from toldonce.model.entry import LESSON_KEY, Content, Entry, quotes_the_user
from toldonce.model.graph import Graph, History
from toldonce.model.project import Project
from toldonce.share.records import SHARED_KINDS
from toldonce.store.graph.collect import collect
from toldonce.store.redact import redact_value, secrets_in, strings_in
from toldonce.store.redact_checks import secrets_in_check
from toldonce.store.store import Store

_UNNAMED = "not-shared"  # for a chain's step that stays behind
# Other details, and `source`, tell of this machine's files and conversations.
_SHARED_DETAILS = {"lesson": LESSON_KEY, "episode": "working"}


def require_not_paused(store: Store, project: Project) -> None:
    if store.is_paused(project):
        raise Refused(f"{project.name} is paused, so nothing is sent or taken in. `toldonce resume` ends that.")


def require_allowed(project: Project) -> None:
    if not project.shared:
        raise Refused(f"The project {project.name} is private. To let its entries leave: toldonce share allow")


def outgoing_graph(store: Store, entries: Sequence[Entry], known: Collection[str] = ()) -> Graph:
    """Return the entries as they may leave. `known` has the ids of others that links and chains may name."""
    named = {*known, *(entry.id for entry in entries)}
    graph = collect(store, entries, past=False)
    links = [link for link in graph.links if link.source in named and link.target in named]
    return Graph([_without_private_parts(history, named) for history in graph.entries], links)


def shared_details(content: Content) -> dict[str, Any]:
    return {key: value for key, value in content.details.items() if key == _SHARED_DETAILS.get(content.kind)}


def quotes_user(entry: Entry) -> bool:
    """Return whether it is a lesson that leaves only with `--corrections`."""
    return entry.kind == "lesson" and quotes_the_user(entry)


def with_steps(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries, and the shareable steps of the chains among them."""
    projects = {entry.project for entry in entries}
    steps = [
        step
        for step in store.entries.many(step for entry in entries for step in entry.step_ids)
        if step.kind in SHARED_KINDS and step.project in projects and step.status == "active"
    ]
    return list({entry.id: entry for entry in [*entries, *steps]}.values())


def learned_cues(content: Content) -> list[str]:
    """Return the `when` cues that earlier versions copied from the user's prompts into stored entries."""
    learning = content.details.get(LESSON_KEY)
    cues = learning.get("cues") if isinstance(learning, dict) and content.kind != "lesson" else None
    return cues if isinstance(cues, list) else []


def secrets_of(history: History) -> list[str]:
    """Return the kinds of secret in an entry. It was redacted when stored, but the redactor may know more by now."""
    found = {
        kind
        for version in history.versions
        for text in strings_in([vars(version.content) | {"checks": None}, version.note])
        for kind in secrets_in(text)
    }
    checks = (check for version in history.versions for check in version.content.checks)
    found.update(kind for check in checks for kind in secrets_in_check(check))
    # In JSON data, a key such as "password" may be all that shows a value to be a secret.
    data = [[version.content.details, version.content.unknown] for version in history.versions]
    return sorted(found or (["secret"] if redact_value(data) != data else []))


def _without_private_parts(history: History, named: Collection[str]) -> History:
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
        # A stamp's key holds the words of its cue.
        private |= {f"when:{cue}" for cue in prompts}
        private |= {f"details:{key}" for key in content.details.keys() - public.details.keys()}
    stamps = {
        version: {cell: stamp for cell, stamp in own.items() if cell not in private}
        for version, own in history.stamps.items()
    }
    return replace(history, versions=versions, stamps=stamps)
