"""What a write answers."""

from dataclasses import dataclass, field

from toldonce.model import wording
from toldonce.model.entry import Entry
from toldonce.text.display import counted


@dataclass(frozen=True)
class Changed:
    entry: Entry

    def render(self) -> str:
        if self.entry.status == "archived":
            return f"[{self.entry.name}] is archived. `toldonce undo {self.entry.name}` brings it back."
        return f"Saved {wording.label(self.entry)}, version {self.entry.version}."


@dataclass(frozen=True)
class Replaced:
    entry: Entry
    dependents: list[Entry] = field(default_factory=list)

    def render(self) -> str:
        return "\n".join([f"Saved {wording.label(self.entry)}.", *_doubts(self.dependents)])


@dataclass(frozen=True)
class Remembered:
    entry: Entry
    similar: list[Entry]
    dependents: list[Entry]

    def render(self) -> str:
        lines = [f"Saved {wording.label(self.entry)}.", *_doubts(self.dependents)]
        if self.similar:
            lines.append("Similar entries exist. If the new one outdates one, call replace(old, new, reason); if it")
            lines[-1] += " repeats one, revise that and forget the new; if it builds on one, link them."
            lines += wording.lines(self.similar, 900)
        return "\n".join(lines)


def _doubts(dependents: list[Entry]) -> list[str]:
    if not dependents:
        return []
    heading = f"{counted(len(dependents), 'conclusion')} rested on it. Revise, replace or confirm each (still_true):"
    return [heading, *(wording.line(entry, 200) for entry in dependents)]
