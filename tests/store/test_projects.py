import shutil

import pytest

from tests.support import UV_RULE, Agent, git, make_repository
from toldonce import Memory
from toldonce.store.checkout import normalised_remote


@pytest.fixture
def knows_the_rule(memory, runtime):
    memory.remember(**UV_RULE)
    return lambda folder: Agent(runtime, folder).is_held("pip install x")


def test_subfolders_worktrees_and_clones_are_one_project(knows_the_rule, project, tmp_path):
    (project / "api").mkdir()
    git(project, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", "--no-local", project, "packed")
    assert all(map(knows_the_rule, [project / "api", tmp_path / "tree", tmp_path / "packed"]))


def test_a_moved_folder_keeps_its_memory(knows_the_rule, project, tmp_path):
    assert knows_the_rule(shutil.move(project, tmp_path / "renamed"))


@pytest.mark.parametrize(("variable", "is_shared"), [("TMPDIR", False), ("HOME", False), ("OTHER", True)])
def test_a_temporary_or_home_folder_behind_a_link_covers_no_subfolder(
    runtime, tmp_path, monkeypatch, variable, is_shared
):
    (tmp_path / "real/job").mkdir(parents=True)
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    (link / "pyproject.toml").touch()
    monkeypatch.setenv(variable, str(link))
    with Memory(runtime.home.root, link) as memory:
        memory.remember(**UV_RULE)
    assert Agent(runtime, link).is_held("pip install x")
    assert Agent(runtime, link / "job").is_held("pip install x") == is_shared


def test_a_namesake_is_another_project(knows_the_rule, tmp_path):
    assert not knows_the_rule(make_repository(tmp_path / "toy" / "shop"))


def test_copies_of_a_template_differ_by_their_remotes(memory, runtime, project, tmp_path):
    git(project, "remote", "add", "origin", "git@example.invalid:team/shop.git")
    memory.remember(**UV_RULE)
    git(tmp_path, "clone", project, "copy")
    git(tmp_path / "copy", "remote", "set-url", "origin", "https://example.invalid/team/other")
    shallow = make_repository(tmp_path / "shallow")
    git(shallow, "remote", "add", "origin", "https://user:pw@Example.invalid/team/shop/")

    assert not Agent(runtime, tmp_path / "copy").is_held("pip install x")
    assert Agent(runtime, shallow).is_held("pip install x")
    shutil.rmtree(project)
    git(make_repository(project), "remote", "add", "origin", "https://example.invalid/team/third")
    assert not Agent(runtime, project).is_held("pip install x")


def test_a_submodule_also_sees_its_parent(knows_the_rule, home, project, tmp_path):
    git(project, "submodule", "add", make_repository(tmp_path / "lib"), "lib")
    assert knows_the_rule(project / "lib")
    with Memory(home, project / "lib") as inner, Memory(home, project) as outer:
        inner.remember(kind="rule", name="inner", text="Only here.")
        assert {entry.name for entry in inner.list().entries} == {"inner", "uv-not-pip"}
        assert [entry.name for entry in outer.list().entries] == ["uv-not-pip"]


def test_a_plain_folder_covers_its_subfolders_and_survives_git_init(home, runtime, user_home):
    plain = user_home / "notes"
    (plain / "deep").mkdir(parents=True)
    with Memory(home, user_home) as widest, Memory(home, plain) as memory:
        widest.remember(kind="rule", text="At home.")
        memory.remember(**UV_RULE)
        assert len(memory.list().entries) == 1
    assert Agent(runtime, plain / "deep").is_held("pip install x")
    git(plain, "init", "-q")
    assert Agent(runtime, plain).is_held("pip install x")


def test_addresses_of_one_remote_agree():
    addresses = ["git@Host.io:a/b.git", "ssh://git@host.io:22/a/b", "https://u:p@host.io/a/b.git/"]
    assert set(map(normalised_remote, addresses)) == {"host.io/a/b"}


def test_merging_keeps_both_entries_of_one_name_and_both_folders(memory, home, tmp_path):
    other = make_repository(tmp_path / "old")
    memory.remember(**UV_RULE)
    with Memory(home, other) as old:
        old.remember(**UV_RULE | {"text": "The older wording."})
        memory.call("rename_project", name="old", to="Older One")
        assert "uv-not-pip-2" in memory.call("merge_projects", name="older-one", into="shop", yes=True).text
        assert {entry.name for entry in old.list().entries} == {"uv-not-pip", "uv-not-pip-2"}
    assert [(each.name, each.entries) for each in memory.call("projects").projects] == [("shop", 2)]
    assert memory.recall(query="the older wording").hits[0].name == "uv-not-pip-2"
