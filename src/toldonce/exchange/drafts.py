"""What a file says should be remembered, checked but not yet stored."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.files import located
from toldonce.model.entry import Content
from toldonce.model.graph import derived_id
from toldonce.model.link import NewLink
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.validate import checked, checked_weight
from toldonce.text.display import kebab_case

# In the source of an entry with masks. Raise it when a redactor masks less or otherwise: see `earlier_masks`.
REDACTOR = 2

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
    # What `digest` was under a redactor that found nothing here. It is never stored: it would give a secret away.
    unmasked_digest: str
    notes: Sequence[str] = ()  # on what redaction changed
    # What it may have been imported as by a reader that cut or worded it otherwise. A purge of that holds too.
    earlier_forms: Callable[[], Iterable[Content]] = tuple

    def known_digests(self) -> Iterator[str]:
        yield from (self.digest, self.unmasked_digest)
        for content in self.earlier_forms():
            with suppress(BadInput):
                yield _digest(_said(checked(content), self.naming))


@dataclass
class Batch:
    """The drafts of one import."""

    drafts: list[Draft] = field(default_factory=list)
    # Files that were read whole: an entry that came from one and is no longer in it is archived.
    followed: set[str] = field(default_factory=set)
    includers: dict[str, str] = field(default_factory=dict)  # of each Markdown file: the one that brought it, if any
    is_gone: Callable[[str], bool] = lambda file: False  # for a file that this import would have read
    notes: list[str] = field(default_factory=list)  # what was passed over, and why

    def set_position(self, position: dict[str, Any]) -> None:
        """Give each content its source, commit and branch. Doing it beforehand keeps the write lock short."""
        self.drafts = [
            replace(draft, content=replace(draft.content, source=_source_of(draft), **position))
            for draft in self.drafts
        ]

    def compare_with(self, unmasked: Iterable[Draft]) -> None:
        """Take over what only a reading without masks can tell. Of that reading, nothing else may be kept."""
        by_place = defaultdict(list)
        for twin in unmasked:
            by_place[twin.place].append(twin)
        for number, masked in enumerate(self.drafts):
            if twins := by_place[masked.place]:
                twin = twins.pop(0)
                self.drafts[number] = replace(masked, unmasked_digest=twin.unmasked_digest, notes=twin.notes)


def _source_of(draft: Draft) -> dict[str, Any]:
    source = {"file": draft.file, "digest": draft.digest}
    return source | {"redactor": REDACTOR} if draft.notes else source


def draft(content: Content, file: str, place: str, naming: Naming, links: Sequence[NewLink] = ()) -> Draft:
    """Return the content as a draft, or raise `BadInput` that names its place."""
    given = content
    with located(place):
        content = checked(given)
        if len(links) > limits.LIST_ITEMS:
            raise TooLarge(f"there are {len(links):,} links, and the limit is {limits.LIST_ITEMS}.")
        for link in links:
            checked_weight(link.weight)
        said = _said(content, naming)
        if "[REDACTED:" not in said and json.dumps(vars(given), ensure_ascii=False).isascii():
            return Draft(content, _digest(said), file, place, naming, links, _digest(said))
        unmasked = _said(replace(checked(given, stored=given), name=kebab_case(given.name)), naming)
    words = {name: value for name, value in vars(given).items() if name not in ("name", "tags")}
    notes = redaction_notes(words) if unmasked != said else []
    return Draft(content, _digest(said), file, place, naming, links, _digest(unmasked), notes)


def _said(content: Content, naming: Naming) -> str:
    given = {name: value for name, value in vars(content).items() if value and (name != "name" or naming != "made")}
    if content.enforce == "hold":  # or every digest from before that field would change
        del given["enforce"]
    return json.dumps(given, sort_keys=True)


def _digest(said: str) -> str:
    return derived_id(said)[:16]
