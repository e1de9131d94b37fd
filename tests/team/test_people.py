"""A person's machines, their boxes, readers' proposals, and what members report."""

import pytest

from bench.team_rig import offer
from toldonce.errors import BadInput, NotFound, TooLarge
from toldonce.share import team_protocol as protocol
from toldonce.share.peers import peer_from_card
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient


@pytest.fixture
def client(server):
    made = []
    yield lambda account: made.append(TeamClient(server.url, account.token)) or made[-1]
    for each in made:
        each.__exit__()


def laptop_of(account):
    return type(account)(account.server, "laptop", account("POST", "/v1/machines").json()["code"])


def test_a_persons_machines_have_one_name_and_role_and_are_revoked_together(admin, client):
    bob = admin.invite("bob", role="reader", projects=["shop"])
    laptop, lost = laptop_of(bob), laptop_of(bob)
    assert [(m["name"], len(m["machines"])) for m in admin("GET", "/v1/members").json()["members"]][1:] == [("bob", 3)]
    assert calls.overview(client(laptop)).member.projects == ["shop"]
    admin("PUT", f"/v1/members/{bob.identity.id}/rights", {"role": "writer"})
    signers = calls.overview(client(admin)).signers[1:]
    assert [(s.person, s.name, s.role) for s in signers] == [(bob.identity.id, "bob", "writer")] * 3
    calls.revoke_machine(client(bob), lost.identity.id)
    assert [each("GET", "/v1/me").status_code for each in (bob, laptop, lost)] == [200, 200, 401]
    assert bob("DELETE", f"/v1/machines/{admin.identity.id}").status_code == 403
    spare = calls.invite_machine(client(laptop)).code
    admin("DELETE", f"/v1/members/{bob.identity.id}")
    assert [each("GET", "/v1/me").status_code for each in (bob, laptop)] == [401, 401]
    with pytest.raises(KeyError, match="token"):
        type(bob)(bob.server, "third", spare)


def test_the_private_feed_reaches_only_ones_own_machines(admin, client, monkeypatch):
    bob = admin.invite("bob", role="reader")
    laptop, one, two = laptop_of(bob), "1" * 32, "2" * 32
    stamps = [calls.pulse(client(each)).stamp for each in (laptop, admin)]
    calls.add_private(client(bob), [(one, b"old"), (two, b"\xff" * protocol.BLOB_BYTES), (one, b"\0new")])
    assert [calls.pulse(client(each)).stamp in stamps for each in (laptop, admin)] == [False, True]
    fetched = list(calls.fetch_blobs(client(laptop), "private"))
    assert [(blob.sequence, blob.data[:4]) for blob in fetched] == [(2, b"\xff" * 4), (3, b"\0new")]
    calls.delete_blobs(client(admin), "private", [2, 3])
    assert not list(calls.fetch_blobs(client(admin), "private"))
    calls.delete_blobs(client(laptop), "private", [2])
    monkeypatch.setattr(protocol, "PRIVATE_BLOBS", 1)
    with pytest.raises(BadInput, match="can have 1 blobs"):
        calls.add_private(client(bob), [(two, b"more")])
    with pytest.raises(TooLarge):
        calls.add_private(client(bob), [(two, bytes(protocol.BLOB_BYTES + 1))])
    assert bob("POST", "/v1/private", {"blobs": [{"slot": one, "data": "AAAAA"}]}).status_code == 400
    assert [blob.data for blob in calls.fetch_blobs(client(bob), "private")] == [b"\0new"]


def test_a_pack_waits_for_its_recipient_alone(admin, client, monkeypatch):
    bob, carol = admin.invite("bob"), admin.invite("carol", role="reader")
    calls.publish_card(client(bob), bob.identity)
    assert peer_from_card(calls.overview(client(carol)).signers[1].card).recipient == bob.identity.recipient
    for _ in range(2):
        calls.leave_pack(client(carol), bob.identity.id, b"sealed")
    assert [calls.overview(client(each)).packs for each in (admin, bob, carol)] == [0, 1, 0]
    assert [(p.sender, p.data) for p in calls.fetch_blobs(client(bob), "packs")] == [(carol.identity.id, b"sealed")]
    monkeypatch.setattr(protocol, "WAITING_PACKS", 1)
    with pytest.raises(BadInput, match="limit"):
        calls.leave_pack(client(carol), bob.identity.id, b"another")
    monkeypatch.setattr(protocol, "PACK_DAYS", 0)
    assert not list(calls.fetch_blobs(client(bob), "packs"))
    admin("DELETE", f"/v1/members/{bob.identity.id}")
    with pytest.raises(NotFound, match="no longer"):
        calls.leave_pack(client(carol), bob.identity.id, b"late")


def test_a_proposal_goes_only_to_writers_who_ask_for_proposals(admin):
    carol = admin.invite("carol", role="reader")
    idea = offer(carol.identity, "Zebras pay early.")
    body = {"records": [idea.model_dump()]}
    assert carol("POST", "/v1/projects/shop/proposals", body).status_code == 404
    admin.publish("shop", offer(admin.identity, "Use uv."))
    assert carol("POST", "/v1/projects/shop/proposals", body).json()["stored"] == 1

    def pulled(account, query=""):
        page = account("GET", f"/v1/projects/shop/records{query}").json()
        return page["cursor"], [record["proposal"] for record in page["records"]]

    assert pulled(admin) == pulled(carol, "?proposals=1") == (2, [False])
    assert pulled(admin, "?proposals=1") == (2, [False, True])
    assert not admin.search("zebras")
    admin("PUT", f"/v1/members/{carol.identity.id}/rights", {"role": "writer"})
    carol.publish("shop", idea)
    assert pulled(admin, "?proposals=1") == (3, [False, False])


def test_only_admins_read_what_members_report(admin, client):
    bob = admin.invite("bob")
    admin.publish("shop", offer(admin.identity, "Use uv."))
    calls.report_holdings(client(bob), "shop", [protocol.Holding(entry="a" * 32, in_force=1, waiting=2)])
    assert bob("GET", "/v1/projects/shop/holdings").status_code == 403
    (report,) = admin("GET", "/v1/projects/shop/holdings").json()["reports"]
    assert (report["member"], report["entries"]) == (
        bob.identity.id,
        [{"entry": "a" * 32, "in_force": 1, "waiting": 2}],
    )
