"""OpenCode 1 as a plain model. Of the user's settings it gets only those that say which model answers, and where."""

import json
import os
import re
import subprocess
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from toldonce.clients import opencode
from toldonce.clients.description import folder_from
from toldonce.clients.loading.files import json_settings, setting
from toldonce.clients.plain.driver import CALL_SECONDS, SYSTEM_PROMPT, Driver, server_at
from toldonce.clients.transcripts.reader import json_or_none
from toldonce.model.plain_model import Destination, ModelFailure
from toldonce.text.display import clip

_CARRIED = ("provider", "enabled_providers", "disabled_providers")
_PLAIN = {
    "agent": {"plain": {"mode": "primary", "prompt": SYSTEM_PROMPT, "permission": {"*": "deny"}}},
    "compaction": {"auto": False},
    "snapshot": False,
    "share": "disabled",
    "autoupdate": False,
}
_RELATIVE_FILE = re.compile(r"\{file:(?![~/]|\w:)")
_LOGGED_ERROR = re.compile(r'error\.error="?(.*?)"?$', re.MULTILINE)


class OpenCodeDriver(Driver):
    title, program, login = "OpenCode", "opencode", "opencode auth login"

    def executable(self) -> str:
        """Refuse version 2, which ignores the switches below, and keeps its login in the database of its history."""
        program = super().executable()
        if not re.match(r"[01]\.\d", version := self._version):
            reason = f"Only OpenCode 1 can be run without its tools and history, and this is {version or 'another'}."
            raise ModelFailure("error", f"{reason} Add --with and another client, or llm.")
        return program

    def destination(self) -> Destination:
        provider = self._model.partition("/")[0]
        url = next(iter(setting([self._settings], "provider", provider, "options", "baseURL")), None)
        vendor = server_at(url) if url and "{" not in str(url) else None
        return Destination(self.title, vendor or provider, f"your account with {provider}", self._model)

    def call(self, prompt: str) -> str:
        settings = {key: self._settings[key] for key in _CARRIED if key in self._settings} | _PLAIN
        # It reads `~/.opencode` whatever we say, and starts each server that is not switched off by name.
        settings["mcp"] = {name: {"enabled": False} for name in self._settings.get("mcp", ())}
        variables = {
            "XDG_CONFIG_HOME": str(self.folder / "config"),
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            **dict.fromkeys(("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION"), ""),
            **dict.fromkeys(("OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_CLAUDE_CODE"), "1"),
            "npm_config_offline": "true",  # or it fetches its library for plugins into each new config folder
            "OPENCODE_DB": ":memory:",
        }
        arguments = ["run", "--pure", "--agent", "plain", "--title", "x", "--format", "json", f"--model={self._model}"]
        # It retries a rate limit for ever, which only its log shows.
        done = self.run([*arguments, "--print-logs", "--log-level", "ERROR"], variables, prompt, "stream error")
        events = done.events()
        errors = [event.get("error", {}) for event in events if event.get("type") == "error"]
        if errors:
            details = errors[0].get("data", {})
            raise self.failure(f"{errors[0].get('name')} {details.get('statusCode', '')} {details.get('message', '')}")
        if done.code is None:
            # The log has no status. It retries when a server is busy, or cannot be reached.
            said = next(iter(_LOGGED_ERROR.findall(done.errors)), done.errors)
            raise self.failure(said, "error" if "connect" in said.lower() else "rate limit")
        if done.code:
            raise self.failure(done.errors)
        return "\n".join(str(event.get("part", {}).get("text")) for event in events if event.get("type") == "text")

    @cached_property
    def _version(self) -> str:
        try:
            command = [super().executable(), "--version"]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=CALL_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ModelFailure("missing client", f"{self.title} cannot be started: {error}.") from None
        return clip(done.stdout.decode(errors="replace").strip().rpartition("\n")[2], 40)

    @cached_property
    def _model(self) -> str:
        """It is always named: left to itself, OpenCode may pick a free service that the user has never used."""
        state = json_settings(folder_from("XDG_STATE_HOME", "~/.local/state") / "opencode/model.json")
        recent = [
            f"{each.get('providerID')}/{each.get('modelID')}" for used in setting(state, "recent") for each in used
        ]
        if not (model := self.model or self._settings.get("model") or next(iter(recent), None)):
            raise ModelFailure("error", "OpenCode has no model set. Add `--with opencode --model PROVIDER/MODEL`.")
        return str(model)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        names = ("opencode.json", "opencode.jsonc")
        user, extra = opencode.describe().folder, os.environ.get("OPENCODE_CONFIG_DIR")
        paths = [user / name for name in ("config.json", *names)]
        paths += [Path(named) for named in [os.environ.get("OPENCODE_CONFIG")] if named]
        paths += [Path(folder, name) for folder in (Path.home() / ".opencode", extra) if folder for name in names]
        layers = [_anchored(layer, path.absolute().parent) for path in paths for layer in json_settings(path)]
        layers.append(json_or_none(os.environ.get("OPENCODE_CONFIG_CONTENT")))
        return dict(reduce(_merged, [layer for layer in layers if isinstance(layer, dict)], {}))


def _anchored(settings: Any, folder: Path) -> Any:
    """Make the paths in `{file:…}` absolute, which count from the config's own folder."""
    start = "{file:" + json.dumps(f"{folder}/")[1:-1]
    return json.loads(_RELATIVE_FILE.sub(lambda _: start, json.dumps(settings)))


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}
