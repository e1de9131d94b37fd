"""`toldonce learn` doing every job: consent, where jobs go, failures and resuming."""

import json
import os
import signal
import sys
import time
from contextlib import closing

import pytest
from filelock import FileLock

from tests.ingest.transcripts import Claude, chat, codex_event, codex_meta, ingest_chats, write_lines
from tests.scripted import Scripted
from tests.support import files_holding, make_repository
from toldonce import Memory
from toldonce.calls.caller import Caller
from toldonce.clients.plain.claude_code import ClaudeCodeDriver
from toldonce.clients.plain.codex import CodexDriver
from toldonce.errors import BadInput, Conflict, Unavailable
from toldonce.learn import jobs
from toldonce.learn.operations import learn

NOTHING = '{"entries": []}'
SAID = "Always sort the imports before you finish."
RULE = {"name": "sort-imports", "kind": "rule", "text": "Sort the imports.", "when": ["edit code"], "quotes": [SAID]}


@pytest.fixture(autouse=True)
def installed(user_home, home, project, monkeypatch):
    """The folder of all programs that can be found, so that none of this machine's agents is."""
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    (folder := user_home / "bin").mkdir()
    (folder / "git").symlink_to(next(path for each in os.get_exec_path() if os.path.exists(path := f"{each}/git")))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def endpoint(home):
    with closing(Scripted()) as server, (home / "config.toml").open("a") as config:
        config.write(f'[llm]\nurl = "{server.url}"\nmodel = "m"\n')
        config.flush()
        server.say = lambda body: NOTHING
        yield server


@pytest.fixture
def sent(installed, monkeypatch):
    """What Claude Code and Codex are asked, by their programs' names."""
    prompts = {"claude": "", "codex": ""}

    def call(driver, prompt):
        prompts[driver.program] += prompt
        return NOTHING

    for driver in (ClaudeCodeDriver, CodexDriver):
        (installed / driver.program).touch(0o755)
        monkeypatch.setattr(driver, "call", call)
    return prompts


@pytest.fixture
def say(project, user_home, monkeypatch):
    """Leave a transcript that has not been read yet. Unless they are `together`, each message makes a job."""

    def leave(*texts, together=False):
        monkeypatch.setattr(jobs, "JOB_CHARACTERS", 48_000 if together else 1)
        session = Claude(project)
        for text in texts:
            session.user(text)
        session.save(user_home)

    return leave


def orders(number):
    return [f"Always keep shelf{each} of the shop tidy." for each in range(number)]


def test_it_reads_new_transcripts_says_what_it_sends_and_ends_with_the_rules(endpoint, memory, say, capsys):
    say(SAID)
    endpoint.say = lambda body: f"<think>Hm.</think>```json\n{json.dumps({'entries': [RULE]})}```"
    run = memory.learn(yes=True, max_calls=1)
    told = capsys.readouterr().err
    assert "To the server at 127.0.0.1, through [llm] with m:\n  shop: 1 message from claude-code\n" in told
    assert "1 call and about" in told
    assert "Job 1 of 1 (shop): 1 entry." in told
    assert "[sort-imports] Sort the imports." in run.render()
    assert (run.exit_code, memory.read("sort-imports").entry.status) == (0, "active")


def test_without_a_terminal_or_yes_nothing_is_sent(endpoint, memory, say):
    say(SAID)
    with pytest.raises(BadInput, match=r"(?s)Nothing was sent.*shop: 1 message.*add --yes"):
        memory.learn()
    assert endpoint.received == []


@pytest.mark.parametrize("agrees", [False, True])
def test_a_person_is_asked_and_what_passes_waits_for_review(endpoint, runtime, project, say, monkeypatch, agrees):
    say(SAID)
    endpoint.say, asked = lambda body: json.dumps({"entries": [RULE]}), []
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True, raising=False)
    caller = Caller(runtime=runtime, folder=str(project), confirm=lambda plan, question: asked.append(plan) or agrees)
    shown = learn(caller).render()
    assert "paid by whoever runs that server" in asked[0]
    assert (len(endpoint.received), "run `toldonce review`" in shown) == (agrees, agrees)


def test_a_conversation_goes_only_to_the_client_that_made_it(sent, memory, say, project, user_home, tmp_path):
    say("Always water the ferns.")
    rollout = [codex_meta(project), codex_event("user_message", message="Always feed the geese.")]
    write_lines(user_home / ".codex/sessions/rollout-1.jsonl", rollout)
    ingest_chats(memory, tmp_path, chat("Always oil the hinges."))
    shown = memory.learn(yes=True).render()
    said = {name: [word for word in ("ferns", "geese", "hinges") if word in text] for name, text in sent.items()}
    assert said == {"claude": ["ferns"], "codex": ["geese"]}
    assert "shop: 1 message from chat\nTo name a model for these, add --with" in shown
    memory.learn(with_="Codex", yes=True)
    assert "hinges" in sent["codex"]


def test_a_missing_client_is_named_and_no_other_stands_in(sent, installed, memory, say):
    say(SAID)
    (installed / "claude").unlink()
    run = memory.learn(yes=True)
    assert ("Claude Code is not installed" in run.render(), run.exit_code) == (True, 1)
    with pytest.raises(Unavailable, match="`claude` is not on the PATH"):
        memory.learn(with_="claude", yes=True)
    assert sent["codex"] == ""


def test_another_repository_is_neither_read_nor_sent_unless_asked(endpoint, memory, say, user_home, tmp_path):
    say(SAID)
    Claude(make_repository(tmp_path / "diary"), "s2").user("Always water the ferns.").save(user_home)
    memory.learn(yes=True)
    assert "diary" not in memory.projects().render()
    memory.learn(yes=True, all=True)
    assert [b"ferns" in each.raw for each in endpoint.received] == [False, True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"with_": "cursor"}, "cannot be run as a model"),
        ({"with_": ""}, "cannot be run as a model"),
        ({"with_": "llm"}, "names no endpoint"),
        ({"model": "big"}, "--model needs --with"),
        ({"max_calls": 0}, "1 or more"),
        ({"with_": "codex", "print": True}, "only one of"),
    ],
)
def test_bad_options(memory, given, message):
    with pytest.raises(BadInput, match=message):
        memory.learn(**given)


def test_it_stops_at_the_cap_and_goes_on_from_there(endpoint, memory, say):
    say(*orders(3))
    assert "1 job waits. Run `toldonce learn` again" in memory.learn(yes=True, max_calls=2).render()
    assert memory.learn(yes=True).calls == 1
    assert memory.learn(yes=True).render() == "Nothing waits to be learned here."
    assert len({each.raw for each in endpoint.received}) == len(endpoint.received) == 3


def reply(content, finish="stop"):
    return lambda http, _: http.whole({"choices": [{"message": {"content": content}, "finish_reason": finish}]})


@pytest.mark.parametrize(
    ("handle", "cause", "calls"),
    [
        (lambda http, _: http.whole({"error": "Slow down."}, 429), "rate limit", 1),
        (lambda http, _: http.whole({"error": "Wrong key."}, 401), "logout", 1),
        (lambda http, _: http.whole({"error": "Down."}, 500), "error", 3),
        (reply("", "content_filter"), "refusal", 3),
        (reply("Happy to help!"), "unusable answer", 3),
        (reply('{"rules": []}'), "unusable answer", 3),
        (reply(NOTHING, "length"), "unusable answer", 3),
    ],
)
def test_a_failure_is_named_and_its_job_still_waits(endpoint, memory, say, handle, cause, calls):
    say(*orders(5))
    endpoint.handle = handle
    run = memory.learn(yes=True)
    assert f"Failed ({cause}): " in run.render()
    assert (len(endpoint.received), run.waiting, run.exit_code) == (calls, 5, 1)


def test_a_timeout_is_named(endpoint, memory, say):
    say(SAID)
    endpoint.handle = lambda http, _: time.sleep(1.5)
    assert [failure.cause for failure in memory.learn(yes=True, timeout=1).failures] == ["timeout"]


def test_jobs_that_always_fail_do_not_block_the_rest(endpoint, memory, say):
    say(*(f"Always check valve{number} first." for number in range(3)), SAID)
    endpoint.say = lambda body: NOTHING if SAID in str(body) else "No."
    assert [memory.learn(yes=True).answered for _ in range(2)] == [0, 1]


def test_a_message_that_is_always_refused_ends_up_alone(endpoint, memory, say):
    say(*orders(4), together=True)
    endpoint.say = lambda body: "No." if "shelf1" in str(body) else NOTHING
    assert [memory.learn(yes=True).calls for _ in range(4)] == [1, 2, 2, 1]
    assert [f"shelf{each}" in memory.learn(print=True).prompt for each in range(4)] == [False, True, False, False]


def test_a_pause_during_a_run_ends_it(endpoint, memory, say, project, home):
    def pause(body):
        with Memory(home=home, project=project) as other:
            other.pause()
        return json.dumps({"entries": [RULE]})

    say(SAID, *orders(2))
    endpoint.say = pause
    assert (memory.learn(yes=True).answered, len(endpoint.received)) == (0, 1)


def test_an_answer_that_has_come_is_stored_before_an_interruption_counts(endpoint, memory, say, monkeypatch):
    def interrupted(*given, **named):
        signal.raise_signal(signal.SIGINT)
        return apply_answer(*given, **named)

    say(*orders(2))
    apply_answer = jobs.apply_answer
    monkeypatch.setattr(jobs, "apply_answer", interrupted)
    run = memory.learn(yes=True)
    assert (run.exit_code, run.answered, run.waiting) == (130, 1, 1)


def test_a_purge_reaches_what_a_killed_run_left(memory, home, say):
    say(SAID)
    memory.ingest()
    write_lines(home / "run/learn/home/chat.jsonl", [SAID])
    memory.purge(conversation="s1", yes=True)
    assert files_holding(home, SAID) == []


def test_two_runs_do_not_overlap(endpoint, memory, runtime, say):
    say(SAID)
    with FileLock(runtime.home.folder("run") / "learn.lock"), pytest.raises(Conflict, match="is running"):
        memory.learn(yes=True)
    assert endpoint.received == []
