"""A change to one file, whichever tool or command makes it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from toldonce.model.events import FileTouched
from toldonce.text.lines import difference, lines_of, read_text
from toldonce.text.shell.steps import Step


@dataclass(frozen=True, kw_only=True)
class Edit:
    path: str  # absolute
    is_new: bool | None = False  # None if that is not known
    deletes: bool = False
    added: tuple[str, ...] | None = ()  # None if the text cannot be told beforehand
    removed: tuple[str, ...] = ()
    before: str | None = None
    after: str | None = None
    source: str | None = None  # the file that it is a copy of
    by_hand: bool = True  # false for the work of a generator or formatter
    is_late: bool = False  # it has been made already
    most_findings: int = 20  # of one rule

    @classmethod
    def of_tool(cls, event: FileTouched, folder: str) -> Self:
        return cls(
            path=os.path.join(folder, os.path.expanduser(event.path)),
            is_new=event.is_new,
            deletes=event.deletes,
            added=event.added_lines,
            removed=event.removed_lines,
            before=event.before,
            after=event.after,
            is_late=event.done,
        )

    @classmethod
    def between(cls, path: str, before: str, after: str, **facts: Any) -> Self:
        added, removed = difference(lines_of(before), lines_of(after))
        return cls(path=path, added=added, removed=removed, before=before, after=after, **facts)

    @property
    def text(self) -> str | None:
        """What `matching` and `unless` search: the text that is added, or all of a file that is moved here."""
        if self.is_new and self.after is not None:
            return self.after
        return None if self.added is None else "\n".join(self.added)


class Disk:
    """The files as the earlier commands of one shell line would leave them."""

    def __init__(self) -> None:
        self._written: dict[str, str | None] = {}  # None where the text is unknown
        self._deleted: set[str] = set()

    def apply(self, step: Step, *, wants_text: bool) -> Iterator[Edit]:
        """Yield the edits that a command makes. Files are read only if their text is wanted."""
        moved = {write.source for write in step.writes} & {w.path for w in step.writes if w.how == "delete"}
        for write in step.writes:
            path, exists = write.path, self._exists(write.path)
            if not exists and write.how in ("delete", "change"):
                continue
            before = (self._text(path) if wants_text else None) if exists else ""
            text = self._text(write.source) if write.source and wants_text else write.text
            if write.how == "delete":
                self._deleted.add(path)
                removed = () if path in moved else tuple(lines_of(before))
                yield Edit(path=path, deletes=True, removed=removed, before=before)
                continue
            after = text if write.how == "replace" else None
            if write.how == "append" and before is not None and text is not None:
                after = before + text
            self._deleted.discard(path)
            self._written[path] = after
            facts = {"is_new": not exists, "by_hand": write.by_hand}
            if write.source and write.source in moved:
                yield Edit(path=path, before=after, after=after, is_new=not exists)
            elif before is not None and after is not None:
                yield replace(Edit.between(path, before, after, **facts), source=write.source)
            else:
                added = None if text is None else tuple(lines_of(text))
                yield Edit(path=path, added=added, before=before, is_new=not exists, by_hand=write.by_hand)

    def _exists(self, path: str) -> bool:
        return path not in self._deleted and (path in self._written or os.path.lexists(path))

    def _text(self, path: str) -> str | None:
        return self._written[path] if path in self._written else read_text(path)
