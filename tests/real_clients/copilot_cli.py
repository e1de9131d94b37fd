"""The real GitHub Copilot CLI, offline, against the scripted model."""

import json
import os
import pty
import select
import signal
import subprocess
import time

from tests.real_clients.harness import CACHE, RealClient
from tests.real_clients.scripted_model import Call


class CopilotCli(RealClient):
    title, command, config_folder = "Copilot CLI", "copilot", ".copilot"
    package = "@github/copilot@1.0.102"

    def arguments(self, resume):
        return ["--allow-all-tools", *(["--continue"] if resume else []), "-p"]

    def environment(self):
        model = {"COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1", "COPILOT_MODEL": "scripted"}
        # It unpacks 200 MB of itself, which would take each scratch HOME ten seconds.
        unpacked = {"COPILOT_PKG_CACHE_HOME": str(CACHE / "copilot-unpacked")}
        return model | unpacked | {"COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}

    def run_with_a_person(self, prompt, *steps):
        """One turn on its screen, which stays open until the transcript shows the turn's end."""
        self.model.script(*steps)
        screen, terminal = pty.openpty()
        with subprocess.Popen(
            [self.program, "--screen-reader", "-i", prompt],
            cwd=self.project,
            env=os.environ | self.environment() | {"TERM": "xterm"},
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        ) as process:
            try:
                deadline = time.monotonic() + 200
                while self.model.steps or '"hookType":"agentStop","success":true}' not in self.transcripts():
                    assert time.monotonic() < deadline and process.poll() is None
                    if select.select([screen], [], [], 0.1)[0]:
                        os.read(screen, 65536)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                os.close(screen)
                os.close(terminal)
        return self.model.requests

    def transcripts(self):
        return "".join(path.read_text(errors="replace") for path in self.folder.glob("session-state/*/events.jsonl"))

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def read(self, path):
        return Call("view", {"path": str(self.project / path)})

    def tool(self, operation, /, **arguments):
        return Call(f"toldonce-{operation}", arguments)

    def edit(self, path, old, new):
        return Call("edit", {"path": str(self.project / path), "old_str": old, "new_str": new})

    def create(self, path, text):
        return Call("create", {"path": str(self.project / path), "file_text": text})

    def subagent(self, prompt):
        brief = {"agent_type": "general-purpose", "name": "helper", "description": "Help", "mode": "sync"}
        return Call("task", brief | {"prompt": prompt})

    def add_server(self, name, command):
        servers = {name: {"command": command[0], "args": command[1:]}}
        (self.folder / "mcp-config.json").write_text(json.dumps({"mcpServers": servers}))
        return lambda tool: Call(f"{name}-{tool}", {})
