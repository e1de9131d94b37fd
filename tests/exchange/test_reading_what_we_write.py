import pytest

from tests.support import make_repository
from toldonce import Memory

ODD_FOLDERS = ["two\nlines", "tab\tand\rreturn", "vendor", "node_modules", "con", "❤️ shop", "api token", "a: b #c", "'"]


@pytest.mark.parametrize("name", ["all.cbor", "all.zip", "all"])
def test_projects_in_oddly_named_folders_come_back(tmp_path, name):
    deep = "/".join(["folder" * 40] * 10)
    folders = [make_repository(tmp_path / "work" / folder) for folder in [*ODD_FOLDERS, deep]]
    for number, folder in enumerate(folders):
        with Memory(tmp_path / "old", folder) as memory:
            memory.remember(kind="observation", name="fact", text=f"Fact {number}.")
            memory.export(path=tmp_path / name, all=True)
    with Memory(tmp_path / "new", folders[0]) as memory:
        assert memory.import_(path=tmp_path / name).added == len(folders)
    for number, folder in enumerate(folders):
        with Memory(tmp_path / "new", folder) as memory:
            assert memory.read(name="fact").entry.text == f"Fact {number}."


def test_pages_that_pack_very_well_come_back(new_copy, tmp_path, monkeypatch):
    monkeypatch.setattr("toldonce.exchange.files.MOST_PAGE_BYTES", 400_000)
    ours = new_copy()
    for number in range(3):
        ours.add(f"log-{number}", "ok\n" * 100_000, kind="document")
    ours.call("export", path=tmp_path / "m.zip")
    assert new_copy().call("import", path=tmp_path / "m.zip").added == 3
