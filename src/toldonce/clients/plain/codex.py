"""Codex as a plain model. Of the user's settings it gets only those that say which model answers, and where."""

import json
import os
import tomllib
from functools import cached_property
from typing import Any

from toldonce.clients import codex
from toldonce.clients.plain.driver import SYSTEM_PROMPT, Driver, server_at
from toldonce.clients.transcripts.reader import json_or_none
from toldonce.home import write_whole
from toldonce.model.plain_model import Destination, ModelFailure

_STORE = "cli_auth_credentials_store"
_CARRIED = ("model", "model_provider", "openai_base_url", "chatgpt_base_url", "forced_chatgpt_workspace_id", _STORE)
_FEATURES = "hooks plugins apps shell_tool view_image image_generation goals sleep_tool unbounded_connection_retries"
_PLAIN: dict[str, object] = {
    # `--disable` would fail on a name that a later version has dropped.
    "features": dict.fromkeys(_FEATURES.split(), False),
    "analytics.enabled": False,
    "approval_policy": "never",
    "include_permissions_instructions": False,
    "include_environment_context": False,
    "web_search": "disabled",
    "agents.enabled": False,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
}
# The remaining tools are switched on by a model's entry in the catalogue.
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_JOINER = "\u2060"  # after `$`, it keeps `$name` from loading that skill


class CodexDriver(Driver):
    title, program, login = "Codex", "codex", "codex login"

    def destination(self) -> Destination:
        settings, provider = self._settings, self._provider
        name = settings.get("model_provider", "openai")
        url = provider.get("base_url") or (settings.get("openai_base_url") if name == "openai" else None)
        payer = "the account that it is logged in to" if name == "openai" else f"your account with {name}"
        if key := provider.get("env_key") or (os.environ.get("CODEX_API_KEY") and "CODEX_API_KEY"):
            payer = f"the API key in {key}"
        vendor = server_at(url) or ("OpenAI" if name == "openai" else name)
        return Destination(self.title, vendor, payer, self.model or settings.get("model"))

    def call(self, prompt: str) -> str:
        settings = {key: self._settings[key] for key in _CARRIED if key in self._settings} | _PLAIN
        variables: dict[str, str] = {}
        if self._provider:
            settings["model_providers"] = {settings["model_provider"]: _without_secrets(self._provider, variables)}
        # Only another home keeps the user's AGENTS.md out, and a login in the keyring is tied to theirs.
        if self._settings.get(_STORE, "file") == "file":
            self.borrow([codex.user_folder() / name for name in ("auth.json", ".env")], "home")
            variables["CODEX_HOME"] = str(self.folder / "home")
        settings["model_instructions_file"] = self.file("system.md", SYSTEM_PROMPT)
        settings["model_catalog_json"] = self.file("catalog.json", self._catalogue(variables))
        arguments = ["exec", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "-s", "read-only"]
        arguments += [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]
        arguments += [f"--model={self.model}"] if self.model else []
        try:
            done = self.run([*arguments, "--json", "-"], variables, prompt.replace("$", f"${_JOINER}"))
        finally:
            self._return_login()
        events = done.events()
        failed = [event.get("error", {}).get("message") for event in events if event.get("type") == "turn.failed"]
        if done.code or failed:
            raise self.failure(failed[-1] if failed else done.errors)
        items = (event.get("item", {}) for event in reversed(events))
        text = next((str(item.get("text")) for item in items if item.get("type") == "agent_message"), "")
        return text.replace(_JOINER, "").replace("\\u2060", "")

    @cached_property
    def _settings(self) -> dict[str, Any]:
        path = codex.user_folder() / "config.toml"
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        except (OSError, ValueError) as error:
            raise ModelFailure("error", f"{path} cannot be read, so Codex's provider is unknown: {error}.") from None
        return settings | dict(settings.get("profiles", {}).get(settings.get("profile"), {}))

    @property
    def _provider(self) -> dict[str, Any]:
        return dict(self._settings.get("model_providers", {}).get(self._settings.get("model_provider"), {}))

    def _catalogue(self, variables: dict[str, str]) -> str:
        done = self.run(["debug", "models", "--bundled"], variables)
        if not isinstance(catalogue := json_or_none(done.output), dict):
            raise ModelFailure("missing client", "This Codex is too old to run without tools. Upgrade it.")
        return json.dumps({"models": [model | _NO_TOOLS for model in catalogue.get("models", [])]})

    def _return_login(self) -> None:
        """A renewed login voids the old one, so it must reach the user even if Codex has replaced our link."""
        ours, theirs = self.folder / "home/auth.json", codex.user_folder() / "auth.json"
        if ours.is_file() and theirs.is_file() and ours.stat().st_mtime > theirs.stat().st_mtime:
            write_whole(theirs.resolve(), ours.read_bytes())


def _without_secrets(provider: dict[str, Any], variables: dict[str, str]) -> dict[str, Any]:
    """Move a provider's token and headers to `variables`, as other users can read a command line."""
    if token := provider.pop("experimental_bearer_token", None):
        variables[provider.setdefault("env_key", "TOLDONCE_CODEX_TOKEN")] = token
    for number, (header, value) in enumerate(provider.pop("http_headers", {}).items()):
        variables[name := f"TOLDONCE_CODEX_HEADER_{number}"] = value
        provider["env_http_headers"] = {header: name} | provider.get("env_http_headers", {})
    return provider | {"request_max_retries": 0, "stream_max_retries": 0}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
