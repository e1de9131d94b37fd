"""Qwen Code. It needs Node 22, which TOLDONCE_TEST_NODE may name if the one on the PATH is older."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.real_clients.harness import GeminiCli, RealClient
from tests.real_clients.scripted_model import Call
from toldonce.delivery.episodes import close_session
from toldonce.runtime import Runtime


class QwenCode(RealClient):
    title, command, config_folder = "Qwen Code", "qwen", ".qwen"
    package = "@qwen-code/qwen-code@0.24.4"

    shell, read = GeminiCli.shell, GeminiCli.read

    def __init__(self, project):
        node = os.environ.get("TOLDONCE_TEST_NODE") or shutil.which("node")
        if not node or int(subprocess.check_output([node, "--version"], text=True)[1:].partition(".")[0]) < 22:
            pytest.skip("Qwen Code needs Node 22: name one in TOLDONCE_TEST_NODE")
        super().__init__(project)
        launcher = Path.home() / "qwen"
        launcher.write_text(f'#!/bin/sh\nPATH="{Path(node).parent}:$PATH" exec "{self.program}" "$@"\n')
        launcher.chmod(0o755)
        self.program = launcher
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "memory": {"enableManagedAutoMemory": False},  # whose requests would take steps of the script
            "model": {"generationConfig": {"contextWindowSize": 200_000}},
        }
        (self.folder / "settings.json").write_text(json.dumps(settings, indent=2))
        usual = self.model.answer
        # It keeps a summary only if the request for it was about as large as the context.
        self.model.answer = lambda body: usual(body) if body.get("tools") else (usual(body)[0], self.model.full_at[1])

    def end_sessions(self, home):
        """A headless run reports no end, so its session is closed as an idle one is."""
        with Runtime(home) as runtime:
            for session in runtime.store.sessions.select():
                close_session(runtime, session)

    def arguments(self, resume):
        return ["--yolo", *(["--continue"] if resume else []), "-p"]

    def environment(self):
        model = {"OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_API_KEY": "unused", "OPENAI_MODEL": "scripted"}
        return model | {"QWEN_CODE_NO_RELAUNCH": "true"}

    def tool(self, operation, /, **arguments):
        return Call(f"mcp__toldonce__{operation}", arguments)

    def edit(self, path, old, new):
        return Call("edit", {"file_path": str(self.project / path), "old_string": old, "new_string": new})

    def create(self, path, text):
        return Call("write_file", {"file_path": str(self.project / path), "content": text})

    def add_server(self, name, command):
        GeminiCli.add_server(self, name, command)
        # As its model calls a tool that the request does not list.
        return lambda tool: Call("tool_call", {"name": f"mcp__{name}__{tool}", "arguments": {}})
