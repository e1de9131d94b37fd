"""`toldonce learn --with` through the real clients: what reaches the model, how failures are named, and Ctrl-C."""

import json
import os
import signal
import subprocess
import threading

import psutil
import pytest

from tests.ingest.transcripts import Claude
from tests.real_clients.harness import ClaudeCode, Codex
from tests.real_clients.plain import NAMES, on_the_path
from tests.real_clients.scripted_model import REFUSE, Status, text_of
from tests.support import files_holding
from toldonce.clients.registry import find_transcripts
from toldonce.learn import jobs

NOTHING = '{"entries": []}'


@pytest.fixture(autouse=True)
def no_embedding(home):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')


def tools_in(value):
    """Every tool that a request offers, wherever its protocol lists them."""
    if isinstance(value, list):
        return [name for part in value for name in tools_in(part)]
    if not isinstance(value, dict):
        return []
    offered = [each for tool in value.get("tools") or () for each in tool.get("functionDeclarations", [tool])]
    return [tool.get("name", tool) for tool in offered] + tools_in(list(value.values()))


@pytest.mark.parametrize("kind", NAMES)
def test_the_model_gets_the_job_and_nothing_else(kind, toldonce, memory, runtime, project, user_home, monkeypatch):
    (project / "notes.txt").write_text("MENTIONED")
    said = f"Always check @{project}/notes.txt with $deploy first."
    transcript = Claude(project).user(said).save(user_home)
    rule = {"name": "notes", "kind": "rule", "text": "Check the notes.", "when": ["deploy"]}
    with kind(project) as client:
        client.add_server("other", ["touch", str(user_home / "started")])
        toldonce("setup", "--no-schedule", "--client", NAMES[kind])
        for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
            for folder in (project, user_home, client.folder):
                (folder / name).write_text("RULES FILE")
        for folder in (user_home / ".agents/skills/deploy", client.folder / "skills/deploy"):
            folder.mkdir(parents=True)
            (folder / "SKILL.md").write_text("---\nname: deploy\ndescription: SKILL TEXT\n---\nSKILL TEXT")
        requests = on_the_path(client, monkeypatch)

        def answer(body):
            """Quote the message as the model saw it."""
            text = text_of(body)
            quote = text[text.index("Always check") : text.index("deploy first.") + len("deploy first.")]
            return json.dumps({"entries": [rule | {"quotes": [quote]}]})

        client.model.script(answer)
        done = toldonce("learn", "--with", NAMES[kind], "--yes")
    (request,) = requests
    assert tools_in(request) == (["update_topic"] if NAMES[kind] == "gemini-cli" else [])
    assert [mark for mark in ("MENTIONED", "RULES FILE", "SKILL TEXT", "[toldonce]") if mark in str(request)] == []
    assert f"To the server at 127.0.0.1, through {kind.title}" in done.stderr
    assert said in done.stdout
    assert memory.read("notes").entry.status == "active"
    assert not (user_home / "started").exists()
    assert runtime.store.sessions.select() == []  # no hook ran
    memory.ingest()
    assert [hit.text for hit in memory.recall(kind="turn").hits] == [said]
    assert [path for path in find_transcripts() if path != transcript] == []
    assert files_holding(user_home, "Answer with one JSON object") == []


@pytest.mark.parametrize("kind", NAMES)
def test_failures_are_named(kind, memory, project, user_home, monkeypatch):
    Claude(project).user("Always sort the imports.").save(user_home)
    failures = {"rate limit": Status(429, "Not now."), "logout": Status(401, "No."), "refusal": REFUSE}
    if NAMES[kind] == "copilot-cli":
        del failures["rate limit"]  # it tries again for a minute
    if NAMES[kind] == "qwen-code":  # it retries the others for minutes
        failures = {"logout": failures["logout"]}
    with kind(project) as client:
        on_the_path(client, monkeypatch)
        for cause, step in failures.items():
            client.model.script(step)
            run = memory.learn(with_=NAMES[kind], yes=True)
            assert ([failure.cause for failure in run.failures], run.waiting) == ([cause], 1), run.render()


def test_an_unusable_answer_a_timeout_and_no_login(memory, project, user_home, monkeypatch):
    Claude(project).user("Always sort the imports.").save(user_home)
    ended = threading.Event()
    with ClaudeCode(project) as client:
        on_the_path(client, monkeypatch)
        client.model.script("Happy to help!", lambda body: ended.wait(60) and NOTHING)
        assert "Failed (unusable answer): Claude Code gave" in memory.learn(yes=True).render()
        assert "gave no answer within 2 seconds" in memory.learn(yes=True, timeout=2).render()
        assert working_in(user_home) == []
        ended.set()
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        assert "Claude Code is not logged in. Run `claude auth login`." in memory.learn(yes=True).render()


def test_codex_keeps_the_users_login_and_model(memory, project, user_home, monkeypatch):
    Claude(project).user("Always sort the imports.").save(user_home)
    login = json.dumps({"OPENAI_API_KEY": "the-users-key"})
    with Codex(project) as client:
        requests = on_the_path(client, monkeypatch)
        (client.folder / "config.toml").write_text(f'model = "gpt-5.5"\nopenai_base_url = "{client.model.url}/v1"\n')
        (client.folder / "auth.json").write_text(login)
        client.model.script(NOTHING)
        assert memory.learn(with_="codex", yes=True).answered == 1
    assert (client.model.authorization, requests[0]["model"]) == ("Bearer the-users-key", "gpt-5.5")
    assert (tools_in(requests), (client.folder / "auth.json").read_text()) == ([], login)


def working_in(folder):
    """The processes that run in a folder of `learn`, once those that were killed are gone."""
    found = [each for each in psutil.process_iter(["cwd"]) if f"{folder}/.toldonce/run" in (each.info["cwd"] or "")]
    return [each for each in psutil.wait_procs(found, timeout=3)[1] if each.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interruption_leaves_no_process_and_loses_no_answer(number, memory, home, project, user_home, monkeypatch):
    session = Claude(project)
    for shelf in range(jobs.JOB_CHARACTERS // 500):
        session.user(f"Always keep shelf{shelf} tidy. " + "It holds the jars of the shop, and their lids. " * 12)
    session.save(user_home)
    asked, ended = threading.Event(), threading.Event()
    with Codex(project) as client:  # a launcher, with the real program below it
        requests = on_the_path(client, monkeypatch)
        client.model.script(NOTHING, lambda body: asked.set() or (ended.wait(60) and NOTHING))
        with subprocess.Popen(
            ["toldonce", "learn", "--with", "codex", "--yes"],
            cwd=project,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a test run in the background ignores them
        ) as learn:
            assert asked.wait(100)
            os.kill(learn.pid, number)
            assert "1 job waits" in learn.communicate(timeout=30)[0]
        assert (learn.returncode, working_in(user_home), (home / "run/learn").exists()) == (130, [], False)
        ended.set()
        assert memory.learn(with_="codex", yes=True).waiting == 0
    assert ["shelf0 " in str(each) for each in requests] == [True, False, False]
