"""What only OpenCode 2 does: its interactive client, its subagents, and why it is no plain model."""

import pytest

from tests.real_clients.opencode_2 import OpenCode2
from tests.real_clients.plain import on_the_path
from tests.real_clients.scripted_model import Call
from tests.support import UV_RULE
from toldonce.model.plain_model import ModelFailure


def test_a_person_is_heard_and_is_shown_what_the_model_is_not(toldonce, memory, project):
    memory.remember(kind="rule", name="keep-it", text="Never touch the ledger.", forbids=["touch ledger"])
    memory.remember(**UV_RULE, pinned=True)
    with OpenCode2(project) as client:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")
        delegate = Call("subagent", {"agent": "general", "description": "Count", "prompt": "Count the files."})
        steps = [delegate, "Two.", client.shell("touch ledger"), client.shell("touch ledger"), "Finished."]
        requests = client.type("Sum the ledger.", *steps, until=lambda seen: b"against" in seen and b"Finished" in seen)
    assert [request.count("[uv-not-pip]") for request in requests] == [1] * 5
    assert not any(words in requests[-1] for words in ("went on against", "A line was shown"))
    memory.ingest()
    found = memory.recall("ledger files", kind="turn").render()
    assert "Sum the ledger." in found and "script" not in found and "Count the files" not in found


def test_it_is_not_run_as_a_plain_model(memory, project, monkeypatch):
    with OpenCode2(project) as client:
        requests = on_the_path(client, monkeypatch)
        with pytest.raises(ModelFailure, match=r"Only OpenCode 1 .* this is opencode v2"):
            memory.learn(with_="opencode", yes=True)
    assert requests == []
