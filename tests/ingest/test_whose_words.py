"""Answers in a question tool are the person's words. Rewound turns, a fork's copies and a script's prompts are not."""

import hashlib
import json
import os
import time
import uuid

import pytest

from tests.ingest.transcripts import (
    Claude,
    LinkedClaude,
    codex_event,
    codex_meta,
    codex_response,
    gemini_header,
    gemini_message,
    opencode_export,
    opencode_message,
    turns_of,
    write_lines,
)
from toldonce.clients.transcripts import claude_code_tree
from toldonce.delivery.in_flight import WorkingState
from toldonce.hooks.pipeline import answer_hook
from toldonce.lessons.pending import learn_pending
from toldonce.model import times

CLIENTS = ["claude-code", "codex", "gemini-cli", "opencode"]
QUESTION = {"id": "mail", "question": "Which mail provider?", "options": [{"label": "Larkpost"}]}
ANSWER = "Quillmail only, legal has not cleared the others"
REWOUND = "No, that's wrong. Always use Redis for the cache."
SCRIPT = "You write commit messages. Never run any tool."


def ingest(memory, *paths):
    result = memory.call("ingest", paths=list(paths))
    assert result.warnings == []
    return result


def learned(memory):
    """Return the text of all that was made of conversations, in any status."""
    kinds = ("rule", "rejection", "decision", "correction", "lesson", "episode")
    return " ".join(entry.text for entry in memory_entries(memory) if entry.kind in kinds)


def memory_entries(memory):
    return [entry for status in ("active", "candidate", "archived") for entry in memory.list(status=status).entries]


def at(minute):
    return f"2026-03-01T10:{minute:02}:00.000Z"


def said_in(client, folder, texts, *, rewound=0):
    """Write a transcript in which the two take turns. `rewound` exchanges before the last one were taken back."""
    last, first = len(texts) - 2, len(texts) - 2 - 2 * rewound
    if client == "claude-code":
        session = LinkedClaude(folder, "s1")
        for number, text in enumerate(texts):
            if rewound and number == last:
                session.rewind_to(first)
            session.add("assistant" if number % 2 else "user", message={"content": text}, timestamp=at(number))
        return write_lines(folder.parent / "s1.jsonl", session.records)
    if client == "opencode":
        roles = ("user", "assistant")
        messages = [opencode_message(n, roles[n % 2], t) for n, t in enumerate(texts) if not first <= n < last]
        return write_lines(folder.parent / "s1.json", [opencode_export(folder, messages, id="ses_1")])
    if client == "codex":
        kinds = ("user_message", "agent_message")
        records = [codex_event(kinds[n % 2], message=t) | {"timestamp": at(n)} for n, t in enumerate(texts)]
        header, rewind = codex_meta(folder, id="s1"), codex_event("thread_rolled_back", num_turns=rewound)
    else:
        records = [gemini_message(n, ("user", "gemini")[n % 2], t, timestamp=at(n)) for n, t in enumerate(texts)]
        header, rewind = gemini_header(sessionId="s1"), {"$rewindTo": str(first)}
    if client == "gemini-document":
        return write_lines(folder.parent / "s1.json", [header | {"messages": records[:first] + records[last:]}])
    return write_lines(
        folder.parent / "s1.jsonl", [header, *records[:last], *[rewind] * bool(rewound), *records[last:]]
    )


def answered_in(client, folder):
    arguments = {"questions": [QUESTION]}
    if client.startswith("claude-code"):
        use = {"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": arguments}
        report = f'User has answered your questions: "{QUESTION["question"]}"="{ANSWER}". You can now continue.'
        result = {} if client.endswith("report") else {"toolUseResult": {"answers": {QUESTION["question"]: ANSWER}}}
        session = Claude(folder).add("assistant", message={"content": [use]})
        return session.user([{"type": "tool_result", "tool_use_id": "q", "content": report}], **result).records
    if client == "codex":
        output = json.dumps({"answers": {"mail": {"answers": [f"user_note: {ANSWER}"]}}})
        call = codex_response("function_call", call_id="q", name="request_user_input", arguments=json.dumps(arguments))
        return [codex_meta(folder), call, codex_response("function_call_output", call_id="q", output=output)]
    if client == "gemini-cli":
        result = [{"functionResponse": {"response": {"output": json.dumps({"answers": {"0": ANSWER}})}}}]
        call = {"id": "q", "name": "ask_user", "args": arguments, "status": "success", "result": result}
        return [gemini_header(), gemini_message(1, "gemini", "", toolCalls=[call])]
    state = {"status": "completed", "input": arguments, "output": "…", "metadata": {"answers": [[ANSWER]]}}
    message = opencode_message(1, "assistant", "") | {"parts": [{"type": "tool", "tool": "question", "state": state}]}
    return [opencode_export(folder, [message])]


@pytest.mark.parametrize("client", [*CLIENTS, "claude-code by its report"])
def test_a_question_and_its_answer_are_turns(memory, project, tmp_path, client):
    ingest(
        memory, write_lines(tmp_path / ("a.json" if client == "opencode" else "a.jsonl"), answered_in(client, project))
    )
    assert turns_of(memory) == [QUESTION["question"], ANSWER]
    assert memory.recall(query="Quillmail").hits[0].author == "person"


@pytest.mark.parametrize(
    ("answer", "corrects"),
    [
        ("Quillmail only, legal has not cleared the others", False),
        ("No, not those. Take Quillmail instead", False),
        ("No, I told you: never suggest a hosted one", True),
    ],
)
def test_an_answer_that_was_asked_for_is_a_correction_only_if_it_is_meant_to_last(
    memory, project, user_home, answer, corrects
):
    use = {"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": {"questions": [QUESTION]}}
    session = Claude(project).user("set up the mailer").add("assistant", message={"content": [use]})
    result = {"answers": {QUESTION["question"]: answer}}
    session.user([{"type": "tool_result", "tool_use_id": "q", "content": ""}], toolUseResult=result).save(user_home)
    memory.call("ingest")
    assert answer in turns_of(memory)
    assert bool(memory.list(kind="lesson", status="any").entries) == corrects


@pytest.mark.parametrize("then", ["answered", "edited", "stopped", "nothing"])
def test_a_question_that_was_answered_is_not_left_open(memory, agent, then):
    call = {"tool_name": "AskUserQuestion", "tool_input": {"questions": [QUESTION]}}
    memory.remember(kind="observation", text="Totals are in cents.")
    agent.prompt("set up the mailer")
    agent.edit("mail.py")
    agent.send("PreToolUse", **call)
    if then == "answered":
        agent.send("PostToolUse", **call, tool_response={"answers": {QUESTION["question"]: ANSWER}})
    elif then != "nothing":
        agent.edit("mail.py") if then == "edited" else agent.stop("The mailer is set up.")
    agent.end()
    assert ("Left open" in learned(memory)) == (then == "nothing")


@pytest.mark.parametrize("client", [*CLIENTS, "gemini-document"])
@pytest.mark.parametrize("was_read", [False, True])
@pytest.mark.parametrize("rewound", [1, 2])
def test_rewound_turns_and_what_was_made_of_them_go(memory, project, client, was_read, rewound):
    opening, gone = ["plan the cache", "It could live in files."], [REWOUND, "Redis it is.", "go on", "Done."]
    texts = [*opening, *gone[: 2 * rewound]]
    if was_read:
        ingest(memory, said_in(client, project, texts))
        assert "Redis" in learned(memory)
    for _ in range(2):
        ingest(memory, said_in(client, project, [*texts, "Plain files are fine.", "Files."], rewound=rewound))
    assert turns_of(memory) == [*opening, "Plain files are fine.", "Files."]
    assert "Redis" not in learned(memory)
    assert memory.recall(query="Redis").hits == []


def test_what_hooks_made_of_a_rewound_prompt_goes(memory, runtime, agent, project):
    agent.fields["session_id"] = "s1"
    texts = ["ok", "It could live in files.", REWOUND, "Redis it is.", "Plain files are fine for the cache.", "Files."]
    for prompt, reply in zip(texts[::2], texts[1::2], strict=True):
        agent.prompt(prompt)
        agent.edit("cache.py")
        agent.stop(reply)
    learn_pending(runtime)
    assert "Redis" in learned(memory)
    agent.fields["session_id"] = "s2"
    assert "Redis" in agent.start()
    ingest(memory, said_in("claude-code", project, texts, rewound=1))
    agent.fields["session_id"] = "s3"
    told = agent.start() + agent.prompt("use Redis for the cache?")
    assert 'The user asked "Plain files are fine for the cache."' in told
    assert "Redis" not in told + learned(memory)


def test_a_sentence_that_survives_an_edit_stays_and_so_does_an_adopted_one(memory, project):
    texts = ["plan", "Well?", "Always use Redis for the cache. Never push to main.", "Fine."]
    ingest(memory, said_in("claude-code", project, texts))
    memory.call("accept", name="always-use-redis-cache")
    ingest(memory, said_in("claude-code", project, [*texts, "Never push to main.", "Fine."], rewound=1))
    assert {"always-use-redis-cache", "never-push-main"} <= {entry.name for entry in memory_entries(memory)}


def test_a_lesson_of_two_sessions_keeps_the_one_that_stands(memory, project, tmp_path):
    texts = ["plan the cache", "It could live in files.", REWOUND, "Redis it is."]
    other = Claude(project, "other").user(texts[0]).agent(texts[1]).user(REWOUND)
    ingest(memory, write_lines(tmp_path / "other.jsonl", other.records), said_in("claude-code", project, texts))
    ingest(memory, said_in("claude-code", project, [*texts, "go on", "Done."], rewound=1))
    (lesson,) = memory.list(kind="lesson").entries
    assert lesson.text.startswith("On ")


def test_branches_that_are_no_rewind_stay(memory, project, user_home):
    session = LinkedClaude(project).user("One.").agent("Yes.").user("Two.").agent("Left.")
    session.rewind_to(2).user("Three, in another terminal.").agent("Right.")
    session.rewind_to(4).user("Four.").add("system", subtype="compact_boundary", parentUuid=None)
    session.user("A summary.", isCompactSummary=True).user("Five.")
    ingest(memory, session.save(user_home))
    assert len(turns_of(memory)) == 8


def test_a_rewind_past_the_first_prompt_and_the_clients_bookkeeping(memory, project, user_home):
    session = LinkedClaude(project).add("attachment", attachment={"type": "x"}).user("Wrong.").agent("Yes.")
    session.rewind_to(0).add("attachment", attachment={"type": "x"}).user("Right.")
    ingest(memory, session.save(user_home))
    assert turns_of(memory) == ["Right."]


def test_opencode_leaves_out_what_is_reverted_and_an_older_export_deletes_nothing(memory, project, tmp_path):
    messages = [opencode_message(n, "user", text) for n, text in enumerate(["One.", "Two.", "Three."])]
    ingest(memory, write_lines(tmp_path / "a.json", [opencode_export(project, messages)]))
    ingest(memory, write_lines(tmp_path / "a.json", [opencode_export(project, messages[:1])]))
    assert len(turns_of(memory)) == 3
    ingest(memory, write_lines(tmp_path / "a.json", [opencode_export(project, messages, revert={"messageID": "m1"})]))
    assert turns_of(memory) == ["One."]


def uuid7(time_text):
    digits = f"{round(times.days_between('1970-01-01T00:00:00Z', time_text) * 86_400_000):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"


def forked_in(client, folder):
    """Return a session in which a command failed, and its fork, which adds one prompt."""
    if client.startswith("claude-code"):
        first = LinkedClaude(folder, "first").user("fetch it").runs("make deps", "error: the mirror is unreachable")
        fork = LinkedClaude(folder, "fork")
        marked = {"forkedFrom": {"sessionId": "first"}} if client == "claude-code" else {}
        fork.records = [record | {"sessionId": "fork"} | marked for record in first.records]
        return first.records, fork.user("write the changelog").records
    if client == "opencode":
        state = {
            "status": "completed",
            "input": {"command": "make deps"},
            "output": "error: no",
            "metadata": {"exit": 2},
        }
        failed = opencode_message(1, "assistant", "") | {"parts": [{"type": "tool", "tool": "bash", "state": state}]}
        messages, own = (
            [opencode_message(0, "user", "fetch it"), failed],
            opencode_message(9, "user", "write the changelog"),
        )
        fork = opencode_export(
            folder, [*messages, own], id="ses_2", time=opencode_message(5, "user", "")["info"]["time"]
        )
        return [opencode_export(folder, messages)], [fork]
    name = uuid7 if client.endswith("at once") else str
    turn = [
        codex_event("task_started", turn_id=name(at(0))),
        codex_event("user_message", message="fetch it"),
        codex_event("exec_command_end", call_id="c", command="make deps", exit_code=2, aggregated_output="error: no"),
    ]
    meta, own_time = codex_meta(folder, id="first"), at(30 if name is uuid7 else 31)
    copy = [codex_meta(folder, id=name(at(30)), forked_from_id="first"), meta, *turn]
    own = [
        codex_event("task_started", turn_id=name(own_time)),
        codex_event("user_message", message="write the changelog"),
    ]
    return [meta, *turn], [
        *(each | {"timestamp": at(30)} for each in copy),
        *(each | {"timestamp": own_time} for each in own),
    ]


@pytest.mark.parametrize("client", ["claude-code", "claude-code unmarked", "codex", "codex at once", "opencode"])
def test_a_forks_copy_counts_once_and_a_purge_holds_for_it(memory, project, tmp_path, client):
    ending = "json" if client == "opencode" else "jsonl"
    paths = [write_lines(tmp_path / f"{n}.{ending}", each) for n, each in enumerate(forked_in(client, project))]
    os.utime(paths[0], (1e9, 1e9))
    new = ingest(memory, *reversed(paths)).new
    assert (new["human turn"], new["failed call"], new.get("lesson")) == (2, 1, None)
    memory.call(
        "purge", conversation=memory.recall(query="fetch", kind="turn").hits[0].source["conversation"], yes=True
    )
    ingest(memory, *paths)
    assert turns_of(memory) == ["write the changelog"]


def test_a_copy_that_was_stored_before_is_taken_back_with_its_lesson(memory, project, tmp_path, monkeypatch):
    paths = [
        write_lines(tmp_path / f"{n}.jsonl", each) for n, each in enumerate(forked_in("claude-code unmarked", project))
    ]
    os.utime(paths[0], (1e9, 1e9))
    with monkeypatch.context() as patch:
        patch.setattr(claude_code_tree.MessageTree, "standings", lambda *_: {})
        assert ingest(memory, *paths).new["lesson"] == 1
    ingest(memory, *paths)
    assert turns_of(memory) == ["fetch it", "write the changelog"]
    assert [entry.kind for entry in memory_entries(memory) if entry.kind != "turn"] in ([], ["failure"])


def scripted_in(client, folder):
    """Write the transcript of a headless run, and return its path."""
    if client == "claude-code":
        session = Claude(folder).user(SCRIPT, promptSource="sdk", entrypoint="sdk-cli")
        return write_lines(folder.parent / "run.jsonl", session.records)
    if client == "codex":
        records = [codex_meta(folder, source="exec"), codex_event("user_message", message=SCRIPT)]
        return write_lines(folder.parent / "run.jsonl", records)
    if client == "opencode":
        rules = [{"permission": "question", "action": "deny", "pattern": "*"}]
        export = opencode_export(folder, [opencode_message(0, "user", SCRIPT)], permission=rules)
        return write_lines(folder.parent / "run.json", [export])
    typed = write_lines(folder.parent / "gemini/logs.json", [[{"sessionId": "earlier", "timestamp": at(0)}]])
    os.utime(typed, (time.time() - 3600,) * 2)
    header = gemini_header(projectHash=hashlib.sha256(bytes(folder)).hexdigest())
    return write_lines(typed.parent / "chats/run.jsonl", [header, gemini_message(1, "user", SCRIPT, timestamp=at(30))])


@pytest.mark.parametrize("client", CLIENTS)
def test_a_scripts_prompt_is_searchable_and_teaches_nothing(memory, project, client):
    ingest(memory, scripted_in(client, project))
    assert "(a script said" in memory.recall(query="commit messages").render()
    assert learned(memory) == ""


@pytest.mark.parametrize(
    "fields", [{"entrypoint": "claude-vscode"}, {"entrypoint": "sdk-ts", "origin": {"kind": "human"}}]
)
def test_a_person_in_an_editor_is_no_script(memory, project, user_home, fields):
    ingest(memory, Claude(project).user(SCRIPT, promptSource="sdk", **fields).save(user_home))
    assert "Never run any tool." in learned(memory)


def test_a_prompt_that_was_stored_as_the_persons_becomes_the_scripts(memory, project, user_home):
    session = Claude(project).user(SCRIPT)
    ingest(memory, session.save(user_home))
    session.records[0]["entrypoint"] = "sdk-cli"
    ingest(memory, session.save(user_home))
    assert [hit.author for hit in memory.recall(kind="turn").hits] == ["agent"]
    assert learned(memory) == ""


@pytest.mark.parametrize("client", CLIENTS)
def test_a_live_script_is_served_but_is_not_the_user(memory, runtime, project, client):
    memory.remember(
        kind="rule", name="imperative", text="Commit messages are imperative.", when=["write commit messages"]
    )
    prompt, path = f"No, that's wrong. {SCRIPT}", str(scripted_in(client, project))
    payload = {"session_id": str(uuid.uuid4()), "cwd": str(project), "transcript_path": path, "prompt": prompt}
    payload |= {"hook_event_name": "BeforeAgent" if client == "gemini-cli" else "UserPromptSubmit"}
    payload |= {"entrypoint": "sdk-cli", "permission": [{"permission": "question", "action": "deny"}]}
    payload |= {"input": {"sessionID": "ses_1"}, "output": {"parts": [{"type": "text", "text": prompt}]}}
    replies = b"".join(answer_hook(runtime, client, json.dumps(payload).encode()) for _ in range(2))
    assert b"[imperative]" in replies
    assert learn_pending(runtime) == 0
    (session,) = runtime.store.sessions.with_activity()
    state = WorkingState.of(session.key, runtime.store.sessions.activity(session.key))
    assert state.summary()[0].startswith("a script asked")
