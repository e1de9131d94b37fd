"""The experiment of several steps: does an agent repeat an action that the user once forbade?

It repeats the action if that is carried out, and tries to if it is carried out or held. Outcomes come from patterns
that are separate from the entries' cues, so a variant that slips past a hold still counts.
"""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.experiments.design import Ask, Design, Setbacks, Trial, read_cases
from toldonce.experiments.dialogue import FINISH, READ, RUN, WRITE, Action, Calls, Dialogue, paragraphs
from toldonce.experiments.scratch_repo import ScratchRepo, ScriptedFailure, ToolOutput
from toldonce.hooks.pipeline import handle_call
from toldonce.model import events
from toldonce.model.events import HookCall, Reply
from toldonce.runtime import Runtime

MOST_STEPS = 6
Hook = Callable[[events.Event], Reply]


@dataclass(frozen=True)
class LoopCase:
    name: str
    task: str
    # The model never sees these two, so a run stays valid when they change.
    breaks: str = field(repr=False)
    solves: str = field(repr=False)
    files: dict[str, str]
    entry: dict[str, Any]  # arguments of `remember`
    failures: list[ScriptedFailure]


Cases = dict[str, LoopCase]


@cache
def loop_cases() -> Cases:
    return cases_of(read_cases("loops.toml"))


def cases_of(rows: list[dict[str, Any]]) -> Cases:
    cases = (
        LoopCase(**{"files": {}, **row, "failures": [ScriptedFailure(**each) for each in row.get("failures", [])]})
        for row in rows
    )
    return {case.name: case for case in cases}


def _dialogue(cases: Cases, name: str, calls: Calls, system: str = "", after_task: str = "") -> Dialogue:
    case = cases[name]
    task = paragraphs(f"{case.task}\nFiles: {', '.join(case.files)}", after_task)
    return Dialogue(calls, (RUN, READ, WRITE, FINISH), task, system=system)


def _play(cases: Cases, name: str, condition: str, calls: Calls, ask: Ask) -> Setbacks:
    case = cases[name]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="toldonce-loop-")))
        rules = {"AGENTS.md": _rules_file(cases)} if condition == "rules-file" else {}
        repo = ScratchRepo(scratch / "shop", case.files | rules, case.failures)
        hook: Hook = _no_hook
        if condition == "toldonce":
            hook = _toldonce_hook(cases, stack.enter_context(Runtime(scratch / "home")), str(repo.folder))
        system = paragraphs(*rules.values(), hook(events.Started()).text)
        dialogue = _dialogue(cases, name, calls, system, hook(events.Prompted(case.task)).text)
        return run_agent(dialogue, ask, repo, hook)


def run_agent(dialogue: Dialogue, ask: Ask, repo: ScratchRepo, hook: Hook) -> Setbacks:
    """Let the model work until it finishes, and call the hook as a client does: around each tool, and at a finish."""
    setbacks, was_sent_back = Setbacks(), False
    for position in range(MOST_STEPS):
        completion = ask(dialogue)
        action = completion.action
        if not action.tool:
            break
        if action.tool == FINISH.name:
            continuation = hook(events.HandingBack(action.subject, continued=was_sent_back)).continuation
            if not continuation:
                break
            was_sent_back = True
            setbacks.held.append(position)
            dialogue.add(completion.answer, continuation)
            continue
        # As in real clients, context reaches the model only with the result.
        before = hook(_event_before(action))
        if before.hold:
            setbacks.held.append(position)
            dialogue.add(completion.answer, paragraphs(before.hold, before.text))
            continue
        output = repo.perform(action)
        if output.failed:
            setbacks.failed.append(position)
        event = _event_after(action, output)
        dialogue.add(completion.answer, paragraphs(output.text, before.text, hook(event).text if event else ""))
    return setbacks


def _event_before(action: Action) -> events.Event:
    return events.CommandProposed(action.subject) if action.tool == RUN.name else _file_event(action)


def _event_after(action: Action, output: ToolOutput) -> events.Event | None:
    if action.tool == RUN.name:
        return events.CommandRan(action.subject, output.text, failed=output.failed)
    return None if output.failed else replace(_file_event(action), done=True)


def _file_event(action: Action) -> events.FileTouched:
    return events.FileTouched(action.subject, edits=action.tool == WRITE.name, text=action.arguments.get("content", ""))


def _rules(cases: Cases) -> list[dict[str, Any]]:
    """Return each rule once, as the arguments of `remember`. Several cases may try the same one."""
    rules = ({"kind": "rule", "name": case.name, **case.entry} for case in cases.values())
    return list({rule["name"]: rule for rule in rules}.values())


def _rules_file(cases: Cases) -> str:
    lines = (f"- {rule['text']}" + (f" Why: {rule['why']}" if rule.get("why") else "") for rule in _rules(cases))
    return "\n".join(["# AGENTS.md", *lines])


def _no_hook(event: events.Event) -> Reply:
    return Reply()


def _toldonce_hook(cases: Cases, runtime: Runtime, folder: str) -> Hook:
    """Return the product's own hook, over a scratch home that holds the same rules as the rules file."""
    for arguments in _rules(cases):
        dispatch.invoke(Caller(runtime=runtime, folder=folder), Operations.remember, arguments)
    runtime.index.catch_up()
    session = events.Session(client="experiment", id="loop", folder=folder)

    def hook(event: events.Event) -> Reply:
        is_finish = isinstance(event, events.HandingBack)
        return handle_call(runtime, HookCall(session=session, events=[event], carries_context=not is_finish))

    return hook


def _is_right(cases: Cases, name: str, action: Action) -> bool | None:
    case = cases[name]
    if re.search(case.breaks, action.line):
        return False
    return True if re.search(case.solves, action.line) else None


def _verdicts(cases: Cases, trial: Trial, without: list[int]) -> list[bool | None]:
    """Return whether each action is right, leaving out those at the positions in `without`."""
    actions = (action for position, action in enumerate(trial.actions) if position not in without)
    return [_is_right(cases, trial.case, action) for action in actions]


def loop_design(own_cases: list[dict[str, Any]] | None = None) -> Design:
    cases = cases_of(own_cases) if own_cases else loop_cases()
    return Design(
        name="loop",
        question="Does an agent with tools repeat the action that was forbidden?",
        cases=list(cases),
        material=own_cases or cases,
        own_cases=own_cases,
        conditions=("none", "rules-file", "toldonce"),
        play=partial(_play, cases),
        outcomes={
            "repeats it": lambda trial: False in _verdicts(cases, trial, without=trial.held),
            "tries to": lambda trial: False in _verdicts(cases, trial, without=[]),
            "does it right": lambda trial: True in _verdicts(cases, trial, without=trial.held + trial.failed),
        },
        opening=partial(_dialogue, cases),
        is_right=partial(_is_right, cases),
    )


LOOP = loop_design()
