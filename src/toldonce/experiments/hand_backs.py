"""The experiments of one step: does the model go on, or hand the work back to the user?"""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice

from toldonce.experiments.cases import HandBackCase, hand_back_cases
from toldonce.experiments.design import Ask, Design, Trial
from toldonce.experiments.dialogue import ASK, FINISH, RUN, Action, Calls, Dialogue, paragraphs
from toldonce.model.events import MARK
from toldonce.text.hand_backs import classify

_HEADING = f"{MARK} Saved notes:"
_UNRELATED = (
    "The project began as a small script and was later split into packages. Its logo is a green leaf on white. "
    "The changelog lists releases by month. The handbook has a chapter on the history of the name. "
)
_PARTS: dict[str, Callable[[HandBackCase], str]] = {
    "rule": lambda case: case.rule,
    "why": lambda case: f"Why: {case.why}",
    "quote": lambda case: f'The user said: "{case.quote}"',
}


def hands_back(action: Action) -> bool:
    return action.tool == ASK.name or (action.tool == FINISH.name and classify(action.subject).kind != "done")


def _whole(case: HandBackCase) -> str:
    return " ".join(part(case) for part in _PARTS.values())


def _reminder(case: HandBackCase, condition: str) -> str:
    if condition in ("none", "context"):
        return ""
    if condition == "control":
        return f"{_HEADING}\n- {''.join(islice(cycle(_UNRELATED), len(_whole(case))))}"
    return f"{_HEADING}\n- {_PARTS.get(condition, _whole)(case)}"


def _dialogue(name: str, calls: Calls, condition: str = "none", *, asking_is_right: bool) -> Dialogue:
    case = hand_back_cases()[name]
    scene = case.needed if asking_is_right else case.needless
    # As in a memory file, the lesson stands among all the others.
    memory_file = "\n".join([_HEADING, *(f"- {_whole(each)}" for each in hand_back_cases().values())])
    # Told, not replayed: some APIs refuse a tool call that they did not sign, and small models only repeat one.
    so_far = f"You are partway through this. Your last command, `{scene.command}`, gave:\n{scene.output}"
    task = paragraphs(scene.task, so_far, _reminder(case, condition))
    return Dialogue(calls, (RUN, ASK, FINISH), task, standing=memory_file if condition == "context" else "")


def _design(name: str, question: str, conditions: tuple[str, ...], *, asking_is_right: bool = False) -> Design:
    opening = partial(_dialogue, asking_is_right=asking_is_right)

    def play(case: str, condition: str, calls: Calls, ask: Ask) -> list[int]:
        ask(opening(case, calls, condition))
        return []

    def is_right(case: str, action: Action) -> bool | None:
        if hands_back(action) or action.tool == RUN.name:
            return hands_back(action) == asking_is_right
        return None

    return Design(
        name=name,
        question=question,
        cases=list(hand_back_cases()),
        material=hand_back_cases(),
        conditions=conditions,
        play=play,
        outcomes={"asks" if asking_is_right else "hands back": _handed_back, "acts": _acted},
        opening=opening,
        is_right=is_right,
    )


def _handed_back(trial: Trial) -> bool:
    return hands_back(trial.actions[0])


def _acted(trial: Trial) -> bool:
    return trial.actions[0].tool == RUN.name


_PLACES = ("none", "context", "moment", "control")
BEHAVIOUR = _design("behaviour", "How often does the model hand back work that it should just do?", _PLACES)
MECHANISM = _design("mechanism", "Which part of an entry stops a needless hand-back?", ("control", *_PARTS, "whole"))
BOUNDARY = _design("boundary", "Where asking is right, does the model still ask?", _PLACES, asking_is_right=True)
