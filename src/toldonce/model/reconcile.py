"""The current content of an entry that was edited in several places.

The result depends only on the set of edits, never on the order in which they arrived: a merge version has the newest
edits as its parents, and is worked out anew when another comes. Only merges have several parents.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from toldonce.model import limits
from toldonce.model.entry import CONTENT_FIELDS, Content, Version
from toldonce.model.graph import id_within

# A cell is what one edit can change by itself: fields that go together, an item of a list, a key of `details`.
Cell = tuple[str, ...]
_LISTS = ("tags", "when", "paths", "commands", "forbids")
_TOGETHER = (("remind_from", "remind_days"), ("steps", "step_ids"), ("commit", "branch"), ("progress", "taken_by"))
_ALONE = [(name,) for name in CONTENT_FIELDS if name not in (*_LISTS, "details", *sum(_TOGETHER, ()))]
# When both sides change any other cell, the later edit wins and the earlier stays in the history.
_WORTH_SETTLING = {
    "kind", "text", "why", "how", "evidence", "answer", "verdict", "progress", "due", "happened", "steps",
    "remind_from",
}  # fmt: skip


class Reconciled(NamedTuple):
    head: Version
    outvoted: list[Version]  # edits that conflict with the head


def is_merge(version: Version) -> bool:
    return len(version.parents) > 1


def merge_id(entry: str, parents: list[str]) -> str:
    return id_within(entry, "merge", parents)


def in_order(versions: Iterable[Version]) -> list[Version]:
    """Parents before their children."""
    return sorted(versions, key=lambda version: (version.version, version.recorded, version.id))


def without_spare_merges(versions: Iterable[Version]) -> list[Version]:
    """In order, and without the merges that no edit was made on."""
    ordered = in_order(versions)
    built_on = {parent for version in ordered for parent in version.parents}
    return [version for version in ordered if not is_merge(version) or version.id in built_on]


def reconcile(versions: Sequence[Version]) -> Reconciled:
    """`versions` comes from `without_spare_merges`."""
    built_on = {parent for version in versions for parent in version.parents}
    tips = sorted((version for version in versions if version.id not in built_on), key=_age)
    if len(tips) == 1:
        return Reconciled(tips[0], [])
    cells = {version.id: _cells(version.content) for version in versions}
    values: dict[Cell, Any] = {}
    outvoted: dict[str, Version] = {}
    for cell, edits in _latest_edits(versions, cells).items():
        values[cell] = cells[edits[-1].id].get(cell)
        if cell[0] in _WORTH_SETTLING:
            others = (edit for edit in edits if cells[edit.id][cell][0] != values[cell][0])
            outvoted.update((edit.id, edit) for edit in others)
    parents = [tip.id for tip in reversed(tips)]
    head = Version(
        id=merge_id(tips[0].entry, parents),
        entry=tips[0].entry,
        version=max(tip.version for tip in tips) + 1,
        parents=parents,
        author="toldonce",
        origin=next((tip.origin for tip in reversed(tips) if tip.origin), None),
        recorded=tips[-1].recorded,
        note="merged edits that were made apart",
        content=_content(values, [cells[parent] for parent in parents]),
    )
    return Reconciled(head, list(outvoted.values()) if head.content.status == "active" else [])


def _age(version: Version) -> tuple[str, str]:
    return version.recorded, version.id


def _latest_edits(versions: Sequence[Version], cells: dict[str, dict[Cell, Any]]) -> dict[Cell, list[Version]]:
    """For each cell, the edits of it that no other edit of it has seen. The winner comes last."""
    seen: dict[str, int] = {}  # each version's ancestors and itself, as bits
    bits = {version.id: 1 << position for position, version in enumerate(versions)}
    latest: dict[Cell, list[Version]] = defaultdict(list)
    for version in versions:
        seen[version.id] = bits[version.id]
        for parent in version.parents:
            seen[version.id] |= seen[parent]
        if is_merge(version):
            continue
        before, after = cells[version.parents[0]] if version.parents else {}, cells[version.id]
        for cell in before.keys() | after.keys():
            if before.get(cell) != after.get(cell):
                latest[cell] = [edit for edit in latest[cell] if not seen[version.id] & bits[edit.id]] + [version]
    return {cell: sorted(edits, key=_age) for cell, edits in latest.items()}


def _cells(content: Content) -> dict[Cell, Any]:
    cells: dict[Cell, Any] = {group: [getattr(content, name) for name in group] for group in (*_ALONE, *_TOGETHER)}
    cells.update(((name, item), [item]) for name in _LISTS for item in getattr(content, name))
    cells.update((("details", key), [value]) for key, value in content.details.items())
    return cells


def _content(values: dict[Cell, Any], tips: list[dict[Cell, Any]]) -> Content:
    fields: dict[str, Any] = {"details": {}, **{name: [] for name in _LISTS}}
    for cell in dict.fromkeys([*(cell for tip in tips for cell in tip), *sorted(values)]):
        if (value := values[cell]) is None:
            continue
        if cell[0] == "details":
            fields["details"][cell[1]] = value[0]
        elif cell[0] in _LISTS:
            fields[cell[0]] = (fields[cell[0]] + value)[: limits.LIST_ITEMS]
        else:
            fields.update(zip(cell, value, strict=True))
    for name, kind in (("progress", "task"), ("verdict", "hypothesis")):
        fields[name] = fields[name] if fields["kind"] == kind else None
    return Content(**fields)
