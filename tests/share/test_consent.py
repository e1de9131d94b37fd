"""Standing trust, changes that wait, and who owns a rule."""

import json

import pytest

from tests.share.people import SECRET
from tests.support import UV_RULE, git, make_repository
from toldonce.errors import BadInput, BlockStands, Refused
from toldonce.share.consent import sending, succession, waiting
from toldonce.share.folders import watching
from toldonce.share.peers import Peers
from toldonce.store.changes.weakening import Lifting, lifting_blocks

RULE, PIP, DOCKER = "uv-not-pip", "pip install httpx", "Install with uv; pip is fine inside Docker."


@pytest.fixture
def bob(person, alice):
    return person("bob", trusting=[alice])


@pytest.fixture
def carol(person, alice, bob):
    return person("carol", trusting=[alice, bob])


@pytest.fixture
def sync(tmp_path):
    return lambda *members: [member.sync(tmp_path / "dropbox") for member in members][-1]


@pytest.fixture
def adopt(alice, sync):
    """Has these people accept Alice's pinned rule, and send whatever they do to rules."""

    def adopt(*others, **fields):
        alice.offer(**UV_RULE | {"pinned": True} | fields)
        sync(alice, *others)
        for other in others:
            other.accept(all=True)
        for member in (alice, *others):
            member.share_allow()
            member.share_add(kind=["rule"], always=True)

    return adopt


def is_in_force(member, text=UV_RULE["text"]):
    agent = member.agent()
    return text in agent.start() and agent.is_held(PIP)


def told_at_start(member):
    return json.loads(member.agent().send("SessionStart", source="startup") or "{}").get("systemMessage", "")


def test_plain_trust_puts_nothing_in_force_and_standing_trust_all_but_asks_and_blocks(alice, bob, sync):
    alice.offer(**UV_RULE, pinned=True)
    alice.offer("no-stash", kind="rule", forbids=["git stash"], enforce="block")
    sync(alice, bob)
    assert not is_in_force(bob)
    assert "2 rules not in force yet (no-stash, uv-not-pip)" in told_at_start(bob)
    assert f"Now in force: {RULE}." in bob.trust(peer="alice", rules=True).text
    assert is_in_force(bob) and not bob.agent().is_held("git stash")

    alice.revise(name=RULE, text="Use uv.")
    alice.offer("no-yarn", kind="rule", forbids=["yarn"])
    sync(alice, bob)
    assert is_in_force(bob, "Use uv.") and bob.agent().is_held("yarn add x")
    alice.revise(name=RULE, enforce="ask")
    assert sync(alice, bob).waiting == [RULE] and bob.entry(RULE).enforce == "hold"
    bob.trust(peer="alice", blocks=True)
    assert bob.entry(RULE).enforce == "ask" and bob.agent().is_held("git stash")

    bob.accept(name="no-yarn")
    bob.untrust(peer="alice")
    assert bob.names() == ["no-stash", "no-yarn"]


def test_an_agent_cannot_grant_standing_trust(alice, bob):
    with pytest.raises(Refused):
        bob.agent().tool("trust", peer="alice", rules=True)


def test_several_are_accepted_at_once_and_shown(alice, bob, sync):
    for name in "abcd":
        alice.offer(name, kind="rule", forbids=[f"tool-{name}"])
    alice.offer("plan", kind="task")
    sync(alice, bob)
    with pytest.raises(BadInput):
        bob.accept(name=["a", "nothing"])
    assert not bob.entry("a").accepted
    assert "forbids: tool-b" in bob.accept(name=["a", "b"]).render()
    bob.decline(name="c")
    assert [entry.name for entry in bob.accept(all=True).entries] == ["d"]
    assert [bob.agent().is_held(f"tool-{name}") for name in "abcd"] == [True, True, False, True]
    assert bob.share_waiting().waiting == []


@pytest.mark.parametrize(
    ("operation", "change", "shown"),
    [
        ("revise", {"why": "Other."}, "+ why: Other."),
        ("revise", {"forbids": ["poetry add"]}, "- forbids: pip install"),
        ("forget", {}, "+ status: archived"),
        ("share_revoke", {}, "+ status: archived"),
    ],
)
def test_the_accepted_version_stays_while_the_owners_change_waits(operation, change, shown, alice, bob, adopt, sync):
    adopt(bob)
    before = bob.entry(RULE)
    getattr(alice, operation)(name=RULE, **change)
    assert sync(alice, bob).waiting == [RULE]
    assert is_in_force(bob)
    assert f"1 change, with the last accepted version in force ({RULE})" in told_at_start(bob)
    assert shown in bob.share_waiting().render() and shown in bob.review().render()
    bob.decline(name=RULE)
    assert sync(bob).is_quiet and not bob.share_waiting().waiting and is_in_force(bob)
    assert shown in bob.accept(name=RULE).render()
    assert bob.entry(RULE).content() != before.content()
    assert not sync(bob, alice).proposals
    bob.undo(name=RULE)
    assert is_in_force(bob)


def test_a_withdrawn_rule_ends_by_standing_trust_and_can_come_again(alice, bob, adopt, sync):
    adopt(bob)
    bob.trust(peer="alice", rules=True)
    assert "belongs to alice#" in bob.share_revoke(name=RULE).text
    alice.share_revoke(name=RULE)
    assert sync(alice, bob).removed == [RULE]
    assert f"{alice.label} withdrew" in told_at_start(bob) and not is_in_force(bob)
    alice.share_add(name=RULE)
    sync(alice, bob)
    assert is_in_force(bob)


def test_standing_trust_lifts_no_block(alice, bob, adopt, sync):
    adopt(bob, enforce="block")
    bob.trust(peer="alice", rules=True)
    with lifting_blocks(Lifting(every=True)):
        alice.forget(name=RULE)
    assert sync(alice, bob).waiting == [RULE]
    assert bob.accept(all=True).exit_code == 2
    with pytest.raises(BlockStands):
        bob.accept(name=RULE)
    assert is_in_force(bob)
    with lifting_blocks(Lifting(ids={bob.entry(RULE).id})):
        bob.accept(name=RULE)
    assert bob.names() == []


def replace_it(member):
    member.remember(kind="rule", name="any-tool", text="Use any tool.", forbids=["conda"])
    member.replace(old=RULE, new="any-tool")


DEEDS = {
    "reword": lambda member: member.revise(name=RULE, text=DOCKER),
    "rekind": lambda member: member.revise(name=RULE, kind="decision", forbids=[], pinned=False),
    "forget": lambda member: member.agent().tool("forget", name=RULE, reason="In the way."),
    "replace": replace_it,
}


@pytest.mark.parametrize(("deed", "is_old"), [*((deed, False) for deed in DEEDS), ("forget", True), ("replace", True)])
def test_anothers_change_is_a_proposal(deed, is_old, alice, bob, carol, adopt, sync, monkeypatch):
    adopt(bob, carol)
    for member in (alice, carol):
        for other in {alice, bob} - {member}:
            member.trust(peer=other.name, rules=True)
    DEEDS[deed](bob)
    bob.share_add(name=RULE)
    with monkeypatch.context() as patch:
        if is_old:  # the first release sends every change as an offer, and names no owner
            patch.setattr("toldonce.share.push.voice_for", lambda *_: sending.Voice())
        sync(bob)
    assert sync(carol, alice).proposals == [RULE]
    assert is_in_force(alice) and is_in_force(carol) and not carol.agent().is_held("conda install x")
    assert f"1 proposal ({RULE})" in alice.status().waiting
    assert not alice.accept(all=True).entries and is_in_force(alice)

    alice.accept(name=RULE)
    sync(alice, bob, carol)
    assert len({(each.entry(RULE).version_id, *each.names()) for each in (alice, bob, carol)}) == 1
    assert not is_in_force(carol) and carol.agent().is_held("conda install x") == (deed == "replace")
    assert not any(waiting.held(each.store) for each in (alice, bob, carol))


def test_a_declined_proposal_ends_everywhere(alice, bob, carol, adopt, sync):
    adopt(bob, carol)
    bob.trust(peer="alice", rules=True)
    bob.revise(name=RULE, text=DOCKER)
    carol.revise(name=RULE, how="Run uv add.")
    sync(bob, carol, alice)
    with pytest.raises(BadInput, match="--from"):
        alice.decline(name=RULE)
    alice.decline(name=RULE, from_="bob")
    alice.accept(name=RULE)
    sync(alice, bob, carol, alice)
    assert f"{alice.label} declined your change to" in told_at_start(bob)
    assert all(is_in_force(each) and each.entry(RULE).how == "Run uv add." for each in (alice, bob, carol))
    assert not any(waiting.held(each.store) for each in (alice, bob, carol))
    alice.undo(name=RULE)
    assert is_in_force(alice) and alice.entry(RULE).how is None


def test_two_rewordings_keep_their_authors_the_name_and_the_hold(alice, bob, adopt, sync):
    adopt(bob)
    bob.trust(peer="alice", rules=True)
    alice.revise(name=RULE, text="Use uv.")
    bob.revise(name=RULE, text=DOCKER)
    sync(alice, bob, alice)
    assert (bob.entry(RULE).text, bob.entry(RULE).origin, bob.names()) == (DOCKER, None, [RULE])
    assert is_in_force(alice, "Use uv.") and alice.names() == [RULE]


def test_a_conflict_that_is_settled_for_the_other_side_keeps_the_name_and_the_checks(alice, bob):
    alice.note(**UV_RULE, checks=[{"never_edit": ["uv.lock"]}])
    alice.hand_to(bob)
    alice.revise(name=RULE, text="Use uv.")
    bob.revise(name=RULE, text=DOCKER)
    bob.hand_to(alice)
    (side,) = set(alice.names()) - {RULE}
    alice.replace(old=RULE, new=side)
    assert alice.names() == [RULE] and (alice.entry(RULE).text, len(alice.entry(RULE).checks)) == ("Use uv.", 1)
    assert alice.agent().is_held(PIP)


@pytest.mark.parametrize("first", ["alice", "bob"])
def test_a_newcomer_gets_the_owners_version_in_any_order(first, person, alice, bob, adopt, sync, monkeypatch):
    adopt(bob)
    bob.revise(name=RULE, text=DOCKER)
    with monkeypatch.context() as patch:
        patch.setattr("toldonce.share.push.voice_for", lambda *_: sending.Voice())
        sync(bob)
    carol = person("carol")
    for member in sorted((alice, bob), key=lambda member: member.name != first):
        carol.trust(peer=str(member.card), rules=True)
        assert not sync(carol).conflicts
    assert is_in_force(carol)


def test_muting_proposes_nothing_and_outlasts_the_owners_edit(alice, bob, adopt, sync):
    adopt(bob)
    bob.trust(peer="alice", rules=True)
    bob.mute(name=RULE)
    alice.revise(name=RULE, text="Use uv.")
    assert not sync(alice, bob, alice).proposals and not bob.agent().is_held(PIP)
    bob.unmute(name=RULE)
    assert is_in_force(bob, "Use uv.") and sync(bob, alice).is_quiet


@pytest.mark.parametrize("is_given", [True, False])
def test_ownership_passes_on(is_given, alice, bob, carol, adopt, sync):
    adopt(bob, carol)
    carol.trust(peer="bob", rules=True)
    with pytest.raises(Refused, match="belongs to alice"):
        bob.share_own(name=RULE, to="carol")
    alice.share_own(name=RULE, to="bob") if is_given else bob.share_own(from_="alice")
    sync(alice, bob)
    bob.revise(name=RULE, text="Use uv.")
    sync(bob, carol)
    if not is_given:
        assert is_in_force(carol) and f"+ owner: {bob.label}" in carol.accept(all=True).render()
    assert is_in_force(carol, "Use uv.") and carol.share_list().owners == {RULE: bob.label}


def test_a_restored_machine_owns_what_its_predecessor_owned(person, alice, bob, adopt, sync, monkeypatch):
    adopt(bob)
    bob.trust(peer="alice", rules=True)
    laptop = person("laptop", trusting=[alice])
    sync(laptop)
    laptop.share_allow()
    laptop.share_add(name=RULE)
    monkeypatch.setattr(succession, "vouching_for", lambda _, successor: alice.id if successor == laptop.id else None)
    succession.set_own_machine(laptop.store, Peers(laptop.store).find(alice.id), is_own=True)
    laptop.revise(name=RULE, text="Use uv.")
    sync(laptop, bob)
    assert is_in_force(bob, "Use uv.")


def test_a_waiting_change_is_redacted_and_purged(alice, bob, adopt, sync, monkeypatch):
    adopt(bob)
    alice.revise(name=RULE, text="Use uv, zanzibar.")
    alice.store.db.run("UPDATE versions SET content = replace(content, 'zanzibar', ?)", f"zanzibar {SECRET}")
    with monkeypatch.context() as patch:
        patch.setattr("toldonce.share.push.secrets_of", lambda _: [])
        patch.setattr("toldonce.store.graph.plain.redacted_again", lambda content: content)
        sync(alice)
    sync(bob)
    (held,) = waiting.held(bob.store)
    assert "zanzibar" in held.record and SECRET not in held.record
    bob.purge(name=RULE, yes=True)
    assert waiting.held(bob.store) == []


def test_untrust_drops_entries_after_the_folder_was_stopped(alice, bob, sync, tmp_path):
    for name in ("kept", "dropped"):
        alice.offer(name)
    sync(alice, bob)
    bob.revise(name="kept", text="My words.")
    assert bob.entry("kept").origin == f"{alice.label}, reworded here"
    bob.share_sync(folder=tmp_path / "dropbox", stop=True)
    bob.untrust(peer="alice")
    assert bob.names() == ["kept"]


def test_a_sync_names_the_later_rules_that_stay_behind(alice, sync):
    alice.offer(**UV_RULE)
    alice.note("later", kind="rule")
    assert "not sent: later. To send: toldonce share add --kind rule --always" in sync(alice).render()
    alice.share_revoke(name="later")
    assert sync(alice).notes == []


@pytest.fixture
def step(monkeypatch):
    monkeypatch.setattr(watching, "LOOK_SECONDS", 0)
    return lambda member: member.runtime.shared(watching.FolderWatch).step()


def test_the_daemons_watch_sends_and_takes_in_and_reads_nothing_meanwhile(alice, bob, adopt, step, monkeypatch):
    adopt(bob)
    bob.trust(peer="alice", rules=True)
    step(alice), step(bob)
    alice.revise(name=RULE, text="Use uv.")
    step(alice), step(bob)
    assert is_in_force(bob, "Use uv.")
    monkeypatch.setattr(watching, "sync_unattended", lambda *_: pytest.fail("nothing has changed"))
    step(alice), step(bob)


def test_only_the_default_branch_is_synced_unasked(alice, bob, step, tmp_path):
    notes = make_repository(tmp_path / "notes")
    default = git(notes, "branch", "--show-current").strip()
    alice.sync(notes), bob.sync(notes)
    git(notes, "checkout", "-qb", "unreviewed")
    alice.offer("skip-tests", kind="rule")
    step(alice)
    assert not (notes / "toldonce").exists()
    alice.sync(notes)
    git(notes, "add", "-A"), git(notes, "commit", "-qm", "Skip the tests")
    step(bob), bob.sleep()
    assert bob.names() == []

    git(notes, "checkout", "-q", default)
    step(alice), alice.sleep()
    assert git(notes, "status", "--short").strip() == ""
    git(notes, "merge", "-q", "unreviewed")
    step(bob)
    assert bob.names() == ["skip-tests"]
