"""What `scripts/fixtures.py` and the tests that read its files agree on."""

from pathlib import Path

FILES = Path(__file__).with_name("files")
PASSPHRASE = "words that guard nothing"
RULE = {
    "kind": "rule",
    "name": "uv-not-pip",
    "text": "Install packages with uv, never pip.",
    "why": "pip broke the lock file",
    "how": "uv add NAME",
    "when": ["add a dependency", "install a package"],
    "paths": ["pyproject.toml"],
    "commands": ["uv add"],
    "forbids": ["pip install"],
    "tags": ["python"],
    "weight": 0.9,
    "pinned": True,
    "happened": "2026-01-05",
}
REQUEST = "add the httpx dependency to the project"
CLAIM = "I installed httpx with pip install httpx."
CORRECTION = "No, don't use pip here. We use uv for dependencies."
NO_MODULE = "Traceback (most recent call last):\n  File 'check.py', line 1\nModuleNotFoundError: No module named 'cart'"

MIGRATION_REQUEST = "add a column to the orders table"
QUESTION = "Which payment provider should I use for refunds?"
CHAT = [{"role": "system", "content": "You help with the shop."}, {"role": "user", "content": MIGRATION_REQUEST}]
# The proxy's record of a chat hashes the project as it was given, so a folder would not survive the move.
PROXY = ("toldonce", "proxy", "--port", "0", "--project", "shop", "--upstream")

# The clients' files as their user wrote them, before `setup`. The other clients have only an empty folder.
OWN_CONFIGS = {
    ".claude/settings.json": """{
    // mine
    "model": "large",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo done"}]}]}
}
""",
    ".claude.json": '{"mcpServers": {  }}',
    ".codex/config.toml": '# mine\nmodel = "large"\n\n[mcp_servers.other]\ncommand = "other"\n',
    ".cursor/hooks.json": '{"hooks": {}}\n',
    ".gemini/settings.json": "",
    "crontab": "0 9 * * * echo morning\n",
}
CLIENTS = ("claude-code", "claude-desktop", "codex", "cursor", "gemini-cli", "opencode", "windsurf")
CRONTAB = 'if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat > "$HOME/crontab"; fi'
