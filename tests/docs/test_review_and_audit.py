"""The examples that go through what `learn` proposes, and audit the result."""

import json

from tests.ingest.transcripts import Claude

SAID = "Lint before you commit, please."


def test_review_and_audit(reader):
    session = Claude(reader.without_the_model().folder).user("Add a cart.").runs("echo a > cart.ts")
    session.runs("git commit -am cart").user(SAID).save(reader.root)
    with reader.memory() as memory:
        memory.ingest([reader.root / ".claude/projects"])
        answer = {"job": memory.learn(print=True).job, "entries": [{"name": "lint", "text": "Lint.", "quotes": [SAID]}]}
        (taken,) = memory.learn(apply=reader.write("answer.json", json.dumps(answer))).entries
    edit = 'toldonce review edit 3 --text "Lint before every commit." --must-run "pnpm lint" --before "git commit"'
    assert reader.asks(edit, {"3": taken.proposal})["proposal"]["learned"]["tried"][0]["firings"] == 1
    assert "every session" in reader.types("toldonce review edit NUMBER", NUMBER=taken.proposal, more="--pinned")
    assert reader.asks("toldonce review accept all")["proposals"][0]["entry"]["status"] == "active"
    assert len(reader.asks("toldonce audit")["rules"][0]["breaches"]) == 1
    assert reader.asks("toldonce audit lint --since 2w")["rules"][0]["finding"] == "broken"
    assert reader.asks("toldonce review undo all")["proposals"][0]["status"] == "open"
