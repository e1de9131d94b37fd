"""What the writing operations answer, in a person's words or an agent's."""

from dataclasses import KW_ONLY, dataclass, field

from toldonce.model import wording
from toldonce.model.entry import Actor, Entry
from toldonce.text.display import counted


@dataclass(frozen=True)
class Written:
    entry: Entry
    _: KW_ONLY
    change: int | None = None  # the number by which `undo` takes it back; None if nothing changed
    reader: Actor = "person"
    notes: list[str] = field(default_factory=list)  # what was redacted, and doubts about its new checks
    replayed: list[str] = field(default_factory=list)  # what its new checks would have done in recent sessions

    def _doubts(self, dependents: list[Entry]) -> list[str]:
        if not dependents:
            return []
        confirm = "confirm each (still_true):" if self.reader == "agent" else "confirm each:"
        heading = f"{counted(len(dependents), 'conclusion')} rested on it. Revise, replace or {confirm}"
        return [heading, *(wording.line(entry, 200) for entry in dependents)]


@dataclass(frozen=True, kw_only=True)
class Changed(Written):
    def render(self) -> str:
        name = self.entry.name
        if self.entry.status != "archived":
            said = f"Saved {wording.label(self.entry)}, version {self.entry.version}."
        elif self.change is None:
            said = f"[{name}] was already archived."
        elif self.reader == "agent":
            said = f"[{name}] is archived. The user can bring it back with `toldonce undo {name}`."
        else:
            said = f"[{name}] is archived. `toldonce undo {name}` brings it back."
        checks = wording.check_lines(self.entry) if self.entry.status == "active" else []
        return "\n".join([said, *checks, *self.replayed, *self.notes])


@dataclass(frozen=True, kw_only=True)
class Settled(Written):
    dependents: list[Entry] = field(default_factory=list)

    def render(self) -> str:
        return "\n".join([f"Saved {wording.label(self.entry)}.", *self.notes, *self._doubts(self.dependents)])


@dataclass(frozen=True, kw_only=True)
class Remembered(Written):
    similar: list[Entry]
    dependents: list[Entry]

    def render(self) -> str:
        lines = [f"Saved {wording.label(self.entry)}.", *wording.check_lines(self.entry), *self.replayed]
        lines += [*self.notes, *self._doubts(self.dependents)]
        if self.similar:
            replace = "call replace(old, new, reason)" if self.reader == "agent" else "replace that with it"
            lines.append(
                f"Similar entries exist. If the new one outdates one, {replace}; if it repeats one, revise that and "
                "forget the new; if it builds on one, link them."
            )
            lines += wording.lines(self.similar, 900)
        return "\n".join(lines)
