"""A step is known again under any redactor, a purged one stays out, and a chat without an id is known whole."""

import hashlib
import json
import re

import pytest

from tests.ingest.transcripts import Claude, chat, ingest_chats, turns_of, write_lines
from tests.support import files_holding
from toldonce.history import identity, turns
from toldonce.history.turns import Turns
from toldonce.ingest.reading import Ingest
from toldonce.model import times
from toldonce.model.conversation import Turn
from toldonce.store.tombstones import add_tombstone, tombstones_with_prefix

SAID = "Log in as heron with plum7kettle, then tell me."
REDACTORS = {
    "finds nothing": None,
    "finds the password": "plum7kettle",
    "finds more": "heron with plum7kettle",
    "finds something else": "heron",
}


@pytest.fixture
def use_redactor(monkeypatch):
    def use(name):
        def redact(text):
            return re.sub(REDACTORS[name], "[REDACTED:secret]", text) if REDACTORS[name] else text

        monkeypatch.setattr(identity, "redact", redact)
        monkeypatch.setattr(turns, "redact", redact)

    return use


@pytest.fixture(params=["transcript", "named chat", "unnamed chat", "secret in the id"])
def read_again(request, memory, user_home, project, tmp_path):
    session = Claude(project).user("Hello.").agent("Yes?").user(SAID).runs(f"echo {SAID}").agent("Done.")
    session.save(user_home) if request.param == "transcript" else None
    name = {"named chat": "c1", "secret in the id": "plum7kettle"}.get(request.param)
    log = chat("Hello.", "Yes?", SAID, "Done.", id=name)
    if request.param == "transcript":
        return lambda: memory.call("ingest", again=True).new
    return lambda: ingest_chats(memory, tmp_path, log, again=True).new


def turn_number(memory, words):
    return next(int(hit.name[5:]) for hit in memory.recall(kind="turn", k=100).hits if words in hit.text)


@pytest.mark.parametrize("first", ["finds nothing", "finds the password"])
def test_another_redactor_doubles_nothing(read_again, use_redactor, first):
    use_redactor(first)
    assert read_again()["human turn"] == 2
    for name in REDACTORS:
        use_redactor(name)
        assert read_again() == {}


@pytest.mark.parametrize("first", ["finds nothing", "finds the password"])
def test_a_purged_step_stays_out_under_any_redactor(memory, runtime, home, read_again, use_redactor, first):
    use_redactor(first)
    read_again()
    Turns(runtime.store.db).purge_steps([turn_number(memory, "Log in")])
    for name in REDACTORS:
        use_redactor(name)
        assert read_again() == {}
    assert turns_of(memory) == ["Hello.", "Yes?", "Done."]


def test_a_purged_conversation_stays_out_under_any_redactor(memory, runtime, read_again, use_redactor):
    use_redactor("finds the password")
    read_again()
    memory.call("purge", conversation=Turns(runtime.store.db).conversations(None)[0].id, yes=True)
    for name in REDACTORS:
        use_redactor(name)
        assert read_again() == {}


def test_an_event_is_taken_once_under_any_redactor(memory, tmp_path, use_redactor):
    path = write_lines(tmp_path / "events.jsonl", [{"text": SAID}] * 2)
    use_redactor("finds the password")
    assert memory.call("ingest", events=[path]).new["event"] == 2
    use_redactor("finds nothing")
    assert "event" not in memory.call("ingest", events=[path]).new


def test_nothing_that_is_stored_depends_on_a_masked_secret(memory, runtime, tmp_path):
    def stored_for(password):
        with pytest.raises(InterruptedError), runtime.store.transaction():
            run = Ingest(runtime, lambda *_: None)
            log = write_lines(tmp_path / "log.json", [chat(f"Use DB_PASSWORD={password} there.", "Fine.")])
            run.read_chat_log(log, here)
            rows = runtime.store.db.rows(
                "SELECT id, fingerprint, mark FROM conversations c, steps WHERE c.number = conversation"
            )
            raise InterruptedError
        return rows

    here = runtime.store.projects.create("shop")
    assert len(stored_for("hunter9x")) == 2
    assert stored_for("hunter9x") == stored_for("plum7kettle99")


def test_the_hash_of_a_step_is_the_released_one():
    content = json.dumps(["human", "Hello.", "", None]).encode()
    released = (int.from_bytes(hashlib.blake2b(content, digest_size=8).digest()) + 1) % 2**63
    assert next(identity.hashed([Turn(index=3, role="human", text="Hello.")])).hash == released


def test_a_long_turn_with_a_secret_is_known_again(memory, tmp_path, use_redactor):
    log = chat(f"{SAID} {'and so on ' * identity.TURN_CHARACTERS} {SAID}", id="long")
    for name in ("finds more", "finds nothing", "finds the password"):
        use_redactor(name)
        ingest_chats(memory, tmp_path, log)
    assert len(turns_of(memory)) == 1


def test_a_purged_step_leaves_no_word_and_its_conversation_goes_on(memory, runtime, home, tmp_path):
    said = ["Hello.", "Yes?", "The zanzibar account is overdrawn.", "I see."]
    ingest_chats(memory, tmp_path, chat(*said, id="c", started="2026-03-01"))
    Turns(runtime.store.db).purge_steps([turn_number(memory, "zanzibar")])
    runtime.store.db.erase_traces()
    ingest_chats(memory, tmp_path, chat(*said, "Sum up.", "Zanzibar is in debt.", "Bye.", id="c", started="2026-03-01"))
    assert turns_of(memory) == ["Hello.", "Yes?", "I see.", "Sum up.", "Bye."]
    assert files_holding(home, "anzibar") == []


def test_tombstones_from_elsewhere_delete_what_they_name(memory, runtime, tmp_path):
    ingest_chats(memory, tmp_path, chat("One.", "Two.", "Three.", id="a"), chat("Four.", id="b"), chat("Five.", id="c"))
    db, stored = runtime.store.db, Turns(runtime.store.db)
    with pytest.raises(InterruptedError), db.transaction():
        stored.purge_steps([int(stored.entries(None)[-1].name[5:])])
        stored.purge("b")
        tombstones = tombstones_with_prefix(db, "")
        raise InterruptedError
    for name in tombstones:
        add_tombstone(db, name)
    stored.drop_purged()
    assert turns_of(memory) == ["Two.", "Three.", "Five."]


def test_chats_that_open_alike_are_apart_and_are_purged_apart(memory, runtime, tmp_path):
    first, second, third = (chat("Hi.", "Hello.", f"My {what} is late.") for what in ("order", "refund", "invoice"))
    ingest_chats(memory, tmp_path, chat("Hi.", "Hello."))
    for log in (first, second):
        ingest_chats(memory, tmp_path, log)
    assert len(Turns(runtime.store.db).conversations(None)) == 2
    memory.call(
        "purge", conversation=memory.recall(query="order", kind="turn").hits[0].source["conversation"], yes=True
    )
    first["messages"].append({"role": "assistant", "content": "Sorry."})
    ingest_chats(memory, tmp_path, first, second, third)
    assert turns_of(memory) == ["Hi.", "Hello.", "My refund is late.", "Hi.", "Hello.", "My invoice is late."]


def test_equal_chats_of_one_file_stay_two_in_any_order(memory, tmp_path):
    logs = [chat("Hi.", "Hello."), chat("Hi.", "Hello."), chat("Hi.", "Hello.", "Bye.")]
    assert ingest_chats(memory, tmp_path, *logs).new["conversation"] == 3
    assert ingest_chats(memory, tmp_path, *reversed(logs)).new == {}


def test_conversations_are_kept_whatever_the_clock_says(memory, user_home, project, monkeypatch):
    Claude(project).user("Keep me.").save(user_home)
    memory.call("ingest")
    later = times.shifted(times.now(), days=1100)
    monkeypatch.setattr(times, "now", lambda: later)
    memory.call("sleep")
    assert turns_of(memory) == ["Keep me."]


def test_what_a_wrong_clock_dropped_is_told_and_can_be_read_again(memory, home, user_home, project, monkeypatch):
    Claude(project).user("Keep me.").save(user_home)
    memory.call("ingest")
    (home / "config.toml").write_text("[ingest]\nkeep_days = 730\n")
    later = times.shifted(times.now(), days=1100)
    with monkeypatch.context() as patch:
        patch.setattr(times, "now", lambda: later)
        assert "Dropped the turns of 1 conversation" in memory.call("sleep").render()
    assert turns_of(memory) == []
    memory.call("ingest", again=True)
    assert turns_of(memory) == ["Keep me."]
