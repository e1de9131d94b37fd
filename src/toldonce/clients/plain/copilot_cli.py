"""Copilot CLI as a plain model. It runs in a home of ours, so it has no hooks, plugins, servers or history."""

import json
import os
import re

from toldonce.clients.compatible import copilot_cli
from toldonce.clients.loading.files import json_settings, setting
from toldonce.clients.plain.driver import SYSTEM_PROMPT, Driver, server_at
from toldonce.model.plain_model import Destination

_PLAIN = [
    "--available-tools=none",  # no tool has that name
    "--disable-builtin-mcps",
    "--no-custom-instructions",
    "--no-auto-update",
    "--no-remote-export",
    "--output-format=json",
]
# Each would have it trust a repository around our folder, and run that one's hooks or servers.
_TRUST = ("COPILOT_ALLOW_ALL", "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP")
_LOGIN_KEY = r"(?i)logged_?in|tokens$"
_FILTERED = "The model returned no content because"


class CopilotCliDriver(Driver):
    title, program, login = "Copilot CLI", "copilot", "copilot login"

    def destination(self) -> Destination:
        settings = json_settings(*(copilot_cli.user_folder() / name for name in ("settings.json", "config.json")))
        model = self.model or os.environ.get("COPILOT_MODEL") or next(iter(setting(settings, "model")), None)
        server = server_at(os.environ.get("COPILOT_PROVIDER_BASE_URL"))
        payer = "your account there" if server else "the account that it is logged in to"
        return Destination(self.title, server or "GitHub", payer, str(model) if model else None)

    def call(self, prompt: str) -> str:
        # Its state names the login, whose token is usually in the keyring, and also plugins and trusted folders.
        state = [each for each in json_settings(copilot_cli.user_folder() / "config.json") if isinstance(each, dict)]
        login = {key: value for each in state for key, value in each.items() if re.search(_LOGIN_KEY, key)}
        (self.folder / "home").mkdir(mode=0o700)
        self.file("home/config.json", json.dumps(login))
        variables = {"COPILOT_HOME": str(self.folder / "home"), **dict.fromkeys(_TRUST, "false")}
        model = self.destination().model
        done = self.run([*_PLAIN, *([f"--model={model}"] if model else [])], variables, f"{SYSTEM_PROMPT}\n\n{prompt}")
        last = {event.get("type"): event.get("data") or {} for event in done.events()}
        if done.code or "assistant.message" not in last:
            error = last.get("session.error", {})
            raise self.failure(f"{error.get('message') or done.errors} {error.get('statusCode', '')}")
        answer = str(last["assistant.message"].get("content") or "")
        if answer.startswith(_FILTERED):
            raise self.failure(answer, "refusal")
        return answer
