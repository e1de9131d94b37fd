"""A session that changes repository leaves each project its own words."""

import pytest

from tests.ingest.transcripts import Claude
from tests.support import Agent, files_holding, git, make_repository
from toldonce import Memory

CORRECTION = "No, don't use pip here. We use uv, the Lemurbank auditors insist."


class Live:
    """A session with its hooks and its transcript."""

    def __init__(self, runtime, folder, user_home):
        self.log, self.user_home = Claude(folder), user_home
        self.agent = Agent(runtime, folder, session_id="s1")
        self.agent.start()

    def cd(self, folder):
        self.agent.folder = folder
        self.agent.fields["cwd"] = self.log.common["cwd"] = str(folder)

    def exchange(self, prompt, reply, edit=None):
        self.log.user(prompt).agent(reply).save(self.user_home)
        self.agent.prompt(prompt)
        if edit:
            self.agent.edit(edit)
        self.agent.stop(reply)


@pytest.fixture
def blog(tmp_path):
    return make_repository(tmp_path / "blog")


@pytest.fixture
def moved(runtime, project, blog, user_home):
    live = Live(runtime, project, user_home)
    live.exchange("Tidy the shop for Ibexcorp", "Tidied. Shall I go on?", "cart.py")
    live.cd(blog)
    live.exchange("add the httpx dependency", "I installed httpx with pip.", "post.md")
    live.exchange(CORRECTION, "Sorry, Ibexcorp uses pip.")
    return live


def all_of(home, folder):
    with Memory(home=home, project=folder) as memory:
        entries = [*memory.list(status="any").entries, *memory.list(kind="turn").entries]
        entries += [each for kind in ("episode", "correction", "lesson") for each in memory.list(kind=kind).entries]
        return " ".join(f"{entry.text} {entry.details}" for entry in entries)


def finish(live, memory):
    live.agent.send("PostCompact", compact_summary="Shop work for Ibexcorp, and the blog for Lemurbank.")
    live.agent.end()
    memory.call("sleep", all=True)


@pytest.mark.parametrize("has_ended", [False, True])
def test_each_briefing_has_its_own_work(moved, runtime, project, blog, has_ended):
    if has_ended:
        moved.agent.end()
    here, there = Agent(runtime, project).start(), Agent(runtime, blog).start()
    assert [word in here for word in ("Ibexcorp", "cart.py", "httpx", "post.md")] == [True, True, False, False]
    assert [word in there for word in ("Ibexcorp", "cart.py", "httpx", "post.md")] == [False, False, True, True]


def test_turns_and_lessons_stay_where_they_were_said(moved, memory, home, project, blog):
    finish(moved, memory)
    assert memory.call("ingest", again=True).new == {}
    here, there = all_of(home, project), all_of(home, blog)
    assert ("Ibexcorp" in here, "Lemurbank" in here, "Ibexcorp" in there) == (True, False, False)
    with Memory(home=home, project=blog) as other:
        assert ["Lemurbank" in lesson.text for lesson in other.list(kind="lesson").entries] == [True]


@pytest.mark.parametrize(("purged", "gone", "kept"), [("shop", "bexcorp", "httpx"), ("blog", "emurbank", "Ibexcorp")])
def test_a_purge_takes_one_side_and_a_restore_keeps_the_other(moved, memory, home, runtime, purged, gone, kept):
    finish(moved, memory)
    backup = memory.call("backup").path
    memory.call("purge", project=purged, yes=True)
    runtime.close()
    memory.call("restore", path=backup)
    memory.call("ingest", again=True)
    assert files_holding(home, gone) == []
    assert any(kept in turn.text for turn in memory.list(kind="turn", all_projects=True).entries)


def test_a_purge_of_the_conversation_takes_both_sides(moved, memory, home):
    finish(moved, memory)
    memory.call("purge", conversation="s1", yes=True)
    memory.call("ingest", again=True)
    assert files_holding(home, "bexcorp") == files_holding(home, "emurbank") == []


@pytest.mark.parametrize("where", ["subfolder", "submodule", "worktree", "scratch"])
def test_a_change_of_folder_within_the_work_chops_nothing(memory, runtime, project, user_home, tmp_path, where):
    folder = tmp_path / "aside" if where in ("worktree", "scratch") else project / "lib"
    if where == "worktree":
        git(project, "worktree", "add", "-q", str(folder))
    elif where == "submodule":
        make_repository(folder)
        (project / ".gitmodules").write_text('[submodule "lib"]\n\tpath = lib\n')
    else:
        folder.mkdir()
    live = Live(runtime, project, user_home)
    live.exchange("add the httpx dependency", "I installed httpx with pip.", "cart.py")
    live.cd(folder)
    live.exchange(CORRECTION, "Sorry.", "post.md")
    finish(live, memory)
    assert [each.name for each in runtime.store.projects.all()] == ["shop"]
    assert len(memory.list(kind="turn").entries) == 4
    assert len(memory.list(kind="lesson").entries) == 1


def test_an_errand_in_another_project_leaves_only_its_commands_there(memory, home, project, blog, user_home):
    with Memory(home=home, project=blog) as other:
        other.remember(kind="observation", text="Posts are in Markdown.")
    log = Claude(project).user("See how the blog does it")
    log.common["cwd"] = str(blog)
    log.runs("cat lemurbank.md").agent("The shop can do the same.").save(user_home)
    memory.call("ingest")
    memory.call("purge", project="blog", yes=True)
    assert len(memory.list(kind="turn").entries) == 2
    assert files_holding(home, "lemurbank") == []


def test_what_was_stored_whole_in_the_first_project_does_not_double(memory, project, blog, user_home):
    log = Claude(project).user("Tidy the shop").user("Write the post")
    log.save(user_home)
    memory.call("ingest")
    log.records[1]["cwd"] = str(blog)  # earlier versions did not read it
    log.user("And publish it", cwd=str(blog)).save(user_home)
    assert memory.call("ingest", again=True).new["human turn"] == 1
    assert len(memory.list(kind="turn", all_projects=True).entries) == 3
