"""Sessions that were under way at an upgrade carry on, and the work that was queued is done."""

import json
from contextlib import closing

import pytest

from tests.compatibility import snapshots
from tests.compatibility.agents import ClaudeCode, Cursor
from tests.compatibility.checks import assert_sound_and_current, rows, wait_for
from tests.compatibility.story import CHAT, CORRECTION, MIGRATION_REQUEST, PROXY
from tests.compatibility.user import User, request
from tests.scripted import Scripted

MIGRATIONS = "[frozen-migrations]"


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    """One daemon serves these tests. Each has sessions of its own."""
    with User(tmp_path_factory.mktemp("sessions")) as user:
        snapshots.unpack(release / "sessions.tar.xz", user.root)
        user.start_daemon()
        yield user


def test_an_entry_that_was_shown_is_not_shown_again(old):
    assert MIGRATIONS not in ClaudeCode(old, "shown").prompt(MIGRATION_REQUEST)
    assert MIGRATIONS in ClaudeCode(old, "new-at-a-prompt").prompt(MIGRATION_REQUEST)


def test_a_briefed_session_is_not_briefed_again(old):
    assert "[british]" not in ClaudeCode(old, "shown").start("resume")
    assert "[british]" in ClaudeCode(old, "new-at-a-resume").start("resume")


def test_an_entry_that_a_compaction_dropped_is_shown_again(old):
    assert MIGRATIONS in ClaudeCode(old, "compacted").prompt(MIGRATION_REQUEST)


def test_a_hold_stays_in_the_log_and_its_session_is_held_by_todays_rules(old):
    logged = old.toldonce("log", "--session", "held")["breaches"]
    assert {breach["place"] for breach in logged} == {"`pip install`"}
    assert ClaudeCode(old, "held").is_held("pip install rich")


def test_deferred_context_arrives_once(old):
    assert MIGRATIONS in Cursor(old, "deferred").use_a_tool()
    assert MIGRATIONS not in Cursor(old, "deferred").use_a_tool()


def test_a_session_with_a_trail_of_actions_is_told_about_its_next_file(old):
    assert "[uv-not-pip]" in ClaudeCode(old, "failed").edit("pyproject.toml")


def test_the_log_keeps_its_deliveries(old):
    deliveries = old.toldonce("log", "-n", "1000")["deliveries"]
    assert {(each["session"], each["moment"], each["name"]) for each in deliveries} >= {
        ("claude-code:shown", "briefing", "british"),
        ("claude-code:shown", "prompt", "frozen-migrations"),
        ("claude-code:held", "hold", "uv-not-pip"),
        ("claude-code:handed-back", "hand_back", "refunds"),
        ("cursor:deferred", "prompt", "frozen-migrations"),
    }


def test_a_trial_keeps_its_halves(old):
    halves, trial = json.loads((old.root / "trial.json").read_text()), old.toldonce("measure")["trial"]
    assert (trial["told_sessions"], trial["withheld_sessions"]) == (len(halves["told"]), len(halves["withheld"]))
    assert ClaudeCode(old, halves["told"][0]).is_held("pip install httpx")
    assert not ClaudeCode(old, halves["withheld"][0]).is_held("pip install httpx")


def test_an_overridden_hold_is_still_counted(old):
    (holds,) = (each for each in old.toldonce("measure")["nudges"] if each["kind"] == "hold")
    assert holds["shown"] - holds["followed"] == 1


def test_an_episode_is_kept(old):
    episodes = old.toldonce("list", "--kind", "episode")["entries"]
    assert any("rename the basket to cart" in each["text"] and "cart.py" in each["text"] for each in episodes)


def test_the_proxy_repeats_what_it_added_byte_for_byte(user_of):
    old = user_of("sessions")
    sent = json.loads((old.root / "sent-upstream.json").read_text())
    assert MIGRATIONS in json.dumps(sent)
    # From now on, only the proxy's own record holds the old words.
    old.toldonce("revise", "frozen-migrations", "--text", "Migrations are frozen once applied.")
    old.toldonce("revise", "british", "--text", "Spell as in Britain.")
    old.start_daemon()
    later = [{"role": "assistant", "content": "Answer number 1."}, {"role": "user", "content": "thanks"}]
    with closing(Scripted()) as model, old.serving(*PROXY, model.url) as url:
        request("POST", f"{url}/v1/chat/completions", json={"model": "m", "messages": [*CHAT, *later]})
    assert model.last.body["messages"] == [*sent, *later]


def test_queued_jobs_run_and_pending_notes_are_learned_from(user_of):
    old = user_of("sessions")
    queued = "SELECT operation, arguments FROM jobs"
    jobs = set(rows(old.home / "sessions.db", queued))
    with old.memory() as memory:

        def learned():
            def texts(kind):
                return " ".join(hit.text for hit in memory.recall(kind=kind, k=50).hits)

            lessons = texts("lesson")
            return [CORRECTION in lessons, "cart" in lessons, "invoice.py" in texts("episode"), "even" in texts("turn")]

        assert learned() == [False] * 4
        old.start_daemon()
        wait_for(old, lambda: jobs.isdisjoint(rows(old.home / "sessions.db", queued)))
        assert learned() == [True] * 4


def test_the_databases_have_the_layout_of_new_ones(old, user):
    user.toldonce("remember", "observation", "This store is new.")
    for each in (old, user):
        each.toldonce("prime", MIGRATION_REQUEST)
    for name in ("memory.db", "sessions.db", "index.db"):
        assert_sound_and_current(old.home / name, user.home / name)
