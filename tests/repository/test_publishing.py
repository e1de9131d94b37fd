import pytest

from tests.support import Agent, git
from toldonce.errors import Conflict, Refused

FILE = ".toldonce/use-uv.md"


@pytest.fixture(autouse=True)
def rule(memory):
    checks = [{"never_write": r"pip\.main\(", "in": ["src/"], "example": "pip.main(x)"}]
    memory.remember(kind="rule", name="use-uv", text="Use uv.", why="One lock.", forbids=["pip install"], checks=checks)


def test_the_file_is_small_and_stable(memory, project):
    assert memory.publish(names=["use-uv"]).written == [FILE]
    written = (project / FILE).read_text()
    assert written == (
        "---\nforbids: ['pip install']\nchecks:\n  - never_write: 'pip\\.main\\('\n    in: ['src/']\n"
        "    example: 'pip.main(x)'\ntoldonce: 1\n---\n\nUse uv.\n\n## Why\n\nOne lock.\n"
    )
    assert memory.publish(names=["use-uv"]).unchanged == [FILE]
    assert (project / FILE).read_text() == written


def test_nothing_of_this_machine_is_written(memory, project, user_home):
    text = f"Run {project}/bin/ci in {project}, with {user_home}/.npmrc."
    memory.remember(kind="gotcha", name="ci", text=text, scope="global", happened="2024-01-01")
    memory.publish(names=["ci"])
    assert (project / ".toldonce/ci.md").read_text() == (
        "---\nkind: gotcha\ntoldonce: 1\n---\n\nRun bin/ci in ., with ~/.npmrc.\n"
    )


def test_a_refusal_writes_nothing(memory, project, put):
    memory.remember(kind="task", name="todo", text="Do it.")
    with pytest.raises(Refused, match="is a task"):
        memory.publish(names=["use-uv", "todo"])
    assert not (project / ".toldonce").exists()
    file = put("use-uv.md", "A teammate's words.")
    with pytest.raises(Conflict, match="--overwrite"):
        memory.publish(names=["use-uv"])
    assert file.read_text() == "A teammate's words."
    assert memory.publish(names=["use-uv"], overwrite=True).written == [FILE]


def test_an_ignored_folder_is_named(memory, project):
    (project / ".gitignore").write_text(".*\n")
    assert "Git ignores it" in memory.publish(names=["use-uv"]).render()


@pytest.mark.parametrize("is_watching", [True, False], ids=["a hook at each step", "away until the end"])
def test_the_author_has_it_once_and_then_follows_the_team(memory, project, commit, reason, told, is_watching):
    def has_it(text):
        if is_watching:
            assert reason("pip install x").count("- [use-uv]") == 1
            assert [entry.text for entry in memory.list().entries] == [text]

    memory.publish(names=["use-uv"])
    has_it("Use uv.")
    git(project, "switch", "-qc", "rules")
    commit()
    has_it("Use uv.")
    git(project, "switch", "-q", "-")
    assert told() == ""
    has_it("Use uv.")
    git(project, "merge", "-q", "--no-ff", "-m", "merge", "rules")
    has_it("Use uv.")
    (project / FILE).write_text((project / FILE).read_text().replace("Use uv.", "Use uv; always."))
    commit()
    has_it("Use uv; always.")
    (project / FILE).unlink()
    commit()
    assert (reason("pip install x"), memory.list().entries) == ("", [])
    git(project, "switch", "-qc", "later")
    assert not reason("pip install x")


def test_deleting_the_file_before_a_commit_gives_the_rule_back(memory, project, reason):
    memory.publish(names=["use-uv"])
    with pytest.raises(Refused, match=FILE):
        memory.revise(name="use-uv", text="Other.")
    (project / FILE).unlink()
    memory.revise(name="use-uv", text="Other.")
    assert "Other." in reason("pip install x")


def test_the_authors_block_stays_one_and_a_session_is_not_told_again(memory, project, agent, runtime):
    memory.revise(name="use-uv", enforce="block", pinned=True)
    assert "[use-uv]" in agent.start()
    memory.publish(names=["use-uv"])
    assert "use-uv" not in agent.prompt("Go on.")
    other = Agent(runtime, project)
    assert [other.propose("pip install x").count("- [use-uv]") for _ in range(2)] == [1, 1]
