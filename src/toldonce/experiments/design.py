"""What every experiment consists of. The cases themselves are in the TOML files beside this one."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toldonce.experiments.dialogue import Action, Calls, Completion, Dialogue

Ask = Callable[[Dialogue], Completion]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What the model did, once. It is scored when read, so a better scorer needs no new run."""

    case: str
    condition: str
    sample: int
    actions: list[Action]
    tokens: int
    held: list[int] = field(default_factory=list)  # positions of the actions that toldonce held or sent back
    failed: list[int] = field(default_factory=list)  # positions of those that ended in an error

    @property
    def key(self) -> tuple[str, str, int]:
        return self.case, self.condition, self.sample

    @property
    def is_usable(self) -> bool:
        return bool(self.actions and self.actions[0].tool)


@dataclass(frozen=True)
class Setbacks:
    """The positions of a trial's actions that did not succeed, as in `Trial`."""

    held: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Design:
    name: str
    question: str
    cases: Sequence[str]
    material: object  # a run is named after its repr, so runs of other cases are not resumed
    own_cases: list[dict[str, Any]] | None = None  # those of the user, which are kept with the run
    conditions: tuple[str, ...]  # the first is the baseline
    play: Callable[[str, str, Calls, Ask], Setbacks]  # one trial of a case, in a condition
    outcomes: dict[str, Callable[[Trial], bool]]  # the first is the one in question
    opening: Callable[[str, Calls], Dialogue]  # the start of a case, without memory
    is_right: Callable[[str, Action], bool | None]  # for preference pairs; None for neither right nor wrong


def read_cases(file_name: str) -> list[dict[str, Any]]:
    text = Path(__file__).with_name(file_name).read_text(encoding="utf-8")
    cases: list[dict[str, Any]] = tomllib.loads(text)["case"]
    return cases
