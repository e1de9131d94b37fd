"""The real clients: a headless run is told from a person's session, a fork from its parent, a rewind from the rest."""

import json

import pytest

from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.qwen_code import QwenCode
from tests.support import files_holding

SCRIPT = "You write commit messages. Never run any tool."


def run_with(client, options, prompt, reply):
    usual = client.arguments(True)
    client.arguments = lambda resume: [*usual[:-1], *options, usual[-1]]
    client.run(prompt, reply)


def turns(toldonce):
    toldonce("ingest")
    return sorted(entry["text"].strip('"') for entry in toldonce.json("list", "--kind", "turn")["entries"])


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, GeminiCli, OpenCode, OpenCode2, QwenCode])
def test_a_headless_prompt_is_not_the_persons_word(kind, toldonce, project):
    toldonce.call("remember", kind="observation", text="Totals are in cents.")
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        save = client.tool("remember", kind="observation", name="sky", text="The sky is blue.")
        client.run(SCRIPT, save, "Fix the cart total")
    client.end_sessions(toldonce.home)
    toldonce("sleep")
    assert "(a script said" in toldonce("recall", "commit messages", "--kind", "turn").stdout
    briefing = toldonce("context").stdout
    assert "The user" not in briefing and SCRIPT not in briefing  # it left nothing open
    assert "The sky is blue." in toldonce("list").stdout
    # Only the hooks saw the run while it lasted, and only they made its episode.
    assert "A script asked" in toldonce("list", "--kind", "episode", "--json").stdout


@pytest.mark.parametrize(
    ("kind", "option"), [(ClaudeCode, "--fork-session"), (OpenCode, "--fork"), (OpenCode2, "--fork")]
)
def test_a_fork_adds_only_its_own_turns_and_keeps_a_private_span_out(kind, option, toldonce, home, project):
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        client.run("Count to one.", "One.")
        client.run("Hello <private>zanzibar</private> there.", "Noted.", resume=True)
        run_with(client, [option], "Sum up.", "You spoke of zanzibar?")
    assert turns(toldonce) == ["Count to one.", "Hello  there.", "One.", "Sum up."]
    assert files_holding(home, "zanzibar") == []


def test_a_rewind_in_claude_code(toldonce, project):
    with ClaudeCode(project) as claude:
        claude.run("Plan the cache.", "Redis or files.")
        claude.run("Use Redis.", "Redis it is.", resume=True)
        assert len(turns(toldonce)) == 4
        (transcript,) = claude.folder.glob("projects/*/*.jsonl")
        reply = next(
            each for each in map(json.loads, transcript.read_text().splitlines()) if each["type"] == "assistant"
        )
        resumed = ["--resume", transcript.stem, "--resume-session-at", reply["uuid"], "-p"]
        claude.arguments = lambda resume: resumed
        claude.run("Use files.", "Files it is.")
    assert turns(toldonce) == ["Files it is.", "Plan the cache.", "Redis or files.", "Use files."]
