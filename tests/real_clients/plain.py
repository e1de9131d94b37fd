"""A real client on the PATH, set up as a user's own is, with a model that keeps each request whole."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.real_clients.copilot_cli import CopilotCli
from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.qwen_code import QwenCode

NAMES = {
    ClaudeCode: "claude-code",
    Codex: "codex",
    CopilotCli: "copilot-cli",
    GeminiCli: "gemini-cli",
    OpenCode: "opencode",
    QwenCode: "qwen-code",
}


def on_the_path(client, monkeypatch):
    """Make it the only agent that can be found, and have its own settings name the scripted model.

    Returns the list of requests. Each takes a step of the script, of which the last stays; a function gets the body.
    """
    folder = Path.home() / "bin"
    folder.mkdir()
    for name, target in {client.command: client.program, **{each: shutil.which(each) for each in _NEEDED}}.items():
        (folder / name).symlink_to(target)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent)]))
    variables = client.environment()
    if isinstance(client, ClaudeCode):
        _add(client.folder / "settings.json", env={"ANTHROPIC_BASE_URL": variables.pop("ANTHROPIC_BASE_URL")})
    elif isinstance(client, Codex):
        config = client.folder / "config.toml"
        provider = f'name = "s"\nbase_url = "{client.model.url}/v1"\nexperimental_bearer_token = "unused"'
        before = config.read_text() if config.exists() else ""
        config.write_text(f'model_provider = "scripted"\n{before}\n[model_providers.scripted]\n{provider}\n')
    elif isinstance(client, OpenCode):
        _add(client.folder / "opencode.json", **json.loads(variables.pop("OPENCODE_CONFIG_CONTENT")))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    bodies, model = [], client.model

    def answer(body):
        bodies.append(body)
        step = model.steps.pop(0) if model.steps[1:] else model.steps[0]
        return step(body) if callable(step) else step, 100

    model.answer = answer
    return bodies


_NEEDED = ("node", "git", "sh", "bash", "touch", "env")


def _add(path, **settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
