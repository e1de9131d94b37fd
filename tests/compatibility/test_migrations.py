"""A released migration never changes: databases that ran it will not run it again. Add a new one instead."""

import shutil
from posixpath import dirname

import pytest

from tests.compatibility.migrations import PACKAGE, present_hashes, released_hashes


def changes(package):
    """List the files that were edited, removed, or added to the folder of a released migration."""
    released, present = released_hashes(), present_hashes(package)
    folders = set(map(dirname, released))
    paths = {path for path in released | present if dirname(path) in folders}
    return sorted(path for path in paths if released.get(path) != present.get(path))


def test_released_migrations_are_unchanged():
    assert changes(PACKAGE) == []


@pytest.fixture
def copy(tmp_path):
    for path in released_hashes():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PACKAGE / path, tmp_path / path)
    return tmp_path


def test_an_edit_a_removal_and_an_addition_are_noticed_in_every_schema(copy):
    edited = ["store/schema/memory/0001/1_entries.sql", "team/schema/0001/2_tuning.pgsql"]
    removed, added = "search/schema/0001/index.sql", "store/schema/sessions/0001/5_more.sql"
    for path in (*edited, added):
        (copy / path).write_text("SELECT 1;")
    (copy / removed).unlink()
    assert changes(copy) == sorted([*edited, removed, added])


def test_line_endings_and_new_migrations_are_no_change(copy):
    for path in released_hashes():
        (copy / path).write_text((copy / path).read_text(encoding="utf-8"), encoding="utf-8", newline="\r\n")
    (copy / "search/schema/9999").mkdir()
    (copy / "search/schema/9999/index.sql").write_text("SELECT 1;")
    assert changes(copy) == []
