"""One person's machines, and handoffs, through the team server."""

import base64

import pytest

from tests.machines.conftest import no_daemon  # noqa: F401
from tests.machines.pairs import pair, readable_by, restored_from, sync
from toldonce.errors import NotFound


@pytest.fixture(autouse=True)
def joined(server, alice):
    alice.team_join(url=server.url, code=server.team.accounts.create_organisation("acme").code)


def blobs_on(server):
    with server.db.reading() as sql:
        return [base64.b64decode(data) for (data,) in sql.rows("SELECT data FROM blobs")]


def test_machines_follow_through_the_server(server, alice, person):
    desk = person("desk")
    alice.note("ledger", "The walrus ledger.", scope="global")
    desk.note("waits")
    alice.note("early")
    alice.pause()
    pair(alice, desk)
    alice.resume()
    sync(alice, desk)
    assert alice.names() == desk.names() == ["early", "ledger", "waits"]
    assert len(alice.team_members().data["members"]) == 1
    assert not any(b"walrus" in blob for blob in blobs_on(server))
    assert "walrus" in readable_by(alice, blobs_on(server))
    alice.purge(name="ledger", yes=True)
    alice.machines_sync()
    assert "walrus" not in readable_by(alice, blobs_on(server))
    sync(desk, alice)
    assert desk.names() == ["early", "waits"]
    assert "token of the team is revoked" in alice.machines_remove(machine="desk").text
    assert desk.machines_sync().exit_code == 1


def test_a_restored_machine_gets_a_token_of_its_own(alice, request):
    alice.offer("old")
    alice.team_subscribe()
    new, said = restored_from(alice, request)
    assert "further machine of alice" in said
    new.offer("from-new", kind="rule", forbids=["pip install"])
    alice.offer("from-alice")
    for machine in (new, alice, new):
        machine.team_sync()
    assert new.names() == alice.names() == ["from-alice", "from-new", "old"]
    assert alice.entry("from-new").accepted


def test_a_pack_waits_on_the_server(server, alice, bob):
    bob.team_join(url=server.url, code=alice.team_invite(name="bob").line.split()[-1])
    alice.note("cents")
    alice.share_allow()
    (alice.folder / "cart.py").write_text("total = 2\n")
    alice.peer_send(to=["bob"], note="Over to you.", patch=True, yes=True)
    bob.team_subscribe()
    assert "toldonce peer open" in bob.status().render()
    assert bob.peer_open(yes=True).entries == ["cents"]
    assert "Over to you." in bob.context().render()
    assert "toldonce peer open" not in bob.status().render()
    with pytest.raises(NotFound, match="No new pack"):
        bob.peer_open(yes=True)
    bob.peer_apply(yes=True)
    assert ((bob.folder / "cart.py").read_text(), blobs_on(server)) == ("total = 2\n", [])


def test_what_the_team_and_the_pairing_both_bring_is_there_once(server, alice, bob, person):
    desk = person("desk")
    bob.team_join(url=server.url, code=alice.team_invite(name="bob").line.split()[-1])
    pair(alice, desk)
    alice.offer("mine", kind="rule", forbids=["pip install"])
    bob.offer("his")
    for machine in (alice, bob, desk, alice):
        machine.team_subscribe()
    alice.not_here(name="his", briefing=True)
    sync(alice, desk)
    assert (desk.names(), desk.entry("mine").origin, desk.entry("mine").accepted) == (["his", "mine"], None, True)
    assert [each.entry for each in desk.store.exceptions.select()] == [desk.entry("his").id]
    desk.revise(name="mine", why="it is slow")
    sync(desk, alice)
    assert alice.entry("mine").why == "it is slow"
