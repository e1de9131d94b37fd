"""Keeping checks that the first release drops.

It refuses a field that it does not know, but takes any `details` and then drops them. So `CHECK_FIELDS` travel there.
A version that comes back without them inherits those of its ancestors, and one that was stored without them gets them
when it arrives again. Either amends a stored version in place, so that the order of arrival does not matter.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from toldonce import limits
from toldonce.model.entry import CHECK_FIELDS, CONTENT_DEFAULTS, MERGED_LISTS, Content, Version, check_fields
from toldonce.model.graph import KNOWS_CHECKS, Stamps
from toldonce.model.reconcile import Lineage, is_merge
from toldonce.store.graph.collect import stored_stamps
from toldonce.store.graph.rewrite import amend
from toldonce.store.store import Store
from toldonce.store.validate import checked


def inherit_checks(
    store: Store,
    entry_id: str,
    arrived: Mapping[str, Version],
    stamps: Mapping[str, Stamps],
    had: Mapping[str, Version],
) -> bool:
    """Amend the entry's versions, once those that `arrived` with these `stamps` are stored beside those that it `had`.

    Return whether any was amended.
    """
    meant = {
        version.id: version.content
        for version in arrived.values()
        if check_fields(version.content) or KNOWS_CHECKS in stamps.get(version.id, ())
    }
    if not meant and not any(check_fields(version.content) for version in had.values()):
        return False
    stored, brought = (
        {version.id: version for version in store.entries.history(entry_id)},
        stored_stamps(store, entry_id),
    )
    amended: dict[str, Version] = {}
    for version in stored.values():
        fields, is_marked = check_fields(version.content), KNOWS_CHECKS in brought.get(version.id, ())
        came_alone = version.id in brought
        if (
            version.id in meant
            and not (is_marked and version.id in had)
            and _may_have_lost_them(version, stored, had, came_alone=came_alone)
        ):
            fields = check_fields(checked(meant[version.id]))
            if came_alone:
                brought[version.id] |= {KNOWS_CHECKS: version.id}
                store.db.run(
                    "UPDATE stamps SET stamps = ? WHERE version = ?", json.dumps(brought[version.id]), version.id
                )
        elif (came_alone and not is_marked) or is_merge(version):
            fields = Lineage([*amended.values(), version], brought).inherited_checks(version)
        elif not came_alone and version.parents and (parent := version.parents[0]) in amended:
            was = stored[parent].content if version.id in had or version.id in meant else version.content
            fields = _rebased(version.content, was, amended[parent].content)
        whole: dict[str, Any] = {name: fields.get(name, CONTENT_DEFAULTS[name]) for name in CHECK_FIELDS}
        amended[version.id] = replace(version, content=replace(version.content, **whole))
    changed = [version for version in amended.values() if version != stored[version.id]]
    for version in changed:
        amend(store, version)
    return bool(changed)


def _may_have_lost_them(
    version: Version, stored: Mapping[str, Version], had: Mapping[str, Version], *, came_alone: bool
) -> bool:
    """Return whether a version takes the fields that it now arrives with. A peer has no say in what was meant here."""
    if version.id not in had or (version.origin and came_alone):
        return True
    # An edit made here of what had come without its checks may come back with them.
    line = [version]
    while not line[-1].origin and line[-1].parents and line[-1].parents[0] in stored:
        line.append(stored[line[-1].parents[0]])
    return bool(line[-1].origin) and not any(check_fields(each.content) for each in line)


def _rebased(edit: Content, old_parent: Content, parent: Content) -> dict[str, Any]:
    """Return the parent's `CHECK_FIELDS`, with the changes that the edit made to those of its old parent."""
    fields = {}
    for name in CHECK_FIELDS:
        own, was, now = (getattr(content, name) for content in (edit, old_parent, parent))
        if own == was or now == was:
            fields[name] = now if own == was else own
        elif name in MERGED_LISTS:
            kept = [item for item in now if item in own or item not in was]
            fields[name] = [*kept, *(item for item in own if item not in (*was, *kept))][: limits.LIST_ITEMS]
        else:
            fields[name] = own
    return fields
