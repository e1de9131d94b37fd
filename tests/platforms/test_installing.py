"""The package as a user gets it: installed outside the checkout, with nothing of ours on the PATH but its commands."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.platforms.building import ROOT, copy_sources, uv
from tests.support import UV_RULE, Agent, git, make_repository
from toldonce.text.terms import terms

pytestmark = pytest.mark.timeout(900)
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
WORDS = "Generously retried migrations, утечек памяти, μεταναστεύσεις, المكتبات"
# Between them, these systems lack every library that has no wheel somewhere.
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64", "python_version": "3.15"}
WINDOWS_ON_ARM = {"sys_platform": "win32", "platform_machine": "ARM64", "python_version": "3.15"}


def put_first(folder, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *os.environ["PATH"].split(os.pathsep)[1:]]))


def test_as_a_tool_from_a_git_url_it_runs_the_demo_and_its_wired_hook_holds(toldonce, tmp_path, user_home, monkeypatch):
    source, tools = copy_sources(make_repository(tmp_path / "source")), tmp_path / "Jane Doe"
    git(source, "add", ".")
    git(source, "commit", "-q", "-m", "All")
    places = {"UV_TOOL_DIR": str(tools), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    uv("tool", "install", "--python", sys.executable, f"git+{source.as_uri()}", **places)
    put_first(tmp_path / "bin", monkeypatch)
    assert "held" in toldonce("demo").stdout.lower()

    (user_home / ".claude").mkdir()
    toldonce("setup", "--no-schedule", "--client", "claude-code")
    hooks = json.loads((user_home / ".claude/settings.json").read_bytes())["hooks"]
    assert "Jane Doe" in hooks["PreToolUse"][0]["hooks"][0]["command"]
    assert "its hook holds, its MCP server recalls" in toldonce("doctor").stdout


def test_from_a_wheel_with_the_fewest_and_oldest_libraries_the_rest_works(toldonce, tmp_path, project, monkeypatch):
    uv("build", "--python", sys.executable, copy_sources(tmp_path / "source"))  # an sdist, and the wheel from that
    (wheel,) = (tmp_path / "source/dist").glob("*.whl")
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    on_mac, on_windows = (
        {each.name: each for each in map(Requirement, wanted) if not each.marker or each.marker.evaluate(system)}
        for system in (INTEL_MAC, WINDOWS_ON_ARM)
    )
    assert not {"onnxruntime", "pyrage", "ast-grep-py", "PyStemmer"} & on_windows.keys()
    fewest = [str(each).partition(";")[0] for name, each in on_mac.items() if name in on_windows]
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--only-binary=:all:", *fewest)
    uv("pip", "install", "--python", venv, "--no-deps", wheel)
    put_first(venv / SCRIPTS, monkeypatch)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))

    assert "held" in toldonce("demo").stdout.lower()
    assert "onnxruntime, is not installed" in toldonce("setup", "--no-schedule", "--client", "claude-code").stdout
    assert not (tmp_path / "models").exists()
    toldonce.call("remember", **UV_RULE)
    assert "uv-not-pip" in toldonce("recall", "installing packages").stdout
    assert Agent(toldonce, project).is_held("pip install x")
    toldonce("sleep")
    assert "words and cues only. The embedding runtime" in " ".join(toldonce("status").stdout.split())
    assert "onnxruntime, is not installed" in toldonce("doctor").stdout
    assert "need pyrage" in toldonce("whoami", expect=1).stderr

    toldonce("export", tmp_path / "all.cbor")
    toldonce("import", ROOT / "tests/compatibility/files/archive-2.cbor")
    stems = f"from toldonce.text.terms import terms; print(ascii(terms({WORDS!a})))"
    assert subprocess.check_output([venv / SCRIPTS / "python", "-c", stems], text=True).strip() == ascii(terms(WORDS))
