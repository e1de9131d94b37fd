"""Exported pages as a graph to merge. An edit is a version that follows the one exported, so none is overwritten."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from toldonce.calls.new_checks import with_valid_checks
from toldonce.errors import BadInput, NotFound
from toldonce.exchange.files import located
from toldonce.exchange.page_text import EntryPage, description_of, file_stem, folder_name
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content, Version
from toldonce.model.graph import Graph, History, derived_id, id_within, masked
from toldonce.model.link import Link, NewLink
from toldonce.store.graph.merge import copy_mask
from toldonce.store.matchable import require_matchable
from toldonce.store.store import Store
from toldonce.store.validate import checked, redacted_again
from toldonce.text.display import slug

_EDITED = "edited as a page"


def graph_of(store: Store, pages: Sequence[EntryPage], into: Mapping[str, str], notes: list[str]) -> Graph:
    """Return the pages as a graph. Links that lead nowhere are left out and listed in `notes`.

    `into` gives a project's id for each project name.
    """
    return _PageGraph(store, pages, into, notes).graph()


class _PageGraph:
    def __init__(self, store: Store, pages: Sequence[EntryPage], into: Mapping[str, str], notes: list[str]) -> None:
        self._store = store
        self._pages = pages
        self._into = into
        self._notes = notes
        self._masks = {page.id: copy_mask(store, page.id, into[page.project]) for page in pages}
        self._by_name = {
            (folder_name(page.project), file_stem(page.content.name)): self._local_id(page.id) for page in pages
        }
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

    def _local_id(self, entry_id: str) -> str:
        return masked(entry_id, self._masks.get(entry_id, ""))

    def _history(self, page: EntryPage) -> History:
        """Return the entry's stored history, with a new version if the page differs."""
        entry_id, exported = self._local_id(page.id), masked(page.revision, self._masks[page.id])
        stored = {version.id: version for version in self._store.entries.history(entry_id)}
        versions = list(stored.values())
        page = replace(page, content=replace(page.content, step_ids=list(map(self._local_id, page.content.step_ids))))
        # A memory that lacks the exported version keeps the page under another id, as the page may have been edited.
        substitute_id = id_within(entry_id, "page", [exported])
        if base := stored.get(exported) or stored.get(substitute_id):
            new = self._edit_of(page, base, versions)
        else:
            new = self._substitute(page, entry_id, substitute_id, versions)
        versions += [new] if new else []
        return History(id=entry_id, project=page.project, versions=versions, accepted=page.accepted)

    def _edit_of(self, page: EntryPage, base: Version, versions: list[Version]) -> Version | None:
        """Return the page's changes as a version after `base` and its earlier page edits, or None if it has none."""
        while later := next((edit for edit in versions if edit.parents == [base.id] and edit.note == _EDITED), None):
            base = later
        content = _with_description(page.content, page.description, versions)
        edits = _edits(base.content, self._with_steps(page, content, base.content), accepted=page.accepted)
        if not edits:
            return None
        with located(page.place):
            require_matchable(edits, base.content)
            if "checks" in edits:
                edits |= with_valid_checks({"checks": page.written_checks}, base.content)
        version_id = masked(id_within(base.entry, "edit", [base.id]), derived_id(repr(edits)))
        edit = _version_after(base, version_id, base.entry, page, replace(base.content, **edits))
        return replace(edit, author="person", note=_EDITED, recorded=max(times.now(), base.recorded))

    def _substitute(self, page: EntryPage, entry_id: str, version_id: str, versions: list[Version]) -> Version | None:
        """Return the whole page as a version, or None if a stored version says the same."""
        content = self._with_steps(page, page.content, page.content)
        if any(not _edits(version.content, content, accepted=page.accepted) for version in versions):
            return None
        parent = next((version for version in reversed(versions) if version.recorded <= page.updated), None)
        return _version_after(parent, version_id, entry_id, page, content)

    def _with_steps(self, page: EntryPage, content: Content, base: Content) -> Content:
        """Return the content with the ids of the steps that it names."""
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
            if found := self._by_name.get((project or folder_name(page.project), stem)):
                return found
        try:
            return self._store.entries.resolve([self._into[page.project], GLOBAL], target).id
        except NotFound:
            return None

    def _links(self, page: EntryPage) -> Iterator[Link]:
        """Yield the links that the page removes or adds."""
        source = self._local_id(page.id)
        wanted: dict[tuple[str, str], NewLink] = {}
        for link in page.links:
            if target := self._entry_named(page, link.to):
                wanted[link.type, target] = link
            else:
                self._notes.append(f"{page.place}: no entry is named {link.to}, so that link was left out.")
        stored = self._store.links.select(source=source, removed=True)
        for existing in stored:
            kept = wanted.get((existing.type, existing.target))
            if (
                not existing.removed
                and existing.created <= page.linked
                and not (kept and kept.weight == existing.weight)
            ):
                yield replace(existing, removed=max(times.now(), existing.created))
        for (_, target), link in wanted.items():
            same = [
                existing
                for existing in stored
                if (existing.type, existing.target, existing.weight) == (link.type, target, link.weight)
            ]
            # One that was removed here since the export stays removed.
            if not any(not existing.removed or existing.removed > max(page.linked, page.updated) for existing in same):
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


def _version_after(
    parent: Version | None, version_id: str, entry_id: str, page: EntryPage, content: Content
) -> Version:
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
    """Return the content with the description as a cue, if the user wrote it in place of the generated one."""
    made = {description_of(wording) for wording in (content, *(version.content for version in history))}
    if description in (*made, *content.when, "") or " ".join(content.text.split()).startswith(description.rstrip("…")):
        return content
    return replace(content, when=[*content.when, description])


def _edits(base: Content, page: Content, *, accepted: bool) -> dict[str, Any]:
    """Return the fields that the page changes."""
    # A page shows the name and the pin as its memory had them, which may differ from the version's.
    local = ("name",) if accepted else ("name", "pinned")
    # A version that does not know a field cannot mean to remove it.
    page = replace(page, unknown=base.unknown | page.unknown)
    edits = {key: value for key, value in vars(page).items() if value != getattr(base, key) and key not in local}
    # A page is redacted by today's rules, and a version by those of its day.
    shown = checked(redacted_again(base)) if edits else base
    return {key: value for key, value in edits.items() if value != getattr(shown, key)}
