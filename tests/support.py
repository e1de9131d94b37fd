"""What many tests share: repositories, the installed commands, and a stand-in for an agent's hooks."""

import json
import os
import re
import shutil
import subprocess
import uuid
from contextlib import closing, contextmanager

import apsw

from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.hooks.pipeline import answer_hook

UV_RULE = {
    "kind": "rule",
    "name": "uv-not-pip",
    "text": "Install packages with uv, never pip.",
    "why": "pip broke the lock file",
    "when": ["add a dependency", "install a Python package"],
    "forbids": ["pip install"],
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    command = ["git", *identity, "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def make_repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", f"Start {uuid.uuid4()}")
    return folder


def names_in(text):
    """The entries that a text delivers."""
    return [name for name in re.findall(r"\[([\w-]+)\]", text or "") if name != "toldonce"]


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


# With this entry a memory is too large for the briefing to read out, so the others wait for their moments.
BALLAST = {"kind": "observation", "name": "ballast", "text": "Granite, basalt and marble lie in the quarry. " * 50}


@contextmanager
def locked(path):
    with closing(apsw.Connection(str(path))) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


class Installed:
    def __init__(self, home, folder):
        self.home = home
        self.folder = folder

    def __call__(self, *arguments, expect=0, stdin="", program="toldonce", cwd=None):
        # Windows would look beside the running Python before the PATH, and reads no shebang.
        command = [shutil.which(program) or program]
        if os.name == "nt" and program == "toldonce-hook":
            command = [shutil.which("python"), os.path.join(os.path.dirname(shutil.which("toldonce")), program)]
        done = subprocess.run(
            [*command, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=cwd or self.folder,
            env=os.environ | {"TOLDONCE_HOME": str(self.home)},
            timeout=240,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def call(self, operation, /, **arguments):
        return json.loads(self("call", operation, json.dumps(arguments)).stdout)

    def hook(self, payload, client="claude-code"):
        return self(client, stdin=json.dumps(payload), program="toldonce-hook").stdout

    def stop_daemon(self):
        if (self.home / "run").exists():
            self("daemon", "stop", cwd="/")


class Agent:
    """One Claude Code session. `target` is a `Runtime`, or an `Installed` to go through the real hook command."""

    def __init__(self, target, folder, **fields):
        self.target = target
        self.folder = folder
        self.fields = {"session_id": str(uuid.uuid4()), "cwd": str(folder)} | fields

    @property
    def key(self):
        return f"claude-code:{self.fields['session_id']}"

    def send(self, event, **fields):
        """Returns what the hook prints."""
        payload = self.fields | {"hook_event_name": event} | fields
        if isinstance(self.target, Installed):
            return self.target.hook(payload)
        return answer_hook(self.target, "claude-code", json.dumps(payload).encode()).decode()

    def hears(self, event, **fields):
        """Returns all of the reply that reaches the model."""
        reply = json.loads(self.send(event, **fields) or "{}")
        specific = reply.get("hookSpecificOutput", {})
        parts = [specific.get("permissionDecisionReason"), specific.get("additionalContext"), reply.get("reason")]
        return "\n".join(filter(None, parts))

    def start(self, source="startup"):
        return self.hears("SessionStart", source=source)

    def prompt(self, text):
        return self.hears("UserPromptSubmit", prompt=text)

    def propose(self, command):
        return self.hears("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def is_held(self, command):
        return '"deny"' in self.send("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def ran(self, command, error=None):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        if error:
            return self.hears("PostToolUseFailure", **call, error=f"Exit code 1\n{error}")
        return self.hears("PostToolUse", **call, tool_response={"stdout": "", "stderr": ""})

    def read(self, path):
        return self._use("Read", {"file_path": str(self.folder / path)})

    def edit(self, path, new="changed", old="before"):
        return self._use("Edit", {"file_path": str(self.folder / path), "old_string": old, "new_string": new})

    def stop(self, message, continued=False):
        return self.hears("Stop", last_assistant_message=message, stop_hook_active=continued)

    def end(self):
        return self.send("SessionEnd", reason="other")

    def tool(self, operation, /, **arguments):
        """Call one of the agent's tools, in this process."""
        caller = Caller(runtime=self.target, folder=str(self.folder), actor="agent", session=self.key)
        return dispatch.invoke(caller, registry.find(operation), arguments)

    def _use(self, tool, given):
        before = self.hears("PreToolUse", tool_name=tool, tool_input=given)
        return before + self.hears("PostToolUse", tool_name=tool, tool_input=given, tool_response={})
