"""What ingest cannot read is told, whoever ran it, and a sleep that nobody asked for reads only wired places."""

import pytest

from tests.ingest.transcripts import Claude, chat, codex_event, codex_meta, write_lines
from tests.support import files_holding, make_repository
from toldonce.calls.caller import Caller
from toldonce.clients.transcripts import reader
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import TooLarge
from toldonce.history.turns import Turns
from toldonce.ingest.operations import rejected
from toldonce.sleep.operations import sleep

WARNINGS = [
    "gave replies but no human turn",
    "gave no turns",
    "Could not read 1 record",
    "line 1 needs `folder`",
    "stray",
]


@pytest.mark.parametrize("quiet", [False, True])
def test_every_warning_reaches_sleep_and_the_morning_report(memory, runtime, home, user_home, project, quiet):
    memory.remember(kind="observation", text="Totals are in cents.")
    unknown, reply = codex_event("person_said", message="Hello."), codex_event("agent_message", message="Yes.")
    paths = [
        write_lines(user_home / ".codex/sessions/half.jsonl", [codex_meta(project), unknown, reply]),
        write_lines(user_home / ".codex/sessions/none.jsonl", [codex_meta(project, id="2"), unknown]),
        Claude(project).user("Fine.").add("user").save(user_home),
    ]
    write_lines(home / "inbox.jsonl", [{"text": "the nightly build failed"}])
    write_lines(home / "drop/stray.json", [chat("Stray.")])
    for path in paths:
        runtime.store.jobs.add("ingest_transcript", {"path": str(path)})
    run_due_jobs(runtime)  # nobody sees what a job warns of
    for told in (memory.call("sleep", quiet=quiet).render(), memory.call("morning").render()):
        assert [warning for warning in WARNINGS if warning not in told] == []
    assert "gave" not in memory.call("sleep").render()


def test_rejected_lines_are_kept_in_the_store_until_a_purge(memory, runtime, home):
    memory.remember(kind="observation", name="cents", text="Totals are in cents.")
    write_lines(home / "rejected/inbox-0a1b2c3d.jsonl", [{"text": "An old zanzibar line"}])
    write_lines(home / "inbox.jsonl", [{"text": "DB_PASSWORD=hunter9x in zanzibar <private>quillmail</private>"}])
    memory.call("ingest")
    assert rejected(Caller(runtime=runtime)).render().count("zanzibar") == 2
    assert not (home / "rejected").exists()
    assert files_holding(home, "hunter9") == files_holding(home, "quillmail") == []
    memory.call("purge", name="cents", yes=True)
    assert files_holding(home, "zanzibar") == []


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("option", ["chat", "events"])
def test_a_line_over_the_limit_is_refused_by_name(memory, tmp_path, position, option):
    lines = [chat("Short.", text="Short.")]
    lines.insert(position, chat("x" * reader.LINE_BYTES, text="Long."))
    with pytest.raises(TooLarge, match=f"line {position + 1} is over the limit of 64 MiB"):
        memory.call("ingest", **{option: [write_lines(tmp_path / "log.jsonl", lines)]})


def test_a_line_over_the_limit_in_a_transcript_or_the_inbox_is_named(memory, home, user_home, project, monkeypatch):
    monkeypatch.setattr(reader, "LINE_BYTES", 1000)
    Claude(project).user("One.").user("x" * 5000).user("Two.").save(user_home)
    write_lines(home / "inbox.jsonl", [{"text": "x" * 5000}, {"text": "Short.", "folder": str(project)}])
    result = memory.call("ingest")
    assert (result.new["human turn"], result.new["event"]) == (2, 1)
    assert sum("over the limit" in warning for warning in result.warnings) == 2


@pytest.mark.parametrize("actor", ["toldonce", "person"], ids=["by the daemon", "by the timer"])
def test_an_unasked_sleep_reads_only_wired_repositories(memory, runtime, user_home, project, tmp_path, actor):
    (user_home / ".claude").mkdir(exist_ok=True)
    memory.call("setup", client=["claude-code"], project=True)
    unwired = make_repository(tmp_path / "blog")
    Claude(project, "wired").user("Here.").save(user_home)
    Claude(unwired, "unwired").user("There.").add("user").save(user_home)
    write_lines(
        user_home / ".codex/sessions/a.jsonl", [codex_meta(project), codex_event("user_message", message="Hi.")]
    )
    assert sleep(Caller(runtime=runtime, actor=actor), all=True, wired=actor == "person").warnings == []
    assert [each.id for each in Turns(runtime.store.db).conversations(None)] == ["wired"]
    assert [each.name for each in runtime.store.projects.all()] == ["shop"]
    assert memory.call("ingest").new["human turn"] == 2
