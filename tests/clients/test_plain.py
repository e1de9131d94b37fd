"""What the person is told of each client's vendor and payer. `tests/real_clients` runs the clients."""

import json
import os

import pytest

from toldonce.clients.plain.codex import CodexDriver
from toldonce.clients.plain.driver import Finished
from toldonce.clients.registry import CLIENTS
from toldonce.model.plain_model import ModelFailure

ACCOUNT = "the account that it is logged in to"
AZURE = """model_provider = "azure"
[model_providers.azure]
base_url = "https://me:pw@shop.example/v1"
experimental_bearer_token = "sesame"
http_headers = {"X-Key" = "barley"}
"""


def write(user_home, files):
    for name, text in files.items():
        (user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (user_home / name).write_text(text if isinstance(text, str) else json.dumps(text))


@pytest.mark.parametrize(
    ("client", "files", "told"),
    [
        ("claude-code", {}, ("Anthropic", ACCOUNT, None)),
        (
            "claude-code",
            {".claude/settings.json": {"model": "opus", "env": {"ANTHROPIC_API_KEY": "k"}}},
            ("Anthropic", "the API key in ANTHROPIC_API_KEY", "opus"),
        ),
        (
            "claude-code",
            {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}},
            ("Amazon Bedrock", "your account there", None),
        ),
        ("codex", {}, ("OpenAI", ACCOUNT, None)),
        ("codex", {".codex/config.toml": AZURE}, ("the server at shop.example", "your account with azure", None)),
        ("gemini-cli", {".gemini/settings.json": {"model": {"name": "auto"}}}, ("Google", ACCOUNT, "flash")),
        (
            "gemini-cli",
            {".gemini/.env": "GEMINI_API_KEY=k\nexport GOOGLE_GEMINI_BASE_URL='https://shop.example'"},
            ("the server at shop.example", "your Gemini API key", "flash"),
        ),
        (
            "opencode",
            {".local/state/opencode/model.json": {"recent": [{"providerID": "groq", "modelID": "m"}]}},
            ("groq", "your account with groq", "groq/m"),
        ),
    ],
)
def test_the_destination_follows_the_clients_settings(user_home, client, files, told):
    write(user_home, files)
    assert CLIENTS[client].driver()(user_home / "call", None, None).destination()[1:] == told


@pytest.mark.parametrize(
    ("client", "files", "message"),
    [("opencode", {}, "no model set"), ("codex", {".codex/config.toml": "model ="}, "provider is unknown")],
)
def test_an_unknown_destination_is_refused(user_home, client, files, message):
    write(user_home, files)
    with pytest.raises(ModelFailure, match=message):
        CLIENTS[client].driver()(user_home / "call", None, None).destination()


def test_codex_gets_no_secret_on_its_command_line_and_gives_a_renewed_login_back(user_home, monkeypatch):
    def run(driver, arguments, variables, prompt=""):
        lines.append(" ".join(arguments))
        (login := driver.folder / "home/auth.json").unlink()
        login.write_text("renewed")
        return Finished(0, "{}", "")

    lines = []
    write(user_home, {".codex/config.toml": AZURE, ".codex/auth.json": "old"})
    os.utime(user_home / ".codex/auth.json", (0, 0))
    monkeypatch.setattr(CodexDriver, "run", run)
    CodexDriver(user_home / "call", None, None).answer("Hello.")
    assert [word for word in ("shop.example", "sesame", "barley") if word in lines[-1]] == ["shop.example"]
    assert (user_home / ".codex/auth.json").read_text() == "renewed"
