import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.clients.machine import fake_program, install_clients, put, settings, snapshot
from tests.support import UV_RULE, files_holding, make_repository
from toldonce import Memory
from toldonce.clients import wiring
from toldonce.clients.config import changes
from toldonce.errors import BadInput, Unavailable
from toldonce.home import Home
from toldonce.proxy.owner import KEY_FILE

KEY = "key-of-another-server"
LIVED_IN = {
    ".claude/settings.json": """{
    "model": "opus",
    "permissions": {"allow": ["Bash(ls:*)"], "deny": []},
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit --to https://é.example//log"}]}
        ],
        "Stop": []
    }
}""",
    ".claude.json": f'{{"numStartups":3,"cost":1.50,"mcpServers":{{"db":{{"command":"db","env":{{"K":"{KEY}"}}}}}}}}',
    ".codex/config.toml": '# mine\nmodel = "x"  # fast\n\n[mcp_servers.db]\ncommand = "db"\n\n# the end',
    ".codex/hooks.json": '\ufeff{\r\n\t"hooks": {\r\n\t\t"Stop": [{"hooks": [{"command": "ping"}]}]\r\n\t}\r\n}\r\n',
    ".gemini/settings.json": '// top\n{\n  /* why */\n  "mcpServers": {\n    // none yet\n  },\n  "a": 1 // last\n}\n',
    ".cursor/hooks.json": "{}",
    ".cursor/mcp.json": "",
    ".config/opencode/opencode.jsonc": '{\n  "mcp": {\n    "db": {"command": ["db",],}, // mine\n  },\n}\n',
    ".config/Claude/claude_desktop_config.json": '{\n  "mcpServers": {\n  }\n}\n',
    ".codeium/windsurf/mcp_config.json": "// nothing yet",
}


@pytest.fixture
def setup(memory):
    return lambda **options: memory.call("setup", schedule=False, **options)


def hook_lines(name, event):
    return [handler["command"] for group in settings(name)["hooks"][event] for handler in group["hooks"]]


@pytest.mark.parametrize("files", [LIVED_IN, {}], ids=["lived in", "fresh"])
def test_a_second_run_changes_no_byte_and_uninstall_gives_every_byte_back(memory, setup, home, files):
    install_clients()
    for name, text in files.items():
        put(name, text)
    before = snapshot()
    setup()
    assert [(client.wired, client.problem) for client in wiring.wired_clients(Home(home))] == [(True, None)] * 7
    wired = snapshot()
    assert all(not client.files for client in setup().clients)
    assert snapshot() == wired
    assert not files_holding(home, KEY)
    memory.call("uninstall")
    assert snapshot() == before


def test_what_was_there_stays_while_we_are_wired(setup):
    paths = {put(name, text): text for name, text in LIVED_IN.items()}
    setup()
    for path, text in paths.items():
        remaining = iter(path.read_bytes().decode())
        assert all(letter in remaining for letter in text), path
    assert hook_lines(".claude/settings.json", "PreToolUse")[0].startswith("audit")
    assert b"\n" not in (Path.home() / ".codex/hooks.json").read_bytes().replace(b"\r\n", b"")
    assert not (Path.home() / ".config/opencode/opencode.json").exists()


def test_each_client_gets_its_documented_format(setup):
    install_clients()
    setup()
    program = settings(".claude.json")["mcpServers"]["toldonce"]["command"]
    assert os.path.isabs(program)
    assert os.access(program, os.X_OK)
    plain, briefing = {"command": program, "args": ["mcp"]}, {"command": program, "args": ["mcp", "--brief"]}
    assert settings(".cursor/mcp.json") == {"mcpServers": {"toldonce": plain}}
    assert settings(".config/Claude/claude_desktop_config.json") == {"mcpServers": {"toldonce": briefing}}
    assert settings(".codeium/windsurf/mcp_config.json") == {"mcpServers": {"toldonce": briefing}}
    cursor = settings(".cursor/hooks.json")
    assert cursor["version"] == 1
    (handler,) = cursor["hooks"]["beforeShellExecution"]
    assert handler["command"].endswith(f" {program}-hook cursor || true; }}") and handler["timeout"] == 5
    assert settings(".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] == 5000
    assert settings(".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["timeout"] == 5


def test_it_says_what_the_user_must_still_do(setup, agent):
    install_clients(".claude", ".codex", ".codeium/windsurf")
    output = setup().render()
    assert "Claude Code: wired, unverified" in output
    assert "trust the hooks" in output
    assert ".windsurf/rules" in output
    assert "`remember`" in output
    agent.start()
    assert "Claude Code: already wired\n" in setup().render()


def test_a_client_is_installed_if_its_program_or_folder_is_there(memory, setup):
    assert "No agent was found" in setup().render()
    fake_program("gemini")
    install_clients(".codex")
    before = snapshot()
    assert [client.name for client in setup().clients] == ["codex", "gemini-cli"]
    memory.call("uninstall")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".claude/settings.json", '{\n"a":1,}', "line 2"),
        (".claude/settings.json", "[]", "should be an object"),
        (".claude/settings.json", '{"hooks": {"Stop": {}}}', '"hooks.Stop" should be a list'),
        (".claude/settings.json", '{"permissions": null}', '"permissions" should be an object'),
        (".claude.json", '{"a": 1} /* open', "line 1"),
        (".claude.json", '{"a":' * 50_000, "nested too deeply"),
        (".gemini/settings.json", "{}".encode("utf-16"), "UTF-8"),
        (".codex/config.toml", "a = 1\n[open", "config.toml cannot be parsed"),
        (".codex/config.toml", "mcp_servers = 3", "should be a table"),
        (".cursor/mcp.json/inside", "", "is not a file"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_config_that_cannot_be_understood_stops_everything(setup, home, name, content, cause):
    install_clients()
    put(name, content)
    before = snapshot()
    with pytest.raises(BadInput, match=cause):
        setup()
    assert snapshot() == before
    assert not (home / "setup.json").exists()


def test_one_client_can_be_wired_past_another_that_is_broken(memory, setup):
    install_clients()
    put(".gemini/settings.json", "{,")
    assert [client.name for client in setup(client=["Claude Code"]).clients] == ["claude-code"]
    assert [client.name for client in memory.call("uninstall").clients] == ["claude-code"]
    with pytest.raises(BadInput, match="There are: claude-code"):
        setup(client=["clod"])


def test_a_dry_run_shows_the_diff_and_print_the_lines_and_neither_changes_anything(toldonce, home):
    put(".claude/settings.json", f'{{\n  "key": "{KEY}",\n  "password": "hunter9hunter9"\n}}\n')
    before = snapshot()
    diff = toldonce("setup", "--dry-run").stdout
    assert '+  "hooks": {' in diff
    assert KEY not in diff
    assert "hunter9" not in diff
    assert "toldonce-hook claude-code || true" in toldonce("setup", "--print").stdout
    assert snapshot() == before
    assert not home.exists()
    put(".claude.json", "{,")
    assert ".claude.json is not valid JSON" in toldonce("setup", "--no-schedule", expect=2).stderr


def test_a_link_and_its_mode_are_kept(memory, setup):
    real = put("dotfiles/claude.json", "{}\n")
    real.chmod(0o664)
    install_clients(".claude")
    link = Path.home() / ".claude/settings.json"
    link.symlink_to(real)
    setup()
    assert link.is_symlink()
    assert "toldonce-hook" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o664
    memory.call("uninstall")
    assert link.read_text() == "{}\n"


def test_an_edit_by_the_client_in_the_meantime_is_kept(home):
    install_clients(".claude")
    put(".claude.json", '{"starts": 1}')
    planned = wiring.plan_wiring(Home(home), wiring.installed_clients(), None)
    put(".claude.json", '{"starts": 2}')
    wiring.apply_changes(Home(home), planned)
    assert settings(".claude.json")["starts"] == 2
    assert "toldonce" in settings(".claude.json")["mcpServers"]


def test_a_failed_write_takes_back_the_earlier_ones(setup, monkeypatch):
    for name, text in LIVED_IN.items():
        put(name, text)
    before, write = snapshot(), changes.write_whole

    def fill_up(path, *rest):
        if path.name == "config.toml":
            raise OSError(28, "No space left on device")
        write(path, *rest)

    monkeypatch.setattr(changes, "write_whole", fill_up)
    with pytest.raises(Unavailable, match="No space left"):
        setup()
    assert snapshot() == before


def test_old_entries_are_updated_in_place_and_the_users_own_keys_stay(setup):
    old, other = {"type": "command", "command": "/old/toldonce-hook codex"}, {"type": "command", "command": "ping"}
    groups = [{"hooks": [old]}, {"hooks": [other, old]}, {"hooks": [old]}]
    put(".codex/hooks.json", json.dumps({"hooks": {"Stop": groups, "Retired": [{"hooks": [old]}]}}))
    server = '[mcp_servers.toldonce]\ncommand = "/old/toldonce"\nstartup_timeout_sec = 9 # slow\n'
    config = put(".codex/config.toml", server + '[mcp_servers.toldonce.env]\nA = "b"\nTOLDONCE_HOME = "/old"\n')
    setup()
    first, second = hook_lines(".codex/hooks.json", "Stop")
    assert first.endswith("toldonce-hook codex || true")
    assert second == "ping"
    assert "Retired" not in settings(".codex/hooks.json")["hooks"]
    entry = tomllib.loads(config.read_text())["mcp_servers"]["toldonce"]
    assert (entry["command"] + "-hook", entry["env"]) == (first.split()[-4], {"A": "b"})
    assert "= 9 # slow" in config.read_text()


@pytest.mark.parametrize("text", ['mcp_servers = { db = { command = "db" } }\n', 'mcp_servers.db.command = "db"\n'])
def test_other_layouts_of_toml(memory, setup, text):
    config = put(".codex/config.toml", text)
    setup()
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["db", "toldonce"]
    memory.call("uninstall")
    assert tomllib.loads(config.read_text()) == tomllib.loads(text)


def test_uninstall_keeps_later_edits_even_without_its_record(memory, setup, home):
    install_clients(".claude", ".codex")
    setup()
    edited = settings(".claude/settings.json")
    edited["hooks"]["Stop"][0]["hooks"].append({"command": "ping"})
    put(".claude/settings.json", json.dumps(edited | {"model": "opus"}, indent=2))
    config = Path.home() / ".codex/config.toml"
    config.write_text(config.read_text() + "\n# about db\n[mcp_servers.db]\ncommand = 'db'\n")
    (home / "setup.json").unlink()
    memory.call("uninstall")
    assert settings(".claude/settings.json") == {"hooks": {"Stop": [{"hooks": [{"command": "ping"}]}]}, "model": "opus"}
    assert config.read_text().strip() == "# about db\n[mcp_servers.db]\ncommand = 'db'"


def test_a_record_with_keys_of_a_newer_version_still_gives_every_byte_back(memory, setup, home):
    put(".cursor/hooks.json", '{"hooks": {}}')
    before = snapshot()
    setup()
    state = settings(home / "setup.json")
    for record in state["files"].values():
        record["novelty"] = 1
    put(home / "setup.json", json.dumps(state))
    memory.call("uninstall")
    assert snapshot() == before


def test_the_clients_own_variables_are_followed_and_remembered(memory, setup, monkeypatch, user_home):
    places = {"CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "GEMINI_CLI_HOME": "c", "XDG_CONFIG_HOME": "d"}
    install_clients("a", "b", "c/.gemini", "d/opencode")
    before = snapshot()
    with monkeypatch.context() as patch:
        for variable, folder in places.items():
            patch.setenv(variable, str(user_home / folder))
        setup()
    for name in ("a/.claude", "a/settings", "b/hooks", "c/.gemini/settings", "d/opencode/opencode"):
        assert "toldonce" in (user_home / f"{name}.json").read_text()
    memory.call("uninstall")
    assert snapshot() == before


def test_one_repository_is_wired_from_any_of_its_folders_and_unwired_from_anywhere(home, project, tmp_path):
    install_clients()
    (project / "src").mkdir()
    outside, inside = snapshot(), snapshot(project)
    with Memory(home, project / "src") as memory:
        memory.call("setup", project=True)
    assert snapshot() == outside
    assert {".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".opencode"} < set(os.listdir(project))
    assert sum(client.wired for client in wiring.wired_clients(Home(home), project)) == 5
    with Memory(home, make_repository(tmp_path / "other")) as memory:
        assert not memory.call("uninstall", project=True).clients
        memory.call("uninstall")
    assert snapshot(project) == inside


def test_a_home_with_an_awkward_name_reaches_the_hook_through_the_shell(toldonce, project, tmp_path):
    toldonce.home = tmp_path / "it's $HOME; é"
    install_clients(".claude")
    toldonce.call("remember", **UV_RULE)
    toldonce("setup", "--no-schedule")
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(project), "tool_name": "Bash"}
    (line,) = hook_lines(".claude/settings.json", "PreToolUse")
    stdin = json.dumps(payload | {"tool_input": {"command": "pip install x"}})
    assert "[uv-not-pip]" in subprocess.run(line, shell=True, input=stdin, capture_output=True, text=True).stdout
    assert settings(".claude.json")["mcpServers"]["toldonce"]["env"] == {"TOLDONCE_HOME": str(toldonce.home)}


def test_a_model_that_cannot_be_fetched_is_only_a_warning(toldonce, tmp_path, monkeypatch):
    install_clients(".claude")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = toldonce.json("setup", "--no-schedule")
    assert "could not be fetched" in result["warnings"][0]
    assert result["clients"][0]["files"]


def test_the_memory_is_erased_only_on_request_and_nothing_else_with_it(toldonce, tmp_path):
    toldonce.home = tmp_path / "documents"
    toldonce.call("remember", **UV_RULE)
    for command in ("pause", "resume", "backup"):
        toldonce(command)
    (toldonce.home / KEY_FILE).touch()
    (toldonce.home / "thesis.txt").write_text("mine")
    toldonce("daemon", "start")
    assert "Stopped the daemon" in toldonce("uninstall").stdout
    toldonce("uninstall", "--erase", expect=2)
    toldonce("uninstall", "--erase", stdin="n\n")
    assert toldonce.call("read", name="uv-not-pip")
    assert "thesis.txt" in toldonce("uninstall", "--erase", "--yes").stdout
    assert os.listdir(toldonce.home) == ["thesis.txt"]
