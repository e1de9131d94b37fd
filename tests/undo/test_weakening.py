"""The person hears of every weakened check, and only a person lifts a block."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from toldonce.errors import BlockStands
from toldonce.model.entry import Content
from toldonce.store.changes.weakening import loosenings

OLD = {"never_edit": ["db/old/"]}
RULE = {"kind": "rule", "text": "Never edit old migrations.", "name": "old", "scope": "global"}
WEAKENINGS = [
    ("forget", {"name": "old", "reason": "r"}),
    ("replace", {"old": "old", "new": "other", "reason": "r"}),
    ("link", {"name": "other", "type": "replaces", "to": "old", "weight": 1}),
    *(
        ("revise", {"name": "old"} | change)
        for change in (
            {"checks": []},
            {"checks": [OLD | {"not_in": ["*.sql"]}]},
            {"enforce": "tell"},
            {"until": "2999-01-01"},
            {"branches": ["main"]},
            {"scope": "project"},
            {"kind": "observation"},
            {"remind_from": "2999-01-01", "remind_days": 1},
        )
    ),
]


@pytest.fixture(autouse=True)
def other(home, memory):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    memory.remember("rule", "Another rule.", name="other", scope="global")


def told(runtime):
    return runtime.store.lifecycle.take_notices(["global", *(project.id for project in runtime.store.projects.all())])


@pytest.mark.parametrize(("operation", "arguments"), [*WEAKENINGS, ("undo", {"name": "old"})])
def test_the_person_is_told_whoever_weakens_a_check(operation, arguments, memory, runtime):
    memory.remember(**RULE, checks=[OLD])
    memory.call(operation, **arguments)
    (notice,) = told(runtime)
    assert notice.startswith("A command or program ") and "toldonce undo old --change" in notice


def test_an_agents_change_is_told_once_and_a_purge_without_the_name(memory, runtime):
    memory.remember(**RULE, checks=[OLD])
    memory.tool("revise", {"name": "old", "enforce": "tell"})
    assert [line.partition(".")[0] for line in told(runtime)] == ["An agent lowered the enforcement of old"]
    memory.purge("old", yes=True)
    assert told(runtime) == ["A command or program purged an entry that had checks."]


@pytest.mark.parametrize(
    ("operation", "arguments"), [*WEAKENINGS, ("undo", {"name": "old"}), ("purge", {"name": "old", "yes": True})]
)
def test_neither_a_program_nor_an_agent_lifts_a_block(operation, arguments, memory):
    before = memory.remember(**RULE, checks=[OLD], enforce="block").entry
    with pytest.raises(BlockStands, match=r"web UI.*terminal"):
        memory.call(operation, **arguments)
    assert ("web UI" in memory.tool(operation, arguments)) is (operation not in ("undo", "purge"))
    assert memory.read("old").entry == before


def test_neither_a_file_nor_a_page_lifts_a_block(memory, project, tmp_path):
    lines = project / "rules.jsonl"
    lines.write_text(json.dumps(RULE | {"scope": "project", "checks": [OLD], "enforce": "block"}))
    memory.import_(lines)
    memory.export(tmp_path / "pages")
    for path, file in ((lines, lines), (tmp_path / "pages", next((tmp_path / "pages").rglob("old.md")))):
        file.write_text(file.read_text().replace("block", "hold"))
        with pytest.raises(BlockStands):
            memory.import_(path, accept=True)
    assert memory.read("old").entry.enforce == "block"


def test_an_agent_neither_sets_nor_widens_a_block(memory):
    of_an_agent = RULE | {"why": "w", "when": ["w"], "checks": [OLD]}
    assert "only the user" in memory.tool("remember", of_an_agent | {"enforce": "block"})
    memory.tool("remember", of_an_agent)
    assert "only the user" in memory.tool("revise", {"name": "old", "enforce": "block"})
    memory.revise("old", enforce="block")
    assert "only the user" in memory.tool("revise", {"name": "old", "forbids": ["git push"]})
    assert "version 3" in memory.tool("revise", {"name": "old", "why": "They have run."})


@pytest.mark.posix
@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_block_is_lifted_by_its_name_typed_at_a_terminal(with_daemon, memory, toldonce, project):
    memory.remember(**RULE, checks=[OLD], enforce="block")
    if with_daemon:
        toldonce("daemon", "start")

    def typing(answer):
        keyboard, terminal = os.openpty()
        os.write(keyboard, answer)
        code = subprocess.run(["toldonce", "forget", "old"], stdin=terminal, stderr=terminal, cwd=project).returncode
        for end in (keyboard, terminal):
            os.close(end)
        return code, memory.read("old").entry.status

    assert "web UI" in toldonce("forget", "old", stdin="old\n", expect=2).stderr
    assert typing(b"y\n") == (2, "active")
    assert typing(b"old\n") == (0, "archived")


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({"never_edit": ["a"]}, {"never_edit": ["a", "b"]}),
        ({"never_edit": ["a", "!a/x"]}, {"never_edit": ["a"]}),
        ({"never_edit": ["a"], "not_in": ["x", "y"]}, {"never_edit": ["a"], "not_in": ["x"]}),
        ({"never_run": ["a"], "unless": "x"}, {"never_run": ["a"]}),
        ({"never_write": "a", "in": ["src/"]}, {"never_write": "a", "example": "a"}),
        ({"must_run": ["a", "b"]}, {"must_run": ["a"]}),
        ({"must_run": ["a"]}, {"must_run": ["a"], "before": ["finish", "git commit"]}),
    ],
)
def test_only_the_narrower_check_is_a_weakening(narrow, wide):
    less, more = (Content(kind="rule", text="t", checks=[check]) for check in (narrow, wide))
    assert (list(loosenings(more, less)), list(loosenings(less, more))) == (["took a check off"], [])


def test_another_spelling_of_forbids_weakens_nothing():
    short = Content(kind="rule", text="t", forbids=["a", "b"])
    long = replace(short, forbids=[], checks=[{"never_run": ["b", "a"]}])
    assert list(loosenings(short, long)) == list(loosenings(long, short)) == []
