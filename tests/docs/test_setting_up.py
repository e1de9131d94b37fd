"""The examples that wire agents, run the demo and open the web UI."""

import socket
import sys

import pytest

from tests.compatibility.checks import wait_for
from tests.compatibility.story import PASSPHRASE
from tests.compatibility.user import request


def test_setup_and_uninstall(reader):
    settings = reader.write(".claude/settings.json", "{}\n")
    assert "toldonce-hook" in reader.asks("toldonce setup --dry-run")["text"]
    assert "toldonce-hook" in reader.types("toldonce setup --print")
    assert settings.read_text() == "{}\n"
    reader.asks("toldonce setup")
    assert "toldonce-hook" in settings.read_text()
    assert "already wired" in reader.types(".venv/bin/toldonce setup", {".venv/bin": reader.programs})
    reader.asks("toldonce setup --no-schedule")
    assert "its hook holds" in str(reader.asks("toldonce doctor"))
    reader.asks("toldonce setup --project")
    reader.asks("toldonce setup --client codex")
    wired = [reader.folder / ".mcp.json", reader.root / ".codex/hooks.json"]
    assert all(file.exists() for file in wired)
    reader.asks("toldonce uninstall")
    assert (settings.read_text(), any(file.exists() for file in wired)) == ("{}\n", False)
    reader.toldonce("remember", "observation", "To be erased.")
    reader.asks("toldonce doctor --repair")
    reader.asks("toldonce uninstall --erase", stdin="y\n")
    assert not reader.home.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for systemd")
def test_the_service(reader):
    reader.stand_in("systemctl")
    unit = reader.root / ".config/systemd/user/toldonce.service"
    reader.asks("toldonce service install")
    assert "daemon run" in unit.read_text()
    reader.asks("toldonce service remove")
    assert not unit.exists()


def test_the_demo_and_completion(reader):
    reader.environment["TMPDIR"] = str(reader.root)
    assert "toldonce  Held:" in reader.types("toldonce demo")
    assert "toldonce" in reader.types('eval "$(toldonce completion bash)"', more="; complete -p toldonce")
    assert reader.types("toldonce completion zsh").startswith("#compdef toldonce")
    assert "toldonce" in reader.types("toldonce completion SHELL", SHELL="tcsh")


def test_the_web_ui(reader):
    link = reader.asks("toldonce ui --no-browser")["url"]
    entered = request("GET", link, follow_redirects=True)
    assert entered.status_code == 200 and any("set-cookie" in step.headers for step in entered.history)
    reader.types("toldonce ui password", stdin=f"{PASSPHRASE}\n")
    reader.stand_in("browser", 'echo "$1" > "$HOME/opened"')
    reader.environment["BROWSER"] = "browser"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for text in reader.copies("toml", "[web]", {"0.0.0.0": "127.0.0.1", "7413": port}):
        reader.write(".toldonce/config.toml", text)
        assert "also listens" in reader.types("toldonce ui", more="2>&1")
    wait_for(reader, (reader.root / "opened").exists)
    (reader.home / "config.toml").unlink()
    assert "no password" in reader.types("toldonce ui password --remove")
