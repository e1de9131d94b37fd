"""Recorded sessions and labelled tasks, sent through the hook's pipeline in this process.

`bench.sessions` and `bench.delivery` describe the data. No command in it is run, and no edit is applied.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bench.delivery import as_entry, hook_calls
from bench.json_lines import read_lines
from toldonce import Memory
from toldonce.hooks.pipeline import answer_hook
from toldonce.runtime import Runtime

Record = dict[str, Any]
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


class Project(NamedTuple):
    name: str
    entries: list[Record]
    sessions: list[Record]  # each with its `id`, its `calls` of the hook, and its labelled `turns`


class Call(NamedTuple):
    event: int  # its place in the session; -1 is the start
    hook: str
    fields: Record


def real_projects(data: Path) -> Iterator[Project]:
    for folder in sorted(path.parent for path in data.glob("*/sessions.jsonl")):
        turns = read_lines(folder / "turns.jsonl")
        sessions = [
            {
                "id": session["id"],
                "calls": list(calls_of(session)),
                "turns": sorted((turn for turn in turns if turn["session"] == session["id"]), key=lambda t: t["turn"]),
            }
            for session in read_lines(folder / "sessions.jsonl")
        ]
        yield Project(folder.name, read_lines(folder / "entries.jsonl"), sessions)


def task_projects(data: Path, cues: str = "given") -> Iterator[Project]:
    """Return the short tasks as sessions of one turn, whose rules are needed by its end."""
    rules, tasks = read_lines(data / "rules.jsonl"), read_lines(data / "tasks.jsonl")
    for name in dict.fromkeys(task["project"] for task in tasks):
        sessions = []
        for task in (task for task in tasks if task["project"] == name):
            calls = [Call(index, *call) for index, call in enumerate(hook_calls(task, Path("{root}")), -1)]
            turn = {"turn": 0, "must": dict.fromkeys(task["must"], len(calls)), "ok": task["ok"]}
            sessions.append({"id": task["id"], "calls": calls, "turns": [turn]})
        yield Project(name, [as_entry(rule, cues) for rule in rules if rule["project"] == name], sessions)


def turn_at(session: Record, event: int) -> Record:
    """Return the labels of the turn that an event belongs to."""
    turns: list[Record] = [turn for turn in session["turns"] if turn["turn"] <= event]
    return turns[-1] if turns else {"turn": -1, "must": {}, "ok": []}


def calls_of(session: Record) -> Iterator[Call]:
    yield Call(-1, "SessionStart", {"source": "startup"})
    for index, event in enumerate(session["events"]):
        mode = {"permission_mode": "plan" if event.get("plan") else "default"}
        yield from (Call(index, hook, fields | mode) for hook, fields in _hooks_of(event))
    yield Call(len(session["events"]), "SessionEnd", {"reason": "prompt_input_exit"})


def _hooks_of(event: Record) -> Iterator[tuple[str, Record]]:
    tool = event.get("tool")
    if event["type"] == "prompt":
        yield "UserPromptSubmit", {"prompt": event["text"]}
    elif event["type"] == "stop":
        yield "Stop", {"last_assistant_message": event["text"]}
    elif event["type"] == "compact":
        yield "SessionStart", {"source": "compact"}
    elif tool in ("Bash", "Read", *_EDITORS):
        use = {"tool_name": tool, "tool_input": {"old_string": ""} | event["input"]}
        yield "PreToolUse", use
        if event["result"] == "ok" and tool != "Read":
            yield "PostToolUse", use | {"tool_response": {}}
        elif event["result"] == "failed" and tool == "Bash":
            yield "PostToolUseFailure", use | {"error": event.get("output", "")}


class Replay:
    """A scratch home that holds a project's entries, and a repository of empty stand-ins for its files."""

    def __init__(self, runtime: Runtime, root: Path) -> None:
        self.runtime, self.root = runtime, root

    def answer(self, session: Record, call: Call) -> Record:
        payload = {"session_id": session["id"], "cwd": "{root}", "hook_event_name": call.hook} | call.fields
        reply = answer_hook(self.runtime, "claude-code", json.dumps(payload).replace("{root}", str(self.root)).encode())
        return dict(json.loads(reply or "{}"))

    def send(self, session: Record, call: Call) -> str:
        """Return the context that the model is given."""
        return str(self.answer(session, call).get("hookSpecificOutput", {}).get("additionalContext", ""))


@contextmanager
def replaying(project: Project) -> Iterator[Replay]:
    with tempfile.TemporaryDirectory() as scratch:
        home, root, entries = (Path(scratch).resolve() / name for name in ("home", "project", "entries.jsonl"))
        subprocess.run(["git", "init", "-q", root], check=True)
        for call in (call for session in project.sessions for call in session["calls"]):
            name = call.fields.get("tool_input", {}).get("file_path", "~")
            if not name.startswith("~") and (path := (root / name).resolve()).is_relative_to(root) and path.suffix:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        git = ["git", "-C", str(root), "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run([*git, "add", "-A"], check=True)
        subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
        entries.write_text("".join(json.dumps(entry) + "\n" for entry in project.entries))
        with Memory(home, root) as memory:
            memory.call("import", path=str(entries))
        with Runtime(home, mode="daemon") as runtime:
            runtime.index.catch_up()
            runtime.index.state(load=True)
            yield Replay(runtime, root)
