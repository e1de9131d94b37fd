"""Claude Code as a plain model."""

import os
from typing import Any

from toldonce.clients import claude_code
from toldonce.clients.loading.files import json_settings, setting
from toldonce.clients.plain.driver import SYSTEM_PROMPT, Driver, server_at
from toldonce.clients.transcripts.reader import json_or_none
from toldonce.model.plain_model import Destination

_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")  # either goes before a subscription
# `--bare` would also drop the subscription's login.
_PLAIN = [
    "-p",
    "--safe-mode",
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
]
# Without the first, `@/any/path` in a prompt sends that file.
_VARIABLES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}


class ClaudeCodeDriver(Driver):
    title, program, login = "Claude Code", "claude", "claude auth login"

    def destination(self) -> Destination:
        settings = json_settings(claude_code.user_folder() / "settings.json")

        def value(name: str) -> object:
            return next(iter(setting(settings, "env", name)), os.environ.get(name))

        model = self.model or value("ANTHROPIC_MODEL") or next(iter(setting(settings, "model")), None)
        vendor, payer = server_at(value("ANTHROPIC_BASE_URL")) or "Anthropic", "the account that it is logged in to"
        if cloud := next((name for key, name in _CLOUDS.items() if value(key) not in (None, "", "0")), None):
            vendor, payer = cloud, "your account there"
        elif key := next(filter(value, _KEYS), None) or (setting(settings, "apiKeyHelper") and "apiKeyHelper"):
            payer = f"the API key in {key}"
        return Destination(self.title, vendor, payer, str(model) if model else None)

    def call(self, prompt: str) -> str:
        model = [f"--model={self.model}"] if self.model else []
        done = self.run([*_PLAIN, *model, "--system-prompt", SYSTEM_PROMPT, "--output-format=json"], _VARIABLES, prompt)
        result = _result(done.output)
        if result.get("stop_reason") == "refusal":
            raise self.failure(result.get("result"), "refusal")
        if done.code or result.get("is_error") or not result:
            is_limited = result.get("api_error_status") == 429
            raise self.failure(result.get("result") or done.errors or done.output, "rate limit" if is_limited else None)
        return str(result.get("result") or "")


def _result(output: str) -> dict[str, Any]:
    """With the setting `verbose` it prints a list of all messages, of which the result is the last."""
    value = json_or_none(output)
    value = value[-1] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}
