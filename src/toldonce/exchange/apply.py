"""Storing drafts as the user's own entries. A second import adds nothing, and follows what changed in the files."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from toldonce import limits
from toldonce.errors import BadInput, Conflict
from toldonce.exchange.drafts import REDACTOR, Batch, Draft
from toldonce.exchange.earlier_masks import EarlierMasks
from toldonce.exchange.files import located
from toldonce.exchange.labels import is_negative
from toldonce.model import times, wording
from toldonce.model.entry import CONTENT_FIELDS, CUE_FIELDS, GLOBAL, Content, Entry, Version
from toldonce.model.graph import derived_id
from toldonce.model.link import NewLink
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.scans import EntrySource, entry_sources
from toldonce.store.sqlite.files import new_id
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, printable, slug

_MOST_LISTED = 12
_MOST_LISTED_IN_DRY_RUN = 500
ImportAction = Literal["added", "changed", "archived"]
_SYMBOLS = {"added": "+", "changed": "~", "archived": "-"}

_SOURCE_FIELDS = ("source", "commit", "branch")
_FROM_THE_FILE = [name for name in CONTENT_FIELDS if name not in ("name", "status", "unknown", *_SOURCE_FIELDS)]


@dataclass
class ImportChange:
    action: ImportAction
    name: str
    kind: str
    text: str  # its start
    forbids: list[str]
    checks: list[str]  # in words, with what happens at a breach

    @classmethod
    def of(cls, action: ImportAction, content: Content) -> Self:
        return cls(
            action, content.name, content.kind, content.text[:200], content.forbids, wording.check_lines(content)
        )


@dataclass
class Imported:
    """What an import did, or would do."""

    dry_run: bool = False
    added: int = 0
    changed: int = 0
    archived: int = 0
    unchanged: int = 0
    purged: int = 0  # left out, as they were purged here
    links: int = 0
    conflicts: int = 0
    conversations: int = 0  # that are new or have grown
    turns: int = 0
    changes: list[ImportChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unembedded: str | None = None  # why some entries cannot be found by meaning yet

    def record(self, action: ImportAction, content: Content) -> None:
        setattr(self, action, getattr(self, action) + 1)
        self.changes.append(ImportChange.of(action, content))

    def note_on(self, name: str, place: str, notes: Sequence[str]) -> None:
        self.notes += [f"{place}, [{name}]: {note}" for note in notes]

    def render(self) -> str:
        most = _MOST_LISTED_IN_DRY_RUN if self.dry_run else _MOST_LISTED
        lines = [
            f"{_SYMBOLS[change.action]} [{change.name}] {change.kind}: {clip(change.text, 80)}"
            for change in self.changes[:most]
        ]
        if len(self.changes) > most:
            lines.append(f"  … and {len(self.changes) - most:,} more")
        lines += [self._summary(), *self._holds(), *self._checks(most), *self.notes[:most]]
        if len(self.notes) > most:
            lines.append(f"… and {counted(len(self.notes) - most, 'more note')}; --json gives all.")
        return printable("\n".join(filter(None, [*lines, self.unembedded])))

    def _summary(self) -> str:
        others = {"changed": self.changed, "archived": self.archived, "unchanged": self.unchanged}
        others["left out as purged"] = self.purged
        parts = [f"{counted(self.added, 'entry', 'entries')} added"]
        parts += [f"{number:,} {what}" for what, number in others.items() if number]
        parts += [counted(self.links, "link")] if self.links else []
        if self.conversations:
            parts.append(f"{counted(self.turns, 'turn')} of {counted(self.conversations, 'conversation')}")
        return f"{'Dry run, nothing saved: ' if self.dry_run else ''}{', '.join(parts)}."

    def _checks(self, most: int) -> list[str]:
        checking = [change for change in self.changes if change.checks and change.action != "archived"]
        lines = [f"[{change.name}] {' '.join(change.checks)}" for change in checking[:most]]
        return lines + [f"… and {len(checking) - most:,} more with checks; --json gives all."] * (len(checking) > most)

    def _holds(self) -> list[str]:
        holding = [change for change in self.changes if change.forbids and change.action != "archived"]
        if not 0 < len(holding) <= 2 * _MOST_LISTED:
            return []
        lines = [
            f"  {', '.join(f'`{clip(cue, 60)}`' for cue in change.forbids[:5])}  [{change.name}]" for change in holding
        ]
        return ["Commands that these entries forbid:", *lines]


def apply_import(
    runtime: Runtime, project: Project, batch: Batch, report: Imported, spares: Callable[[Entry], bool]
) -> dict[str, list[str]]:
    """Add, revise and archive entries to match the batch. Call it in a transaction, after `Batch.set_position`.

    An entry that it `spares` stays as it is, and its new wording becomes another. Return each followed file's entries.
    """
    return _Importer(runtime, project, report, spares).run(batch)


def archive_removed(store: Store, entry: Entry) -> None:
    source = entry.source or {}
    changes = {"status": "archived", "source": source | {"removed": True}}
    store.write.revise(entry.id, changes, author="person", note=f"no longer in {source.get('file')}")


class _Importer:
    def __init__(self, runtime: Runtime, project: Project, report: Imported, spares: Callable[[Entry], bool]) -> None:
        self._spares = spares
        self._models: list[tuple[Entry, Draft]] = []  # spared entries, each with its new wording
        self._store = runtime.store
        self._pinned_cap = runtime.settings.general.pinned_cap
        self._pins_fit = True  # rules that apply always are pinned all together, or not at all
        self._project = project
        self._report = report
        self._known = {source.id: source for source in entry_sources(self._store, project.id)}
        self._names = {(source.project, source.name): source.id for source in self._known.values()}
        self._ids: dict[str, str] = {}  # of each draft's entry, by the draft's digest
        self._kept: set[str] = set()  # ids of the entries that are still in their files
        self._unchanged: set[str] = set()  # digests of drafts that were imported before, as they are

    def run(self, batch: Batch) -> dict[str, list[str]]:
        self._report.notes += batch.notes
        batch.followed |= set(filter(batch.is_gone, {source.file for source in self._known.values() if source.file}))
        self._pins_fit = sum(draft.content.pinned for draft in batch.drafts) <= self._pinned_cap
        unmatched, same = [], self._imported_before(batch.drafts)
        self._kept = {known.id for known in same.values()}
        same_by_digest = {digest: known for (digest, _), known in reversed(same.items())}
        for draft in _distinct(batch.drafts):
            if (known := same_by_digest.get(draft.digest)) and not known.removed:
                self._ids[draft.digest] = known.id
                self._unchanged.add(draft.digest)
                self._report.unchanged += 1
            elif known := known or self._unless_spared(self._same_name(draft), draft):
                self._revise(known, draft)
            else:
                unmatched.append(draft)
        self._add(self._within_the_cap(self._revise_edited(unmatched, batch.followed), batch))
        self._link([draft for draft in batch.drafts if draft.links and draft.digest in self._ids], batch)
        for model, draft in self._models:
            self._inherit(model, draft)
        rules: dict[str, list[str]] = {file: [] for file in batch.followed}
        for draft in batch.drafts:
            if draft.file in rules and draft.digest in self._ids:
                rules[draft.file].append(self._ids[draft.digest])
        return rules

    def _imported_before(self, drafts: list[Draft]) -> dict[tuple[str, str], EntrySource]:
        """Return the entry that says just what a draft does, under whichever redactor, by the draft's two digests."""
        by_digest = {source.digest: source for source in self._known.values()}
        by_key = {(draft.digest, draft.unmasked_digest): draft for draft in drafts}
        same = {key: known for key in by_key if (known := by_digest.get(key[1]) or by_digest.get(key[0]))}
        if len(same) < len(by_key):
            claimed = {known.id for known in same.values()}
            earlier = EarlierMasks(
                (known.id, vars(_as_imported(self._store.entries.history(known.id))))
                for known in self._known.values()
                if known.digest and known.redactor and known.redactor < REDACTOR and known.id not in claimed
            )
            for key, draft in by_key.items():
                names = [*_FROM_THE_FILE, *(["name"] if draft.naming == "exact" else [])]
                if key not in same and (found := earlier.take({name: getattr(draft.content, name) for name in names})):
                    same[key] = self._known[found]
        return same

    def _project_of(self, draft: Draft) -> str:
        return GLOBAL if draft.content.scope == "global" else self._project.id

    def _same_name(self, draft: Draft) -> EntrySource | None:
        """Return the entry that has the draft's name and is meant by it, if there is one."""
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

    def _revise_edited(self, drafts: list[Draft], files: set[str]) -> list[Draft]:
        """Pair new drafts with the entries that left the same file, archive the rest, and return the unpaired."""
        claimed = {*self._ids.values(), *self._kept}
        gone: dict[str, list[Entry]] = defaultdict(list)
        for known in self._known.values():
            if known.file in files and known.id not in claimed and not known.removed:
                gone[str(known.file)].append(self._store.entries.get(known.id))
        new: dict[str, list[Draft]] = defaultdict(list)
        for draft in drafts:
            new[draft.file].append(draft)
        for file, entries in gone.items():
            spared = {entry.id for entry in entries if self._spares(entry)}
            free = [entry for entry in entries if entry.id not in spared]
            pairs = self._pairs(file, free, new[file])
            for entry in free:
                if entry.id in pairs:
                    self._revise(self._known[entry.id], pairs[entry.id])
                elif entry.status == "active":
                    archive_removed(self._store, entry)
                    self._report.record("archived", entry)
            models = [entry for entry in entries if entry.id in spared and entry.accepted and entry.enforce != "block"]
            pairs = self._pairs(file, models, [draft for draft in new[file] if draft.digest not in self._ids])
            self._models += [(entry, pairs[entry.id]) for entry in models if entry.id in pairs]
        return [draft for draft in drafts if draft.digest not in self._ids]

    def _pairs(self, file: str, entries: list[Entry], drafts: list[Draft]) -> dict[str, Draft]:
        """Return, by an entry's id, the draft that is its edited form."""
        if not (entries and drafts):
            return {}
        from toldonce.search.pairing import pair_edits  # with numpy, which a hook loads only for this

        with located(file):
            pairs = pair_edits([entry.text for entry in entries], [draft.content.text for draft in drafts])
        return {entries[old].id: drafts[new] for old, new in pairs.items() if not _reverses(drafts[new], entries[old])}

    def _unless_spared(self, known: EntrySource | None, draft: Draft) -> EntrySource | None:
        is_edited = known and known.file == draft.file and not known.removed and draft.naming != "exact"
        return None if known and is_edited and self._spares(self._store.entries.get(known.id)) else known

    def _inherit(self, model: Entry, draft: Draft) -> None:
        """Give a rule's new wording the old one's added cues, checks and exceptions, or its end."""
        if not (entry_id := self._ids.get(draft.digest)):
            return
        changes = _carried_over(_as_imported(self._store.entries.history(model.id)), model, draft.content)
        changes.pop("text", None)
        pin = {"pinned": changes.pop("pinned")} if "pinned" in changes else {}
        changes |= {} if model.status == "active" else {"status": "archived"}
        self._store.write.revise(entry_id, changes, author="person")
        for exception in self._store.exceptions.select(entry=model.id):
            self._store.exceptions.add(
                replace(exception, id=derived_id("inherited", exception.id, entry_id), entry=entry_id)
            )
        with suppress(Conflict):  # the cap is reached
            self._store.write.revise(entry_id, pin, author="person")

    def _revise(self, known: EntrySource, draft: Draft) -> None:
        """Revise an entry by what changed in its file only, so that cues added here since are kept."""
        self._ids[draft.digest] = known.id
        if known.file != draft.file and not known.removed:
            self._report.unchanged += 1
            return
        imported = _as_imported(self._store.entries.history(known.id))
        changes = _carried_over(imported, draft.content, self._store.entries.get(known.id))
        changes |= {name: getattr(draft.content, name) for name in _SOURCE_FIELDS}
        changes |= {"status": "active"} if known.removed else {}
        if changes.get("pinned") and draft.naming == "made" and not (self._pins_fit and self._room_for_pins()):
            del changes["pinned"]
        with located(draft.place):
            entry = self._store.write.revise(known.id, changes, author="person", note=f"follows {draft.file}")
        self._store.lifecycle.settle(entry.id)
        self._report.record("changed", entry)
        self._report.note_on(entry.name, draft.place, draft.notes)

    def _add(self, drafts: list[Draft]) -> None:
        # The id follows from the words, so that what was purged is known again without keeping them.
        entry_ids = [derived_id("import", self._project.id, draft.digest) for draft in drafts]
        purged, used = set(self._store.entries.purged()), self._store.entries.heads_of(entry_ids)
        reserved = {(self._project_of(draft), draft.content.name) for draft in drafts if draft.naming == "exact"}
        now, stem, versions_by_project = times.now(), new_id()[:24], defaultdict(list)
        for number, (draft, entry_id) in enumerate(zip(drafts, entry_ids, strict=True)):
            project = self._project_of(draft)
            if purged and any(derived_id("import", self._project.id, each) in purged for each in draft.known_digests()):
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
            versions_by_project[project].append(first)
            self._report.record("added", content)
            self._report.note_on(name, draft.place, draft.notes)
        for project, versions in versions_by_project.items():
            self._store.write.add_many(project, versions)

    def _within_the_cap(self, drafts: list[Draft], batch: Batch) -> list[Draft]:
        """Return the drafts, unpinned if a file's pins do not all fit. An explicit pin past the cap is an error."""
        pins = [draft for draft in drafts if draft.content.pinned]
        room = self._room_for_pins()
        if len(pins) <= room:
            return drafts
        if (first_past := pins[room]).naming != "made" or first_past.file not in batch.followed:
            raise Conflict(
                f"{first_past.place}: only {room} more entries can be pinned, and this import pins {len(pins)}. "
                "Pin fewer, unpin some with revise, or raise pinned_cap in the settings."
            )
        self._report.notes.append(f"{len(pins)} rules apply always, but only {room} can be pinned, so none was.")
        return [replace(draft, content=replace(draft.content, pinned=False)) for draft in drafts]

    def _room_for_pins(self) -> int:
        return max(0, self._pinned_cap - len(self._store.entries.pinned(visible_from(self._project))))

    def _free_name(self, project: str, draft: Draft, reserved: set[tuple[str, str]]) -> str:
        stem = draft.content.name[: limits.NAME_CHARACTERS - 17].rstrip("-")
        names = (f"{stem}-{suffix}" for suffix in ("2", "3", draft.digest[:6], new_id()[:16]))
        return next(name for name in names if (project, name) not in self._names and (project, name) not in reserved)

    def _link(self, drafts: list[Draft], batch: Batch) -> None:
        if not drafts:
            return
        in_batch = {draft.content.name: self._ids.get(draft.digest) for draft in batch.drafts if draft.naming != "made"}
        wanted = []
        for draft in drafts:
            source = self._ids[draft.digest]
            # A link that was made once and then removed, as by settling a contradiction, stays removed.
            had = {(stored.type, stored.target) for stored in self._store.links.select(source=source, removed=True)}
            for link in draft.links:
                target = self._target(draft, link, in_batch)
                if target and not (draft.digest in self._unchanged and (link.type, target) in had):
                    wanted.append((draft, source, link, target))
        rank = _replacing_order([(source, target) for _, source, link, target in wanted if link.type == "replaces"])
        for draft, source, link, target in sorted(wanted, key=lambda row: rank.get(row[1], -1)):
            with located(draft.place):
                one, other = self._store.entries.get(source), self._store.entries.get(target)
                self._store.lifecycle.link(one, link.type, other, link.weight, author="person")
            self._report.links += 1

    def _target(self, draft: Draft, link: NewLink, in_batch: Mapping[str, str | None]) -> str | None:
        """Return the id of a link's target, or None. Only in JSON Lines is a missing target an error."""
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


def _reverses(draft: Draft, entry: Entry) -> bool:
    """Return whether it says the opposite. That is a new rule, as the old name, made from the old words, would lie."""
    old, new = entry, draft.content
    drops_a_ban = any(
        "never" in one.name.split("-") and not is_negative(other.text) for one, other in ((old, new), (new, old))
    )
    swaps = set(old.forbids).isdisjoint(new.forbids) and all(
        any(cue in other.text for cue in one.forbids) for one, other in ((old, new), (new, old))
    )
    return draft.naming == "made" and (drops_a_ban or swaps)


def _differences(before: Content, after: Content) -> dict[str, Any]:
    return {name: getattr(after, name) for name in _FROM_THE_FILE if getattr(before, name) != getattr(after, name)}


def _carried_over(before: Content, after: Content, onto: Content) -> dict[str, Any]:
    """Return the changes that do to `onto` what was done to `before`. Lists change item by item."""
    changes = _differences(before, after)
    for name in changes.keys() & {*CUE_FIELDS, "tags", "checks"}:
        old, new, own = (getattr(content, name) for content in (before, after, onto))
        changes[name] = [item for item in new if item in own or item not in old]
        changes[name] += [item for item in own if item not in old and item not in new]
    return changes


def changes_by_hand(history: list[Version]) -> dict[str, Any]:
    """Return the fields in which an imported entry differs from what its file says."""
    now = history[-1].content
    changes = _differences(_as_imported(history), now)
    is_retired = now.status != "active" and not (now.source or {}).get("removed")
    return {name: changes[name] for name in changes.keys() - {"scope"}} | ({"status": now.status} if is_retired else {})


def without_changes_by_hand(history: list[Version]) -> Content:
    imported = _as_imported(history)
    return replace(history[-1].content, **{name: getattr(imported, name) for name in changes_by_hand(history)})


def _as_imported(history: list[Version]) -> Content:
    """Return the entry's content with only the changes that came from its file."""
    contents = {version.id: version.content for version in history}
    content = history[0].content
    for version in history[1:]:
        if len(version.parents) == 1 and (parent := contents[version.parents[0]]).source != version.content.source:
            content = replace(content, **_carried_over(parent, version.content, content))
    return content


def _replacing_order(replacements: list[tuple[str, str]]) -> dict[str, int]:
    """Return a rank for each entry, such that it replaces others before it is replaced itself."""
    order: TopologicalSorter[str] = TopologicalSorter()
    for new, old in replacements:
        order.add(new, old)
    try:
        return {entry: rank for rank, entry in enumerate(order.static_order())}
    except CycleError:
        raise BadInput("The `replaces` links run in a circle, so no entry would be left active.") from None
