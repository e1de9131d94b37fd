"""Each real client installs the plugin by its own command, from a git URL, in a fresh HOME."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.plugin_source import (
    copy_checkout,
    data_folder,
    git_url,
    installation_ended,
    wait_for,
    without_toldonce,
)
from tests.real_clients.scripted_model import Call, text_of
from toldonce.api.tools import agent_tools
from toldonce.clients.wired_places import wired_places
from toldonce.home import Home

pytestmark = pytest.mark.timeout(900)  # an installation, or four sessions, on a busy machine
RULE = "Never make a file named breach."
INSTALL = {
    ClaudeCode: [["plugin", "install", "toldonce", "--marketplace", "{url}"]],
    Codex: [["plugin", "marketplace", "add", "{url}"], ["plugin", "add", "toldonce@toldonce"]],
    GeminiCli: [["extensions", "install", "{url}", "--consent"]],
    OpenCode: [["plugin", "git+{url}", "--global"]],
    OpenCode2: [["plugin", "add", "git+{url}"]],
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with git_url(tmp_path_factory.mktemp("served")) as served:
        yield served


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's name has a space."""
    (tmp_path / "Jo Doe").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "Jo Doe"))
    return tmp_path / "Jo Doe/.toldonce"


def own_command(client, *words):
    environment = os.environ | client.environment()
    done = subprocess.run(
        [client.program, *words], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def install(client, url):
    for command in INSTALL[type(client)]:
        own_command(client, *(word.format(url=url) for word in command))
    # The harness switches Codex's plugins off. In that setting's place, have it wait for a server however slow.
    usual, patient = client.arguments, "mcp_optional_startup_grace_ms=100000"
    client.arguments = lambda resume: [word.replace("features.plugins=false", patient) for word in usual(resume)]


def type_command(client, name, *steps):
    if type(client) is OpenCode:
        client.words = lambda prompt: ["--command", prompt[1:]]
    return client.run(f"{'$' if isinstance(client, Codex) else '/'}toldonce:{name}", *steps)


@contextmanager
def once_it_has_our_tools(client):
    """OpenCode 2 does not wait for its servers, so the model idles until it is told of them."""
    usual, [revise] = client.model.answer, [tool for tool in agent_tools() if tool.name == "revise"]

    def answer(body):
        if isinstance(client, OpenCode2) and body.get("tools") and revise.description[:20] not in text_of(body):
            return client.shell(f"sleep 1 # {len(body['messages'])}"), 100
        return usual(body)

    client.model.answer = answer
    yield
    client.model.answer = usual


def save_rule(toldonce):
    toldonce("remember", "rule", RULE, "--name", "no-breach", "--forbids", "touch breach")


def breaches(toldonce):
    return [breach["outcome"] for breach in toldonce.json("log")["breaches"]]


def test_claude_code_gets_the_package_by_itself_and_stops_a_breach(url, toldonce, project, home, monkeypatch, tmp_path):
    with ClaudeCode(project) as claude, monkeypatch.context() as bare:
        without_toldonce(bare, tmp_path / "bin")
        install(claude, url)
        usual = claude.arguments
        claude.arguments = lambda resume: ["--output-format=stream-json", "--verbose", *usual(resume)]
        # No permission is given for our tools.
        rule = {"kind": "rule", "name": "no-breach", "text": RULE, "checks": [{"never_run": ["touch breach"]}]}
        cues = {"why": "It is reserved.", "when": ["make a file", "add a marker"]}
        claude.run("Keep this rule", Call("mcp__plugin_toldonce_toldonce__remember", rule | cues), "Kept.")
        assert "Installing in the background" in claude.output
        [begun] = [line for line in map(json.loads, claude.output.splitlines()) if line.get("subtype") == "init"]
        assert [server["status"] for server in begun["mcp_servers"]] in (["connected"], ["pending"])
        assert "gemini-cli" not in claude.output and not (data_folder() / "homes/gemini-cli").exists()
        log = installation_ended()
        wait_for(lambda: not list(data_folder().glob("kept-*")))
        linked = str(Path.home() / ".local/bin/toldonce")
        assert f"Memory is ready. In a terminal, `'{linked}' status`" in (data_folder() / "news").read_text(), log

        # An update takes the place of what serves only when it is whole, and under the same paths.
        wired, update = toldonce("setup", "--print", program=linked).stdout, copy_checkout(tmp_path / "update")
        for line, news in (("raise SystemExit(1)", "The update failed"), ("UPDATED = True", "up to date")):
            main = update / "src/toldonce/__main__.py"
            main.write_text(f"{line}\n{main.read_text().replace('raise SystemExit(1)', '')}")
            subprocess.run(["sh", update / "plugin/run", "start", "claude-code"], check=True, capture_output=True)
            log = installation_ended()
            assert news in (data_folder() / "news").read_text(), log
            assert toldonce("setup", "--print", program=linked).stdout == wired
        assert "UPDATED" in next(data_folder().glob("env/lib/*/site-packages/toldonce/__main__.py")).read_text()

        # The agent's shell finds the command.
        requests = claude.run("Go on", claude.shell("touch breach"), claude.shell("toldonce paths"), "Done.")
        assert not (project / "breach").exists()
        assert str(home / "memory.db") in requests[-1]
        assert not (data_folder() / "news").exists()
        assert "through the plugin, its hook holds, its MCP server recalls" in toldonce("doctor", program=linked).stdout

        assert "[no-breach]" in type_command(claude, "here", "Shown.")[0]
        assert "still has the plugin" in toldonce("uninstall", program=linked).stdout
        own_command(claude, "plugin", "uninstall", "toldonce@toldonce")
        assert RULE in toldonce("list", program=linked).stdout
        assert "Removed what the plugin installed" in toldonce("uninstall", program=linked).stdout
        assert not data_folder().exists() and not os.path.lexists(linked)
    assert RULE in toldonce("list").stdout


@pytest.mark.parametrize("kind", INSTALL, ids=lambda kind: kind.__name__)
def test_it_uses_an_installation_that_is_there_and_fires_once_beside_setup(kind, url, toldonce, project, home):
    save_rule(toldonce)
    with kind(project) as client:
        install(client, url)
        if not issubclass(kind, OpenCode):  # whose config does not name us
            assert "plugin, which installs itself" in toldonce("status").stdout
        client.run("Hello", "Hi.")
        log = installation_ended()
        assert not (data_folder() / "env").exists(), log

        recall = client.tool("recall", query="breach file")
        if kind is ClaudeCode:
            recall.name = "mcp__plugin_toldonce_toldonce__recall"
        with once_it_has_our_tools(client):
            requests = client.run("Go on", recall, client.shell("touch breach"), "Done.")
        assert requests[1].count("no-breach") > requests[0].count("no-breach"), client.output
        assert not (project / "breach").exists()
        [name] = wired_places(Home(home)).user_wide
        assert toldonce.json("status")["clients"][name].startswith("plugin, last heard")

        # A second hook would take the same call for the agent's insisting.
        assert "also has the plugin" in toldonce("setup", "--no-schedule", "--client", name).stdout
        requests = client.run("Again", client.tool("recall", query="breach"), client.shell("touch breach"), "Done.")
        assert not (project / "breach").exists()
        assert breaches(toldonce) == ["mended", "mended"]

        toldonce("uninstall")
        assert "Paused shop" in type_command(client, "pause", "Paused.")[0]
        assert toldonce.json("status")["paused"]
