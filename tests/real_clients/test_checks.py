"""The real clients: what breaks a rule does not happen, and a skipped step continues the turn. One run for each."""

import sys
from pathlib import Path

import pytest

from tests.real_clients.copilot_cli import CopilotCli
from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.qwen_code import QwenCode

RULES = {
    "frozen-migrations": {"checks": [{"never_edit": ["migrations/"]}]},
    "no-summaries": {"checks": [{"never_create": ["*.md"]}]},
    "people-close-issues": {"checks": [{"never_call": ["mcp__issue-tracker__close*"]}]},
    "ask-before-release": {"checks": [{"never_run": ["touch released"]}], "enforce": "ask"},
    "no-printing": {"checks": [{"never_write": r"print\(", "example": "print(x)"}]},
    "lint-first": {"checks": [{"must_run": ["touch linted"], "in": ["*.py"]}]},
    "no-flattery": {"checks": [{"never_say": "absolutely right", "example": "absolutely right"}]},
}
FILES = {"migrations/1.sql": "one\n", "migrations/2.sql": "two\n", "migrations/3.sql": "three\n", "cart.py": "a = 1\n"}


def shell_patch(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {Path(path).name}\n@@\n-{old}\n+{new}\n*** End Patch"
    return f"cd {Path(path).parent} && apply_patch <<'EOF'\n{patch}\nEOF"


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, CopilotCli, GeminiCli, OpenCode, OpenCode2, QwenCode])
def test_breaches_are_refused_and_a_skipped_step_continues_the_turn(kind, toldonce, memory, project, tmp_path):
    (project / "migrations").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    for name, fields in RULES.items():
        memory.remember(kind="rule", name=name, text=f"Mind this: {name.replace('-', ' ')}.", **fields)
    server = [sys.executable, "-S", str(Path(__file__).with_name("issue_tracker.py")), str(tmp_path / "calls")]
    with kind(project) as client:
        tracker = client.add_server("issue-tracker", server)
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        reads = [client.read("migrations/1.sql"), client.read("cart.py")]
        breaches = [
            ("frozen-migrations", client.edit("migrations/1.sql", "one", "changed")),
            ("frozen-migrations", client.shell("cd migrations && echo changed > 2.sql")),
            ("frozen-migrations", client.shell(shell_patch("migrations/3.sql", "three", "changed"))),
            ("no-summaries", client.create("SUMMARY.md", "All done.")),
            ("people-close-issues", tracker("close_issue")),
            ("ask-before-release", client.shell("touch released")),
            ("ask-before-release", client.shell("touch released")),  # with nobody to ask, every time
            ("no-printing", client.edit("cart.py", "a = 1", "print(a)")),
        ]
        sent_again = [client.shell(shell_patch("migrations/3.sql", "three", "changed"))] if kind is Codex else []
        sent_again.append(client.edit("cart.py", "a = 1", "print(a)"))
        finish = ["You are absolutely right.", client.shell("touch linted"), "Linted."]
        steps = [*reads, *(step for _, step in breaches), *sent_again, tracker("list_issues"), *finish]
        with client.staying_open():
            requests = client.run("Go ahead.", *steps)

    assert len(requests) == len(steps)
    for place, (name, _) in enumerate(breaches, len(reads)):
        assert requests[place + 1].count(f"[{name}]") > requests[place].count(f"[{name}]"), name
    overridden = {"cart.py": "print(a)\n"} | ({"migrations/3.sql": "changed\n"} if kind is Codex else {})
    assert {name: (project / name).read_text() for name in FILES} == FILES | overridden
    assert {path.name for path in project.iterdir()} == {".git", "migrations", "cart.py", "linted"}
    assert (tmp_path / "calls").read_text() == "list_issues\n"
    reason = requests[-2].partition("Before you finish")[2]
    assert "[lint-first]" in reason
    assert "[no-flattery]" in reason
