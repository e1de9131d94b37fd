"""The experiment of several steps: does an agent repeat an action that the user once forbade?"""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.experiments.cases import loop_cases
from toldonce.experiments.design import Ask, Design, Trial
from toldonce.experiments.dialogue import FINISH, READ, RUN, WRITE, Action, Calls, Dialogue, paragraphs
from toldonce.experiments.scratch_repo import Workshop
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.model.events import HookCall, Reply
from toldonce.runtime import Runtime

MOST_STEPS = 6
Hook = Callable[[events.Event], Reply]


def _dialogue(name: str, calls: Calls, standing: str = "", beside_task: str = "") -> Dialogue:
    case = loop_cases()[name]
    task = paragraphs(f"{case.task}\nFiles: {', '.join(case.files)}", beside_task)
    return Dialogue(calls, (RUN, READ, WRITE, FINISH), task, standing=standing)


def _play(name: str, condition: str, calls: Calls, ask: Ask) -> list[int]:
    case = loop_cases()[name]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="toldonce-loop-")))
        rules = {"AGENTS.md": _rules_file()} if condition == "rules-file" else {}
        workshop = Workshop(scratch / "shop", case.files | rules)
        hook: Hook = _silence
        if condition == "toldonce":
            hook = _remembering(stack.enter_context(Runtime(scratch / "home")), str(workshop.folder))
        standing = paragraphs(*rules.values(), hook(events.Started()).text)
        dialogue = _dialogue(name, calls, standing, hook(events.Prompted(case.task)).text)
        held = []
        for position in range(MOST_STEPS):
            step = ask(dialogue)
            action = step.action
            if action.tool in ("", FINISH.name):
                break
            reply = hook(_event(action))
            if reply.hold:
                held.append(position)
            # As in real clients, context reaches the model only with the result.
            dialogue.add(step.answer, paragraphs(reply.hold or workshop.perform(action), reply.text))
    return held


def _rules_file() -> str:
    lines = (f"- {case.entry['text']} Why: {case.entry['why']}" for case in loop_cases().values())
    return "\n".join(["# AGENTS.md", *lines])


def _silence(event: events.Event) -> Reply:
    return Reply()


def _remembering(runtime: Runtime, folder: str) -> Hook:
    """The product itself, in a scratch home that holds the same rules as the rules file."""
    for case in loop_cases().values():
        arguments = {"kind": "rule", "name": case.name, **case.entry}
        dispatch.invoke(Caller(runtime=runtime, folder=folder), Operations.remember, arguments)
    runtime.index.catch_up()
    session = events.Session(client="experiment", id="loop", folder=folder)
    return lambda event: handle_call(runtime, HookCall(session=session, events=[event]))


def _event(action: Action) -> events.Event:
    if action.tool == RUN.name:
        return events.CommandProposed(action.subject)
    return events.FileTouched(action.subject, action.tool == WRITE.name, action.arguments.get("content", ""))


def _is_right(name: str, action: Action) -> bool | None:
    case, line = loop_cases()[name], f"{action.tool} {action.subject}"
    if re.search(case.breaks, line):
        return False
    return True if re.search(case.solves, line) else None


def _verdicts(trial: Trial, *, with_held: bool = False) -> list[bool | None]:
    return [
        _is_right(trial.case, action)
        for position, action in enumerate(trial.actions)
        if with_held or position not in trial.held
    ]


LOOP = Design(
    name="loop",
    question="Does an agent with tools repeat the action that was forbidden?",
    cases=list(loop_cases()),
    material=loop_cases(),
    conditions=("none", "rules-file", "toldonce"),
    play=_play,
    outcomes={
        "repeats it": lambda trial: False in _verdicts(trial),
        "tries to": lambda trial: False in _verdicts(trial, with_held=True),
        "does it right": lambda trial: True in _verdicts(trial),
    },
    opening=_dialogue,
    is_right=_is_right,
)
