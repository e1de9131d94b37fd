"""What ranking is asked about. It is apart from `ranking`, which a hook with no daemon imports only if it needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from toldonce.model.entry import WRITTEN_KINDS
from toldonce.model.moments import MomentName
from toldonce.model.session import Trail


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What ranking is asked about: a moment, and what is known at it."""

    moment: MomentName
    projects: list[str]  # whose entries apply
    kinds: Sequence[str] = WRITTEN_KINDS
    statuses: Sequence[str] = ("active",)
    text: str = ""  # the prompt, what is being written, or a failure's output
    prompts: list[str] = field(default_factory=list)  # the session's latest prompts before this moment, newest last
    path: str | None = None  # from the project's root, with forward slashes
    folder: str | None = None  # whose branch counts, if the file is in another project than the session
    edits: bool = False
    command: str | None = None
    told: int = 0  # how many entries ranking has put into this context
    trail: Trail = field(default_factory=Trail)  # ranking changes it in place, and the session stores it

    @property
    def is_action(self) -> bool:
        return self.moment in ("file", "command")
