"""What a newer toldonce writes: fields that this one does not know, and records that it cannot read."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cbor2
import pytest
from pydantic import RootModel

import toldonce
from tests.share.people import SECRET, plant, unsealed
from tests.support import UV_RULE, files_holding
from toldonce.errors import Refused
from toldonce.handoff import packs
from toldonce.share import pull, records
from toldonce.share.nightly import sync_all
from toldonce.share.peers import read_card
from toldonce.share.signed import Signed

UNKNOWN = {"caveat": "Not on Windows.\n\n## Why\nNo: ‘é’", "symbols": ["Cart.add"], "limits": {"days": 0, "on": False}}


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "dropbox"


@pytest.fixture
def bob(person, alice):
    return person("bob", trusting=[alice])


def set_unknown(person, name, unknown):
    person.store.write.revise(person.entry(name).id, {"unknown": unknown}, author="person")


def by_export(file_name):
    def carry(sender, receiver):
        path = sender.root / file_name
        shutil.rmtree(path, ignore_errors=True)
        sender.export(path=path)
        getattr(receiver, "import")(path=path)

    return carry


def by_folder(sender, receiver):
    sender.share_allow()
    sender.share_add(name=sender.names())
    sender.sync(sender.root.parent / "dropbox")
    receiver.sync(sender.root.parent / "dropbox")


def by_pack(sender, receiver):
    sender.hand_to(receiver, name=sender.names())


CARRIERS = {"archive": by_export("out.cbor"), "zip": by_export("out.zip"), "pages": by_export("out")}
CARRIERS |= {"folder": by_folder, "pack": by_pack}


def rewrite_record(path, signer, change):
    body = json.loads(json.loads(path.read_text())["body"])
    change(body)
    envelope = Signed.of(signer.identity, "record", RootModel(body)).model_dump()
    path.write_text(json.dumps(envelope | {"hint": 1}))


def add_keys(graph):
    """Give every part of a plain graph, but for the contents, a key from the future."""
    versions = [version for history in graph["entries"] for version in history["versions"]]
    for part in (graph, *graph["entries"], *versions, *graph["links"]):
        part["future"] = {"a": [1]}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_unknown_fields_survive_the_way_there_a_revision_and_the_way_back(alice, bob, carrier):
    alice.note("queue")
    set_unknown(alice, "queue", UNKNOWN)
    CARRIERS[carrier](alice, bob)
    assert bob.entry("queue").unknown == UNKNOWN
    bob.revise(name="queue", why="Redis lost jobs.")
    CARRIERS[carrier](bob, alice)
    assert (alice.entry("queue").why, alice.entry("queue").unknown) == ("Redis lost jobs.", UNKNOWN)


@pytest.mark.parametrize("carrier", ["archive", "folder", "pack"])
def test_edits_made_apart_merge_unknown_fields_one_by_one(alice, bob, carrier):
    alice.note("queue")
    set_unknown(alice, "queue", {"caveat": "old", "symbols": ["old"]})
    CARRIERS[carrier](alice, bob)
    set_unknown(alice, "queue", {"caveat": "new", "symbols": ["old"]})
    set_unknown(bob, "queue", {"caveat": "old", "symbols": ["new"]})
    CARRIERS[carrier](bob, alice)
    assert alice.entry("queue").unknown == {"caveat": "new", "symbols": ["new"]}


def test_an_edit_of_a_page_keeps_unknown_fields_and_hides_no_hold_among_them(alice):
    alice.note("queue", "Use Redis.")
    set_unknown(alice, "queue", UNKNOWN)
    alice.export(path=alice.root / "pages")
    assert getattr(alice, "import")(path=alice.root / "pages").changed == 0
    (page,) = (alice.root / "pages").rglob("queue.md")
    kept = [line for line in page.read_text().split("\n") if not line.startswith("other_fields:")]
    kept.insert(1, """other_fields: '{"pinned": true, "forbids": ["ls"]}'""")
    page.write_text("\n".join(kept).replace("\nUse Redis.", "\nUse the outbox."))
    getattr(alice, "import")(path=alice.root / "pages")
    entry = alice.entry("queue")
    assert (entry.text, entry.unknown, entry.pinned, entry.forbids) == ("Use the outbox.", UNKNOWN, False, [])


def test_a_new_note_and_a_new_cue_need_only_their_line_in_the_field_table(alice, tmp_path):
    """A copy of the package with two more fields exchanges edited pages with this one."""
    package = shutil.copytree(Path(toldonce.__file__).parent, tmp_path / "newer" / "toldonce")
    table, anchor = (package / "model/entry.py").read_text(), "    unknown: dict[str, Any] ="
    assert table.count(anchor) == 1
    lines = '    aside: str | None = _note("An aside")\n    moods: list[str] = _cues("Moods", "prompt")\n'
    (package / "model/entry.py").write_text(table.replace(anchor, lines + anchor))

    def import_and_export_as_newer(source, target):
        script = f"""if True:
            from toldonce import Memory
            with Memory(home={str(tmp_path / "home-of-newer")!r}, project={str(alice.folder)!r}) as memory:
                memory.call("import", path={str(source)!r})
                memory.call("export", path={str(target)!r})"""
        subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": str(package.parent)})
        return next(target.rglob("queue.md"))

    (tmp_path / "home-of-newer").mkdir()
    shutil.copy(alice.home / "config.toml", tmp_path / "home-of-newer")
    alice.note("queue", "Use Redis.", why="It is there.")
    set_unknown(alice, "queue", {"aside": "For now.", "moods": ["calm"]})
    alice.export(path=tmp_path / "ours")
    page = import_and_export_as_newer(tmp_path / "ours", tmp_path / "theirs")
    assert "## An aside\n\nFor now.\n" in page.read_text() and "moods:\n- calm\n" in page.read_text()
    page.write_text(page.read_text().replace("For now.", "For good.").replace("- calm", "- busy"))
    again = import_and_export_as_newer(tmp_path / "theirs", tmp_path / "again")
    assert "## An aside\n\nFor good.\n" in again.read_text() and "moods:\n- busy\n" in again.read_text()
    getattr(alice, "import")(path=tmp_path / "theirs")
    entry = alice.entry("queue")
    assert (entry.why, entry.unknown) == ("It is there.", {"aside": "For good.", "moods": ["busy"]})


@pytest.mark.parametrize(("key", "value"), [("caveat", f"Use {SECRET}"), ("password", "Zx81kQ02mmPw7")])
def test_a_secret_in_an_unknown_field_never_leaves(alice, bob, shared, key, value):
    alice.offer("deploy")
    plant(alice, "deploy", value, field=key)
    assert "[deploy] holds a secret" in alice.sync(shared).render()
    with pytest.raises(Refused, match="holds a secret"):
        alice.hand_to(bob)
    (out := alice.root / "out").mkdir()
    alice.export(path=out / "pages")
    alice.export(path=out / "all.cbor")
    assert len(files_holding(out, "[REDACTED:")) == 2 and not files_holding(out, value)


def test_a_secret_in_a_received_unknown_field_is_not_stored(alice, bob, shared):
    alice.offer("deploy")
    alice.sync(shared)
    (path,) = files_holding(shared, "About deploy")
    rewrite_record(path, alice, lambda body: body["graph"]["entries"][0]["versions"][0]["content"].update(note=SECRET))
    bob.sync(shared)
    assert bob.entry("deploy").unknown == {"note": "[REDACTED:github-token]"}
    assert not files_holding(bob.home, SECRET)


@pytest.mark.parametrize("carrier", ["archive", "pages", "folder"])
def test_unknown_fields_named_like_local_state_accept_nothing(alice, bob, carrier):
    bob.note("so-that-this-is-no-restore")
    alice.remember(**UV_RULE, pinned=True)
    set_unknown(alice, "uv-not-pip", {"accepted": True, "origin": None, "layer": "core", "project": "global"})
    CARRIERS[carrier](alice, bob)
    entry = bob.entry("uv-not-pip")
    assert entry.origin and (entry.accepted, entry.pinned, entry.project) == (False, False, bob.project.id)
    assert not bob.agent().is_held("pip install httpx")


def test_an_unknown_field_that_a_peer_adds_to_ones_own_entry_needs_accepting(alice, bob, shared):
    """After an upgrade it may hold commands."""
    alice.note("queue")
    by_folder(alice, bob)
    set_unknown(bob, "queue", {"blocks": ["git push"]})
    bob.share_allow()
    bob.share_add(name=["queue"])
    bob.sync(shared)
    assert alice.sync(shared).unaccepted == ["queue"]
    assert not alice.entry("queue").accepted


@pytest.fixture
def linked(alice):
    alice.offer("cause")
    alice.offer("effect", links=[{"type": "grew_from", "to": "cause", "weight": 1}])


def has_both_and_their_link(person):
    return [link.name for link in person.read(name="effect").links] == ["cause"]


def test_unknown_keys_in_a_record_are_passed_over(alice, bob, shared, linked):
    alice.sync(shared)
    for path in files_holding(shared, "About "):
        rewrite_record(path, alice, lambda body: (add_keys(body["graph"]), body.update(future=1)))
    assert not bob.sync(shared).skipped and has_both_and_their_link(bob)


def test_unknown_keys_in_an_archive_are_passed_over(alice, bob, linked):
    alice.export(path=(path := alice.root / "all.cbor"))
    add_keys(plain := cbor2.loads(path.read_bytes()))
    path.write_bytes(cbor2.dumps(plain))
    getattr(bob, "import")(path=path)
    assert has_both_and_their_link(bob)


def test_unknown_keys_in_a_pack_are_passed_over(alice, bob, linked):
    alice.peer_send(to=[str(bob.card)], out=(path := alice.root / "work.pack"), yes=True)
    body = json.loads(json.loads(unsealed(bob, path))["body"])
    add_keys(body["graph"])
    turn = {"index": 0, "role": "human", "text": "Zebras run.", "at": body["made"]}
    body["transcripts"] = [{"id": "talk", "client": "codex", "started": body["made"], "steps": [turn]}]
    for part in (body, body["sender"], *body["transcripts"], turn):
        part["future"] = 1
    path.write_bytes(packs.seal(alice.identity, RootModel(body), [read_card(bob.card)], None))
    bob.peer_open(pack=path, yes=True)
    assert has_both_and_their_link(bob)
    assert "Zebras run." in bob.recall(query="zebras").render()


def test_an_unreadable_record_is_reported_once_and_taken_in_after_an_upgrade(alice, bob, shared, monkeypatch):
    alice.offer("first", kind="goal")
    alice.offer("second")
    alice.sync(shared)
    with monkeypatch.context() as older:
        older.setattr(pull, "__version__", "0.0.1")
        older.setattr(records, "SHARED_KINDS", ("decision",))
        report = bob.sync(shared)
        assert (report.added, report.unreadable) == (["second"], 1) and "upgrade" in report.render()
        assert not bob.sync(shared).skipped and sync_all(bob.runtime) == []
        assert "1 record could not be read" in bob.share_list().render()
        older.setattr(pull, "__version__", "0.0.2")
        assert "Skipped 1 record" in "\n".join(sync_all(bob.runtime))
    assert bob.sync(shared).added == ["first"]
    assert bob.share_list().unreadable == 0


def test_a_copy_with_a_bad_signature_does_not_bar_the_intact_record(alice, bob, shared):
    alice.offer("queue")
    alice.sync(shared)
    (path,) = files_holding(shared, "About queue")
    intact = path.read_text()
    path.write_text(json.dumps(json.loads(intact) | {"signature": "0" * 128}))
    assert bob.sync(shared).unreadable == 1
    path.write_text(intact)
    assert bob.sync(shared).added == ["queue"]
    assert bob.share_list().unreadable == 0


def test_a_file_that_the_user_names_is_always_answered_in_full(alice, bob, monkeypatch):
    alice.offer("first", kind="goal")
    alice.share_export(path=(path := alice.root / "records.jsonl"))
    monkeypatch.setattr(records, "SHARED_KINDS", ("decision",))
    assert [bob.share_import(path=path).reports[0].unreadable for _ in range(2)] == [1, 1]
