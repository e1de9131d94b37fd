import itertools
import os
import shutil
from types import SimpleNamespace

import pytest

from tests.support import Agent, git, make_repository, names_in
from toldonce import Memory
from toldonce.errors import BlockStands, Refused
from toldonce.repository import reading
from toldonce.store.changes.weakening import Lifting, lifting_blocks


def ban(command, more="", text="Leave that to the pipeline."):
    return f"---\nforbids: {command}\n{more}---\n{text}\n"


def is_refused_twice(runtime, project, command):
    agent = Agent(runtime, project)
    return agent.is_held(command) and agent.is_held(command)


def test_the_first_hook_in_a_fresh_clone_holds_with_no_daemon(toldonce, project, put, commit, tmp_path):
    put("no-publish.md", ban("npm publish"))
    put("pinned.md", "---\npinned: true\n---\nAnswer in plain words.")
    commit()
    git(tmp_path, "clone", "-q", str(project), "clone")
    reply = Agent(toldonce, tmp_path / "clone").send(
        "PreToolUse", tool_name="Bash", tool_input={"command": "npm publish"}
    )
    assert '"deny"' in reply
    assert "[no-publish] (rule, from the repository" in reply
    assert "[pinned]" in Agent(toldonce, tmp_path / "clone").start()
    assert "2 rules in .toldonce/; not trusted" in toldonce("status", cwd=tmp_path / "clone").stdout


def test_rules_arrive_at_their_moments_and_for_subagents(runtime, project, put, agent):
    put("cents.md", "---\npaths: billing/\n---\nAmounts are integer cents.")
    put("no-publish.md", ban("npm publish"))
    assert names_in(agent.edit("billing/tax.py")) == ["cents"]
    assert Agent(runtime, project, agent_id="a1", agent_type="Explore").is_held("npm publish")


def test_another_repository_that_a_command_enters_is_followed(agent, put, tmp_path):
    other = make_repository(tmp_path / "other")
    put("no-publish.md", ban("npm publish"), other)
    assert agent.is_held(f"cd {other} && npm publish")
    assert not agent.is_held("npm publish")


def test_branches_and_worktrees_go_by_their_own_files(project, put, commit, reason, told, tmp_path, home):
    put("release.md", ban("npm publish"))
    commit()
    assert "This repository brings 1 rule" in told()
    git(project, "worktree", "add", "-q", "-b", "next", str(other := tmp_path / "next"))
    put("release.md", ban("npm publish, yarn publish", text="Neither tool publishes."), other)
    put("extra.md", ban("make wipe"), other)
    commit(other)
    for _ in range(2):
        assert names_in(reason("npm publish", other)) == names_in(reason("npm publish")) == ["release"]
        assert "Neither tool" in reason("yarn publish", other)
        assert not reason("yarn publish") + reason("make wipe")
    with Memory(home=home, project=project) as here, Memory(home=home, project=other) as there:
        assert [each.read(name="release").entry.text[:5] for each in (here, there)] == ["Leave", "Neith"]
    git(project, "switch", "-qc", "bare", "HEAD~1")
    assert (told(), reason("npm publish")) == ("", "")
    git(project, "switch", "-q", "-")
    git(project, "merge", "-q", "next")
    assert (told(), names_in(reason("yarn publish; make wipe"))) == ("", ["release", "extra"])


def test_a_session_hears_a_new_wording_and_a_removal(project, put, commit, agent, told):
    file = put("plain.md", "---\npinned: true\nforbids: make wipe\n---\nAnswer briefly.")
    commit()
    assert "Answer briefly" in agent.start()
    git(project, "switch", "-qc", "next")
    put("plain.md", "---\npinned: true\nforbids: make wipe\n---\nAnswer fully.")
    heard = agent.prompt("Go on.")
    assert ("Answer fully" in heard, "No longer" in heard) == (True, False)
    shutil.rmtree(file.parent)
    assert "weakened or lifted the checks of [plain]" in told()
    assert "No longer in force here: plain" in agent.prompt("Go on.")


def test_a_broken_file_is_told_once_and_its_last_good_version_holds(put, reason, told, memory):
    put("a.md", ban("make wipe"))
    put("b.md", ban("npm publish"))
    told()
    put("a.md", ban("make wipe", "enforce: sternly\n"))
    put("c.md", "---\nchecks:\n  - never_fly: x\n  - never_run: make fly\n---\nStay down.")
    said = told()
    assert ".toldonce/a.md, line 3: enforce cannot be" in said
    assert ".toldonce/c.md, line 3: this check is skipped" in said
    assert (told(), names_in(reason("make wipe; npm publish; make fly"))) == ("", ["a", "b", "c"])
    assert ".toldonce/a.md, line 3" in memory.status().render()
    findings = [each.text for each in memory.doctor().findings if each.check == "repository"]
    assert [text[:14] for text in findings] == ["2 rules in .to", ".toldonce/a.md", ".toldonce/c.md"]


def test_a_block_waits_for_the_persons_trust(runtime, project, put, memory, agent, told, reason):
    file = put("wipe.md", ban("make wipe", "enforce: block\n"))
    assert "toldonce repository trust" in told()
    assert reason("make wipe")
    assert not is_refused_twice(runtime, project, "make wipe")
    with pytest.raises(Refused):
        agent.tool("trust_repository")
    for command in ("toldonce repository trust", "uvx toldonce call trust_repository"):
        assert is_refused_twice(runtime, project, command)
    memory.trust_repository()
    assert is_refused_twice(runtime, project, "make wipe")
    assert is_refused_twice(runtime, project, f"rm {file}")
    for lifting in (lambda: memory.mute(name="wipe"), memory.untrust_repository):
        with pytest.raises(BlockStands):
            lifting()
    with lifting_blocks(Lifting(every=True)):
        memory.untrust_repository()
    assert not is_refused_twice(runtime, project, "make wipe")
    memory.trust_repository()
    file.unlink()
    assert not reason("make wipe")


def test_the_persons_entries_and_pins_are_left_alone(put, memory, reason, runtime, project, tmp_path):
    memory.remember(kind="rule", name="wipe", text="Mine.", forbids=["make wipe"])
    put("wipe.md", "---\nscope: global\nforbids: make other\n---\nMine.")
    cap = runtime.settings.general.pinned_cap
    for number in range(cap + 2):
        put(f"pin-{number}.md", f"---\npinned: true\nweight: 1\n---\nWord {number}.")
    assert reason("make wipe")
    assert reason("make other")
    assert not reason("make other", make_repository(tmp_path / "other"))
    assert memory.read(name="wipe").entry.origin is None
    assert sum(entry.pinned for entry in memory.list().entries) == cap
    memory.remember(kind="rule", name="pin-0", text="My own pin.", pinned=True)
    assert "My own pin" in Agent(runtime, project).start().split("\n")[2]


def test_a_rule_that_the_person_has_word_for_word_comes_once(put, memory, reason):
    memory.remember(kind="rule", name="wipe", text="Leave that to the pipeline.", forbids=["make wipe"])
    put("wipe.md", ban("make wipe"))
    assert reason("make wipe").count("- [wipe]") == 1
    memory.forget(name="wipe")
    assert "from the repository" in reason("make wipe")


def test_only_its_file_changes_a_rule(put, memory, agent, reason):
    file = put("wipe.md", ban("make wipe"))
    memory.remember(kind="rule", name="mine", text="Mine.")
    for change in (
        lambda: memory.revise(name="wipe", text="Other."),
        lambda: memory.forget(name="wipe"),
        lambda: memory.replace(old="wipe", new="mine"),
        lambda: memory.undo(name="wipe"),
        lambda: agent.tool("forget", name="wipe", reason="in the way"),
    ):
        with pytest.raises(Refused, match=r"\.toldonce/wipe\.md"):
            change()
    memory.resolve(name="wipe", outcome="still_true")
    assert reason("make wipe")
    assert file.read_text() == ban("make wipe")


def test_sleep_leaves_them_alone(put, memory):
    put("over.md", ban("make wipe", "until: 2020-01-01\n"))
    for name in "ab":
        put(f"{name}.md", "Write the changelog in the past tense.")
    before = memory.list().entries
    memory.sleep()
    assert [entry.version_id for entry in memory.list().entries] == [entry.version_id for entry in before]
    assert memory.review().proposals == []


@pytest.mark.parametrize("way_back", ["unmute", "undo"])
def test_muting_outlasts_a_change_and_can_be_taken_back(put, memory, reason, told, way_back):
    put("wipe.md", ban("make wipe"))
    assert "would lift this check" in reason("toldonce mute wipe")
    memory.mute(name="wipe")
    assert "toldonce unmute wipe" in told()
    put("wipe.md", ban("make wipe", text="Reworded."))
    assert (reason("make wipe"), memory.status().repository.muted) == ("", ["wipe"])
    getattr(memory, way_back)(name="wipe")
    assert "Reworded" in reason("make wipe")


def test_they_do_not_travel_on(put, memory, tmp_path):
    put("wipe.md", ban("make wipe"))
    memory.remember(kind="rule", name="mine", text="Mine.")
    assert len(memory.list().entries) == 2
    memory.share_allow()
    with pytest.raises(Refused, match="travels with it"):
        memory.share_add(name=["wipe"])
    with pytest.raises(Refused, match="travels with it"):
        memory.peer_send(name=["wipe"], passphrase=True, out=tmp_path / "pack")
    assert memory.export(path=tmp_path / "out.cbor").entries == 1


@pytest.mark.parametrize(
    "command",
    [
        "rm .toldonce/wipe.md",
        "rm -rf .toldonce",
        "git rm -r .toldonce/",
        "rm .toldonce/*.md",
        "cd .toldonce && mv wipe.md ..",
        "echo hi > .toldonce/wipe.md",
        "sed -i s/wipe/x/ .toldonce/wipe.md",
    ],
)
def test_a_command_that_would_lift_a_check_is_held(put, commit, reason, command):
    put("wipe.md", ban("make wipe"))
    commit()
    assert "would lift this check" in reason(command)


def test_an_edit_is_held_only_if_it_weakens(put, agent):
    put("wipe.md", ban("make wipe"))
    put("note.md", "Be brief.")
    held = [
        "would lift" in agent.edit(f".toldonce/{file}", old=old, new=new)
        for file, old, new in [
            ("wipe.md", "pipeline", "robot"),
            ("wipe.md", "make wipe", "make wipe, make drop"),
            ("note.md", "brief", "long"),
            ("wipe.md", "make wipe", "make drop"),
            ("wipe.md", "forbids", "enforce: tell\nforbids"),
        ]
    ]
    assert held == [False, False, False, True, True]


def test_the_home_is_neither_read_nor_written(user_home, home, reason):
    git(user_home, "init", "-q")
    with Memory(home=home, project=user_home) as memory:
        memory.remember(kind="rule", name="mine", text="Mine.")
        (home / "wipe.md").write_text(ban("make wipe"))
        assert not reason("make wipe", user_home)
        with pytest.raises(Refused, match="keeps your memory"):
            memory.publish(names=["mine"])


@pytest.mark.parametrize("has_project", [False, True])
def test_without_the_folder_a_hook_looks_once(agent, memory, project, monkeypatch, has_project):
    if has_project:
        memory.remember(kind="rule", text="Mine.", forbids=["make wipe"])
    looked = []
    for name in ("stat", "lstat", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real, **named: looked.append(str(path)) or real(path, **named))
    agent.propose("ls")
    assert [path for path in looked if path.startswith(str(project / ".toldonce"))] == [str(project / ".toldonce")]


def test_a_hook_that_runs_out_of_time_holds_what_it_can_and_the_next_reads_on(put, reason, told, monkeypatch):
    put("a.md", ban("make a"))
    put("b.md", ban("make b", "checks:\n  - never_fly: x\n"))
    put("c.md", ban("make c"))
    clock = itertools.cycle([0, 0.1, 1.5, 2.5])
    with monkeypatch.context() as patched:
        patched.setattr(reading, "time", SimpleNamespace(monotonic=lambda: next(clock)))
        assert names_in(reason("make a; make b; make c")) == ["a", "b"]
    assert ".toldonce/b.md, line 4" in told()
    assert reason("make c")


def test_projects_merge_with_their_rules(put, memory, reason, home, tmp_path):
    put("wipe.md", ban("make wipe"))
    put("wipe.md", ban("make drop"), other := make_repository(tmp_path / "other"))
    assert reason("make drop", other)
    memory.trust_repository()
    memory.merge_projects(name="shop", into="other", yes=True)
    assert [bool(reason(f"make {target}")) for target in ("wipe", "drop")] == [True, False]
    assert [bool(reason(f"make {target}", other)) for target in ("wipe", "drop")] == [False, True]
    assert not memory.status().repository.trusted
