import json

import pytest

from tests.clients.machine import bare_path
from tests.ingest.transcripts import (
    Claude,
    chat,
    codex_item,
    codex_meta,
    gemini_header,
    gemini_message,
    ingest_chats,
    turns_of,
    write_lines,
)
from tests.support import UV_RULE, files_holding, make_repository
from toldonce import Memory
from toldonce.clients.transcripts.chat import steps_of
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import Refused
from toldonce.history.index import TurnIndex
from toldonce.history.turns import Turns
from toldonce.ingest import operations as ingesting
from toldonce.ingest import record as recording
from toldonce.ingest.reading import ingest_all
from toldonce.ingest.rejected import rejected_lines
from toldonce.model import times
from toldonce.model.conversation import Conversation


def test_each_clients_transcripts_land_in_their_own_project(memory, home, user_home, project, tmp_path):
    other = make_repository(tmp_path / "blog")
    (project / "src").mkdir()
    Claude(project / "src").user("From Claude.").save(user_home)
    message = codex_item("UserMessage", content=[{"text": "From Codex."}])
    write_lines(user_home / ".codex/sessions/2026/03/01/rollout-1.jsonl", [codex_meta(other), message])
    gemini = user_home / ".gemini/tmp/blog"
    write_lines(gemini / "chats/session-1.jsonl", [gemini_header(), gemini_message(1, "user", "From Gemini.")])
    assert "no project is known" in memory.call("ingest").render()
    (gemini / ".project_root").write_text(str(other))
    assert memory.call("ingest").new == {"conversation": 1, "human turn": 1}
    assert turns_of(memory) == ["From Claude."]
    with Memory(home=home, project=other) as blog:
        assert sorted(turns_of(blog)) == ["From Codex.", "From Gemini."]


def test_a_named_file_from_another_machine_lands_here(memory, tmp_path):
    path = Claude("/Users/someone/shop").user("From afar.").save(tmp_path)
    memory.call("ingest", paths=[path.parent])
    assert turns_of(memory) == ["From afar."]


def test_a_growing_transcript_is_taken_once_and_waits_on_a_half_line(memory, user_home, project):
    path = Claude(project).user("ok").agent("Done.").user("ok").agent("Again.").save(user_home)
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    assert memory.call("ingest").new["agent turn"] == 1
    assert memory.call("ingest").render() == "Nothing new."
    path.write_bytes(whole)
    assert memory.call("ingest").new == {"conversation": 1, "agent turn": 1}
    assert memory.call("ingest", again=True).new == {}
    path.unlink()
    memory.call("ingest")
    assert turns_of(memory) == ["ok", "Done.", "ok", "Again."]


def test_a_resumed_sessions_copy_of_the_old_one_adds_nothing(memory, user_home, project):
    old = Claude(project, "old").user("Before.")
    old.save(user_home)
    resumed = Claude(project, "new").user("After.")
    resumed.records[:0] = old.records
    resumed.save(user_home)
    memory.call("ingest")
    assert turns_of(memory) == ["Before.", "After."]


def test_a_transcript_that_gives_nothing_is_reported_once(memory, user_home):
    write_lines(user_home / ".claude/projects/slug/odd.jsonl", [{"type": "prompt", "words": "Hello"}])
    assert "1 transcript gave no turns" in memory.call("ingest", quiet=True).render()
    assert memory.call("ingest", quiet=True).render() == ""


def ingest_finding(memory):
    return next((finding.text for finding in memory.call("doctor").findings if finding.check == "ingest"), None)


@pytest.fixture
def doctor_finds_no_agent(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", bare_path(tmp_path / "bin"))


@pytest.mark.usefixtures("doctor_finds_no_agent")
def test_records_that_cannot_be_read_are_counted_until_the_file_reads_well(memory, home, user_home, project):
    session = Claude(project).user("Fine.").add("user", body="zanzibar").add("user", body="zanzibar")
    path = session.save(user_home)
    (warning,) = memory.call("ingest").warnings
    assert warning.startswith(f"Could not read 2 records in 1 file (claude-code: 2 KeyError), such as {path}.")
    session.user("Grown.").save(user_home)
    memory.call("ingest")
    assert ingest_finding(memory).startswith("2 records in 1 file (claude-code: 2 KeyError) could not be read")
    assert files_holding(home, "zanzibar") == files_holding(home, path.name) == []
    del session.records[1:3]
    session.save(user_home)
    assert memory.call("ingest").warnings == []
    assert ingest_finding(memory) is None


@pytest.mark.usefixtures("doctor_finds_no_agent")
def test_doctor_reports_what_background_jobs_could_not_read_for_a_week(
    memory, runtime, home, user_home, project, monkeypatch
):
    path = Claude(project).user("Fine.").add("user").save(user_home)
    runtime.store.jobs.add("ingest_transcript", {"path": str(path)})
    run_due_jobs(runtime)
    assert ingest_finding(memory).startswith("1 record in 1 file (claude-code: 1 KeyError)")
    write_lines(home / "drop/shop/log.json", [[{"role": "assistant", "tool_calls": [7]}]])
    ingest_all(runtime)
    assert "2 records in 2 files" in ingest_finding(memory)
    later = times.shifted(times.now(), days=8)
    monkeypatch.setattr(times, "now", lambda: later)
    assert ingest_finding(memory) is None


def test_our_own_deliveries_are_never_learned_back(memory, agent, user_home, project):
    memory.remember(**UV_RULE)
    delivered = agent.prompt("add a dependency")
    assert "[uv-not-pip]" in delivered
    session = Claude(project).user("add a dependency")
    for _ in range(10):
        session.user(delivered).runs(None, memory.recall(query="uv").render(), tool="mcp__toldonce__recall")
        session.save(user_home)
        memory.call("ingest")
    assert turns_of(memory) == ["add a dependency"]
    assert [entry.name for entry in memory.list().entries] == ["uv-not-pip"]


def test_no_secret_and_no_private_span_reaches_the_disk(memory, home, user_home, project):
    session = Claude(project).user("Log in with DB_PASSWORD=hunter9x <private>I am leaving</private> please")
    session.runs("DB_PASSWORD=hunter9x psql", "x" * 2990 + " DB_PASSWORD=hunter9x").save(user_home)
    memory.call("ingest")
    assert "[REDACTED" in turns_of(memory)[0]
    assert files_holding(home, "hunter9") == files_holding(home, "leaving") == []


def test_what_was_said_in_a_pause_never_comes_in(memory, user_home, project, tmp_path):
    session = Claude(project).user("Before.", timestamp="2026-01-01T00:00:00Z")
    memory.call("pause")
    session.user("During.").save(user_home)
    assert "paused" in memory.call("ingest").render()
    with pytest.raises(Refused, match="paused"):
        ingest_chats(memory, tmp_path, chat("During."))
    memory.call("resume")
    session.user("After.", timestamp=times.shifted(times.now(), seconds=1)).save(user_home)
    memory.call("ingest")
    assert turns_of(memory) == ["Before.", "After."]


def test_a_purged_conversation_leaves_no_trace_and_stays_out(memory, runtime, home, tmp_path):
    chats = [chat("The zanzibar account is overdrawn.", id="gone"), chat("Keep this.", id="kept")]
    ingest_chats(memory, tmp_path, *chats)
    assert files_holding(home, "zanzibar")
    Turns(runtime.store.db).purge("gone")
    runtime.store.db.erase_traces()
    assert files_holding(home, "zanzibar") == []
    ingest_chats(memory, tmp_path, *chats, again=True)
    assert turns_of(memory) == ["Keep this."]
    assert memory.recall(query="zanzibar").hits == []


def test_a_purged_project_takes_its_turns_along_for_good(memory, home, user_home, project):
    Claude(project).user("The zanzibar account is overdrawn.").save(user_home)
    memory.call("ingest")
    memory.call("purge", project="shop", yes=True)
    assert files_holding(home, "zanzibar") == []
    assert memory.call("ingest", again=True).new == {}


def test_old_conversations_expire_and_do_not_return(memory, runtime, home, user_home, project):
    session = Claude(project).user("Long ago.")
    session.save(user_home)
    memory.call("ingest")
    runtime.store.db.run("UPDATE conversations SET grown = ?", times.shifted(times.now(), days=-31))
    memory.call("ingest")
    assert turns_of(memory) == ["Long ago."]
    (home / "config.toml").write_text("[ingest]\nkeep_days = 30\n")
    memory.call("ingest")
    session.user("Back again.").save(user_home)
    memory.call("ingest", again=True)
    assert turns_of(memory) == ["Back again."]


def test_learning_that_was_cut_short_is_taken_up_again(memory, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recording, "learn_from", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        ingest_chats(memory, tmp_path, chat("We decided on Postgres for the queue."))
    assert ingest_chats(memory, tmp_path, chat("We decided on Postgres for the queue.")).new["candidate"] == 1


def test_a_list_that_grows_slides_or_is_edited_stores_each_message_once(memory, runtime, project):
    here, conversation = runtime.store.projects.ensure(str(project)), Conversation(id="c", client="proxy")
    for texts in (["a", "b"], ["a", "b", "c", "d"], ["c", "d", "e"], ["c", "d", "e again"]):
        recording.record(runtime, here, conversation, steps_of(chat(*texts)["messages"]))
    assert turns_of(memory) == ["a", "b", "c", "d", "e", "e again"]


def test_a_long_history_is_embedded_in_the_background(memory, runtime, user_home, project, monkeypatch):
    monkeypatch.setattr(ingesting, "_EMBEDDED_AT_ONCE", 2)
    Claude(project).user("The kitten sleeps.").agent("Two.").user("Three.").save(user_home)
    assert memory.call("ingest").unembedded == 3
    assert turns_of(memory, query="kitten")[-1] == "The kitten sleeps."
    for _ in range(2):
        runtime.store.sessions.db.run("UPDATE jobs SET not_before = ''")
        run_due_jobs(runtime)
    assert TurnIndex(runtime.store).unembedded() == 0


def test_the_end_of_a_session_has_its_transcript_read(memory, runtime, agent, user_home, project):
    agent.fields["transcript_path"] = str(Claude(project).user("Round totals down.").save(user_home))
    agent.prompt("Round totals down.")
    agent.end()
    runtime.store.sessions.db.run("UPDATE jobs SET not_before = ''")
    run_due_jobs(runtime)
    assert turns_of(memory) == ["Round totals down."]


def test_the_inbox_is_emptied_and_the_drop_folder_is_read(memory, runtime, home, project):
    memory.remember(**UV_RULE)
    event = {"text": "Deploy failed, DB_PASSWORD=hunter9x", "command": "make deploy", "folder": str(project)}
    (home / "inbox.jsonl").write_text(f'{json.dumps(event)}\nnot json\n{{"text": "Nowhere"}}\n')
    write_lines(home / "drop/shop/log.json", [chat("Dropped.")])
    write_lines(home / "drop/stray.json", [chat("Stray.")])
    result = memory.call("ingest")
    assert (result.new["event"], turns_of(memory)) == (1, ["Dropped."])
    assert all(cause in result.render() for cause in ("line 2 is not JSON", "line 3 needs `folder`", "stray.json"))
    assert files_holding(home, "hunter9") == []
    assert [each.line for each in rejected_lines(runtime.store)] == ["not json", '{"text": "Nowhere"}']
    assert ingest_all(runtime).counts == {}


def test_from_the_installed_command(toldonce, user_home, project):
    Claude(project).user("Why are totals off by a cent?").agent("Floats. Which rounding do you want?").save(user_home)
    assert "1 conversation, 1 human turn, 1 agent turn" in toldonce("ingest").stdout
    hit = toldonce.json("recall", "which rounding", "--kind", "turn")["hits"][0]
    assert (hit["kind"], hit["tags"], hit["source"]) == ("turn", ["asks"], {"conversation": "s1", "turn": 1})
    assert toldonce.json("read", hit["name"])["entry"]["text"] == hit["text"]
    assert len(toldonce.json("list", "--kind", "turn")["entries"]) == 2
    assert toldonce("ingest", "--quiet").stdout == ""
    assert "missing.json does not exist" in toldonce("ingest", "--chat", "missing.json", expect=2).stderr
