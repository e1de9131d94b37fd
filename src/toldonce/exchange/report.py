"""What an import did, or would do."""

from dataclasses import dataclass, field
from typing import Literal, Self

from toldonce.model.entry import Content
from toldonce.text.display import clip, counted, printable

_MOST_LISTED = 12
_MOST_LISTED_IN_DRY_RUN = 500
Action = Literal["added", "changed", "archived"]
_SIGNS = {"added": "+", "changed": "~", "archived": "-"}


@dataclass
class ImportChange:
    action: Action
    name: str
    kind: str
    text: str  # its start
    forbids: list[str]

    @classmethod
    def of(cls, action: Action, content: Content) -> Self:
        return cls(action, content.name, content.kind, content.text[:200], content.forbids)


@dataclass
class Imported:
    dry_run: bool = False
    added: int = 0
    changed: int = 0
    archived: int = 0
    unchanged: int = 0
    purged: int = 0  # left out, as they were purged here
    links: int = 0
    conflicts: int = 0
    changes: list[ImportChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def record(self, action: Action, content: Content) -> None:
        setattr(self, action, getattr(self, action) + 1)
        self.changes.append(ImportChange.of(action, content))

    def render(self) -> str:
        most = _MOST_LISTED_IN_DRY_RUN if self.dry_run else _MOST_LISTED
        lines = [
            f"{_SIGNS[each.action]} [{each.name}] {each.kind}: {clip(each.text, 80)}" for each in self.changes[:most]
        ]
        if len(self.changes) > most:
            lines.append(f"  … and {len(self.changes) - most:,} more")
        lines += [self._summary(), *self._holds(), *self.notes[:most]]
        if len(self.notes) > most:
            lines.append(f"… and {counted(len(self.notes) - most, 'more note')}; --json gives all.")
        return printable("\n".join(lines))

    def _summary(self) -> str:
        others = {"changed": self.changed, "archived": self.archived, "unchanged": self.unchanged}
        others["left out as purged"] = self.purged
        parts = [f"{counted(self.added, 'entry', 'entries')} added"]
        parts += [f"{number:,} {what}" for what, number in others.items() if number]
        parts += [counted(self.links, "link")] if self.links else []
        return f"{'Dry run, nothing saved: ' if self.dry_run else ''}{', '.join(parts)}."

    def _holds(self) -> list[str]:
        holding = [each for each in self.changes if each.forbids and each.action != "archived"]
        if not 0 < len(holding) <= 2 * _MOST_LISTED:
            return []
        lines = [f"  {', '.join(f'`{clip(cue, 60)}`' for cue in each.forbids[:5])}  [{each.name}]" for each in holding]
        return ["Commands that these entries forbid:", *lines]
