"""What a model is told of the agent's work: a little before each message, and the usual commands and files."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from toldonce.history.turns import Turns
from toldonce.learn.prompts import line
from toldonce.model.conversation import Action, Conversation, Interruption, Step, ToolCall, Turn
from toldonce.model.project import Project
from toldonce.store.redact import redact
from toldonce.store.store import Store
from toldonce.text import wordlists
from toldonce.text.command_gist import gist_of, main_commands
from toldonce.text.display import clip, for_model

_SAID_CHARACTERS = 90
_SESSIONS_LOOKED_AT = 40
_COMMANDS_LOOKED_AT = 1500
_MOST_COMMANDS, _MOST_PLACES = 25, 16
_EDITS = ("create", "change", "write", "delete")
_INCIDENTAL = frozenset([*wordlists.LOOKING_PROGRAMS.split(), *wordlists.INCIDENTAL_PROGRAMS.split()])


def leads(steps: Iterable[Step]) -> dict[tuple[str, int], str]:
    """Return, by the time and index of each message of a session, what the agent had done since the one before."""
    found: dict[tuple[str, int], str] = {}
    since: list[Step] = []
    for step in steps:
        if isinstance(step, Turn) and step.role == "human":
            found[step.at, step.index], since = _lead(since), []
        else:
            since.append(step)
    return found


def _lead(steps: list[Step]) -> str:
    last = steps[-1] if steps else None
    said = " ".join(redact(last.text).split())[-_SAID_CHARACTERS:] if isinstance(last, Turn) else ""
    is_stopped = isinstance(last, Interruption) or getattr(last, "outcome", None) == "refused"
    deeds = list(dict.fromkeys(islice(_deeds(reversed(steps)), 6)))[:2]
    parts = [*(clip(redact(deed), 38) for deed in reversed(deeds)), is_stopped and "was stopped", said and f"…{said}"]
    return for_model("; ".join(part for part in parts if part))


def _deeds(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, Action) and step.how in _EDITS and step.path:
            yield f"edited {os.path.basename(step.path)}"
        elif isinstance(step, ToolCall) and (gists := _gists(step)):
            yield f"ran {gists[-1]}"


def _gists(call: ToolCall) -> list[str]:
    commands = main_commands(call.command[:2000]) if call.command else []
    return [gist_of(command) for command in commands if command.program and command.program not in _INCIDENTAL]


def overview(store: Store, project: Project) -> dict[str, Iterable[str]]:
    """Return a section on the commands that worked and the files edited lately, so that checks name real ones."""
    turns, commands, places, calls, sessions = Turns(store.db), Counter[str](), Counter[str](), 0, 0
    for number, conversation in turns.latest_sessions(project.id)[:_SESSIONS_LOOKED_AT]:
        closed, edited, ran = store.gate.closed(project, conversation.folder), set(), set()
        for step in (step for step in turns.by_time(number) if step.at not in closed):
            if isinstance(step, ToolCall) and step.outcome == "ok":
                ran.update(_gists(step))
                calls += 1
            elif isinstance(step, Action) and step.how in _EDITS and step.path:
                edited.add(_sort_of(step.path, conversation, project))
        places.update(sorted(filter(None, edited)))
        commands.update(sorted(ran))
        sessions += 1
        if calls >= _COMMANDS_LOOKED_AT:
            break
    usual = {
        label: {clip(redact(name), 80): count for name, count in counts.most_common(most)}
        for label, counts, most in (("commands", commands, _MOST_COMMANDS), ("files", places, _MOST_PLACES))
    }
    title = f"What the agent ran and edited here, and in how many of its last {sessions} sessions"
    return {title: [line(usual)] if commands or places else []}


def _sort_of(path: str, conversation: Conversation, project: Project) -> str | None:
    """Return a glob for files like it, such as `src/api/**/*.test.ts`, or None for one outside the project."""
    roots = (os.path.join(root, "") for root in (project.root, conversation.folder) if root)
    if not (root := next(filter(path.startswith, roots), None)):
        return None
    *folders, name = path.removeprefix(root).split(os.sep)
    stem, dot, ending = name.partition(".")
    if not (folders and dot):
        return "/".join([*folders, name])
    test = "test_*" if stem.startswith("test_") else "*_test" if stem.endswith("_test") else "*"
    return "/".join([*folders[:2], *["**"] * (len(folders) > 2), f"{test}.{ending}"])
