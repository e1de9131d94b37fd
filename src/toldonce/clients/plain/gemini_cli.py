"""Gemini CLI as a plain model. It runs in a home of ours, so it loads no GEMINI.md and leaves no transcript."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from toldonce.clients import gemini_cli
from toldonce.clients.loading.files import existing, json_settings, setting
from toldonce.clients.plain.driver import SYSTEM_PROMPT, Driver, cause_in, server_at
from toldonce.clients.transcripts.reader import json_or_none
from toldonce.model.plain_model import Destination

_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id", ".env")
_CARRIED = ("privacy", "modelConfigs", "billing")
_PLAIN = {
    "hooksConfig": {"enabled": False},
    # Google refuses a request whose list of tools is empty. This one, listed under both its names, only sets a title.
    "tools": {"core": ["UpdateTopicTool", "update_topic"]},
    "model": {"maxSessionTurns": 3},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "general": {"maxAttempts": 1, "enableAutoUpdate": False},
    "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": []},
}
_LOGGED_OUT = 41  # its exit code


class GeminiCliDriver(Driver):
    title, program, login = "Gemini CLI", "gemini", "gemini"

    def destination(self) -> Destination:
        kind = self._login.get("selectedType") or ("gemini-api-key" if _variable("GEMINI_API_KEY") else "")
        payers = {"gemini-api-key": "your Gemini API key", "vertex-ai": "your Google Cloud project"}
        url = _variable("GOOGLE_VERTEX_BASE_URL" if kind == "vertex-ai" else "GOOGLE_GEMINI_BASE_URL")
        named = _variable("GEMINI_MODEL") or next(iter(setting(self._settings, "model", "name")), None)
        payer = payers.get(kind, "the account that it is logged in to")
        # Left to choose, it would first send the prompt to another model, and so call twice. Every plan has Flash.
        model = self.model or (named if named and not str(named).startswith("auto") else "flash")
        return Destination(self.title, server_at(url) or "Google", payer, model)

    def call(self, prompt: str) -> str:
        self.borrow([gemini_cli.user_folder() / name for name in _LOGIN_FILES], "home/.gemini")
        carried = {key: value for key in _CARRIED for value in setting(self._settings, key)}
        self.file("home/.gemini/settings.json", json.dumps(carried | _PLAIN | {"security": {"auth": self._login}}))
        variables = {
            "GEMINI_CLI_HOME": str(self.folder / "home"),
            "GEMINI_SYSTEM_MD": self.file("system.md", SYSTEM_PROMPT),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NO_BROWSER": "true",
        }
        model = self.destination().model
        arguments = ["-e", "none", "--allowed-mcp-server-names", "none", f"--model={model}", "-o", "json"]
        # `@file` would send that file.
        done = self.run(arguments, variables, prompt.replace("@", "\\@"))
        result = _report(done.output) or _report(done.errors)
        error = result.get("error") or {}
        said = f"{error.get('message', '')} {error.get('code', '')}" if error else done.errors
        if done.code:
            raise self.failure(said, "logout" if done.code == _LOGGED_OUT else None)
        if error and not result.get("response"):
            raise self.failure(said, cause_in(said) or "unusable answer")
        return re.sub(r"\\{1,2}@", "@", str(result.get("response") or ""))

    @cached_property
    def _settings(self) -> list[Any]:
        return json_settings(gemini_cli.user_folder() / "settings.json")

    @property
    def _login(self) -> dict[str, Any]:
        return next((found for found in setting(self._settings, "security", "auth") if isinstance(found, dict)), {})


def _variable(name: str) -> str | None:
    return variable_of(gemini_cli.user_folder(), name)


def variable_of(user_folder: Path, name: str) -> str | None:
    """Return a variable as the client sees it: from the environment, or else from the user's first `.env` file."""
    files = existing([user_folder / ".env", user_folder.parent / ".env"])
    line = rf"(?m)^\s*(?:export\s+)?{re.escape(name)}\s*=\s*['\"]?([^\s'\"]+)"
    found = re.search(line, files[0].text) if files else None
    return os.environ.get(name) or (found[1] if found else None)


def _report(text: str) -> dict[str, Any]:
    """Return the JSON object with which the text ends. Lines of its log may come first."""
    report = json_or_none(text[text.rfind("\n{\n") + 1 :])
    return report if isinstance(report, dict) else {}
