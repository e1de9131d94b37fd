"""The real agent CLIs, driven headless in the test's scratch HOME against a scripted model.

    def test_something(toldonce, project):
        with ClaudeCode(project) as claude:
            toldonce("setup", "--no-schedule")
            requests = claude.run("Add httpx", claude.shell("pip install httpx"), "Done.")

They come from the folder named by TOLDONCE_TEST_CLIENTS, which holds a `node_modules`, or else from npm.
A client on the PATH is never run.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock

from tests.real_clients.scripted_model import Call, ScriptedModel

CACHE = Path(__file__).parents[2] / ".agent-clis"
# Taken before a test replaces it: npm needs the user's own registry settings.
_OUTER_ENVIRONMENT = dict(os.environ)


@cache
def _install(package, program):
    """The program's path, or None and why not."""
    if given := os.environ.get("TOLDONCE_TEST_CLIENTS"):
        path = Path(given, "node_modules/.bin", program)
        return (path, None) if path.exists() else (None, f"{path} does not exist")
    if not shutil.which("npm"):
        return None, "npm is not installed"
    folder = CACHE / package.replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            name = package.rpartition("@")[0]
            # Two of the packages put their binary in place in a script, which newer npm runs only if allowed.
            (folder / "package.json").write_text(json.dumps({"private": True, "allowScripts": {name: True}}))
            command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package]
            done = subprocess.run(command, env=_OUTER_ENVIRONMENT, capture_output=True, text=True)
            if done.returncode:
                return None, f"npm could not install {package}: {done.stderr[-300:]}"
            (folder / "complete").touch()
    return folder / "node_modules/.bin" / program, None


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RealClient:
    """Making one creates its config folder, so that `setup` finds it installed."""

    def __init__(self, project):
        self.program, why_not = _install(self.package, self.command)
        if why_not:
            pytest.skip(why_not)
        self.project = project
        self.folder = Path.home() / self.config_folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.model = ScriptedModel()

    def run(self, prompt, *steps, resume=False, full_at=(0, 0)):
        """One headless run. Returns the text of each request that the agent made to the model."""
        self.model.script(*steps, full_at=full_at)
        done = subprocess.run(
            [self.program, *self.arguments(resume), *self.words(prompt)],
            cwd=self.project,
            env=os.environ | {"PWD": str(self.project)} | self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=200,
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == 0, self.output
        self.wait_for_the_script()
        assert not self.model.steps, f"The agent stopped before {self.model.steps}:\n{self.output}"
        return self.model.requests

    def words(self, prompt):
        return [prompt]

    def staying_open(self):
        """For a client whose headless run would end before a hook can continue the turn."""
        return nullcontext()

    def wait_for_the_script(self):
        pass

    def end_sessions(self, home):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.close()


class ClaudeCode(RealClient):
    title, command, config_folder = "Claude Code", "claude", ".claude"
    package = "@anthropic-ai/claude-code@2.1.358"

    def arguments(self, resume):
        allowed = "--allowedTools=Bash,Read,Edit,Write,mcp__issue-tracker"
        return ["--permission-mode", "default", allowed, *(["--continue"] if resume else []), "-p"]

    def environment(self):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return quiet | {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "unused"}

    @contextmanager
    def with_a_person(self):
        """Have the runs be those of the editor's extension, whose prompts a person types."""
        usual = self.environment()
        self.environment = lambda: usual | {"CLAUDE_CODE_ENTRYPOINT": "claude-vscode", "ANTHROPIC_AUTH_TOKEN": "unused"}
        yield
        del self.environment

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return Call("Read", {"file_path": str(self.project / path)})

    def tool(self, operation, /, **arguments):
        return Call(f"mcp__toldonce__{operation}", arguments)

    def edit(self, path, old, new):
        return Call("Edit", {"file_path": str(self.project / path), "old_string": old, "new_string": new})

    def create(self, path, text):
        return Call("Write", {"file_path": str(self.project / path), "content": text})

    def add_server(self, name, command):
        """Configure another MCP server, before `setup`. Returns a function that gives the step for one of its tools."""
        servers = {name: {"command": command[0], "args": command[1:]}}
        (Path.home() / ".claude.json").write_text(json.dumps({"mcpServers": servers}))
        return lambda tool: Call(f"mcp__{name}__{tool}", {})


class Codex(RealClient):
    title, command, config_folder = "Codex", "codex", ".codex"
    package = "@openai/codex@0.177.3"

    def arguments(self, resume):
        provider = f'{{name="scripted",base_url="{self.model.url}/v1",env_key="SCRIPTED_KEY",wire_api="responses"}}'
        settings = [
            "model=gpt-5.5",  # it calls tools directly, where the others write a script that does
            "model_provider=scripted",
            f"model_providers.scripted={provider}",
            "model_auto_compact_token_limit=100000",
            "analytics.enabled=false",
            "features.plugins=false",
        ]
        return [
            "exec",
            *(["resume", "--last"] if resume else []),
            "--dangerously-bypass-approvals-and-sandbox",
            "--dangerously-bypass-hook-trust",  # a person would trust them in the interactive client
            *(word for setting in settings for word in ("-c", setting)),
        ]

    def environment(self):
        return {"SCRIPTED_KEY": "unused"}

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "login": False})

    def read(self, path):
        return self.shell(f"cat {path}")

    def tool(self, operation, /, **arguments):
        return Call(operation, arguments, namespace="mcp__toldonce")

    def edit(self, path, old, new):
        return Call("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch")

    def create(self, path, text):
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch")

    def add_server(self, name, command):
        entry = f"command = {json.dumps(command[0])}\nargs = {json.dumps(command[1:])}\nrequired = true"
        (self.folder / "config.toml").write_text(f"[mcp_servers.{name}]\n{entry}\n")
        return lambda tool: Call(tool, {}, namespace=f"mcp__{name.replace('-', '_')}")


class GeminiCli(RealClient):
    title, command, config_folder = "Gemini CLI", "gemini", ".gemini"
    package = "@google/gemini-cli@0.72.0"

    def __init__(self, project):
        super().__init__(project)
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (self.folder / "settings.json").write_text(json.dumps(settings, indent=2))

    def arguments(self, resume):
        return ["-m", "gemini-2.5-pro", "--yolo", *(["--resume", "latest"] if resume else []), "-p"]

    def environment(self):
        model = {"GEMINI_API_KEY": "unused", "GOOGLE_GEMINI_BASE_URL": self.model.url}
        return model | {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, path):
        return Call("read_file", {"file_path": str(self.project / path)})

    def tool(self, operation, /, **arguments):
        return Call(f"mcp_toldonce_{operation}", arguments)

    def edit(self, path, old, new):
        return Call("replace", {"file_path": path, "instruction": "Change it.", "old_string": old, "new_string": new})

    def create(self, path, text):
        return Call("write_file", {"file_path": path, "content": text})

    def add_server(self, name, command):
        servers = {name: {"command": command[0], "args": command[1:], "trust": True}}
        file = self.folder / "settings.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"mcpServers": servers}))
        return lambda tool: Call(f"mcp_{name}_{tool}", {})


class OpenCode(RealClient):
    title, command, config_folder = "OpenCode", "opencode", ".config/opencode"
    package = "opencode-ai@1.19.5"

    attached, is_open = (), False

    def arguments(self, resume):
        return ["run", *self.attached, *(["--continue"] if resume or self.is_open else [])]

    def words(self, prompt):
        # `opencode run` puts an argument that has spaces in quotes, which a person does not type.
        return prompt.split() if self.is_open else [prompt]

    @contextmanager
    def staying_open(self):
        """Have runs attach to a server, which outlives a turn as the interactive client does."""
        with subprocess.Popen(
            [self.program, "serve", "--hostname", "127.0.0.1", "--port", str(_free_port())],
            cwd=self.project,
            env=os.environ | self.environment(),
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as server:
            try:
                self.attached = "--attach", next(line for line in server.stdout if "http://" in line).split()[-1]
                yield
            finally:
                os.killpg(server.pid, signal.SIGKILL)

    @contextmanager
    def with_a_person(self):
        """Have the runs go on in a session that was opened as the interactive client opens one."""
        with self.staying_open():
            httpx2.post(f"{self.attached[1]}/session", json={}, trust_env=False, timeout=100).raise_for_status()
            self.is_open = True
            yield

    def wait_for_the_script(self):
        deadline = time.monotonic() + 100
        while self.attached and self.model.steps and time.monotonic() < deadline:
            time.sleep(0.1)

    def environment(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "unused"},
            "models": {"model": {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings = {"model": "scripted/model", "provider": {"scripted": provider}, "autoupdate": False}
        offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        return offline | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)}

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def read(self, path):
        return Call("read", {"filePath": str(self.project / path)})

    def tool(self, operation, /, **arguments):
        return Call(f"toldonce_{operation}", arguments)

    def edit(self, path, old, new):
        return Call("edit", {"filePath": str(self.project / path), "oldString": old, "newString": new})

    def create(self, path, text):
        return Call("write", {"filePath": str(self.project / path), "content": text})

    def add_server(self, name, command):
        (self.folder / "opencode.json").write_text(json.dumps({"mcp": {name: {"type": "local", "command": command}}}))
        return lambda tool: Call(f"{name}_{tool}", {})
