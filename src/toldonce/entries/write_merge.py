"""Fitting an edit to an entry that may have changed since the editor saw it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from toldonce.errors import Conflict
from toldonce.model.entry import CONTENT_FIELDS, MERGED_LISTS
from toldonce.store.store import Store


class Clash(NamedTuple):
    """A field that was given two different values."""

    seen: Any
    theirs: Any
    yours: Any


class MergedEdit(NamedTuple):
    changes: dict[str, Any]  # the arguments for `revise`
    clashes: dict[str, Clash]
    changed_since: dict[str, tuple[Any, Any]]  # each field's value then and now


def merged_edit(store: Store, entry_id: str, seen_version: str, typed: Mapping[str, Any]) -> MergedEdit:
    """Merge the fields that were edited with what changed since that version. Call it in the write's transaction."""
    entry = store.entries.get(entry_id)
    contents = {version.id: vars(version.content) for version in store.entries.history(entry_id)}
    if seen_version not in contents:
        raise Conflict(f"[{entry.name}] has changed since it was shown, and nothing was saved. Open it again.")
    seen, now = contents[seen_version], contents[entry.version_id]
    since = {name: (seen[name], now[name]) for name in CONTENT_FIELDS if seen[name] != now[name]}
    changes, clashes = dict(typed), {}
    for name in typed.keys() & since.keys():
        if name in MERGED_LISTS:
            yours = [item for item in typed[name] if item in now[name] or item not in seen[name]]
            changes[name] = [*yours, *(item for item in now[name] if item not in (*seen[name], *yours))]
        elif str(typed[name]).strip() != ("" if now[name] is None else str(now[name])):
            clashes[name] = Clash(seen[name], now[name], typed[name])
    return MergedEdit(changes, clashes, since)
