"""The working state of a session: its goal, the files that it changed, and what it left open."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toldonce.text.display import first_few

_MOST_FILES = 60
_MOST_SYMBOLS = 40
_GOAL_WORDS = 3  # a shorter prompt ("ok", "go on") states no goal


@dataclass(kw_only=True)
class WorkingState:
    session: str
    started: str = ""
    ended: str = ""
    branch: str | None = None
    goal: str | None = None
    latest: str | None = None  # the last request, when it is not the goal
    files: dict[str, list[int]] = field(default_factory=dict)  # lines added and removed
    symbols: list[str] = field(default_factory=list)
    question: str | None = None  # handed back and not answered

    @classmethod
    def of(cls, session: str, activity: Sequence[tuple[int, str, str, dict[str, Any]]]) -> Self:
        state = cls(session=session)
        for _, at, kind, detail in activity:
            state.started, state.ended = state.started or at, at
            state.branch = detail.get("branch", state.branch)
            state._add(kind, detail)
        return state

    @property
    def is_work(self) -> bool:
        """Whether anything is in flight. A question that was asked and answered leaves nothing."""
        return bool(self.files or (self.goal and self.question))

    def summary(self) -> list[str]:
        """Return the goal, then a sentence for each thing that is known."""
        changed = [f"{path} (+{added} -{removed})" for path, (added, removed) in self.files.items()]
        sentences = [
            f'the user asked "{self.goal}"' + (f', then "{self.latest}"' if self.latest else "")
            if self.goal
            else "work with no stated goal",
            changed and f"Changed: {first_few(changed, 6)}.",
            self.question and f'Left open: "{self.question}"',
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]

    def _add(self, kind: str, detail: dict[str, Any]) -> None:
        if kind == "prompt":
            self.question = None
            if len(detail["text"].split()) >= _GOAL_WORDS or len(detail["text"]) > 12:
                self.goal, self.latest = (self.goal, detail["text"]) if self.goal else (detail["text"], None)
        elif kind == "edit" and (detail["path"] in self.files or len(self.files) < _MOST_FILES):
            added, removed = self.files.get(detail["path"], (0, 0))
            self.files[detail["path"]] = [added + detail["added"], removed + detail["removed"]]
            self.symbols = list(dict.fromkeys(self.symbols + detail["symbols"]))[:_MOST_SYMBOLS]
        elif kind == "question":
            self.question = detail["text"]
