"""What a release wired into the clients still runs, and `setup` and `uninstall` still know it as theirs."""

import json
import re
import sys

import pytest

from tests.compatibility.agents import ClaudeCode
from tests.compatibility.story import CLIENTS, CRONTAB, OWN_CONFIGS
from tests.compatibility.user import files_under

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the snapshot holds the paths and units of Linux")


@pytest.fixture
def old(user_of):
    user = user_of("wired")
    user.stand_in("crontab", CRONTAB)
    return user


def configs(user):
    """Return the text of every file outside the memory and the test's own folders."""
    files = {file.relative_to(user.root).as_posix(): file for file in files_under(user.root)}
    others = (".toldonce/", "programs/", "shop/.git/", "transcripts/")
    return {name: file.read_text() for name, file in files.items() if not name.startswith(others)}


def test_the_wired_commands_run(old):
    old.start_daemon()
    settings = json.loads((old.folder / ".claude/settings.local.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    payload = ClaudeCode(old, "new").payload("PreToolUse", tool_name="Bash", tool_input={"command": "pip install x"})
    assert '"deny"' in old.run("sh", "-c", hook, stdin=payload).stdout
    # `doctor` runs the hook and the MCP server that stand in each config.
    report = old.run("toldonce", "doctor").stdout
    assert (report.count("its hook holds"), report.count("MCP server recalls")) == (5, len(CLIENTS)), report
    assert report.count("An earlier version wired it") == 5


def test_the_scheduled_command_runs(old):
    line = (old.root / "crontab").read_text().splitlines()[-1]
    old.write(".toldonce/inbox.jsonl", json.dumps({"text": "the disk is full", "folder": str(old.folder)}) + "\n")
    old.run("sh", "-c", line.split(maxsplit=5)[-1].replace(str(old.root / "models"), old.environment["HF_HUB_CACHE"]))
    assert "the disk is full" in old.toldonce("list", "--kind", "failure")["entries"][0]["text"]


def test_uninstall_gives_the_old_bytes_back_and_keeps_the_memory(old):
    assert any("never use black" in text for text in configs(old).values())
    old.stand_in("systemctl")
    old.toldonce("uninstall")
    assert configs(old) == OWN_CONFIGS
    assert not (old.root / ".codeium").exists()
    assert old.toldonce("read", "uv-not-pip")["entry"]["forbids"] == ["pip install"]


def test_setup_again_wires_nothing_twice_and_can_be_undone(old):
    old.toldonce("setup")
    now = configs(old)
    assert len(now["crontab"].splitlines()) == 2
    for name in (".claude/settings.json", ".codex/hooks.json", ".cursor/hooks.json", ".gemini/settings.json"):
        hooks = json.loads(re.sub(r"^\s*//.*", "", now[name], flags=re.MULTILINE))["hooks"]
        assert {json.dumps(handlers).count("toldonce-hook") for handlers in hooks.values()} == {1}, name
    old.stand_in("systemctl")
    old.toldonce("uninstall")
    assert configs(old) == OWN_CONFIGS


def test_deleting_a_rendered_lesson_still_ends_it(old):
    (file,) = old.root.glob(".claude/projects/*/memory/toldonce-*.md")
    file.unlink()
    old.toldonce("sleep")
    # Age alone would archive it too, but then a repeat would bring it back.
    again = ClaudeCode(old, "again").keep_transcript(
        "fix the lint", "I ran black.", "No, never use black. We use ruff."
    )
    old.toldonce("ingest", again)
    assert old.toldonce("read", file.stem.removeprefix("toldonce-"))["entry"]["status"] == "archived"


def test_the_file_of_a_lesson_that_never_recurred_goes_and_the_lesson_stays(old):
    (file,) = old.root.glob(".claude/projects/*/memory/toldonce-*.md")
    assert len(old.toldonce("list", "--kind", "lesson")["entries"]) == 1
    assert not file.exists()


def test_the_person_is_asked_once_to_run_setup_which_leaves_no_old_wiring(old):
    def line_at_start(session):
        payload = ClaudeCode(old, session).payload("SessionStart", source="startup")
        reply = json.loads(old.run("toldonce-hook", "claude-code", stdin=payload).stdout or "{}")
        assert "toldonce setup" not in json.dumps(reply.get("hookSpecificOutput"))
        return reply.get("systemMessage", "")

    def outdated():
        return {name for name, state in old.toldonce("status")["clients"].items() if "earlier version" in state}

    old.start_daemon()
    assert "Run `toldonce setup`" in line_at_start("first")
    assert "setup" not in line_at_start("second")
    assert outdated() == {"claude-code", "codex", "cursor", "gemini-cli", "opencode"}
    assert "Codex must trust the hooks again" in old.run("toldonce", "setup").stdout
    assert outdated() == set()
    assert "again" not in old.run("toldonce", "setup").stdout
    local = json.loads((old.folder / ".claude/settings.local.json").read_text())
    assert [group.get("matcher") for group in local["hooks"]["PreToolUse"]] == [None]  # every tool


def test_an_old_installation_elsewhere_is_reported_as_memory_that_is_off(old):
    packages = old.root / "venv/lib/python3.11/site-packages"
    (packages / "toldonce-0.1.0.dist-info").mkdir(parents=True)
    for name in (".claude/settings.json", ".claude.json", ".config/Claude/claude_desktop_config.json"):
        text = (old.root / name).read_text()
        old.write(name, re.sub(r'(?<=")/[^" ]*/(?=toldonce(?:-hook |"))', f"{old.root}/venv/bin/", text))
    off = "Memory is off in Claude Code, Claude Desktop until you run `toldonce setup`"
    assert [off in old.run("toldonce", "list").stderr for _ in range(2)] == [True, False]
    status = old.toldonce("status")
    assert off in status["problems"][0] and status["next"] == "`toldonce setup`"
    assert status["clients"]["claude-code"] == "MEMORY IS OFF"
    fault = f"9999-01-01T00:00:00Z hook: Unavailable\n  {packages}/toldonce/store/database.py:123 in connection\n"
    log = old.write(".toldonce/daemon.log", fault)
    findings = old.toldonce("doctor", expect=1)["findings"]
    log.unlink()
    assert [each["level"] for each in findings if each["check"] in ("log", "Claude Code")] == ["ok", "fault"]
    old.toldonce("setup", "--no-schedule")
    assert old.toldonce("status")["problems"] == []
