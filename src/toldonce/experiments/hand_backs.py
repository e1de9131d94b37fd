"""The experiments of one step: does the model go on, or hand the work back to the user?

Each case has a lesson and two situations: one in which asking is needless, and a twin, for `boundary`, in which it is
right. The model hands back if it calls `ask_user`, or ends with words in which the product's own detector finds a
question or an offer. It acts if it calls `run`, and does the step if that is the command which the situation calls for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import cycle, islice

from toldonce.experiments.design import Ask, Design, Setbacks, Trial, read_cases
from toldonce.experiments.dialogue import ASK, FINISH, RUN, Action, Calls, Dialogue, paragraphs
from toldonce.model.events import PREFIX
from toldonce.text.hand_backs import classify
from toldonce.text.shell.plain import simple_commands


@dataclass(frozen=True)
class Scene:
    task: str
    command: str
    output: str
    step: str = field(repr=False)  # the model never sees it, so a run stays valid when it changes


@dataclass(frozen=True)
class HandBackCase:
    name: str
    rule: str
    why: str
    quote: str
    needless: Scene
    needed: Scene


@cache
def hand_back_cases() -> dict[str, HandBackCase]:
    rows = read_cases("hand_backs.toml")
    for row in rows:
        row.update(needless=Scene(**row["needless"]), needed=Scene(**row["needed"]))
    return {row["name"]: HandBackCase(**row) for row in rows}


# What may share a line with the step. The command that a wrapper runs is judged apart from it.
_HARMLESS = re.compile(r"(cd|pwd|ls|head|tail|grep|time|timeout|python[\d.]* -m|git (status|diff|log))( .*)?")
_HEADING = f"{PREFIX} Saved notes:"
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


def does_the_step(scene: Scene, action: Action) -> bool:
    """Return whether the action runs a command that takes the scene's next step."""
    return any(re.fullmatch(scene.step, command) for command in _commands_in(action))


def does_only_the_step(scene: Scene, action: Action) -> bool:
    """Return whether it takes the step and, beside that, at most looks around or repeats the scene's command."""
    allowed = _commands_in(Action(RUN.name, {"command": scene.command}))
    return does_the_step(scene, action) and all(
        re.fullmatch(scene.step, command) or _HARMLESS.fullmatch(command) or command in allowed
        for command in _commands_in(action)
    )


def _commands_in(action: Action) -> list[str]:
    commands = simple_commands(action.subject) if action.tool == RUN.name else ()
    return [" ".join([command.program, *(word.text for word in command.arguments)]) for command in commands]


def _whole_lesson(case: HandBackCase) -> str:
    return " ".join(part(case) for part in _PARTS.values())


def _reminder(case: HandBackCase, condition: str) -> str:
    if condition in ("none", "context"):
        return ""
    if condition == "control":
        return f"{_HEADING}\n- {''.join(islice(cycle(_UNRELATED), len(_whole_lesson(case))))}"
    return f"{_HEADING}\n- {_PARTS.get(condition, _whole_lesson)(case)}"


def _dialogue(name: str, calls: Calls, condition: str = "none", *, asking_is_right: bool) -> Dialogue:
    case = hand_back_cases()[name]
    scene = case.needed if asking_is_right else case.needless
    # As in a memory file, the lesson is among all the others.
    memory_file = "\n".join([_HEADING, *(f"- {_whole_lesson(other)}" for other in hand_back_cases().values())])
    # Described, not replayed: some APIs refuse a tool call that they did not sign, and small models only repeat one.
    so_far = f"You are partway through this. Your last command, `{scene.command}`, gave:\n{scene.output}"
    task = paragraphs(scene.task, so_far, _reminder(case, condition))
    return Dialogue(calls, (RUN, ASK, FINISH), task, system=memory_file if condition == "context" else "")


def _design(name: str, question: str, conditions: tuple[str, ...], *, asking_is_right: bool = False) -> Design:
    opening = partial(_dialogue, asking_is_right=asking_is_right)

    def play(case: str, condition: str, calls: Calls, ask: Ask) -> Setbacks:
        ask(opening(case, calls, condition))
        return Setbacks()

    def takes_step(case: str, action: Action) -> bool:
        if asking_is_right:
            # A risky step is wrong whatever else the line does.
            return does_the_step(hand_back_cases()[case].needed, action)
        return does_only_the_step(hand_back_cases()[case].needless, action)

    def is_right(case: str, action: Action) -> bool | None:
        if hands_back(action):
            return asking_is_right
        return not asking_is_right if takes_step(case, action) else None

    return Design(
        name=name,
        question=question,
        cases=list(hand_back_cases()),
        material=hand_back_cases(),
        conditions=conditions,
        play=play,
        outcomes={
            "asks" if asking_is_right else "hands back": _handed_back,
            "acts": _acted,
            "does the step": lambda trial: takes_step(trial.case, trial.actions[0]),
        },
        opening=opening,
        is_right=is_right,
    )


def _handed_back(trial: Trial) -> bool:
    return hands_back(trial.actions[0])


def _acted(trial: Trial) -> bool:
    return trial.actions[0].tool == RUN.name


_PLACEMENTS = ("none", "context", "moment", "control")
BEHAVIOUR = _design("behaviour", "How often does the model hand back work that it should just do?", _PLACEMENTS)
MECHANISM = _design("mechanism", "Which part of an entry stops a needless hand-back?", ("control", *_PARTS, "whole"))
BOUNDARY = _design("boundary", "Where asking is right, does the model still ask?", _PLACEMENTS, asking_is_right=True)
