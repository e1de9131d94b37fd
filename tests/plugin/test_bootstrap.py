"""The plugin's own files, run as a client runs them. `tests/real_clients/test_plugins.py` has the clients."""

import fcntl
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import anyio
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from scripts import plugin_files
from tests.real_clients.plugin_source import (
    ROOT,
    copy_checkout,
    data_folder,
    installation_ended,
    installers,
    is_alive,
    serving,
    wait_for,
    without_toldonce,
)
from toldonce.model import times

PLUGINS_KEY = "toldonce@toldonce:plugin.json#hooks[0]:pre_tool_use:0:0"


def run(mode, client="claude-code", *, root=ROOT, **payload):
    payload = {"session_id": "one", "cwd": os.getcwd(), "hook_event_name": "UserPromptSubmit", "prompt": "Hi"} | payload
    command = ["sh", root / "plugin/run", mode, client]
    done = subprocess.run(command, input=json.dumps(payload) + "\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


def is_held(session, client="claude-code"):
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "touch breach"}}
    return "no-breach" in str(run("hook", client, session_id=session, **call))


@pytest.fixture
def attached(toldonce, project, monkeypatch):
    monkeypatch.chdir(project)
    toldonce("remember", "rule", "Make no such file.", "--name", "no-breach", "--forbids", "touch breach", "--pinned")
    run("start")
    installation_ended()


@pytest.fixture
def installing(project, monkeypatch):
    """The test holds the installer's lock, and ends the installation with `plugin attach`."""
    monkeypatch.chdir(project)
    data_folder().mkdir(parents=True)
    with open(data_folder() / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def test_the_generated_files_are_current():
    stale = [path for path, text in plugin_files.files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `python -m scripts.plugin_files`."
    # With one, Claude Code would take no push that leaves it as it is.
    assert "version" not in json.loads((ROOT / ".claude-plugin/marketplace.json").read_text())["plugins"][0]


def test_news_joins_the_reply_once_and_the_plugin_yields_to_setup_only_while_that_can_run(attached, toldonce, project):
    first = run("prompt")
    assert "Memory is ready" in first["systemMessage"]
    assert "no-breach" in first["hookSpecificOutput"]["additionalContext"]
    assert "systemMessage" not in run("prompt") and run("start") == {} and not installers()

    toldonce("setup", "--project", "--client", "claude-code")
    assert not is_held("beside")
    assert is_held("another client", "codex")
    settings = project / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace("/toldonce-hook", "/gone/toldonce-hook"))
    assert is_held("from another machine")


def test_an_update_is_due_once_for_each_checkout_and_never_for_an_older_one(attached, tmp_path):
    other, log = copy_checkout(tmp_path / "other copy"), data_folder() / "install.log"

    def installs(root):
        log.write_text("")
        assert run("start", root=root) == {}
        return bool(installation_ended())

    assert not installs(other)
    (other / "src/toldonce/new.py").write_text("NEW = 1\n")
    assert [installs(root) for root in (other, ROOT, other)] == [True, False, False]
    (other / "src/toldonce/__init__.py").write_text('__version__ = "0.0.1"\n')
    assert not installs(other)


def test_one_installer_runs_and_a_killed_one_is_followed_by_another_that_says_why_it_fails(tmp_path, monkeypatch):
    asked, answer = threading.Event(), threading.Event()

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            answer.wait()
            self.send_error(404)

    without_toldonce(monkeypatch, tmp_path / "bin")
    with serving(Index) as url:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        secret = url.replace("://", "://jo:hunter2@")
        settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": secret, "UV_NO_CONFIG": "1"}
        for name, value in (settings | {"UV_DEFAULT_INDEX": secret, "UV_HTTP_TIMEOUT": "300"}).items():
            monkeypatch.setenv(name, value)
        try:
            assert "Installing in the background" in run("start")["systemMessage"]
            asked.wait()
            [first] = installers()
            assert "Installing in the background" in run("start", "codex")["systemMessage"]
            wait_for(lambda: installers() == [first])
            assert run("hook") == run("prompt") == {}
            for process in (family := [first, *first.children(recursive=True)]):
                process.kill()
            wait_for(lambda: not any(map(is_alive, family)))
        finally:
            answer.set()
        run("start")
        log = installation_ended()
    news = run("prompt")["systemMessage"]
    assert "could not be installed" in news and "next session tries again" in news
    assert "hunter2" not in log + news
    assert not is_held("off")


def test_with_no_python_it_says_so(tmp_path, monkeypatch):
    """The script's own well-known folders are pointed at nothing, since this machine may have a Python there."""
    script = (ROOT / "plugin/run").read_text().replace("/usr/local/bin", "/none").replace("/opt/homebrew", "/none")
    (tmp_path / "plugin").mkdir()
    (tmp_path / "plugin/run").write_text(script)
    for name in ("sh", "mkdir"):
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs Python 3.11 or later, or uv" in run("start", root=tmp_path)["systemMessage"]
    assert run("prompt", root=tmp_path) == run("hook", root=tmp_path) == {}


def test_codexs_server_installs_by_itself_and_says_that_the_hooks_need_trust(toldonce, project):
    toldonce("remember", "observation", "The sky is blue.")

    async def session():
        arguments = [str(ROOT / "plugin/run"), "mcp", "codex"]
        server = StdioServerParameters(command="sh", args=arguments, env=dict(os.environ), cwd=project)
        async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as client:
            await client.initialize()
            assert "recall" in [tool.name for tool in (await client.list_tools()).tools]
            installation_began = (data_folder() / "lock").exists()
            while (answer := await client.call_tool("recall", {"query": "sky"})).is_error:
                assert "being installed" in answer.content[0].text
                said.append(str(answer.content))
                await anyio.sleep(0.2)
            assert installation_began and "The sky is blue." in answer.content[0].text
            said.append(str(answer.content))

    said = []
    anyio.run(session)
    installation_ended()
    assert "".join(said).count("Hooks need review") == 1


def test_what_is_told_during_the_installation_is_saved_after_the_session_has_ended(installing, toldonce, tmp_path):
    plugin = shutil.copytree(ROOT / "plugin", tmp_path / "copy/plugin")
    server = plugin / "early_server.py"
    server.write_text(server.read_text().replace("_SECONDS = 50", "_SECONDS = 0"))
    rule = {"kind": "rule", "name": "no-breach", "text": "Make no such file.", "why": "It is reserved."}
    rule |= {"when": ["make a file", "add a marker"], "checks": [{"never_run": ["touch breach"]}]}
    calls = [{"name": "remember", "arguments": each} for each in (rule, {"kind": "no such kind", "text": "Hush."})]
    messages = [{"method": "initialize"}, *({"method": "tools/call", "params": call} for call in calls)]
    command = ["sh", plugin / "run", "mcp", "claude-code"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, start_new_session=True) as process:
        for number, message in enumerate(messages):
            print(json.dumps({"id": number, **message}), file=process.stdin, flush=True)
            assert ("This call is kept" in process.stdout.readline()) == bool(number)
        os.killpg(process.pid, 9)
    run("start")
    assert not any(file.stat().st_size for file in data_folder().iterdir() if file.is_file())

    toldonce("plugin", "attach")
    wait_for(lambda: not list(data_folder().glob("kept-*")))
    assert is_held("next")
    assert "was not saved" in run("prompt")["systemMessage"]
    assert "systemMessage" not in run("prompt")

    (data_folder() / "kept-before-a-restart").touch()
    run("start")
    assert "was not saved" in run("prompt")["systemMessage"]
    wait_for(lambda: not installers())


def test_a_pause_typed_during_the_installation_holds_from_then(installing, toldonce, runtime, project):
    assert (
        run("prompt", prompt='What is "prompt": "/toldonce:pause"?') == run("prompt", prompt="/toldonce:paused") == {}
    )
    assert "pause everywhere" in run("prompt", "codex", prompt="$toldonce:pause All")["systemMessage"]
    assert "has ended" in run("prompt", "gemini-cli", prompt="/toldonce:resume \nIts text.")["systemMessage"]
    assert "pause here" in run("prompt", prompt="/toldonce:pause for hush")["hookSpecificOutput"]["additionalContext"]
    said_at = times.now()
    assert b"hush" not in (data_folder() / "pauses").read_bytes()

    toldonce("plugin", "attach")
    store = runtime.store
    shop = store.projects.find(str(project))
    assert store.is_paused(shop) and not store.is_paused(None)
    assert [pause.began < said_at for pause in store.gate.pauses() if pause.project == shop.id] == [True]
    assert "Resumed shop" in run("prompt", prompt="/toldonce:resume")["systemMessage"]
    toldonce("plugin", "attach")
    assert not store.is_paused(store.projects.find(str(project)))
    assert said_at in store.gate.closed(shop)


def test_a_trusted_plugin_goes_on_until_codex_trusts_the_hooks_of_setup(attached, toldonce):
    toldonce("setup", "--no-schedule", "--client", "codex")
    folder = Path.home() / ".codex"
    for key, holds in ((PLUGINS_KEY, True), (f"{folder}/hooks.json:interrupt:0:0", False)):
        with open(folder / "config.toml", "a") as config:
            config.write(f'\n[hooks.state."{key}"]\ntrusted_hash = "sha256:0"\n')
        assert is_held(key, "codex") == holds


def test_an_old_python_and_a_uv_that_fetches_none_is_named_as_the_cause(tmp_path, monkeypatch):
    bootstrap = runpy.run_path(ROOT / "plugin/bootstrap.py")
    (tmp_path / "uv").write_text("#!/bin/sh\necho 'error: Failed to download: Connection refused'; exit 2\n")
    (tmp_path / "uv").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bootstrap["Installer"], "_pythons", lambda self: [])
    monkeypatch.setattr(shutil, "which", lambda name, path: str(tmp_path / "uv") if name == "uv" else None)
    assert "needs Python 3.11 or later, and uv could not fetch one" in bootstrap["wait_until_installed"]()


def test_claude_code_is_offered_no_second_set_of_tools(toldonce):
    toldonce("plugin", "attach")
    toldonce("setup", "--no-schedule", "--client", "claude-code")
    assert Path("~/.claude.json").expanduser().exists()
    assert run("mcp", id=1, method="tools/list")["result"] == {"tools": []}
    toldonce("uninstall")
    assert run("mcp", id=1, method="tools/list")["result"]["tools"]
