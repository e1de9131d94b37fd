import zlib

import pyrage
import pytest

from tests.share.people import SECRET, plant, unsealed
from tests.support import UV_RULE, names_in
from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Refused, TooLarge
from toldonce.handoff import packs
from toldonce.ingest.record import record
from toldonce.model.conversation import Conversation, Turn
from toldonce.share.signed import Signed


def sealed_for(person, text):
    path = person.root / "crafted.pack"
    path.write_bytes(pyrage.encrypt(zlib.compress(text), [person.identity.age_key.to_public()]))
    return path


def test_a_private_project_sends_nothing(alice, bob):
    alice.note("queue")
    with pytest.raises(Refused, match="share allow"):
        alice.peer_send(to=[str(bob.card)], out=alice.root / "work.pack", yes=True)
    assert not (alice.root / "work.pack").exists()


@pytest.mark.reads_out
def test_the_recipient_starts_with_the_briefing_and_the_rules_hold(alice, bob):
    alice.remember(**UV_RULE, pinned=True)
    alice.note("no-redis", kind="rejection")
    alice.note("ship-refunds", kind="goal")
    alice.note("write-migration", kind="task")
    alice.note("use-outbox", links=[{"type": "grew_from", "to": "no-redis", "weight": 0.8}])
    alice.chain(name="why-outbox", summary="Redis lost jobs.", steps=["no-redis", "use-outbox"])
    working = alice.agent()
    working.prompt("Add partial refunds to the billing module")
    working.edit("billing/refunds.py")
    pack = alice.hand_to(bob)

    assert b"refunds" not in pack.read_bytes()
    briefing = (agent := bob.agent()).start()
    expected = {"uv-not-pip", "no-redis", "ship-refunds", "write-migration", "use-outbox", "why-outbox"}
    assert set(names_in(briefing)) == expected
    for words in (f"from {alice.label}", "partial refunds", "billing/refunds.py"):
        assert words in briefing
    assert agent.is_held("pip install httpx")
    assert [step.name for step in bob.read(name="why-outbox").steps] == ["no-redis", "use-outbox"]
    assert ("grew_from", "no-redis") in [(link.type, link.name) for link in bob.read(name="use-outbox").links]
    assert bob.recall(query="install packages").hits[0].name == "uv-not-pip"
    assert not bob.project.shared


def test_only_what_was_chosen_is_in_the_pack(alice, bob):
    alice.note("kept", "CANARY first wording", tags=["CANARY-tag"])
    alice.revise(name="kept", text="The final wording.", tags=["final"])
    learned = {"when": ["CANARY prompt"], "details": {"learning": {"cues": ["CANARY prompt"]}}}
    alice.store.write.revise(alice.entry("kept").id, learned | {"source": {"file": "CANARY.md"}}, author="toldonce")
    alice.revise(name="kept", why="it works")
    alice.note("canary-forgotten")
    alice.note("canary-left-out", links=[{"type": "grew_from", "to": "kept", "weight": 1}])
    alice.chain(name="reasons", summary="Why.", steps=["kept", "canary-forgotten", "canary-left-out"])
    alice.forget(name="canary-forgotten")
    alice.note("canary-global", scope="global")
    alice.learn("canary-lesson", "correction")
    record(alice.runtime, alice.project, Conversation(id="c"), [Turn(index=0, role="human", text="CANARY turn")])
    alice.agent().prompt("CANARY what does this module do?")

    text = unsealed(bob, alice.hand_to(bob, without=["canary-left-out"]))
    assert "canary" not in text.lower()
    assert str(alice.root) not in text
    assert bob.names() == ["kept", "reasons"]


def test_the_contents_are_shown_first_and_no_is_no(alice, bob):
    alice.remember(**UV_RULE, pinned=True)
    alice.share_allow()
    previews, pack = [], alice.root / "work.pack"

    def decline(person, operation, **arguments):
        caller = Caller(
            runtime=person.runtime, folder=str(person.folder), confirm=lambda text, _: previews.append(text)
        )
        dispatch.invoke(caller, registry.find(operation), arguments)

    decline(alice, "peer_send", to=[str(bob.card)], out=pack)
    assert not pack.exists()
    alice.peer_send(to=[str(bob.card)], out=pack, yes=True)
    decline(bob, "peer_open", pack=pack)
    assert (bob.names(), bob.peer_list().peers) == ([], [])
    assert bob.id in previews[0] and alice.id in previews[1]
    assert all("[uv-not-pip] (rule, pinned, holds `pip install`)" in preview for preview in previews)


def test_a_wrong_key_and_every_alteration_fail_alike(alice, bob, person):
    carol, pack = person("carol"), alice.root / "work.pack"
    alice.offer("queue")
    alice.peer_send(to=[str(bob.card)], out=pack, yes=True)
    sound, inside = pack.read_bytes(), unsealed(bob, pack).encode()
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(0, len(sound), 7)]
    attempts = [(bob, data) for data in (*flipped, sound[:-1], sound[:200], sound + b"\n", b"", b"hello")]
    attempts += [
        (carol, sound),
        (carol, sealed_for(carol, inside).read_bytes()),  # passed on by its recipient
        (bob, sealed_for(bob, inside.replace(b"About queue", b"About QUEUE")).read_bytes()),
        (bob, sealed_for(bob, alice.card.read_bytes()).read_bytes()),
    ]
    messages = set()
    for reader, data in attempts:
        pack.write_bytes(data)
        with pytest.raises(Refused) as refusal:
            reader.peer_open(pack=pack, yes=True)
        messages.add(str(refusal.value))
    assert len(messages) == 1
    assert bob.names() == carol.names() == []


def test_a_pack_that_inflates_is_refused(bob, monkeypatch):
    monkeypatch.setattr(packs, "UNPACKED_BYTES", 100_000)
    with pytest.raises(TooLarge, match="100,000"):
        bob.peer_open(pack=sealed_for(bob, bytes(10_000_000)), yes=True)


def test_one_bad_entry_keeps_the_whole_pack_out(alice, bob, person):
    carol = person("carol")
    alice.note("sound")
    alice.note("unsound")
    alice.share_allow()
    alice.peer_send(to=[str(bob.card)], out=alice.root / "work.pack", yes=True)
    pack = Signed.model_validate_json(unsealed(bob, alice.root / "work.pack")).verified("pack", packs.Pack)
    pack.graph["entries"][-1]["versions"][0]["content"]["weight"] = 7.0
    with pytest.raises(BadInput, match="weight"):
        bob.peer_open(pack=sealed_for(bob, Signed.of(carol.identity, "pack", pack).line()), yes=True)
    assert (bob.names(), bob.peer_list().peers) == ([], [])


def test_a_secret_stops_the_pack(alice, bob):
    alice.note("deploy")
    plant(alice, "deploy", f"Deploy with {SECRET}")
    with pytest.raises(Refused, match=r"\[deploy\] holds a secret \(github-token\)") as refusal:
        alice.hand_to(bob)
    assert SECRET not in str(refusal.value)
    assert not (alice.root / "work.pack").exists()


def test_the_work_comes_back_and_merges(alice, bob):
    for name, kind in (("migrate", "task"), ("queue", "decision"), ("cache", "decision"), ("port", "decision")):
        alice.note(name, kind=kind)
    private = {"source": {"file": "NOTES.md"}, "when": ["my words"], "details": {"learning": {"cues": ["my words"]}}}
    alice.store.write.revise(alice.entry("migrate").id, private, author="toldonce")
    alice.hand_to(bob)
    bob.resolve(name="migrate", outcome="done")
    bob.revise(name="queue", why="Bob's reason")
    alice.revise(name="queue", text="Alice's wording.")
    bob.note("no-cache")
    bob.replace(old="cache", new="no-cache", reason="it went stale")
    bob.revise(name="port", text="Use port 8081.")
    alice.revise(name="port", text="Use port 8082.")
    pack = bob.hand_to(alice)

    task = alice.entry("migrate")
    assert (task.progress, task.source, task.when, task.details) == ("done", *private.values())
    assert (alice.entry("queue").text, alice.entry("queue").why) == ("Alice's wording.", "Bob's reason")
    assert alice.entry("cache").status == "replaced"
    assert {"Use port 8081.", "Use port 8082."} <= {entry.text for entry in alice.list().entries}
    assert "contradicts" in alice.context().text
    before = alice.state()
    assert alice.peer_open(pack=pack, yes=True).entries == []
    assert alice.state() == before
    assert "my words" not in unsealed(bob, alice.hand_to(bob))
    assert alice.state() == bob.state()


def test_a_retired_entry_goes_only_to_those_who_have_it(alice, bob, person):
    carol = person("carol")
    alice.note("old")
    alice.note("current")
    alice.hand_to(bob)
    alice.forget(name="old")
    assert "About old" not in unsealed(carol, alice.hand_to(carol))
    alice.hand_to(bob)
    assert bob.entry("old").status == "archived"


def test_one_pack_for_several_and_back_by_name(alice, bob, person):
    carol, pack = person("carol"), alice.root / "work.pack"
    alice.offer("queue")
    alice.peer_send(to=[str(bob.card), str(carol.card)], out=pack, yes=True)
    for reader in (bob, carol):
        reader.peer_open(pack=pack, yes=True)
        assert reader.names() == ["queue"]
    bob.offer("reply")
    bob.peer_send(to=["alice"], out=pack, yes=True)
    alice.untrust(peer="bob")
    with pytest.raises(Refused, match="do not trust"):
        alice.peer_open(pack=pack, yes=True)
    alice.trust(peer="bob")
    assert alice.peer_open(pack=pack, yes=True).entries == ["reply"]


def test_what_was_never_accepted_is_not_passed_on(alice, bob, person, tmp_path):
    carol = person("carol", trusting=[alice])
    carol.offer(**UV_RULE, pinned=True)
    for member in (carol, alice):
        member.sync(tmp_path / "dropbox")
    alice.note("queue")
    alice.hand_to(bob)
    assert bob.names() == ["queue"]
    alice.hand_to(bob, name=["uv-not-pip"])
    assert bob.names() == ["queue", "uv-not-pip"]


def test_a_namesake_is_pointed_out(alice, bob, person):
    bob.trust(peer=str(alice.card))
    other = person("other")
    other.whoami(name="alice")
    other.offer("queue")
    other.peer_send(to=[str(bob.card)], out=other.root / "work.pack", yes=True)
    with pytest.raises(BadInput, match="not the alice that you know"):
        bob.peer_open(pack=other.root / "work.pack")


def test_another_persons_global_entry_stays_in_the_project(alice, bob):
    alice.note("tabs", scope="global")
    alice.hand_to(bob, with_global=True)
    assert (bob.entry("tabs").scope, bob.entry("tabs").project) == ("project", bob.project.id)


def test_a_new_laptop_needs_only_the_passphrase(alice, person, monkeypatch):
    laptop, pack = person("laptop"), alice.root / "work.pack"
    alice.offer("queue")
    alice.note("tabs", scope="global")
    for passphrase, cause in (("", "TOLDONCE_PASSPHRASE"), ("short", "at least")):
        monkeypatch.setenv("TOLDONCE_PASSPHRASE", passphrase)
        with pytest.raises(BadInput, match=cause):
            alice.peer_send(passphrase=True, out=pack, yes=True)
    monkeypatch.setenv("TOLDONCE_PASSPHRASE", "four words no more")
    alice.peer_send(passphrase=True, with_global=True, out=pack, yes=True)
    laptop.peer_open(pack=pack, yes=True)
    assert {entry.name: entry.scope for entry in laptop.list().entries} == {"queue": "project", "tabs": "global"}
    monkeypatch.setenv("TOLDONCE_PASSPHRASE", "five words and no more")
    with pytest.raises(Refused, match="not made for this key or passphrase, or it has been altered"):
        laptop.peer_open(pack=pack, yes=True)


def test_the_transcript_goes_only_when_asked_and_redacted(alice, bob):
    turns = [Turn(index=0, role="human", text=f"Why does the webhook retry? Use {SECRET}")]
    record(alice.runtime, alice.project, Conversation(id="c"), turns)
    alice.note("queue")
    alice.hand_to(bob)
    assert not bob.recall(query="webhook retry").hits
    for _ in range(2):
        assert SECRET not in unsealed(bob, alice.hand_to(bob, transcript=True))
    (hit,) = bob.recall(query="webhook retry").hits
    assert (hit.kind, hit.origin) == ("turn", alice.label)


def test_the_preview_holds_every_word_that_leaves(alice, bob):
    long = {field: f"{'This is a long note. ' * 30}The end of the {field}." for field in ("text", "why", "how")}
    cues = {"when": ["ship on a Friday"], "tags": ["colleagues"], "paths": ["docs/people.md"]}
    alice.remember(kind="rule", name="long", **long, **cues)
    alice.share_allow()
    previews = []
    caller = Caller(runtime=alice.runtime, folder=str(alice.folder), confirm=lambda text, _: previews.append(text))
    dispatch.invoke(caller, registry.find("peer_send"), {"to": [str(bob.card)], "out": alice.root / "work.pack"})
    shown = " ".join(previews[0].split())
    assert [text for text in [*long.values(), *(cue for (cue,) in cues.values())] if text not in shown] == []
