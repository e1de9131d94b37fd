"""What was paused, purged or private does not come back: not from a transcript, a summary or the agent's own words."""

import json

import pytest

from tests.ingest.transcripts import (
    Claude,
    LinkedClaude,
    chat,
    codex_event,
    codex_meta,
    ingest_chats,
    opencode_export,
    opencode_message,
    turns_of,
    write_lines,
)
from tests.support import Agent, files_holding, git, make_repository
from toldonce import Memory
from toldonce.calls import exposure
from toldonce.hooks.pipeline import answer_hook
from toldonce.model import times

SECRET = "the zanzibar account is overdrawn"


def soon():
    return times.shifted(times.now(), seconds=1)


def project_names(runtime):
    return [project.name for project in runtime.store.projects.all()]


def work_and_repeat_the_secret(agent):
    agent.prompt("round the totals down")
    agent.edit("cart.py", new="def zanzibar_fee(): ...")
    agent.ran("grep zanzibar ledger", error="error: zanzibar is not in the ledger")
    agent.stop("Done. Shall I look into zanzibar too?")
    agent.prompt("No, that's wrong. Never touch the ledger.")
    agent.stop("Sorry. Is zanzibar still overdrawn?")
    agent.send("PostCompact", compact_summary=f"The user said that {SECRET}.")
    agent.end()


@pytest.mark.parametrize(
    "how",
    [
        "private",
        "private answer",
        "paused",
        "began paused",
        "passed through",
        "read a file",
        "purged",
        "resumed",
        "forked",
    ],
)
def test_hooks_keep_no_word_of_an_agent_that_saw_withheld_text(memory, runtime, home, agent, project, tmp_path, how):
    memory.remember(kind="observation", name="debt", text=SECRET if how == "purged" else "Totals are in cents.")
    other = make_repository(tmp_path / "taxes")
    if how in ("began paused", "passed through", "read a file"):
        with Memory(home=home, project=project if how == "began paused" else other) as paused:
            paused.call("pause")
    if how == "forked":
        copy = Claude(project).user(f"<private>{SECRET}</private>").agent("Yes.")
        agent.fields["transcript_path"] = str(copy.save(tmp_path))
    agent.start("resume" if how == "resumed" else "startup")
    if how == "private":
        agent.prompt(f"<private>{SECRET}</private>")
    elif how == "private answer":
        answers = {"answers": {"Why?": f"<private>{SECRET}</private>"}}
        agent.send("PostToolUse", tool_name="AskUserQuestion", tool_input={}, tool_response=answers)
    elif how == "passed through":
        agent.send("UserPromptSubmit", prompt=SECRET, cwd=str(other))
    elif how == "read a file":
        agent.read(other / "ledger.txt")
    elif how == "purged":
        memory.call("purge", name="debt", yes=True)
    elif how.endswith("paused"):
        memory.call("pause")
        agent.prompt(SECRET)
        memory.call("resume")
    work_and_repeat_the_secret(agent)
    memory.call("sleep")
    assert files_holding(home, "anzibar") == []
    assert "round the totals down" in Agent(runtime, project).start()


def test_a_session_that_began_after_a_pause_and_a_purge_keeps_its_summary(memory, agent):
    memory.remember(kind="observation", name="debt", text="Gone.")
    for operation, arguments in (("pause", {}), ("resume", {}), ("purge", {"name": "debt", "yes": True})):
        memory.call(operation, **arguments)
    agent.start()
    work_and_repeat_the_secret(agent)
    assert any(SECRET in entry.text for entry in memory.list(kind="episode").entries)


@pytest.mark.parametrize("client", ["gemini-cli", "opencode"])
@pytest.mark.parametrize("is_private", [False, True])
def test_other_clients_summaries(memory, runtime, home, project, tmp_path, client, is_private):
    prompt, path = (
        f"hello <private>{SECRET}</private>" if is_private else "hello",
        write_lines(tmp_path / "chat.jsonl", []),
    )
    common = {"session_id": "s", "cwd": str(project), "transcript_path": str(path), "prompt": prompt}
    parts = {"input": {"sessionID": "s"}, "output": {"parts": [{"type": "text", "text": prompt}]}, "is_new": True}
    answer_hook(runtime, client, json.dumps(common | parts | {"hook_event_name": "BeforeAgent"}).encode())
    write_lines(path, [{"id": "1", "type": "user", "content": f"<state_snapshot>{SECRET}</state_snapshot>"}])
    event = {"event": {"type": "session.compacted", "properties": {"sessionID": "s"}}, "said": SECRET}
    answer_hook(runtime, client, json.dumps(common | event | {"hook_event_name": "AfterAgent"}).encode())
    assert bool(files_holding(home, "zanzibar")) != is_private


def test_a_purged_conversation_that_goes_on_leaves_no_episode(memory, agent):
    agent.prompt("round the totals down")
    memory.call("purge", conversation=agent.fields["session_id"], yes=True)
    work_and_repeat_the_secret(agent)
    assert memory.list(kind="episode").entries == []


LATER = ["Fix the totals.", "They round down now.", "Sum up.", "Zanzibar is in debt, and totals round down."]


@pytest.mark.parametrize("source", ["transcript", "chat"])
def test_an_agents_words_about_a_private_span_are_not_kept(memory, home, user_home, project, tmp_path, source):
    texts = [f"Hello. <private>{SECRET}, pin plum7kettle</private>", "Sorry about your money troubles.", *LATER]
    if source == "chat":
        ingest_chats(memory, tmp_path, chat(*texts))
    else:
        session = Claude(project)
        for prompt, reply in zip(texts[::2], texts[1::2], strict=True):
            session.user(prompt).runs("unlock -Pplum7kettle", "error: plum7kettle is wrong").agent(reply)
        memory.call("ingest", paths=[session.save(user_home)])
    assert turns_of(memory) == ["Hello.", *LATER[:3]]
    assert files_holding(home, "anzibar") == files_holding(home, "plum7") == []


def test_a_word_that_the_person_says_openly_is_no_longer_withheld(memory, tmp_path):
    ingest_chats(memory, tmp_path, chat("<private>zanzibar</private>", "Yes.", "Book Zanzibar.", "Zanzibar is booked."))
    assert turns_of(memory) == ["Book Zanzibar.", "Zanzibar is booked."]


def test_an_agents_later_words_about_a_pause_are_not_kept(memory, user_home, project):
    memory.call("pause")
    session = Claude(project).user(SECRET).agent("The bank is Ostrava Mutual.")
    memory.call("resume")
    for number, text in enumerate([*LATER, "And?", "Call Ostrava."]):
        session.add("assistant" if number % 2 else "user", message={"content": text}, timestamp=soon())
    memory.call("ingest", paths=[session.save(user_home)])
    assert turns_of(memory) == [*LATER[:3], "And?"]


def test_a_forks_copy_of_a_pause_stays_out(memory, home, project, tmp_path):
    memory.call("pause")
    memory.call("resume")
    copy = [codex_meta(project, forked_from_id="first"), codex_event("user_message", message=SECRET)]
    own = [codex_event("user_message", message="Sum up."), codex_event("agent_message", message="Zanzibar is in debt.")]
    forked = soon()
    records = [each | {"timestamp": forked} for each in copy]
    records += [each | {"timestamp": times.shifted(forked, seconds=5)} for each in own]
    memory.call("ingest", paths=[write_lines(tmp_path / "fork.jsonl", records)])
    assert turns_of(memory) == ["Sum up."]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_purged_project_does_not_return_even_empty(memory, runtime, home, user_home, project, has_times):
    stamp = {} if has_times else {"timestamp": None}
    memory.call("pause")
    Claude(project, "paused").user(SECRET, **stamp).save(user_home)
    memory.call("resume")
    Claude(project / "src", "never-read").user(SECRET, **stamp).save(user_home)
    write_lines(home / "inbox.jsonl", [{"text": SECRET, "folder": str(project)}])
    memory.call("purge", project="shop", yes=True)
    memory.call("sleep", all=True)
    memory.call("ingest", again=True)
    assert project_names(runtime) == files_holding(home, "zanzibar") == []
    Claude(project, "new").user("A fresh start.", timestamp=soon()).save(user_home)
    memory.call("ingest")
    assert turns_of(memory) == ["A fresh start."]


@pytest.mark.parametrize("client", ["claude-code", "codex", "opencode"])
@pytest.mark.parametrize("closed_by", ["pause", "purge"])
def test_a_session_that_moves_into_a_closed_repository(memory, home, project, tmp_path, client, closed_by):
    above, inside = tmp_path, project / "src"
    memory.remember(kind="observation", text="Totals are in cents.")
    memory.call("pause") if closed_by == "pause" else None
    if client == "claude-code":
        records = Claude(above).user("Outside.").user(SECRET, cwd=str(inside)).user("Back.").records
    elif client == "codex":
        ran = codex_event("exec_command_end", command=f"echo {SECRET}", exit_code=1, cwd=inside.as_uri())
        moves = [{"type": "turn_context", "payload": {"cwd": str(folder)}} for folder in (inside, above)]
        said = [codex_event("user_message", message=text) for text in ("Outside.", SECRET, "Back.")]
        records = [
            each | {"timestamp": times.now()}
            for each in (codex_meta(above), said[0], ran, moves[0], said[1], moves[1], said[2])
        ]
    else:
        state = {"status": "completed", "input": {"command": f"echo {SECRET}", "workdir": "shop/src"}}
        ran = opencode_message(1, "assistant", "") | {"parts": [{"type": "tool", "tool": "bash", "state": state}]}
        messages = [opencode_message(0, "user", "Outside."), ran, opencode_message(2, "user", "Back.")]
        for message in messages:
            message["info"]["time"]["created"] = times.now()
        records = [opencode_export(above, messages)]
    memory.call("purge", project="shop", yes=True) if closed_by == "purge" else None
    path = write_lines(tmp_path / ("a.json" if client == "opencode" else "a.jsonl"), records)
    assert memory.call("ingest", paths=[path]).new["human turn"] == 2
    assert files_holding(home, "zanzibar") == []


@pytest.mark.parametrize("how", ["private", "paused"])
def test_names_that_the_agent_may_have_made_of_withheld_words(memory, runtime, home, agent, project, monkeypatch, how):
    memory.remember(kind="rule", text="Leave the docs alone.", checks=[{"never_create": ["docs/**"]}])
    memory.remember(kind="rule", text="Test it.", checks=[{"must_run": ["pytest"], "in": ["*.md"]}])
    (project / "cart.py").write_text("before")
    monkeypatch.setattr(exposure, "_CLOCK_TICK_SECONDS", 0)
    agent.start()
    if how == "paused":
        memory.call("pause")
    agent.prompt(f"<private>{SECRET}</private>")
    memory.call("resume")
    git(project, "checkout", "-qb", "fix-zanzibar")
    agent.prompt("round the totals down")
    assert "Leave the docs alone" in agent.edit("docs/zanzibar.md")
    agent.edit("zanzibar.md")
    agent.edit("cart.py")
    (project / "cart.py").write_text("changed")
    assert "pytest" in agent.stop("Done.")
    agent.end()
    briefing = Agent(runtime, project).start()
    assert ("cart.py" in briefing, "names are not kept" in briefing, "zanzibar" in briefing) == (True, True, False)
    runtime.store.sessions.db.run("PRAGMA wal_checkpoint(TRUNCATE)")
    assert files_holding(home, "zanzibar") == []


@pytest.mark.parametrize("purged", ["conversation", "turn", "another"])
@pytest.mark.parametrize("copy_has_old_id", [False, True])
def test_a_fork_of_what_was_purged(memory, home, user_home, project, purged, copy_has_old_id):
    first = LinkedClaude(project, "first").user(SECRET).agent("I see.")
    first.save(user_home)
    Claude(project, "another").user("Something else.").save(user_home)
    memory.call("ingest")
    if purged == "turn":
        name = next(turn.name for turn in memory.list(kind="turn").entries if turn.text == SECRET)
        memory.call("purge", name=name, yes=True)
    else:
        memory.call("purge", conversation="first" if purged == "conversation" else purged, yes=True)
    first.common["sessionId"] = "fork"
    first.records = [each if copy_has_old_id else each | {"sessionId": "fork"} for each in first.records]
    first.user("Carry on.").agent("Continuing on Zanzibar.").user("Sum up.").agent("All done.").save(user_home)
    memory.call("ingest")
    assert {"Carry on.", "All done."} <= set(turns_of(memory))
    assert bool(files_holding(home, "anzibar")) == (purged == "another")


@pytest.mark.parametrize("was_told", [True, False])
def test_an_agent_that_was_told_a_purged_entry(memory, runtime, user_home, project, was_told):
    memory.remember(kind="rule", name="hush", text="Never name Zanzibar in commits.", pinned=was_told)
    Agent(runtime, project, session_id="s1").start()
    session = Claude(project).user("Fix the cart.").agent("Fixed.")
    memory.call("purge", name="hush", yes=True)
    session.user("Go on.").agent("I left Zanzibar out.")
    memory.call("ingest", paths=[session.save(user_home)])
    assert turns_of(memory) == ["Fix the cart.", "Fixed.", "Go on.", *["I left Zanzibar out."] * (not was_told)]


def test_a_purged_turn_takes_what_the_agent_said_about_it(memory, runtime, home, user_home, project):
    agent, session = Agent(runtime, project, session_id="s1"), Claude(project)
    texts = ["Fix the export, my salary is at Zanzibar.", "Noted.", *LATER[:3], "Done. Shall I call Zanzibar?"]
    for prompt, reply in zip(texts[::2], texts[1::2], strict=True):
        session.user(prompt).agent(reply)
        agent.prompt(prompt)
        agent.stop(reply)
        agent.end()
    memory.call("ingest", paths=[session.save(user_home)])
    memory.call("purge", name="turn-1", yes=True)
    memory.call("ingest", again=True)
    assert turns_of(memory) == LATER[:3]
    assert files_holding(home, "anzibar") == []


def test_a_fork_of_a_conversation_that_was_purged_before_it_was_read(memory, runtime, home, user_home, project):
    first = LinkedClaude(project, "first").user(SECRET).agent("I see.")
    Agent(runtime, project, session_id="first", transcript_path=str(first.save(user_home))).prompt(SECRET)
    memory.call("purge", conversation="first", yes=True)
    first.common["sessionId"] = "fork"
    first.records = [each | {"sessionId": "fork"} for each in first.records]
    memory.call("ingest", paths=[first.user("Carry on.").agent("Continuing on Zanzibar.").save(user_home)])
    assert turns_of(memory) == ["Carry on."]
    assert files_holding(home, "anzibar") == []


def test_a_command_on_a_branch_with_a_private_name(memory, home, user_home, project):
    session = Claude(project).user(f"<private>{SECRET}</private>").user("Go on.").runs("make lint")
    session.common["gitBranch"] = "fix-zanzibar"
    assert memory.call("ingest", paths=[session.runs("make test").save(user_home)]).new["command"] == 1
    assert files_holding(home, "anzibar") == []
