"""The current content of an entry that was edited in several places.

The result depends only on the tips, the versions that nothing was built on, and never on the order of arrival. A merge
version has the tips as its parents, and is worked out anew when they change.

Content is merged by cell: a field, fields that go together, an item of a list, or a key of `details`. A cell's stamp is
the id of the version that last edited it. So a tip can travel without its past: it names all its ancestors as its
parents, and brings its stamps.

The first release drops `CHECK_FIELDS` from what it receives, so its edits say nothing about them. Those cells are
merged among the versions that do have a say in them.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.model import evidence
from toldonce.model.entry import (
    CHECK_FIELDS,
    CONTENT_FIELDS,
    MERGED_LISTS,
    NOTE_FIELDS,
    STATE_FIELDS,
    Content,
    Version,
    check_fields,
)
from toldonce.model.graph import KNOWS_CHECKS, Stamps, derived_id, id_within

MOST_TIPS = 100
_FIELD_GROUPS = (("remind_from", "remind_days"), ("steps", "step_ids"), ("commit", "branch"), ("progress", "taken_by"))
_SINGLE_FIELDS = [
    (name,) for name in CONTENT_FIELDS if name not in (*MERGED_LISTS, "details", "unknown", *sum(_FIELD_GROUPS, ()))
]
_FIELDS_OF = {group[0]: group for group in (*_SINGLE_FIELDS, *_FIELD_GROUPS)}
# When both sides change any other cell, the later side wins and the earlier stays in the history.
_CONFLICTING_CELLS = {"kind", "text", "verdict", "progress", "due", "happened", "steps", "remind_from", *NOTE_FIELDS}
CONFLICTING_FIELDS = [name for cell in sorted(_CONFLICTING_CELLS) for name in _FIELDS_OF[cell]]


class Reconciled(NamedTuple):
    head: Version
    outvoted: list[Version]  # tips that conflict with the head
    apart: set[str]  # versions that only some of the tips have seen


class _Tip(NamedTuple):
    version: Version
    cells: dict[str, list[Any]]
    stamps: Stamps
    seen: set[str]


class Lineage:
    """All that is known of one entry's history."""

    def __init__(self, versions: Iterable[Version], stamps: Mapping[str, Stamps]) -> None:
        """Check the history and find its tips. `stamps` are those of the versions that came without their past."""
        ordered = in_order(versions)
        built_on = {parent for version in ordered for parent in version.parents}
        # A merge that nothing was built on is worked out again, so it is neither kept nor believed.
        self.versions = {version.id: version for version in ordered if version.id in built_on or not is_merge(version)}
        built_on = {parent for version in self.versions.values() for parent in version.parents}
        self._tips = [version for version in self.versions.values() if version.id not in built_on]
        self._stamps = dict(stamps)
        self._brought = stamps
        for version in ordered:
            if any(parent.version >= version.version for parent in self._parents(version)):
                raise BadInput(f"The history of the entry {version.entry} is broken: it runs in a circle.")
        if len(self._tips) > MOST_TIPS:
            raise TooLarge(f"The entry {ordered[0].entry} was edited apart in more than {MOST_TIPS} places.")

    def without_past(self) -> list[tuple[Version, Stamps]]:
        """Return the tips with their stamps, each naming all its ancestors as parents, so that it can travel alone."""
        detached = []
        for tip in self._as_tips(self._tips):
            known = [
                ancestor for ancestor in reversed(self.versions) if ancestor in tip.seen and ancestor != tip.version.id
            ]
            ancestors = known + sorted(tip.seen - self.versions.keys())
            detached.append((replace(tip.version, parents=ancestors, note=None), tip.stamps))
        return detached

    def reconcile(self) -> Reconciled:
        """Return the only tip, or else a merge of the tips with those that it outvotes."""
        if len(self._tips) == 1:
            return Reconciled(self._tips[0], [], set())
        tips = self._as_tips(self._tips)
        surviving = _surviving(tips)
        values = {cell: holders[0].cells[cell] for cell, holders in surviving.items()}
        if any(check_fields(version.content) for version in self.versions.values()):
            values = {cell: value for cell, value in values.items() if not _is_of_checks(cell)}
            values |= self._check_cells(self.versions)
        conflicting = set(_CONFLICTING_CELLS)
        if added_up := _added_up(surviving):
            values["evidence"] = [added_up]
            conflicting.remove("evidence")
        outvoted = {
            tip.version.id: tip.version
            for cell in sorted(conflicting)
            for tip in surviving[cell]
            if tip.cells[cell][0] != values[cell][0]
        }
        newest, parents, content = tips[0].version, [tip.version.id for tip in tips], _content(values)
        head = Version(
            id=_merge_id(newest.entry, parents),
            entry=newest.entry,
            version=max(tip.version.version for tip in tips) + 1,
            parents=parents,
            author="toldonce",
            origin=_origin_of(content, tips),
            recorded=newest.recorded,
            note="merged edits that were made apart",
            content=content,
        )
        seen = [tip.seen for tip in tips]
        apart = set.union(*seen) - set.intersection(*seen)
        return Reconciled(head, list(outvoted.values()) if head.content.status == "active" else [], apart)

    def inherited_checks(self, version: Version) -> dict[str, Any]:
        """Return the `CHECK_FIELDS` that are set, as the version's ancestors have left them."""
        cells = _cells(Content(kind="rule", text="")) | self._check_cells(self._seen_by(version) - {version.id})
        return check_fields(_content(cells))

    def _check_cells(self, among: Iterable[str]) -> dict[str, list[Any]]:
        """Return the cells of `CHECK_FIELDS`, merged from the latest of those versions that have a say in them."""
        speakers, seen = [], set[str]()
        for version in reversed(in_order(self.versions[each] for each in among if each in self.versions)):
            if version.id not in seen and self._has_a_say(version):
                speakers.append(version)
                seen |= self._seen_by(version)
        surviving = _surviving(self._as_tips(speakers))
        return {cell: holders[0].cells[cell] for cell, holders in surviving.items() if _is_of_checks(cell)}

    def _has_a_say(self, version: Version) -> bool:
        if version.id in self._brought:
            return KNOWS_CHECKS in self._brought[version.id]
        before = [check_fields(parent.content) for parent in self._parents(version)] or [{}]
        return not is_merge(version) and check_fields(version.content) != before[0]

    def _parents(self, version: Version) -> list[Version]:
        return [self.versions[parent] for parent in version.parents if parent in self.versions]

    def _as_tips(self, tips: list[Version]) -> list[_Tip]:
        for version in self.versions.values():
            if version.id not in self._stamps:
                self._stamps[version.id] = self._derive_stamps(version)
        return self._newest_first(tips)

    def _newest_first(self, versions: list[Version]) -> list[_Tip]:
        tips = []
        for version in sorted(versions, key=lambda version: (version.recorded, version.id), reverse=True):
            cells, stamps = _cells(version.content), self._stamps[version.id]
            stamps = {cell: stamps.get(cell, version.id) for cell in cells}
            tips.append(_Tip(version, cells, stamps, self._seen_by(version)))
        return tips

    def _derive_stamps(self, version: Version) -> Stamps:
        parents = self._parents(version)
        if not parents:
            return dict.fromkeys(_cells(version.content), version.id)
        if is_merge(version):
            return {cell: tips[0].stamps[cell] for cell, tips in _surviving(self._newest_first(parents)).items()}
        before, stamps = _cells(parents[0].content), self._stamps[parents[0].id]
        return {
            cell: stamps.get(cell, parents[0].id) if before.get(cell) == value else version.id
            for cell, value in _cells(version.content).items()
        }

    def _seen_by(self, version: Version) -> set[str]:
        """Return the ids of the version and all its ancestors."""
        seen, pending = {version.id}, [version]
        while pending:
            unseen = set(pending.pop().parents) - seen
            seen |= unseen
            pending += [self.versions[parent] for parent in unseen if parent in self.versions]
        return seen


def is_merge(version: Version) -> bool:
    return len(version.parents) > 1 and version.id == _merge_id(version.entry, version.parents)


def in_order(versions: Iterable[Version]) -> list[Version]:
    """Return the versions with parents before their children."""
    return sorted(versions, key=lambda version: (version.version, version.recorded, version.id))


def _origin_of(merged: Content, tips: list[_Tip]) -> str | None:
    """Return whose words a merge has: the one side's that has them all, or else a side's from elsewhere."""
    with_text = [tip.version for tip in tips if tip.version.content.text == merged.text]
    with_all = [version for version in with_text if version.content.notes == merged.notes]
    sides = with_all or [*with_text, *(tip.version for tip in tips)]
    return next((version.origin for version in sides if version.origin), None)


def _merge_id(entry: str, parents: list[str]) -> str:
    return id_within(entry, "merge", parents)


def _surviving(tips: list[_Tip]) -> dict[str, list[_Tip]]:
    """Return for each cell the tips whose value no other tip has knowingly changed or removed, newest first."""
    surviving = {}
    for cell in dict.fromkeys(cell for tip in tips for cell in tip.cells):
        holders = [tip for tip in tips if cell in tip.cells]
        kept = [tip for tip in holders if not any(_overrides(other, tip, cell) for other in tips)]
        if kept or cell in _FIELDS_OF:
            surviving[cell] = kept or holders
    return surviving


def _added_up(surviving: dict[str, list[_Tip]]) -> str | None:
    """Return the evidence that was gathered apart as one, unless it led to different verdicts or is too much."""
    tips, judges = surviving["evidence"], surviving["verdict"]
    verdicts = {tip.version.content.verdict for tip in judges}
    if len(tips) < 2 or len(verdicts) > 1 or None in verdicts:
        return None
    copies = sorted((tip.version.content for tip in tips), key=lambda copy: copy.verdict not in verdicts)
    added_up = evidence.joined(copies) if len({copy.evidence for copy in copies}) > 1 else None
    return added_up if len(added_up or "") <= limits.NOTE_CHARACTERS else None


def _overrides(one: _Tip, other: _Tip, cell: str) -> bool:
    """Return whether `one` changed or removed the cell after it had seen the value of `other`."""
    return other.stamps[cell] in one.seen and (cell not in one.cells or one.stamps[cell] not in other.seen)


def _is_of_checks(cell: str) -> bool:
    return cell.partition(":")[0] in CHECK_FIELDS


def _key_of(item: object) -> str:
    """Return what names an item in its cell. A check's example may be masked otherwise elsewhere."""
    if not isinstance(item, dict):
        return str(item)
    return derived_id(json.dumps({key: item[key] for key in item if key != "example"}, sort_keys=True))[:12]


def _cells(content: Content) -> dict[str, list[Any]]:
    cells = {cell: [getattr(content, name) for name in fields] for cell, fields in _FIELDS_OF.items()}
    cells.update((f"{name}:{_key_of(item)}", [item]) for name in MERGED_LISTS for item in getattr(content, name))
    cells.update((f"details:{key}", [value]) for key, value in content.details.items())
    cells.update((name, [value]) for name, value in content.unknown.items())
    return cells


def _content(cells: dict[str, list[Any]]) -> Content:
    fields: dict[str, Any] = {"details": {}, "unknown": {}, **{name: [] for name in MERGED_LISTS}}
    for cell, value in cells.items():
        name, _, key = cell.partition(":")
        if name == "details":
            fields[name][key] = value[0]
        elif name in MERGED_LISTS:
            fields[name] = (fields[name] + value)[: limits.LIST_ITEMS]
        elif name in _FIELDS_OF:
            fields.update(zip(_FIELDS_OF[name], value, strict=True))
        else:
            fields["unknown"][cell] = value[0]
    for name, kinds in STATE_FIELDS.items():
        fields[name] = fields[name] if fields["kind"] in kinds else None
    return Content(**fields)
