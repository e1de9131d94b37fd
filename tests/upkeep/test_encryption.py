import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import UV_RULE, Agent, files_holding
from toldonce import Memory
from toldonce.backup import replacing
from toldonce.errors import BadInput, Unavailable
from toldonce.store.sqlite import cipher

WORD = "marzipan"
FACT = {"kind": "observation", "name": "fact", "text": f"The codename is {WORD}."}
# Dies at the nth time that a file takes another's place.
CRASH = """
import os, sys
from toldonce import Memory
left, replace = int(sys.argv[1]), os.replace
def dying(*paths):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    replace(*paths)
os.replace = dying
Memory().call("encryption", state="on", key_file=sys.argv[2])
"""


@pytest.fixture
def key_file(tmp_path):
    cipher.key_from.cache_clear()
    return tmp_path / "keys ?#%" / "key"


def test_on_and_off_under_a_running_daemon(home, project, toldonce, key_file):
    toldonce.call("remember", **FACT)
    toldonce.call("remember", **UV_RULE)
    toldonce("daemon", "start")
    Agent(toldonce, project).prompt(f"rename the {WORD} module")
    toldonce("backup")
    assert len(files_holding(home, WORD)) >= 4

    assert str(key_file) in toldonce("encryption", "on", "--key-file", key_file).stdout
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert toldonce.json("status")["daemon"]["pid"]
    agent = Agent(toldonce, project)
    agent.prompt(f"test the {WORD} module")
    assert agent.is_held("pip install httpx")
    toldonce("remember", "task", f"Announce {WORD}.")
    toldonce("backup")
    assert len(toldonce.json("recall", WORD)["hits"]) >= 2
    assert files_holding(home, WORD) == files_holding(home, key_file.read_text().strip()) == []

    assert "Encryption is off" in toldonce("encryption", "off").stdout
    key_file.unlink()
    assert len(toldonce.json("recall", WORD)["hits"]) >= 2


def test_the_keyring_is_found_again_in_a_stripped_environment(home, user_home, toldonce, monkeypatch):
    toldonce.call("remember", **FACT)
    assert "--key-file" in toldonce("encryption", "on", expect=2).stderr
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    with monkeypatch.context() as patched:
        patched.setenv("PYTHON_KEYRING_BACKEND", "keyring_file.Keyring")
        assert "keyring" in toldonce("encryption", "on").stdout
    assert files_holding(home, WORD) == []
    assert WORD in toldonce("read", "fact").stdout
    next(user_home.glob("keyring-*")).unlink()
    assert "no longer in the system keyring" in toldonce("read", "fact", expect=1).stderr


@pytest.mark.parametrize("step", [1, 4, 6, 7])
def test_a_crash_midway_leaves_the_old_files_or_the_new(home, project, memory, key_file, step):
    memory.remember(**FACT)
    memory.context()
    memory.close()
    assert subprocess.run([sys.executable, "-c", CRASH, str(step), key_file], cwd=project).returncode == 9
    assert memory.recall(query=WORD).hits[0].name == "fact"
    assert not (home / "swapping").exists()
    assert memory.call("encryption").on == (step > 4) == (not files_holding(home, WORD))


def test_it_refuses_while_another_program_has_the_store_open(home, project, memory, key_file, monkeypatch):
    monkeypatch.setattr(replacing, "_SECONDS_AN_ATTEMPT", 0.01)
    memory.remember(**FACT)
    with Memory(home=home, project=project) as other, pytest.raises(Unavailable, match="Another process"):
        other.call("encryption", state="on", key_file=key_file)
    memory.revise(name="fact", why="still writable")
    assert not memory.call("encryption").on


def test_a_missing_wrong_or_moved_key(home, memory, key_file, tmp_path):
    memory.remember(**FACT)
    memory.call("encryption", state="on", key_file=key_file)
    before, moved = (home / "memory.db").read_bytes(), key_file.rename(tmp_path / "moved")
    cipher.key_from.cache_clear()
    with pytest.raises(Unavailable, match="cannot be read"):
        memory.list()
    key_file.write_text(os.urandom(20).hex())
    with pytest.raises(Unavailable, match="another key"):
        memory.list()
    assert (home / "memory.db").read_bytes() == before
    moved.write_bytes(b"\xef\xbb\xbf" + moved.read_bytes().strip() + b"\r\n\r\n")
    assert memory.call("encryption", state="on", key_file=moved).files == []
    assert WORD in memory.read(name="fact").entry.text


@pytest.mark.parametrize("content", [b"secret", b"x" * 5000])
def test_a_file_that_is_no_key_changes_nothing(memory, tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(BadInput, match="key"):
        memory.call("encryption", state="on", key_file=tmp_path / "key")
    assert not memory.call("encryption").on


def test_backups_outlive_a_change_of_key(home, project, memory, key_file, tmp_path):
    memory.remember(**FACT)
    plain = memory.call("backup", path=tmp_path).path
    memory.call("encryption", state="on", key_file=key_file)
    sealed = memory.call("backup", path=tmp_path).path
    assert WORD.encode() not in sealed.read_bytes()
    memory.call("encryption", state="on", key_file=tmp_path / "second")
    for backup in (plain, sealed):
        memory.forget(name="fact")
        memory.call("restore", path=backup)
        assert memory.recall(query=WORD).hits[0].status == "active"
        assert files_holding(home, WORD) == []
    with Memory(home=tmp_path / "elsewhere", project=project) as other:
        with pytest.raises(BadInput, match="--key-file"):
            other.call("restore", path=sealed)
        assert other.call("restore", path=sealed, key_file=key_file).entries == 1
