"""What ranking is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Moment = Literal["prompt", "file", "command", "failure", "hand_back"]


@dataclass(frozen=True, kw_only=True)
class Situation:
    moment: Moment
    projects: list[str]  # whose entries apply
    text: str = ""  # the prompt, what is being written, a failure's output, or the question handed back
    prompts: list[str] = field(default_factory=list)  # the session's latest prompts before this moment, newest last
    path: str | None = None  # from the project's root, with forward slashes
    edits: bool = False
    command: str | None = None
    # What ranking keeps of a task's earlier actions, as plain JSON. It changes this in place; the session stores it.
    trail: dict[str, Any] = field(default_factory=dict)

    @property
    def is_action(self) -> bool:
        return self.moment in ("file", "command")


class Judgement(NamedTuple):
    entry: str  # its id
    score: float
    speaks: bool  # whether it is over the bar
    why: str  # a few words for `log` and `prime --explain`; never the user's text
