"""The table of clients, and the manual's copy of it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.machine import install_clients
from toldonce.clients import registry
from toldonce.clients.description import Hooks, Launch

MANUAL = Path(__file__).parents[2] / "docs/clients.md"
WITH_HOOKS = [name for name, row in registry.CLIENTS.items() if row.hooks]
PROMPTS = {"UserPromptSubmit", "BeforeAgent", "chat.message"}


def abilities_table():
    columns = {
        "Entries for a prompt": lambda row: "at once" if PROMPTS & {*row.hooks.context_at} else "after the next tool",
        "Bytes of context": lambda row: f"{row.hooks.context_bytes:,}",
        "Shows lines for you alone": lambda row: "yes" if row.hooks.notifies else "no",
        "Transcripts are read": lambda row: "yes" if row.transcripts else "no",
    }
    rows = [registry.CLIENTS[name] for name in WITH_HOOKS]
    assert all(row.hooks.hold_at and row.hooks.continue_at for row in rows)  # which the manual says of all
    lines = [[row.describe().title, *(cell(row) for cell in columns.values())] for row in rows]
    lines = [["Client", *columns], ["---"] * (len(columns) + 1), *lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def test_the_manual_says_what_each_client_can_do():
    table = abilities_table()
    assert table in MANUAL.read_text(encoding="utf-8"), f"Put this table in {MANUAL}:\n{table}"


@pytest.mark.parametrize("name", registry.CLIENTS)
def test_a_row_agrees_with_its_modules(name):
    row = registry.CLIENTS[name]
    client = row.describe()
    assert client.name == name
    assert bool(row.hooks) == bool(client.selftest_payload) == (not client.rules_place)
    assert not row.transcripts or row.transcripts().client == name


@pytest.mark.parametrize("name", [name for name in WITH_HOOKS if name != "opencode"])
def test_setup_wires_the_events_at_which_a_client_can_act(name):
    row = registry.CLIENTS[name]
    configs = row.describe().configs(Launch(["toldonce"], ["toldonce-hook"]), None)
    (wired,) = (set(part.items) for config in configs for part in config.parts if isinstance(part, Hooks))
    assert {*row.hooks.context_at, *row.hooks.continue_at, *row.hooks.summary_request_at} <= wired
    assert {*row.hooks.hold_at, *row.hooks.object_at} <= wired


@pytest.mark.parametrize(
    ("path", "is_rules"),
    [
        ("AGENTS.md", True),
        ("api/claude.local.md", True),
        (".cursorrules", True),
        ("anywhere/style.mdc", True),
        ("web/.claude/rules/deep/tests.md", True),
        (".github/copilot-instructions.md", True),
        (".github/instructions/python.instructions.md", True),
        (".cursor/rules/logo.png", False),
        ("my.claude/rules/tests.md", False),
        ("NOT-AGENTS.md", False),
        ("README.md", False),
    ],
)
def test_rules_files_are_known_by_their_path(path, is_rules):
    assert registry.is_rules_file(path) == is_rules


@pytest.mark.parametrize("name", registry.RULES_FILES)
def test_status_suggests_an_import_that_works(memory, project, name):
    install_clients(".codex")
    memory.call("setup", schedule=False)
    file = project / (f"{name}style.md" if name.endswith("/") else name)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("- Format Python with `ruff format` before each commit.\n")
    assert memory.call("status").next == f"`toldonce import {name.rstrip('/')}`"
    memory.call("import", path=project / name)
    assert memory.call("status").entries == {"rule": 1}


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_a_hook_loads_only_its_own_dialect():
    loaded = modules_after("from toldonce.clients import registry; registry.dialect('codex').module()")
    ours = {name.removeprefix("toldonce.clients.") for name in loaded if name.startswith("toldonce.clients.")}
    shared = {"registry", "description", "payloads", "tool_calls", "file_tools", "edits", "passages", "patches"}
    assert ours == shared | {"codex"}
    assert not {"tomllib", "subprocess"} & loaded


def test_status_loads_no_reader_and_no_doctor():
    loaded = modules_after("import toldonce.install.status")
    heavy = {"toldonce.ingest", "toldonce.install.doctor", "toldonce.clients.transcripts", "tomlkit", "numpy"}
    assert not heavy & loaded
