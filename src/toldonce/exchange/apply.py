"""Storing drafts as the user's own entries. A second import adds nothing, and follows what changed in the files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from graphlib import CycleError, TopologicalSorter
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, Conflict
from toldonce.exchange.drafts import Batch, Draft
from toldonce.exchange.files import located
from toldonce.exchange.report import Imported
from toldonce.model import times
from toldonce.model.entry import CONTENT_FIELDS, GLOBAL, Content, Entry, Version
from toldonce.model.graph import derived_id
from toldonce.model.link import NewLink
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.database import new_id
from toldonce.text.display import slug

_WHENCE = ("source", "commit", "branch")
_FROM_THE_FILE = [name for name in CONTENT_FIELDS if name not in ("name", "status", *_WHENCE)]
_LEAST_LIKENESS = 0.5  # of a rule to its edited self, by words
_MOST_PAIRS_COMPARED = 250_000


@dataclass(frozen=True, slots=True)
class _Known:
    id: str
    project: str
    name: str
    file: str | None
    digest: str | None
    removed: bool  # archived because it left its file


def apply_import(runtime: Runtime, project: Project, batch: Batch, report: Imported) -> None:
    """Call it in a transaction, after `Batch.set_position`."""
    _Landing(runtime, project, report).apply_import(batch)


class _Landing:
    def __init__(self, runtime: Runtime, project: Project, report: Imported) -> None:
        self._store = runtime.store
        self._pinned_cap = runtime.settings.general.pinned_cap
        self._project = project
        self._report = report
        rows = self._store.db.rows(
            """SELECT e.id, e.project, e.name, content ->> '$.source.file', content ->> '$.source.digest',
                      e.status = 'archived' AND content ->> '$.source.removed'
               FROM entries e CROSS JOIN versions v ON v.id = e.head WHERE e.project IN (?, ?) ORDER BY e.number""",
            *(project.id, GLOBAL),
        )
        self._known = {row[0]: _Known(*row) for row in rows}
        self._names = {(each.project, each.name): each.id for each in self._known.values()}
        self._ids: dict[str, str] = {}  # of each draft's entry, by the draft's digest
        self._settled: set[str] = set()  # digests of drafts that were imported before, as they are

    def apply_import(self, batch: Batch) -> None:
        self._report.notes += batch.notes
        batch.followed |= set(filter(batch.is_gone, {each.file for each in self._known.values() if each.file}))
        by_digest = {each.digest: each for each in self._known.values()}
        unmatched = []
        for draft in _distinct(batch.drafts):
            if (known := by_digest.get(draft.digest)) and not known.removed:
                self._ids[draft.digest] = known.id
                self._settled.add(draft.digest)
                self._report.unchanged += 1
            elif known := known or self._namesake(draft):
                self._follow(known, draft)
            else:
                unmatched.append(draft)
        self._add(self._within_the_cap(self._follow_edits(unmatched, batch.followed), batch))
        self._link([draft for draft in batch.drafts if draft.links and draft.digest in self._ids], batch)

    def _project_of(self, draft: Draft) -> str:
        return GLOBAL if draft.content.scope == "global" else self._project.id

    def _namesake(self, draft: Draft) -> _Known | None:
        """The entry that the draft stands for by its name."""
        entry_id = self._names.get((self._project_of(draft), draft.content.name))
        if entry_id is None or draft.naming == "made":
            return None
        known, entry = self._known[entry_id], self._store.entries.get(entry_id)
        if known.file == draft.file or not _differences(entry, draft.content):
            return known
        if draft.naming == "exact":
            raise Conflict(
                f"{draft.place}: the name {known.name} is taken by an entry that says something else. "
                "Change that entry with revise, or choose another name."
            )
        return None

    def _follow_edits(self, drafts: list[Draft], files: set[str]) -> list[Draft]:
        """Pairs new drafts with the entries that left the same file, archives the rest, and returns the unpaired."""
        claimed = set(self._ids.values())
        gone: dict[str, list[Entry]] = defaultdict(list)
        for known in self._known.values():
            if known.file in files and known.id not in claimed and not known.removed:
                gone[str(known.file)].append(self._store.entries.get(known.id))
        new: dict[str, list[Draft]] = defaultdict(list)
        for draft in drafts:
            new[draft.file].append(draft)
        for file, entries in gone.items():
            pairs = _pairs(entries, new[file])
            for entry in entries:
                if entry.id in pairs:
                    self._follow(self._known[entry.id], pairs[entry.id])
                elif entry.status == "active":
                    changes = {"status": "archived", "source": {**(entry.source or {}), "removed": True}}
                    self._store.write.revise(entry.id, changes, author="person", note=f"no longer in {file}")
                    self._report.record("archived", entry)
        return [draft for draft in drafts if draft.digest not in self._ids]

    def _follow(self, known: _Known, draft: Draft) -> None:
        """Takes over only what changed in the file, so that cues added here since are kept."""
        self._ids[draft.digest] = known.id
        if known.file != draft.file and not known.removed:
            self._report.unchanged += 1
            return
        changes = _differences(_as_imported(self._store.entries.history(known.id)), draft.content)
        changes |= {name: getattr(draft.content, name) for name in _WHENCE}
        changes |= {"status": "active"} if known.removed else {}
        with located(draft.place):
            entry = self._store.write.revise(known.id, changes, author="person", note=f"follows {draft.file}")
        self._store.lifecycle.settle(entry.id)
        self._report.record("changed", entry)

    def _add(self, drafts: list[Draft]) -> None:
        purged = set(self._store.db.column("SELECT id FROM tombstones"))
        reserved = {(self._project_of(draft), draft.content.name) for draft in drafts if draft.naming == "exact"}
        used = set(self._store.db.column("SELECT id FROM entries")) if drafts else set()
        now, stem, firsts = times.now(), new_id()[:24], defaultdict(list)
        for number, draft in enumerate(drafts):
            project = self._project_of(draft)
            # The id follows from the words, so that what was purged is known again without keeping them.
            entry_id = derived_id("import", self._project.id, draft.digest)
            if entry_id in purged:
                self._report.purged += 1
                continue
            if entry_id in used:
                entry_id = new_id()
            name = draft.content.name
            if draft.naming != "exact" and ((project, name) in self._names or (project, name) in reserved):
                name = self._free_name(project, draft, reserved)
            self._ids[draft.digest] = self._names[project, name] = entry_id
            content = draft.content
            if name != content.name or (project == GLOBAL and content.scope != "global"):
                content = replace(content, name=name, scope="global" if project == GLOBAL else "project")
            first = Version(
                id=f"{stem}{number:08x}",  # in order, which SQLite writes fastest
                entry=entry_id,
                version=1,
                parents=[],
                author="person",
                origin=None,
                recorded=now,
                note=None,
                content=content,
            )
            firsts[project].append(first)
            self._report.record("added", content)
        for project, versions in firsts.items():
            self._store.write.add_many(project, versions)

    def _within_the_cap(self, drafts: list[Draft], batch: Batch) -> list[Draft]:
        """Rules that their file always applies are pinned only if all fit. An explicit pin past the cap is an error."""
        pins = [draft for draft in drafts if draft.content.pinned]
        room = max(0, self._pinned_cap - len(self._store.entries.pinned(visible_from(self._project))))
        if len(pins) <= room:
            return drafts
        if (first_past := pins[room]).naming != "made" or first_past.file not in batch.followed:
            raise Conflict(
                f"{first_past.place}: only {room} more entries can be pinned, and this import pins {len(pins)}. "
                "Pin fewer, unpin some with revise, or raise pinned_cap in the settings."
            )
        self._report.notes.append(f"{len(pins)} rules apply always, but only {room} can be pinned, so none was.")
        return [replace(draft, content=replace(draft.content, pinned=False)) for draft in drafts]

    def _free_name(self, project: str, draft: Draft, reserved: set[tuple[str, str]]) -> str:
        stem = draft.content.name[: limits.NAME_CHARACTERS - 17].rstrip("-")
        names = (f"{stem}-{suffix}" for suffix in ("2", "3", draft.digest[:6], new_id()[:16]))
        return next(name for name in names if (project, name) not in self._names and (project, name) not in reserved)

    def _link(self, drafts: list[Draft], batch: Batch) -> None:
        if not drafts:
            return
        in_batch = {each.content.name: self._ids.get(each.digest) for each in batch.drafts if each.naming != "made"}
        wanted = []
        for draft in drafts:
            source = self._ids[draft.digest]
            # A link that was made once and then removed, as by settling a contradiction, stays removed.
            had = {(each.type, each.target) for each in self._store.links.where("l.source = ?", source)}
            for link in draft.links:
                target = self._target(draft, link, in_batch)
                if target and not (draft.digest in self._settled and (link.type, target) in had):
                    wanted.append((draft, source, link, target))
        rank = _replacing_order([(source, target) for _, source, link, target in wanted if link.type == "replaces"])
        for draft, source, link, target in sorted(wanted, key=lambda each: rank.get(each[1], -1)):
            with located(draft.place):
                one, other = self._store.entries.get(source), self._store.entries.get(target)
                self._store.lifecycle.link(one, link.type, other, link.weight, author="person")
            self._report.links += 1

    def _target(self, draft: Draft, link: NewLink, in_batch: Mapping[str, str | None]) -> str | None:
        """Notes may link to pages that were never written; a line of JSON may not."""
        target: str | None
        if "/" not in link.to and slug(link.to) in in_batch:
            target = in_batch[slug(link.to)]
        elif draft.naming == "exact":
            with located(draft.place):
                return self._store.entries.resolve(visible_from(self._project), link.to).id
        elif not (target := self._names.get((self._project.id, slug(link.to)))):
            self._report.notes.append(f"{draft.place}: no entry is named {slug(link.to)}, so that link was left out.")
        return None if draft.naming != "exact" and target == self._ids[draft.digest] else target


def _distinct(drafts: list[Draft]) -> list[Draft]:
    distinct: dict[str, Draft] = {}
    named: dict[tuple[str, str], Draft] = {}
    for draft in drafts:
        distinct.setdefault(draft.digest, draft)
        if draft.naming == "exact":
            first = named.setdefault((draft.content.scope, draft.content.name), draft)
            if first.digest != draft.digest:
                raise Conflict(f"{draft.place}: the name {draft.content.name} is already used at {first.place}.")
    return list(distinct.values())


def _differences(before: Content, after: Content) -> dict[str, Any]:
    return {name: getattr(after, name) for name in _FROM_THE_FILE if getattr(before, name) != getattr(after, name)}


def _as_imported(history: list[Version]) -> Content:
    """The entry with only the changes that came from its file."""
    contents = {version.id: version.content for version in history}
    content = history[0].content
    for version in history[1:]:
        if len(version.parents) == 1 and (parent := contents[version.parents[0]]).source != version.content.source:
            content = replace(content, **_differences(parent, version.content))
    return content


def _pairs(entries: list[Entry], drafts: list[Draft]) -> dict[str, Draft]:
    """Which draft is the edited form of which entry."""
    if len(entries) * len(drafts) > _MOST_PAIRS_COMPARED:
        by_text = {draft.content.text: draft for draft in drafts}
        return {entry.id: by_text.pop(entry.text) for entry in entries if entry.text in by_text}
    likeness = []
    for position, draft in enumerate(drafts):
        words = SequenceMatcher(b=draft.content.text.lower().split()[:300], autojunk=False)
        for entry in entries:
            words.set_seq1(entry.text.lower().split()[:300])
            if words.quick_ratio() >= _LEAST_LIKENESS and (ratio := words.ratio()) >= _LEAST_LIKENESS:
                likeness.append((ratio, position, entry.id))
    pairs: dict[str, int] = {}
    for _, position, entry_id in sorted(likeness, reverse=True):
        if entry_id not in pairs and position not in pairs.values():
            pairs[entry_id] = position
    return {entry_id: drafts[position] for entry_id, position in pairs.items()}


def _replacing_order(replacements: list[tuple[str, str]]) -> dict[str, int]:
    """An entry must do its replacing before it is replaced itself."""
    order: TopologicalSorter[str] = TopologicalSorter()
    for new, old in replacements:
        order.add(new, old)
    try:
        return {entry: rank for rank, entry in enumerate(order.static_order())}
    except CycleError:
        raise BadInput("The `replaces` links run in a circle, so no entry would be left standing.") from None
