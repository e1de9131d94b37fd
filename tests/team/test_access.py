"""Who may do what: tokens, roles, invites and rate limits."""

import re

from bench.team_rig import joining, offer
from toldonce.model import times
from toldonce.share.identity import Identity
from toldonce.share.peers import card_of

OPEN = {"/health", "/metrics", "/openapi.json"}


def join(server, code, identity=None):
    return server.ask(code, "POST", "/v1/join", joining(identity or Identity.generate("new"), code).model_dump())


def test_every_route_with_another_organisations_token_a_revoked_one_and_none(server, admin):
    record = offer(admin.identity, "Zebras pay late.")
    admin.publish("shop", record)
    stranger, former = server.admin("rival"), admin.invite("former", role="admin")
    admin("DELETE", f"/v1/members/{former.identity.id}")
    path_values = {"project": "shop", "record": record.id, "member": admin.identity.id, "box": "private"}
    blob = {"slot": "0" * 32, "data": "AAAA"}
    bodies = {
        "join": joining(stranger.identity, stranger.token).model_dump(),
        "publish": {"records": [record.model_dump()]},
        "search": {"query": "zebras", "projects": ["shop"]},
        "invite": {"role": "admin"},
        "set_rights": {"role": "reader"},
        "propose": {"records": [record.model_dump()]},
        "set_card": card_of(stranger.identity).model_dump(),
        "reinstate": {"seals": [signer["seal"] for signer in admin("GET", "/v1/me").json()["signers"]]},
        "report_holdings": {"entries": []},
        "add_private": {"blobs": [blob]},
        "leave_pack": blob,
        "delete_blobs": {"sequences": [1]},
    }
    # The stranger's token is good, but only for its own organisation.
    for_stranger = {"join": 401, "publish": 403, "pull": 404, "read": 404, "revoke": 404, "set_rights": 404}
    for_stranger |= dict.fromkeys(["standing", "search", "invite", "members", "audit", "pulse", "set_card"], 200)
    for_stranger |= dict.fromkeys(["reinstate", "invite_machine", "add_private", "fetch_blobs", "delete_blobs"], 200)
    for_stranger |= dict.fromkeys(["report_holdings", "list_holdings", "revoke_machine", "leave_pack"], 404)
    for_stranger["propose"] = 403
    admin("GET", "/v1/me")  # from which on it has been seen

    def state():
        return admin("GET", "/v1/me").json() | {"checkpoint": None}, admin("GET", "/v1/members").json()

    before = state()

    for path, methods in server.ask(None, "GET", "/openapi.json").json()["paths"].items():
        for method, described in methods.items():
            name, request = described["operationId"], (method.upper(), path.format(**path_values))
            tokens = (stranger.token, former.token, None, "tdt_" + "0" * 64)
            replies = [server.ask(token, *request, bodies.get(name)) for token in tokens]
            expected = [200] * 4 if path in OPEN else [for_stranger.pop(name), 401, 401, 401]
            assert [reply.status_code for reply in replies] == expected, name
            assert not any(re.search(f"acme|Zebras|shop|{admin.identity.id}", reply.text) for reply in replies), name
    assert not for_stranger
    assert state() == before


def test_two_organisations_may_have_a_project_of_one_name(server, admin):
    rival = server.admin("rival")
    for account, text in ((admin, "Zebras pay late."), (rival, "Zebras pay early.")):
        account.publish("shop", offer(account.identity, text))
    assert "early" not in admin("GET", "/v1/projects/shop/records").text
    assert ["late" in hit["record"]["body"] for hit in admin.search("zebras")] == [True]


def test_each_role_reaches_only_so_far(admin):
    admin.publish("shop", offer(admin.identity, "First."))
    found = {}
    for role in ("reader", "writer", "admin"):
        member, other = admin.invite(role, role=role), admin.invite("other")
        replies = [
            member("GET", "/v1/projects/shop/records"),
            member.publish("shop", offer(member.identity, "Mine.")),
            member("POST", "/v1/invites", {}),
            member("GET", "/v1/members"),
            member("GET", "/v1/audit"),
            member("DELETE", f"/v1/members/{other.identity.id}"),
        ]
        found[role] = [reply.status_code for reply in replies]
    assert found == {"reader": [200] + [403] * 5, "writer": [200] * 2 + [403] * 4, "admin": [200] * 6}


def test_a_token_limited_to_a_project_sees_no_other(admin):
    secret = offer(admin.identity, "Zebras earn most.")
    admin.publish("payroll", secret)
    admin.publish("shop", offer(admin.identity, "Zebras sell well."))
    member = admin.invite("contractor", projects=["shop"])
    assert [project["name"] for project in member("GET", "/v1/me").json()["projects"]] == ["shop"]
    assert [hit["project"] for hit in member.search("zebras")] == ["shop"]
    assert member.search("zebras", projects=["payroll"]) == []
    for path in ("payroll/records", f"payroll/records/{secret.id}", f"shop/records/{secret.id}"):
        assert member("GET", f"/v1/projects/{path}").status_code == 404
    assert member.publish("payroll", offer(member.identity, "Mine.")).status_code == 403


def test_nobody_publishes_under_anothers_key(admin):
    member = admin.invite("member")
    theirs, mine = offer(admin.identity, "Not mine."), offer(member.identity, "Mine.")
    assert member.publish("shop", mine, theirs).status_code == 403
    assert member.publish("shop", theirs.model_copy(update={"key": mine.key})).status_code == 400
    assert admin("GET", "/v1/me").json()["projects"] == []


def test_an_invite_works_once_and_not_for_ever(server, admin, monkeypatch):
    code, late = admin.code(), admin.code(days=1)
    signed_for_another = joining(Identity.generate("new"), late).model_dump()
    assert server.ask(code, "POST", "/v1/join", signed_for_another).status_code == 400
    assert [join(server, code).status_code for _ in range(2)] == [200, 401]
    assert server.ask(late, "GET", "/v1/me").status_code == 401
    in_two_days = times.shifted(times.now(), days=2)
    monkeypatch.setattr(times, "now", lambda: in_two_days)
    assert join(server, late).status_code == 401


def test_revoking_an_admin_cancels_their_invites_and_joining_again_repath_values_the_token(server, admin):
    other = admin.invite("other", role="admin")
    kept_aside = other.code(role="admin")
    admin("DELETE", f"/v1/members/{other.identity.id}")
    assert join(server, kept_aside).status_code == 401
    token = join(server, admin.code(role="reader"), other.identity).json()["token"]
    assert server.ask(token, "GET", "/v1/me").json()["member"]["role"] == "reader"
    assert other("GET", "/v1/me").status_code == 401


def test_tokens_and_codes_are_stored_only_as_hashes(server, admin):
    code = admin.code()
    stored = server.everything_stored()
    assert admin.identity.id in stored
    assert admin.token[4:] not in stored and code[4:] not in stored


def test_the_rate_limit_is_each_tokens_own_and_outlives_a_replica(server, admin, database, monkeypatch):
    monkeypatch.setattr("toldonce.team.accounts._minute", lambda: 1)
    member = admin.invite("member")
    assert [member("GET", "/v1/me").status_code for _ in range(2)] == [200, 200]
    server.stop()
    server.start(database, rate=3)
    assert [member("GET", "/v1/me").status_code for _ in range(2)] == [200, 429]
    assert 0 < int(member("GET", "/v1/me").headers["retry-after"]) <= 60
    assert admin("GET", "/v1/me").status_code == 200
    monkeypatch.setattr("toldonce.team.accounts._minute", lambda: 2)
    assert member("GET", "/v1/me").status_code == 200
