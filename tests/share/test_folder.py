import json
import os
import random
import shutil

import pytest
from pydantic import RootModel

from tests.lessons.history import fail, let_pass, work_for
from tests.share.people import SECRET, plant
from tests.support import UV_RULE, files_holding, git, make_repository, names_in
from toldonce.errors import BadInput, Conflict, Refused
from toldonce.lessons.pending import learn_pending
from toldonce.model.entry import CONTENT_FIELDS, Content
from toldonce.share.nightly import sync_all
from toldonce.share.records import Record
from toldonce.share.signed import Signed


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "dropbox"


@pytest.fixture
def bob(person, alice):
    return person("bob", trusting=[alice])


def records_in(folder):
    return sorted(path for path in folder.rglob("*.json") if path.name != "card.json")


def exchange(folder, *people):
    for member in (*people, *people):
        member.sync(folder)


def test_nothing_leaves_until_allowed_and_chosen(alice, shared):
    alice.note("queue")
    alice.note("salaries")
    with pytest.raises(Refused, match="share allow"):
        alice.share_add(name=["queue"])
    assert "private" in alice.sync(shared).render()
    alice.share_allow()
    assert "share add" in alice.sync(shared).render()
    assert not list(shared.iterdir())
    alice.share_add(name=["queue"])
    assert alice.sync(shared).sent == ["queue"]
    assert not files_holding(shared, "salaries")
    assert [entry.name for entry in alice.share_list().chosen] == ["queue"]
    alice.share_deny()
    alice.revise(name="queue", text="Said in private.")
    assert alice.sync(shared).sent == []


def test_conversations_and_global_entries_cannot_be_chosen(alice, shared):
    alice.share_allow()
    alice.note("tabs", scope="global")
    for kind in ("episode", "correction", "failure"):
        alice.store.write.add(alice.project.id, Content(kind=kind, name=kind, text="words"), author="toldonce")
    for name in ("episode", "correction", "failure", "tabs"):
        with pytest.raises(Refused):
            alice.share_add(name=[name])
    alice.share_add(all=True, always=True)
    assert alice.sync(shared).sent == []


def test_a_chosen_kind_covers_later_entries_but_not_a_revoked_one(alice, shared):
    alice.share_allow()
    alice.share_add(kind=["decision"], always=True)
    for name, kind in (("queue", "decision"), ("salaries", "decision"), ("hunch", "observation")):
        alice.note(name, kind=kind)
    alice.share_revoke(name=["salaries"])
    alice.share_add(kind=["decision"])
    assert alice.sync(shared).sent == ["queue"]
    alice.share_revoke(all=True)
    alice.note("later")
    report = alice.sync(shared)
    assert (report.sent, report.withdrew) == ([], 1)


def test_only_trusted_ids_are_taken_in(alice, person, shared):
    carol = person("carol")
    alice.offer("queue")
    alice.sync(shared)
    assert f"toldonce trust {alice.id}" in carol.sync(shared).render()
    assert carol.names() == []
    carol.trust(peer=alice.id)
    assert carol.sync(shared).added == ["queue"]
    carol.untrust(peer="alice")
    carol.sync(shared)
    assert carol.names() == [] and not carol.recall(query="queue").hits
    carol.trust(peer="alice")
    carol.sync(shared)
    assert [hit.name for hit in carol.recall(query="queue").hits] == ["queue"]


def test_what_others_wrote_has_no_power_until_accepted(alice, bob, shared):
    alice.offer(**UV_RULE, pinned=True)
    alice.sync(shared)
    assert bob.sync(shared).unaccepted == ["uv-not-pip"]
    assert (bob.entry("uv-not-pip").origin, bob.entry("uv-not-pip").pinned) == (alice.label, False)
    assert "uv-not-pip" not in names_in(bob.agent().start())
    assert not bob.agent().is_held("pip install httpx")
    bob.accept(name="uv-not-pip")
    assert bob.entry("uv-not-pip").pinned and bob.agent().is_held("pip install httpx")
    alice.revise(name="uv-not-pip", forbids=["pip install", "git push"])
    exchange(shared, alice, bob)
    assert not bob.agent().is_held("git push")


def test_a_forged_or_altered_record_is_not_taken_in(alice, bob, person, shared):
    alice.offer("queue")
    alice.sync(shared)
    (path,) = records_in(shared)
    signed = Signed.model_validate_json(path.read_bytes())
    forged = Signed.of(person("mallory").identity, "record", signed.verified("record", Record))
    (path.parent / "forged.json").write_text(forged.model_dump_json().replace(forged.key, signed.key))
    path.write_text(path.read_text().replace("About queue", "About QUEUE"))
    assert "signature does not match" in bob.sync(shared).render()
    assert bob.names() == []
    exchange(shared, alice, bob)
    assert bob.entry("queue").text == "About queue."


def test_no_signed_nonsense_stops_a_sync_or_a_briefing(alice, bob, shared):
    alice.offer("cause", kind="task", when=["a cue"], due="2026-01-01", remind_from="2026-01-01", remind_days=3)
    alice.offer("effect", links=[{"type": "grew_from", "to": "cause", "weight": 1}])
    alice.revise(name="cause", why="edited")
    exchange(shared, alice, bob)
    (path,) = files_holding(shared, "About cause")
    sound, chance = json.loads(json.loads(path.read_text())["body"]), random.Random(1)
    odd = [None, "", "0" * 32, sound["entry"], -1, 2**31, 10**30, 0.5, True, [], {}, [[]], {"a": 1}, "lesson", "\0"]
    odd += ["2999-12-31T23:59:59.999999Z", "0001-01-01", "9999-12-31", ["0" * 32, "1" * 32], "global", "{a,b"]

    def slots(value):
        for key, inner in enumerate(value) if isinstance(value, list) else value.items():
            yield value, key
            yield from slots(inner) if isinstance(inner, list | dict) else ()

    alice.offer("afterwards")
    alice.sync(shared)
    for number in range(400):
        entry = sound["entry"] if number < 40 else f"{number // 4:032x}"
        body = json.loads(json.dumps(sound).replace(sound["entry"], entry))
        history = body["graph"]["entries"][0]
        (version,) = history["versions"]
        stamps, version["id"] = history["stamps"][version["id"]], f"{number:032x}"
        history["stamps"] = {version["id"]: stamps}
        holder, key = chance.choice([*slots(body), *((version["content"], field) for field in CONTENT_FIELDS)])
        holder[key] = chance.choice(odd)
        (path.parent / f"{number}.json").write_bytes(Signed.of(alice.identity, "record", RootModel(body)).line())
    report = bob.sync(shared)
    assert "afterwards" in report.added and report.changed and report.skipped
    assert "[afterwards]" in bob.recall(query="afterwards").render() and bob.context().text and bob.list().render()


def test_strange_files_do_no_harm(alice, bob, shared):
    alice.offer("queue")
    alice.sync(shared)
    folder = records_in(shared)[0].parent
    os.mkfifo(folder / "pipe.json")
    (folder / "link.json").symlink_to(bob.home / "memory.db")
    (folder / "deep.json").write_text("[" * 100_000)
    (folder / "huge.json").write_bytes(bytes(2_000_000))
    report = bob.sync(shared)
    assert (report.added, sum(report.skipped.values())) == (["queue"], 2)
    (shared / "toldonce" / bob.id).symlink_to(bob.home)
    with pytest.raises(Refused, match="symbolic link"):
        bob.sync(shared)


def test_any_order_of_arrival_converges(alice, bob, person, shared, tmp_path):
    """Observers get every file that was ever in the folder: shuffled, half copied, doubled and replayed."""
    carol, chance, ever = person("carol", trusting=[alice, bob]), random.Random(6), {}
    writers = [alice, bob, carol]
    for writer in writers:
        writer.share_allow()
        writer.share_add(all=True, always=True)

    def sync(writer):
        writer.sync(shared)
        ever.update({path.name: path.read_bytes() for path in records_in(shared)})

    alice.note("fleeting")
    sync(alice)
    alice.share_revoke(name=["fleeting"])
    for step in range(45):
        writer = chance.choice(writers)
        names = [name for name in writer.names() if name.count("-") == 1]
        action = chance.choice(["new", "text", "text", "why", "tags", "link", "forget"]) if len(names) > 1 else "new"
        if action == "new":
            writer.note(f"entry-{step}")
        elif action == "link":
            source, target = chance.sample(names, 2)
            writer.link(name=source, type="part_of", to=target, weight=0.5)
        elif action == "forget":
            writer.forget(name=chance.choice(names))
        else:
            writer.revise(name=chance.choice(names), **{action: [f"t{step}"] if action == "tags" else f"Edit {step}."})
        if chance.random() < 0.45:
            sync(writer)
    for writer in writers * 3:
        sync(writer)
    assert alice.sync(shared).is_quiet
    assert bob.state() == carol.state()
    assert bob.state()[1] and any(entry.version > 2 for entry in bob.list(status="any").entries)
    assert [row for row in alice.state()[0] if row[2] != "About fleeting."] == bob.state()[0]

    def active(memory):
        # An outvoted edit is kept as an entry of its own, which is archived if its side then moves on.
        return [row[:4] for row in memory.state()[0] if row[4] == "active"]

    for number in range(3):
        observer, copy = person(f"observer-{number}", trusting=writers), tmp_path / f"copy-{number}" / "toldonce"
        copy.mkdir(parents=True)
        for name in chance.sample(sorted(ever), len(ever)):
            (copy / name).write_bytes(ever[name][: len(ever[name]) // 2])
            if chance.random() < 0.2:
                observer.sync(copy.parent)
            (copy / name).write_bytes(ever[name])
            (copy / name.replace(".json", ".sync-conflict-20260101.json")).write_bytes(ever[name])
        observer.sync(copy.parent)
        assert active(observer) == active(bob)
        assert "fleeting" not in observer.names()


def test_a_link_waits_for_its_other_end(alice, bob, shared, tmp_path):
    alice.offer("cause")
    alice.sync(shared)
    (cause,) = records_in(shared)
    early = cause.read_bytes()
    alice.offer("effect", links=[{"type": "grew_from", "to": "cause", "weight": 1}])
    alice.sync(shared)
    (effect,) = files_holding(shared, "About effect")
    (late := tmp_path / "late" / "toldonce").mkdir(parents=True)
    shutil.copy(effect, late)
    bob.sync(late.parent)
    (late / "cause.json").write_bytes(early)
    bob.sync(late.parent)
    assert [link.name for link in bob.read(name="effect").links] == ["cause"]


def test_revoking_takes_the_text_back_and_a_replay_does_not_return_it(alice, bob, person, shared):
    carol = person("carol", trusting=[alice])
    alice.offer("salaries", "Overpaid zebras.")
    exchange(shared, alice, bob, carol)
    carol.accept(name="salaries")
    (path,) = records_in(shared)
    replay = path.read_bytes()
    alice.share_revoke(name=["salaries"])
    exchange(shared, alice, bob, carol)
    assert not files_holding(shared, "zebras")
    path.write_bytes(replay)
    exchange(shared, bob, newcomer := person("dave", trusting=[alice]))
    assert (alice.names(), bob.names(), carol.names(), newcomer.names()) == (["salaries"], [], ["salaries"], [])
    alice.share_add(name=["salaries"])
    exchange(shared, alice, bob)
    assert bob.names() == ["salaries"]


def test_a_purged_entry_is_withdrawn_and_never_comes_back(alice, bob, shared):
    alice.offer("mine")
    bob.offer("theirs")
    exchange(shared, alice, bob)
    for name in ("mine", "theirs"):
        alice.purge(name=name, yes=True)
    bob.revise(name="theirs", text="Anew.")
    exchange(shared, alice, bob)
    assert (alice.names(), bob.names()) == ([], ["theirs"])


def test_an_edit_of_anothers_entry_leaves_only_when_chosen(alice, bob, shared):
    alice.offer("migrate", kind="task")
    bob.share_allow()
    exchange(shared, alice, bob)
    bob.resolve(name="migrate", outcome="done")
    assert "share add" in bob.sync(shared).render()
    assert alice.sync(shared).changed == []
    bob.share_add(name=["migrate"])
    exchange(shared, bob, alice)
    assert alice.entry("migrate").progress == "done"


def test_a_secret_is_refused_and_the_rest_goes(alice, shared):
    alice.offer("deploy")
    alice.offer("queue")
    plant(alice, "deploy", f"Deploy with {SECRET}")
    report = alice.sync(shared)
    assert (report.sent, report.exit_code) == (["queue"], 2)
    assert "[deploy] holds a secret" in report.render()
    assert not files_holding(shared, SECRET)
    with pytest.raises(Refused, match="holds a secret"):
        alice.share_export(path=shared / "records.jsonl")


def test_lessons_that_quote_the_user_leave_only_with_corrections(alice, shared):
    alice.share_allow()
    alice.share_add(kind=["lesson"], always=True)
    alice.learn("flaky", "failure")
    alice.learn("quoted", "correction")
    assert alice.sync(shared).sent == ["flaky"]
    assert alice.sync(shared, corrections=True).sent == ["quoted"]
    alice.learn("quoted-later", "correction")
    assert sync_all(alice.runtime) == []


@pytest.fixture
def lesson(alice, bob, shared):
    """One that Alice's memory learned from a failure, as it has reached Bob."""
    for _ in range(2):
        fail(alice.runtime, alice.folder)
    learn_pending(alice.runtime)
    for member in (alice, bob):
        member.share_allow()
        member.share_add(all=True, always=True)
    exchange(shared, alice, bob)
    (arrived,) = bob.list().entries
    return arrived


def test_a_lesson_is_a_candidate_until_it_comes_true_and_then_tells_its_origin(alice, bob, shared, lesson):
    assert (lesson.kind, lesson.status, lesson.origin) == ("lesson", "candidate", alice.label)
    assert bob.agent().propose("python check.py") == ""
    fail(bob.runtime, bob.folder, then=())
    learn_pending(bob.runtime)
    assert "PYTHONPATH=src" in bob.agent().propose("python check.py")
    assert bob.sync(shared).sent == []
    assert alice.sync(shared).confirmed == [f"{lesson.name} for {bob.label}"]
    assert alice.share_list().came_true == {lesson.name: [bob.label]}
    fail(alice.runtime, alice.folder)
    learn_pending(alice.runtime)
    exchange(shared, alice, bob)
    assert bob.entry(lesson.name).status == "active"


def test_a_lesson_that_never_comes_true_fades(alice, bob, shared, lesson, monkeypatch):
    monkeypatch.setattr("toldonce.lessons.maintenance.ageing.LIFETIME_DAYS", 3)
    bob.sleep()
    let_pass(monkeypatch, 40)
    bob.sleep()
    assert bob.entry(lesson.name).status == "candidate"  # days without a session do not count
    work_for(bob.runtime, bob.folder, monkeypatch, days=3)
    bob.sleep()
    exchange(shared, bob, alice)
    assert (bob.entry(lesson.name).status, alice.entry(lesson.name).status) == ("archived", "active")


def test_a_git_repository_carries_it_without_conflicts(alice, bob, project):
    clones = {member: member.root / "notes" for member in (alice, bob)}
    for member, clone in clones.items():
        git(member.root, "clone", "-q", "-c", "core.autocrlf=true", project, clone)
        member.offer(f"by-{member.name}")
        member.sync(clone)
        git(clone, "add", ".")
        git(clone, "commit", "-m", "Sync")
    git(clones[alice], "pull", "--no-rebase", clones[bob], "main")
    assert alice.sync(clones[alice]).added == ["by-bob"]
    assert git(clones[alice], "status", "--porcelain") == ""


def test_sleep_syncs_but_not_while_paused_and_reports_a_missing_folder(alice, bob, shared):
    exchange(shared, alice, bob)
    alice.offer("queue")
    assert "1 sent" in sync_all(alice.runtime)[0]
    bob.pause()
    assert sync_all(bob.runtime) == []
    bob.resume()
    bob.sleep()
    assert bob.names() == ["queue"]
    shutil.rmtree(shared)
    assert "is not there" in sync_all(alice.runtime)[0]
    alice.share_sync(folder=shared, stop=True)
    assert sync_all(alice.runtime) == []


def test_projects_do_not_mix_in_one_folder(alice, bob, shared, tmp_path):
    git(alice.folder, "remote", "set-url", "origin", "https://example.invalid/shop.git")
    alice.offer("queue")
    alice.sync(shared)
    bob.folder = alice.folder = make_repository(tmp_path / "other")
    git(bob.folder, "remote", "add", "origin", "https://example.invalid/other.git")
    assert "another repository" in bob.sync(shared).render()
    assert bob.names() == []
    with pytest.raises(Conflict, match="a place of its own"):
        alice.sync(shared)


def test_a_file_carries_the_same_records(alice, bob, tmp_path):
    path = tmp_path / "records.jsonl"
    alice.offer("queue")
    alice.offer("cache")
    alice.share_export(path=path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert sorted(bob.share_import(path=path).reports[0].added) == ["cache", "queue"]
    assert bob.share_import(path=path).reports[0].is_quiet
    alice.share_revoke(name=["cache"])
    alice.share_export(path=path)
    whole = path.read_text()
    path.write_text(whole + json.dumps({"kind": "rule"}))
    with pytest.raises(BadInput, match="line 4"):
        bob.share_import(path=path)
    assert bob.names() == ["cache", "queue"]
    path.write_text(whole)
    bob.share_import(path=path)
    assert bob.names() == ["queue"]


def test_a_card_left_in_the_folder_gets_no_pack_by_its_name(alice, person, shared):
    stranger = person("carol")
    stranger.offer("bait")
    stranger.sync(shared)
    alice.offer("queue")
    alice.sync(shared)
    with pytest.raises(Refused, match="not yet trusted"):
        alice.peer_send(to=["carol"], out=alice.root / "work.pack", yes=True)
