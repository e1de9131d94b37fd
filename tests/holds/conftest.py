import json
from pathlib import Path

import pytest

from tests.support import Agent, git
from toldonce.holds.uncommitted import Uncommitted
from toldonce.runtime import Runtime


class Worker(Agent):
    """An agent whose edits reach the disk. Each action returns the reason for which it was stopped, or nothing."""

    shown = ""  # the latest line for the person
    told = ""  # the latest context

    def __init__(self, target, folder, **fields):
        super().__init__(target, folder, **fields)
        self.start()
        self.prompt("Do the task.")

    def prompt(self, text):
        heard = super().prompt(text)
        if isinstance(self.target, Runtime):
            self.target.shared(Uncommitted).wait()  # as a model takes longer to answer than git does
        return heard

    def act(self, tool, given, files=(), fails=False):
        call = {"tool_name": tool, "tool_input": given}
        if reason := self._reason("PreToolUse", **call):
            return reason
        put_files(Path(self.folder), dict(files))
        self.send("PostToolUseFailure", **call, error="Exit code 1") if fails else self.send("PostToolUse", **call)
        return ""

    def write(self, path, text="text\n"):
        return self.act("Write", {"file_path": str(self.folder / path), "content": text}, {path: text})

    def change(self, path, old, new):
        given = {"file_path": str(self.folder / path), "old_string": old, "new_string": new}
        return self.act("Edit", given, {path: (self.folder / path).read_text().replace(old, new, 1)})

    def run(self, command, changes=(), fails=False):
        return self.act("Bash", {"command": command}, changes, fails)

    def finish(self, message="Done.", again=False, **fields):
        return self._reason("Stop", last_assistant_message=message, stop_hook_active=again, **fields)

    def _reason(self, event, **fields):
        reply = json.loads(self.send(event, **fields) or "{}")
        specific = reply.get("hookSpecificOutput", {})
        self.shown, self.told = reply.get("systemMessage", ""), specific.get("additionalContext", "")
        self.decision = specific.get("permissionDecision")
        return reply.get("reason") or specific.get("permissionDecisionReason") or ""


def put_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)


@pytest.fixture
def committed(project):
    def commit(files):
        put_files(project, files)
        git(project, "add", "-A")
        git(project, "commit", "-qm", "Add files")

    return commit


@pytest.fixture
def rule(memory):
    def save(*checks, name="the-rule", text="Keep this rule.", **fields):
        return memory.remember(kind="rule", name=name, text=text, checks=list(checks), **fields).entry

    return save


@pytest.fixture
def new_worker(runtime, project):
    return lambda folder=project, **fields: Worker(runtime, folder, **fields)


@pytest.fixture
def worker(new_worker):
    return new_worker()


@pytest.fixture
def outcomes(memory):
    return lambda: [breach.outcome for breach in memory.call("log").breaches]
