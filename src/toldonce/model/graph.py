"""Entries with their histories, and the links that touch them: what travels between memories."""

from dataclasses import dataclass, field
from hashlib import blake2b

from toldonce.model.entry import Content, Layer, Version
from toldonce.model.link import Link

# For each part of a version's content, the id of the version that last edited it. See `reconcile`.
Stamps = dict[str, str]
# A stamp of no cell. It says that the version's checks are as its sender means them, even if it has none.
KNOWS_CHECKS = "checks"


@dataclass(frozen=True, kw_only=True)
class History:
    """One entry's versions, oldest first. They include the parents of each version that has no `stamps`."""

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
    """Entries and their links. A link may lead to an entry that is not in the graph."""

    entries: list[History]
    links: list[Link]
    may_lack_checks: bool = False  # whether the first release may have handled it, which drops `CHECK_FIELDS`


def derived_id(*parts: str) -> str:
    """Return an id that is the same wherever it is derived from the same parts."""
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).hexdigest()


def first_version(entry_id: str, content: Content, recorded: str) -> Version:
    """Return the first version of an entry that we derive. Its id is the same wherever it is made."""
    return Version(
        id=derived_id("first", entry_id),
        entry=entry_id,
        version=1,
        parents=[],
        author="toldonce",
        origin=None,
        recorded=recorded,
        note=None,
        content=content,
    )


def masked(original: str, mask: str) -> str:
    """Return the id of a copy: the original XOR the mask. Masking twice gives the original back."""
    return f"{int(original, 16) ^ int(mask, 16):032x}" if mask else original


def id_within(entry: str, purpose: str, versions: list[str]) -> str:
    """Return an id derived from an entry's versions. In a masked copy, the result is masked likewise."""
    return masked(derived_id(purpose, *sorted(masked(version, entry) for version in versions)), entry)
