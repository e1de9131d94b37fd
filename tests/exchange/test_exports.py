import re
import zipfile

import cbor2
import pytest
from ruamel.yaml import YAML

from tests.support import UV_RULE, files_holding, make_repository
from toldonce import Memory
from toldonce.errors import BadInput, Conflict


@pytest.fixture
def ours(new_copy):
    copy = new_copy()
    copy.add(**UV_RULE, how="Run uv add.", pinned=True)
    copy.add("lock-broke", "The lock file broke.", kind="observation")
    copy.call("link", name="uv-not-pip", type="grew_from", to="lock-broke", weight=0.8)
    return copy


@pytest.fixture
def vault(ours, tmp_path):
    ours.call("export", path=tmp_path / "vault")
    return tmp_path / "vault"


def edit(vault, old, new, page="uv-not-pip"):
    path = vault / "shop" / f"{page}.md"
    assert old in path.read_text()
    path.write_bytes(path.read_text().replace(old, new).replace("\n", "\r\n").encode())


def links(copy):
    return sorted((link.type, link.weight) for link in copy.store.links.around(copy.get("uv-not-pip").id))


def test_a_page_has_front_matter_sections_and_typed_wiki_links(vault):
    _, header, body = (vault / "shop/uv-not-pip.md").read_text().split("---\n")
    assert list(YAML(typ="safe").load(header))[:5] == ["name", "description", "type", "weight", "tags"]
    assert re.findall(r"## (.*)", body) == ["Rule", "Why", "How to apply", "Links"]
    assert "- grew_from [[lock-broke]] (0.8)" in body


def test_no_break_spaces_in_a_heading_or_a_link_change_nothing(ours, vault):
    for line in ("## How to apply", "- grew_from [[lock-broke]] (0.8)"):
        edit(vault, line, line.replace(" ", "\xa0"))
    assert ours.call("import", path=vault).changed == 0
    assert (ours.get("uv-not-pip").how, links(ours)) == ("Run uv add.", [("grew_from", 0.8)])


def test_the_index_stays_within_forty_lines(ours, tmp_path):
    for number in range(80):
        ours.add(f"rule-{number}", "One.\nTwo.")
    ours.call("export", path=tmp_path / "m.zip")
    index = zipfile.ZipFile(tmp_path / "m.zip").read("index.md").decode()
    assert len(index.splitlines()) == 40 and "[[uv-not-pip]]" in index


def test_edited_pages_come_back_as_revisions(ours, vault):
    for version, (old, new) in enumerate([("never pip.", "not pip."), ("not pip.", "never pip.")], 2):
        edit(vault, old, new)
        assert ours.call("import", path=vault).changed == 1
        assert ours.call("import", path=vault).changes == []
        entry = ours.get("uv-not-pip")
        assert (entry.text.endswith(new), entry.version, entry.pinned) == (True, version, True)


def test_an_old_page_undoes_nothing_and_its_edits_merge(ours, vault):
    ours.call("revise", name="uv-not-pip", text="Use uv.")
    assert ours.call("import", path=vault).changes == []
    edit(vault, "Run uv add.", "Run uv sync.")
    ours.call("import", path=vault)
    assert (ours.get("uv-not-pip").text, ours.get("uv-not-pip").how) == ("Use uv.", "Run uv sync.")
    edit(vault, "Install packages with uv, never pip.", "Use poetry.")
    assert ours.call("import", path=vault).conflicts == 1
    assert ours.contradictions() == [["Use poetry.", "Use uv."]]


def test_an_edited_description_becomes_a_cue(ours, vault):
    edit(vault, "description: The lock file broke.", "description: uv.lock: conflicts", page="lock-broke")
    ours.call("import", path=vault)
    assert ours.get("lock-broke").when == ["uv.lock: conflicts"]


def test_links_and_pages_are_added_and_links_taken_out(ours, vault):
    ours.call("link", name="uv-not-pip", type="blocks", to="lock-broke", weight=1)
    (vault / "shop/new.md").write_text("---\ntype: decision\n---\nWe ship weekly.")
    edit(vault, "- grew_from [[lock-broke]] (0.8)", "- part of [[new]]")
    for _ in range(2):
        ours.call("import", path=vault)
        assert links(ours) == [("blocks", 1), ("part_of", 0.5)]


def test_a_bad_page_is_named_and_nothing_is_changed(ours, vault):
    edit(vault, "The lock file broke.", "Changed.", page="lock-broke")
    edit(vault, "grew_from", "likes")
    with pytest.raises(BadInput, match=r"shop/uv-not-pip.md, line \d+: write a link as"):
        ours.call("import", path=vault)
    assert ours.get("lock-broke").version == 1


def test_exporting_again_overwrites_no_edit_and_no_other_folder(ours, vault):
    edit(vault, "never pip.", "not pip.")
    with pytest.raises(Conflict, match="never imported"):
        ours.call("export", path=vault)
    ours.call("import", path=vault)
    ours.call("export", path=vault)
    with pytest.raises(Conflict, match="neither empty"):
        ours.call("export", path=vault.parent)


@pytest.mark.parametrize("file", ["m.cbor", "m.zip"])
def test_another_memorys_export_waits_to_be_accepted(ours, new_copy, tmp_path, file):
    ours.call("export", path=tmp_path / file)
    other = new_copy()
    other.add("own", "Something of their own.")
    assert "--accept" in other.call("import", path=tmp_path / file).render()
    assert (other.holds(), other.get("uv-not-pip").pinned) == ([], False)
    assert file in other.get("uv-not-pip").origin
    other.call("import", path=tmp_path / file, accept=True)
    assert (other.holds(), other.get("uv-not-pip").pinned) == (["pip install"], True)


@pytest.mark.parametrize("file", ["m.cbor", "m.zip"])
def test_a_colleagues_work_merges_and_keeps_both_sides(ours, new_copy, tmp_path, file):
    colleague = new_copy()
    ours.call("export", path=tmp_path / file)
    colleague.call("import", path=tmp_path / file)
    colleague.call("revise", name="lock-broke", text="It broke on Monday.")
    colleague.add("theirs", "A rule of theirs.")
    ours.call("revise", name="lock-broke", text="It broke on Friday.")
    colleague.call("export", path=tmp_path / file)
    ours.call("import", path=tmp_path / file)
    assert ours.contradictions() == [["It broke on Friday.", "It broke on Monday."]]
    assert ours.get("theirs") and ours.holds() == ["pip install"]
    assert ours.call("import", path=tmp_path / file).changes == []


@pytest.mark.parametrize("file", ["m.cbor", "m.zip"])
def test_one_export_imported_into_a_second_project(ours, new_copy, tmp_path, file):
    ours.call("export", path=tmp_path / file)
    before, second = ours.plain(), new_copy(beside=ours)
    assert second.call("import", path=tmp_path / file).added == 2
    assert second.call("import", path=tmp_path / file).changes == []
    assert (links(second), ours.plain()) == ([("grew_from", 0.8)], before)


@pytest.mark.parametrize("file", ["m.cbor", "m.zip"])
def test_all_projects_are_found_again_in_a_new_home(memory, home, project, tmp_path, file):
    blog = make_repository(tmp_path / "blog")
    memory.remember(**UV_RULE)
    memory.remember(kind="rule", name="brief", text="Answer briefly.", scope="global")
    with Memory(home=home, project=blog) as other:
        other.remember(kind="decision", name="uv-too", text="The blog uses uv.")
        other.link(name="uv-too", type="grew_from", to="shop/uv-not-pip", weight=1)
    assert memory.call("export", path=tmp_path / file, projects=["blog"]).entries == 1
    assert memory.call("export", path=tmp_path / file, all=True).entries == 3
    with Memory(home=tmp_path / "new", project=tmp_path) as restored:
        assert restored.call("import", path=tmp_path / file).links == 1
    with Memory(home=tmp_path / "new", project=blog) as restored:
        assert {entry.name for entry in restored.list().entries} == {"uv-too", "brief"}


def test_a_secret_that_got_past_the_store_is_not_exported(ours, tmp_path):
    ours.store.db.run("UPDATE versions SET content = json_set(content, '$.why', 'DB_PASSWORD=hunter9xyz')")
    (tmp_path / "out").mkdir()
    for name in ("m.cbor", "vault"):
        ours.call("export", path=tmp_path / "out" / name)
    assert files_holding(tmp_path / "out", "REDACTED") and not files_holding(tmp_path / "out", "hunter9xyz")


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("../x.md", 9, "leads out"),
        ("/etc/x.md", 9, "leads out"),
        ("..\\x.md", 9, "leads out"),
        ("x.md", 20e6, "expand"),
    ],
)
def test_a_hostile_zip_is_refused(ours, tmp_path, name, size, cause):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, "a" * int(size))
    with pytest.raises(BadInput, match=cause):
        ours.call("import", path=tmp_path / "bad.zip")


def test_a_damaged_newer_or_hostile_archive_is_refused(ours, tmp_path):
    path = tmp_path / "m.cbor"
    ours.call("export", path=path)
    sound = path.read_bytes()
    for data, cause in [
        (sound[:-5], "damaged"),
        (sound + b"\0", "more data"),
        (cbor2.dumps(cbor2.loads(sound) | {"version": 3}), "Upgrade"),
        (cbor2.dumps(cbor2.loads(sound), value_sharing=True), "tag|semantic"),
        (b"\x81" * 100_000, "depth"),
        (b"\x9b" + b"\x7f" * 8, "damaged"),
    ]:
        path.write_bytes(data)
        with pytest.raises(BadInput, match=f"m.cbor: .*({cause})"):
            ours.call("import", path=path)
