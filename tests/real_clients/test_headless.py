"""Each real client's headless run is told from a person's session, by its hooks and by its transcript."""

import json

import pytest

from tests.real_clients.harness import ClaudeCode, Codex, GeminiCli, OpenCode
from toldonce.runtime import Runtime

SCRIPT = "You write commit messages. Never run any tool."


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, GeminiCli, OpenCode])
def test_a_headless_prompt_is_not_the_persons_word(kind, toldonce, project):
    with kind(project) as client:
        toldonce("setup", "--no-schedule")
        client.run(SCRIPT, "Fix the cart total")
        import subprocess; print(subprocess.run("find ~/.gemini -type f; cat ~/.gemini/tmp/*/chats/* | cut -c1-1500", shell=True, capture_output=True, text=True).stdout)
    toldonce.stop_daemon()
    with Runtime(toldonce.home) as runtime:
        print(runtime.store.sessions.db.rows("select * from activity"), runtime.store.sessions.db.rows("select notes from sessions"))
        assert runtime.store.sessions.db.rows("SELECT detail FROM noted") == []
    toldonce("ingest")
    assert "(a script said" in toldonce("recall", "commit messages").stdout
    assert "Never run" not in toldonce("context").stdout
