"""What the writing operations answer, in a person's words or an agent's."""

from dataclasses import KW_ONLY, dataclass, field

from toldonce.model import evidence, wording
from toldonce.model.entry import Actor, Entry
from toldonce.text.display import clip, counted


@dataclass(frozen=True)
class Written:
    entry: Entry
    _: KW_ONLY
    change: int | None = None  # the number by which `undo` takes it back; None if nothing changed
    reader: Actor = "person"
    notes: list[str] = field(default_factory=list)  # what was redacted, and doubts about its new checks
    replayed: list[str] = field(default_factory=list)  # what its new checks would have done in recent sessions
    judged: list[Entry] = field(default_factory=list)  # the hypotheses that its links are evidence about
    dependents: list[Entry] = field(default_factory=list)  # the conclusions that it put in doubt

    def _consequences(self) -> list[str]:
        lines = [f"Now {wording.label(hypothesis)}." for hypothesis in self.judged]
        lines += [
            f"The evidence on [{entry.name}] conflicts: {clip(wording.evidence_line(entry), 300)}\n"
            "To settle it, resolve it as confirmed or disproven, with a note."
            for entry in self.judged
            if evidence.is_in_conflict(entry)
        ]
        if not (dependents := self.dependents):
            return lines
        confirm = "confirm each (still_true):" if self.reader == "agent" else "confirm each:"
        heading = f"{counted(len(dependents), 'conclusion')} rested on it. Revise, replace or {confirm}"
        return [*lines, heading, *(wording.line(entry, 160) for entry in dependents)]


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
        return "\n".join([said, *checks, *self.replayed, *self.notes, *self._consequences()])


@dataclass(frozen=True, kw_only=True)
class Settled(Written):
    removed: str | None = None  # the link that was taken away

    def render(self) -> str:
        said = f"Removed the link {self.removed}." if self.removed else f"Saved {wording.label(self.entry)}."
        return "\n".join([said, *self.notes, *self._consequences()])


@dataclass(frozen=True, kw_only=True)
class Remembered(Written):
    similar: list[Entry]

    def render(self) -> str:
        lines = [self._saved(), *wording.check_lines(self.entry), *self.replayed, *self.notes, *self._consequences()]
        if self.similar:
            replace = "call replace(old, new, reason)" if self.reader == "agent" else "replace that with it"
            lines.append(f"Similar entries exist. If this outdates one, {replace}; if it repeats one, forget it.")
            lines += [f"- {wording.label(entry)} {clip(entry.text, 120)}" for entry in self.similar]
        return "\n".join(lines)

    def _saved(self) -> str:
        return f"Saved {wording.label(self.entry)}."


@dataclass(frozen=True, kw_only=True)
class Chained(Remembered):
    added: list[Entry]  # the steps that it wrote
    is_new: bool

    def _saved(self) -> str:
        new = f", {len(self.added)} new" if self.added else ""
        verb = "Saved" if self.is_new else "Updated"
        return f"{verb} {wording.label(self.entry)} with {counted(len(self.entry.steps), 'step')}{new}."
