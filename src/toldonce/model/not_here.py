"""An exception: moments at which one person does not want an entry. It is no part of the entry, and is never shared."""

import re
from dataclasses import dataclass
from typing import Literal

from toldonce.model.entry import Actor, Entry
from toldonce.text.display import clip

# files: those of one folder with one ending, as `tests/*.py`, or any other glob, read as in `paths`.
# command: one or more, parted by `AND`.
ExceptionKind = Literal["briefing", "prompt", "file", "files", "command"]
AND = "; "
TOMBSTONE = "exception:"  # before an id
TEXT_CHARACTERS = 600


def is_of_one_folder(glob: str) -> bool:
    return bool(re.fullmatch(r"(?:[^*?{]*/)?\*[^*?{/]*", glob))


@dataclass(frozen=True, kw_only=True)
class NotHere:
    number: int = 0  # by which a person names it
    id: str
    entry: str
    project: str
    kind: ExceptionKind
    text: str
    conversation: str | None
    author: Actor
    at: str
    is_lifted: bool = False

    def describe(self, characters: int = 120) -> str:
        """Return its moments, in words that follow "not"."""
        match self.kind:
            case "briefing":
                return "in the briefing"
            case "prompt":
                return f"at prompts like “{clip(self.text, characters)}”"
            case "file":
                return f"at the file `{self.text}`"
            case "files":
                return f"at the files `{self.text}`"
            case "command":
                return "at the command " + " or ".join(f"`{command}`" for command in self.text.split(AND))


def leaves_the_briefing(entry: Entry, kind: ExceptionKind) -> bool:
    """Return whether such an exception takes it out of the briefing, which stands in the context at every moment.

    To pin an entry is to want it at all times. A rule without cues has hardly another route than the briefing.
    """
    has_no_other_route = entry.kind == "rule" and not (entry.when or entry.paths or entry.commands)
    return kind == "briefing" or not (entry.pinned or (has_no_other_route and kind != "prompt"))
