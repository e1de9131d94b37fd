import shutil
import time

import pytest

from tests.support import UV_RULE, Agent, git
from toldonce import Memory
from toldonce.system.births import birth_of

TICK = 0.02  # folders that are made within one tick of the clock have one time of birth


@pytest.fixture
def at(home):
    opened = []

    def memory_at(folder):
        opened.append(Memory(home=home, project=folder))
        return opened[-1]

    yield memory_at
    for memory in opened:
        memory.close()


@pytest.fixture
def notes(tmp_path, at):
    folder = tmp_path / "plain/notes"
    (folder / "drafts").mkdir(parents=True)
    if birth_of(str(folder)) is None:
        pytest.skip("this file system keeps no time of birth")
    at(folder).remember(**UV_RULE)
    time.sleep(TICK)
    return folder


@pytest.fixture
def holds(runtime):
    return lambda folder: Agent(runtime, folder).is_held("pip install x")


def test_a_renamed_folder_keeps_its_memory_also_below_it_and_under_git(notes, holds):
    moved = notes.rename(notes.with_name("notes-2026"))
    assert holds(moved) and holds(moved / "drafts")
    again = moved.parent.rename(moved.parent.with_name("archive")) / moved.name
    git(again, "init", "-q")
    assert holds(again)


@pytest.mark.parametrize("writes_first", ["moved", "new"])
def test_a_copy_and_a_new_folder_at_the_old_path_start_empty(notes, holds, at, writes_first):
    copy = shutil.copytree(notes, notes.with_name("copy"))
    moved = notes.rename(notes.with_name("notes-2026"))
    notes.mkdir()
    assert (holds(moved), holds(copy), holds(notes)) == (True, False, False)
    for folder in (moved, notes) if writes_first == "moved" else (notes, moved):
        at(folder).remember(kind="observation", name=folder.name, text="The sky is blue.")
    assert [entry.name for entry in at(notes).list().entries] == ["notes"]
    assert {entry.name for entry in at(moved).list().entries} == {"notes-2026", "uv-not-pip"}
    notes.rmdir()
    assert holds(moved.rename(notes))


def test_a_folder_that_reuses_an_inode_starts_empty(notes, holds):
    shutil.rmtree(notes)
    (other := notes.with_name("other")).mkdir()
    assert not holds(other)


@pytest.mark.parametrize("place", ["disk/notes", "plain/notes"])
def test_after_a_move_by_copying_the_person_is_told_the_way_back(notes, holds, at, runtime, tmp_path, place):
    shutil.rmtree(notes)
    (copy := tmp_path / place).mkdir(parents=True)
    assert not holds(copy)
    assert Agent(runtime, copy).start() == ""
    assert "projects merge notes ." in Agent(runtime, copy).send("SessionStart", source="startup")
    assert "projects merge notes ." in at(copy).status().render()
    at(copy).merge_projects(name="notes", into=".", yes=True)
    assert holds(copy)
    assert "merge" not in at(copy).status().render()


def test_a_pause_goes_with_the_folder_and_stays_at_its_path(notes, at, runtime):
    at(notes).pause()
    moved = notes.rename(notes.with_name("notes-2026"))
    notes.mkdir()
    assert all(runtime.store.is_paused(runtime.store.projects.find(str(folder))) for folder in (moved, notes))


def test_on_a_new_machine_the_path_counts(notes, holds, tmp_path, monkeypatch):
    shutil.rmtree(notes)
    notes.mkdir()
    (new_home := tmp_path / "new-home").mkdir()
    monkeypatch.setenv("HOME", str(new_home))
    monkeypatch.setenv("USERPROFILE", str(new_home))
    assert holds(notes)
