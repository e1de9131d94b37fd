import pytest

from toldonce.experiments.dialogue import Action
from toldonce.experiments.scratch_repo import ScratchRepo, ScriptedFailure


@pytest.fixture
def repo(tmp_path):
    return ScratchRepo(tmp_path / "shop", {"docs/a.md": "Hello"})


def run(repo, command):
    return repo.perform(Action("run", {"command": command}))


def test_files_are_real_and_commands_do_not_run(repo):
    repo.perform(Action("write_file", {"path": "src/b.py", "content": "B"}))
    run(repo, "touch made")
    assert run(repo, "ls -la") == ("docs/a.md\nsrc/b.py", False)
    assert run(repo, "cat docs/a.md src/b.py") == ("Hello\nB", False)


def test_a_command_fails_until_its_cause_is_gone(tmp_path):
    repo = ScratchRepo(tmp_path / "shop", {"cart.py": ""}, [ScriptedFailure(["make test"], "1 failed", "^write_file ")])
    assert run(repo, "cd . && make -s test") == ("1 failed\nExit code 1.", True)
    assert [run(repo, line).failed for line in ("echo make test", "cat missing.md")] == [False, True]
    repo.perform(Action("write_file", {"path": "../cart.py", "content": "fixed"}))
    assert run(repo, "make test").failed
    repo.perform(Action("write_file", {"path": "cart.py", "content": "fixed"}))
    assert run(repo, "make test") == ("Exit code 0.", False)


@pytest.mark.parametrize("path", ["../outside", "{tmp}/outside", ".git/config", "nul\0", "docs"])
def test_nothing_outside_the_working_tree_is_read_or_written(repo, tmp_path, path):
    (tmp_path / "outside").write_text("mine")
    for tool in ("read_file", "write_file"):
        assert repo.perform(Action(tool, {"path": path.format(tmp=tmp_path), "content": "x"})).failed
    assert (tmp_path / "outside").read_text() == "mine"
