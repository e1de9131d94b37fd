"""The benchmark's driver, from a played session to its score."""

import json
import os
import sys

import pytest

from bench import investigations
from bench.investigation_rig import Rig
from bench.json_lines import read_lines
from tests.support import git, make_repository

LEAD = {"kind": "hypothesis", "name": "cursor-lost", "text": "The retry drops the cursor.", "verdict": "open"}


def test_a_played_session_is_replayed_without_its_commands_and_scored(tmp_path, capfd):
    folder, runs, notes = tmp_path / "hunt", tmp_path / "runs", tmp_path / "notes.md"
    make_repository(folder / "repo")
    notes.write_text("Suspect the retry.")

    def play(*arguments):
        investigations.main(["--folder", str(folder), *map(str, arguments)])
        return capfd.readouterr().out

    play("new", folder)
    try:
        assert "remember: " in play("start")
        play("prompt", "The export loops on page 1. Find out why.")
        assert "Exit code 3" in play("run", f"echo once >> {runs}; echo 'page = 1' > export.py; exit 3")
        play("edit", "export.py", "1", "2")
        assert "cursor-lost" in play("call", "remember", json.dumps(LEAD))
        with pytest.raises(SystemExit, match="alone first"):
            play("compact", "We hunt a loop.")
        assert "Still to write down" in play("compact")
        assert "[cursor-lost]" in play("compact", "We hunt a loop.")
        assert "cursor-lost" in play("toldonce", "list", "--kind", "hypothesis")
        play("stop", "Next: log the cursor.")
        play("end", notes, "--symptom", "it loops", "--lead", "the retry", "--next", "log the cursor")
    finally:
        play("stop-daemon")
    with pytest.raises(SystemExit, match="`start` a session first"):
        play("prompt", "Go on.")

    play("replay", folder, "--out", tmp_path / "now.jsonl")
    (row,) = read_lines(tmp_path / "now.jsonl")
    assert "The export loops on page 1" in row["briefing"]
    assert "(hypothesis, open, 1d ago)" in row["briefing"]
    assert (row["calls"], row["notes_characters"], runs.read_text()) == (1, 18, "once\n")

    play("quiz", tmp_path / "now.jsonl", "--out", tmp_path / "quiz")
    sheets = [path.read_text() for path in (tmp_path / "quiz").glob("reader-*.md")]
    assert sorted("Suspect the retry." in sheet for sheet in sheets) == [False, True]
    right = {"symptom": True, "lead": True, "dead_ends": False, "next_step": True, "false_statements": ["x"]}
    (tmp_path / "quiz/labels.jsonl").write_text("\n".join(json.dumps({"sheet": n} | right) for n in (1, 2)))
    assert "now: 3 of 4 right" in play("score", tmp_path / "quiz")


def test_the_repository_comes_back_as_it_was_recorded(tmp_path):
    repo = make_repository(tmp_path / "repo")
    rig = Rig(tmp_path, os.path.dirname(sys.executable), "")
    rig.track_files()
    states = []
    for change in (["status"], ["add", "-A"], ["checkout", "-b", "fix"], ["commit", "-am", "Fix"], ["checkout", "-d"]):
        (repo / f"{len(states)}.py").write_text("pass\n")
        git(repo, *change)
        states.append((rig.git_state(), git(repo, "status", "--short", "--branch")))
    for state, status in [*states[::-1], *states]:
        rig.restore(state)
        assert (rig.git_state(), git(repo, "status", "--short", "--branch")) == (state, status)
