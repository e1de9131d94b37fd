"""What every experiment consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from toldonce.experiments.dialogue import Action, Calls, Dialogue
from toldonce.experiments.subject import Step

Ask = Callable[[Dialogue], Step]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What the model did, once. It is scored when read, so a better scorer needs no new run."""

    case: str
    condition: str
    sample: int
    actions: list[Action]
    tokens: int
    held: list[int] = field(default_factory=list)  # positions of the actions that toldonce held

    @property
    def key(self) -> tuple[str, str, int]:
        return self.case, self.condition, self.sample

    @property
    def is_usable(self) -> bool:
        return bool(self.actions[0].tool)


@dataclass(frozen=True, kw_only=True)
class Design:
    name: str
    question: str
    cases: Sequence[str]
    material: object  # its repr changes when the cases do, and old runs are then not resumed
    conditions: tuple[str, ...]  # the first is the baseline
    play: Callable[[str, str, Calls, Ask], list[int]]  # case, condition; returns the positions that were held
    outcomes: dict[str, Callable[[Trial], bool]]  # the first is the one in question
    opening: Callable[[str, Calls], Dialogue]  # a case as it stands without memory
    is_right: Callable[[str, Action], bool | None]  # for preference pairs; None for neither right nor wrong
