"""The fixture that fails a test on a logged fault can itself fail."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TESTS = """
import pytest
from toldonce.delivery import ranking

def test_crash_in_this_process(agent, monkeypatch):
    monkeypatch.setattr(ranking, "rank", None)
    assert agent.prompt("add a dependency") == ""

def test_crash_in_a_hook_command(toldonce):
    assert toldonce("claude-code", stdin="{broken", program="toldonce-hook").stdout == ""

@pytest.mark.faults("TypeError")
def test_expected_crash(agent, monkeypatch):
    test_crash_in_this_process(agent, monkeypatch)
"""


@pytest.mark.faults("JSONDecodeError|TypeError")
def test_a_crash_cannot_pass_as_silence(tmp_path):
    (tmp_path / "test_silent.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-c", ROOT / "pyproject.toml", "-q", "-rE"]
    command += ["-p", "no:cacheprovider", "--basetemp", tmp_path / "inner", tmp_path / "test_silent.py"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    failed = [line.split("::")[1].split()[0] for line in printed.splitlines() if line.startswith("ERROR ")]
    assert failed == ["test_crash_in_this_process", "test_crash_in_a_hook_command"], printed
