"""Entries with their histories, and the links that touch them: what travels between memories."""

from dataclasses import dataclass, field
from hashlib import blake2b

from toldonce.model.entry import Layer, Version
from toldonce.model.link import Link

# For each part of a version's content, the id of the version that last edited it. See `reconcile`.
Stamps = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class History:
    """One entry. `versions` is oldest first, and holds the parents of each that has no `stamps`."""

    id: str
    project: str  # the name of the project that it was taken from
    versions: list[Version]
    stamps: dict[str, Stamps] = field(default_factory=dict)  # of the versions that travel without their past
    # What the memory that it was taken from knew of it. Only a restore takes this over.
    name: str = ""  # when it went by another name than its own
    accepted: bool = True
    layer: Layer = "hot"
    reminded: str | None = None
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Graph:
    """A link may lead to an entry that is not in the graph."""

    entries: list[History]
    links: list[Link]


def derived_id(*parts: str) -> str:
    """The same id wherever the same thing is worked out."""
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).hexdigest()


def masked(original: str, mask: str) -> str:
    """The id of a copy. Masking twice gives the original back."""
    return f"{int(original, 16) ^ int(mask, 16):032x}" if mask else original


def id_within(entry: str, purpose: str, versions: list[str]) -> str:
    """An id derived from an entry's versions, such that deriving it in a masked copy gives its masked form."""
    return masked(derived_id(purpose, *sorted(masked(each, entry) for each in versions)), entry)
