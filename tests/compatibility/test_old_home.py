"""All else that a release kept in the home still opens: settings, keys, the index, backups and experiments."""

import json

import pytest

from tests.compatibility.agents import ClaudeCode
from tests.compatibility.checks import assert_history, assert_written_entries
from tests.compatibility.story import CORRECTION, PASSPHRASE
from tests.compatibility.user import request


@pytest.fixture
def old(user_of):
    return user_of("home")


def test_the_store_is_searched_by_words_cues_and_meaning(old):
    with old.memory() as memory:
        assert_written_entries(memory)
        assert_history(memory)
        assert memory.recall("TLS downtime").hits[0].name == "outage"
        assert memory.recall("pip for dependencies", kind="turn").hits[0].text == CORRECTION
        assert "cart.py" in memory.read("totals").entry.stale
    assert "[totals]" in old.run("toldonce", "prime", "--file", "cart.py").stdout


def test_the_settings_apply(old):
    old.run("toldonce", "revise", "british", "--pinned", expect=2)
    old.start_daemon()
    assert not ClaudeCode(old, "with-settings").is_held("pip install httpx")
    (old.home / "config.toml").unlink()
    old.run("toldonce", "revise", "british", "--pinned")
    assert ClaudeCode(old, "without").is_held("pip install httpx")


def test_the_token_and_the_password_let_their_owner_in(old):
    token = (old.home / "token").read_text()
    url = old.start_daemon()
    answer = request("POST", f"{url}/memory/read?project=shop", token, json={"name": "kafka"})
    assert answer.json()["entry"]["why"] == "Redis lost jobs"
    for password, is_let_in in (("not the password", False), (PASSPHRASE, True)):
        answer = request("POST", f"{url}/ui/enter", data={"password": password}, headers={"Origin": url})
        assert ("set-cookie" in answer.headers) == is_let_in


def test_the_inbox_and_dropped_logs_are_read_and_no_turn_twice(old):
    old.write(".toldonce/config.toml", "[ingest]\nkeep_days = 0\n")  # or the turns are dropped once they are old
    old.toldonce("ingest")
    old.toldonce("ingest", old.root / "transcripts")
    with old.memory() as memory:
        turns = [hit.text for hit in memory.recall(kind="turn", k=50).hits]
        assert (turns.count("The coupon expired on Friday."), turns.count(CORRECTION)) == (1, 1)
        assert any("timeout waiting for lock" in entry.text for entry in memory.list(kind="failure").entries)


def test_a_backup_is_restored(old, user):
    (backup,) = (old.home / "backups").iterdir()
    user.toldonce("restore", backup)
    with user.memory() as memory:
        assert_written_entries(memory)
        assert_history(memory)
        assert memory.whoami().name == "owner"


def test_an_experiment_keeps_its_figures_and_gives_pairs(old):
    then, (now,) = json.loads((old.root / "experiment.json").read_text()), old.toldonce("experiment", "runs")["runs"]
    assert now["run"] == then["run"]
    for old_arm, arm in zip(then["arms"], now["arms"], strict=True):
        assert (arm["condition"], arm["trials"]) == (old_arm["condition"], old_arm["trials"])
        assert arm["rates"]["hands back"]["value"] == old_arm["rates"]["hands back"]["value"]
    # The scripted model ran one command in all ten cases, and it does the step of only one.
    assert old.toldonce("experiment", "pairs")["pairs"] == 1


def test_an_encrypted_store_opens_with_its_key_alone(user_of):
    old = user_of("encrypted")
    with old.memory() as memory:
        assert_written_entries(memory)
        assert_history(memory)
    (old.root / "present.key").unlink()
    assert "encrypted" in old.run("toldonce", "read", "kafka", expect=1).stderr


def test_a_former_key_is_still_tried_on_a_backup(user_of, user):
    old = user_of("encrypted")
    user.toldonce("remember", "observation", "From before the key was changed.", "--name", "earlier")
    user.toldonce("encryption", "on", "--key-file", old.root / "former.key")
    user.toldonce("backup", user.root / "earlier.db")
    old.toldonce("restore", user.root / "earlier.db")
    assert old.toldonce("read", "earlier")["entry"]["text"] == "From before the key was changed."
