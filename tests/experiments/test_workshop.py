import pytest

from toldonce.experiments.dialogue import Action
from toldonce.experiments.scratch_repo import Workshop


@pytest.fixture
def workshop(tmp_path):
    return Workshop(tmp_path / "shop", {"docs/a.md": "Hello"})


def run(workshop, command):
    return workshop.perform(Action("run", {"command": command}))


def test_files_are_real_and_commands_do_not_run(workshop):
    workshop.perform(Action("write_file", {"path": "src/b.py", "content": "B"}))
    run(workshop, "touch made")
    assert (run(workshop, "ls -la"), run(workshop, "cat docs/a.md src/b.py")) == ("docs/a.md\nsrc/b.py", "Hello\nB")


@pytest.mark.parametrize("path", ["../outside", "{tmp}/outside", ".git/config", "nul\0", "docs"])
def test_nothing_outside_the_working_tree_is_read_or_written(workshop, tmp_path, path):
    (tmp_path / "outside").write_text("mine")
    for tool in ("read_file", "write_file"):
        assert workshop.perform(Action(tool, {"path": path.format(tmp=tmp_path), "content": "x"})).startswith("Error")
    assert (tmp_path / "outside").read_text() == "mine"
