"""What a file says should be remembered, checked but not yet stored."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from toldonce import limits
from toldonce.errors import TooLarge
from toldonce.exchange.files import located
from toldonce.model.entry import Content
from toldonce.model.graph import derived_id
from toldonce.model.link import NewLink
from toldonce.store.validate import checked, checked_weight

# exact: the entry must have this name. wished: it may take a suffix. made: the name comes from the text.
Naming = Literal["exact", "wished", "made"]


@dataclass(frozen=True, slots=True)
class Draft:
    content: Content
    digest: str  # of all that the file says of it
    file: str  # as entries remember it
    place: str  # file and line, for messages
    naming: Naming
    links: Sequence[NewLink]


@dataclass
class Batch:
    """The drafts of one import."""

    drafts: list[Draft] = field(default_factory=list)
    # Files that were read whole: an entry that came from one and is no longer in it is archived.
    followed: set[str] = field(default_factory=set)
    is_gone: Callable[[str], bool] = lambda file: False  # for a file that this import would have read
    notes: list[str] = field(default_factory=list)  # what was passed over, and why

    def set_position(self, position: dict[str, Any]) -> None:
        """Give each content its source, commit and branch. Doing it beforehand keeps the write lock short."""
        self.drafts = [
            replace(
                draft, content=replace(draft.content, source={"file": draft.file, "digest": draft.digest}, **position)
            )
            for draft in self.drafts
        ]


def draft(content: Content, file: str, place: str, naming: Naming, links: Sequence[NewLink] = ()) -> Draft:
    """Return the content as a draft, or raise `BadInput` that names its place."""
    with located(place):
        content = checked(content)
        if len(links) > limits.LIST_ITEMS:
            raise TooLarge(f"there are {len(links):,} links, and the limit is {limits.LIST_ITEMS}.")
        for link in links:
            checked_weight(link.weight)
    given = {name: value for name, value in vars(content).items() if value and (name != "name" or naming != "made")}
    return Draft(content, derived_id(json.dumps(given, sort_keys=True))[:16], file, place, naming, links)
