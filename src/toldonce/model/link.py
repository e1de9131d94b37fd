"""Typed, weighted links between entries."""

from dataclasses import dataclass
from typing import Literal

from toldonce.model.entry import Actor

LinkType = Literal["grew_from", "replaces", "disproves", "confirms", "blocks", "part_of", "contradicts"]


@dataclass(frozen=True, kw_only=True)
class Link:
    """Reads as "`source` `type` `target`", both entry ids. A link never changes, but to be removed."""

    id: str
    source: str
    type: LinkType
    target: str
    weight: float
    author: Actor
    origin: str | None
    created: str
    removed: str | None = None


@dataclass(frozen=True)
class NewLink:
    """A link as a writer gives it: `to` is a name, or `project/name`."""

    type: LinkType
    to: str
    weight: float
