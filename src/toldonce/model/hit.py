"""A search result. It is apart from `entry.py` because making the class takes milliseconds, and no hook needs it."""

from dataclasses import dataclass

from toldonce.model.entry import Entry


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    """An entry that a search found."""

    score: float
    replaced_by: str | None = None  # the name of the current entry, for a reversed decision or a turn that is outdated
    reversed_because: str | None = None
