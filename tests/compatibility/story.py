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
