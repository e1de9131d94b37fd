"""Exported pages as a graph to merge. An edit is a version that follows the one exported, so none is overwritten."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from toldonce.errors import BadInput, NotFound
from toldonce.exchange.page_text import EntryPage, description_of, file_stem
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content, Version
from toldonce.model.graph import Graph, History, derived_id, id_within, masked
from toldonce.model.link import Link, NewLink
from toldonce.store.merge import copy_mask
from toldonce.store.store import Store
from toldonce.text.display import slug

_EDITED = "edited as a page"


def graph_of(store: Store, pages: Sequence[EntryPage], into: Mapping[str, str], notes: list[str]) -> Graph:
    """`into` gives a project's id for each project name. Links that lead nowhere are left out and told in `notes`."""
    return _Pages(store, pages, into, notes).graph()


class _Pages:
    def __init__(self, store: Store, pages: Sequence[EntryPage], into: Mapping[str, str], notes: list[str]) -> None:
        self._store = store
        self._pages = pages
        self._into = into
        self._notes = notes
        self._masks = {page.id: copy_mask(store, page.id, into[page.project]) for page in pages}
        self._by_name = {(file_stem(page.project), file_stem(page.content.name)): self._here(page.id) for page in pages}
        places: dict[str, str] = {}
        for page in pages:
            if places.setdefault(page.id, page.place) != page.place:
                raise BadInput(
                    f"{page.place}: this page has the same id as {places[page.id]}. "
                    "If it is a new entry, take out its `id` and `revision`."
                )

    def graph(self) -> Graph:
        return Graph(
            list(map(self._history, self._pages)), [link for page in self._pages for link in self._links(page)]
        )

    def _here(self, entry_id: str) -> str:
        return masked(entry_id, self._masks.get(entry_id, ""))

    def _history(self, page: EntryPage) -> History:
        entry_id, exported = self._here(page.id), masked(page.revision, self._masks[page.id])
        stored = {version.id: version for version in self._store.entries.history(entry_id)}
        # A memory that lacks the exported version keeps the page under another id, as the page may have been edited.
        stand_in = id_within(entry_id, "page", [exported])
        content = replace(page.content, step_ids=[self._here(step) for step in page.content.step_ids])
        base = stored.get(exported) or stored.get(stand_in)
        if base is None:
            parent = next((each for each in reversed(stored.values()) if each.recorded <= page.updated), None)
            content = self._with_steps(page, content, content)
            is_known = any(not _edits(version.content, content, accepted=page.accepted) for version in stored.values())
            new = [] if is_known else [_after(parent, stand_in, entry_id, page, content)]
        else:
            while later := next((v for v in stored.values() if v.parents == [base.id] and v.note == _EDITED), None):
                base = later
            content = _with_description(content, page.description, stored.values())
            edits = _edits(base.content, self._with_steps(page, content, base.content), accepted=page.accepted)
            edit = _after(base, id_within(entry_id, "edit", [base.id]), entry_id, page, replace(base.content, **edits))
            edit = replace(edit, id=masked(edit.id, derived_id(repr(edits))), author="person", note=_EDITED)
            new = [replace(edit, recorded=max(times.now(), base.recorded))] if edits else []
        return History(id=entry_id, project=page.project, versions=[*stored.values(), *new], accepted=page.accepted)

    def _with_steps(self, page: EntryPage, content: Content, base: Content) -> Content:
        if content.steps == base.steps and len(content.steps) == len(base.step_ids):
            return replace(content, step_ids=base.step_ids)
        known = dict(zip(base.steps, base.step_ids, strict=False)) if base is not content else {}
        ids = {step: known.get(step) or self._entry_named(page, file_stem(slug(step))) for step in content.steps}
        if missing := [step for step, found in ids.items() if not found]:
            raise NotFound(f"{page.place}: the step {missing[0]!r} is no entry.")
        return replace(content, step_ids=list(map(str, ids.values())))

    def _entry_named(self, page: EntryPage, target: str) -> str | None:
        project, _, name = target.removesuffix(".md").rpartition("/")
        for stem in (name, slug(name)):
            if found := self._by_name.get((project or file_stem(page.project), stem)):
                return found
        try:
            return self._store.entries.resolve([self._into[page.project], GLOBAL], target).id
        except NotFound:
            return None

    def _links(self, page: EntryPage) -> Iterator[Link]:
        source = self._here(page.id)
        wanted: dict[tuple[str, str], NewLink] = {}
        for link in page.links:
            if target := self._entry_named(page, link.to):
                wanted[link.type, target] = link
            else:
                self._notes.append(f"{page.place}: no entry is named {link.to}, so that link was left out.")
        had = self._store.links.where("l.source = ?", source)
        for each in had:
            kept = wanted.get((each.type, each.target))
            if not each.removed and each.created <= page.linked and not (kept and kept.weight == each.weight):
                yield replace(each, removed=max(times.now(), each.created))
        for (_, target), link in wanted.items():
            same = [each for each in had if (each.type, each.target, each.weight) == (link.type, target, link.weight)]
            # One that was removed here since the export stays removed.
            if not any(not each.removed or each.removed > max(page.linked, page.updated) for each in same):
                yield Link(
                    id=derived_id("page", source, link.type, target, repr(link.weight), page.revision),
                    source=source,
                    type=link.type,
                    target=target,
                    weight=link.weight,
                    author="person",
                    origin=None,
                    created=page.linked or page.updated,
                )


def _after(parent: Version | None, version_id: str, entry_id: str, page: EntryPage, content: Content) -> Version:
    return Version(
        id=version_id,
        entry=entry_id,
        version=parent.version + 1 if parent else 1,
        parents=[parent.id] if parent else [],
        author=page.author,
        origin=page.origin,
        recorded=page.updated,
        note=None,
        content=content,
    )


def _with_description(content: Content, description: str, history: Iterable[Version]) -> Content:
    """A description is made from the entry. One that the user wrote instead becomes a cue."""
    made = {description_of(each) for each in (content, *(version.content for version in history))}
    if description in (*made, *content.when, "") or " ".join(content.text.split()).startswith(description.rstrip("…")):
        return content
    return replace(content, when=[*content.when, description])


def _edits(base: Content, page: Content, *, accepted: bool) -> dict[str, Any]:
    """A page shows the name and the pin as they stood in its memory, which may differ from the version's."""
    local = ("name",) if accepted else ("name", "pinned")
    return {key: value for key, value in vars(page).items() if value != getattr(base, key) and key not in local}
