"""A right that was taken away does not come back."""

import pytest

from bench.team_rig import joining, offer
from tests.team.test_members import follow
from toldonce.errors import Refused
from toldonce.share.identity import Identity
from toldonce.share.team_protocol import NewInvite, Rights


def join(server, code, identity=None):
    request = joining(identity or Identity.generate("new"), code).model_dump()
    return server.ask(code, "POST", "/v1/join", request).status_code


def set_rights(admin, member, **rights):
    return admin("PUT", f"/v1/members/{member.identity.id}/rights", rights)


def named(admin, name, **terms):
    return type(admin)(admin.server, name, admin.code(name=name, **terms))


LOSSES = {
    "revoked": lambda admin, bob: admin("DELETE", f"/v1/members/{bob.identity.id}").status_code,
    "demoted": lambda admin, bob: set_rights(admin, bob, role="reader").status_code,
    "limited": lambda admin, bob: set_rights(admin, bob, role="writer", projects=["shop"]).status_code,
    "joined again as less": lambda admin, bob: join(admin.server, admin.code(role="reader"), bob.identity),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_no_older_invite_gives_back_a_lost_right(server, admin, loss):
    bob, rival = named(admin, "bob", role="admin"), server.admin("rival")
    ended = [admin.code(name="bob", role="admin"), bob.code(role="admin"), bob.code(name="dave")]
    for_others = [admin.code(role="admin"), admin.code(name="carol", role="admin")]
    elsewhere = rival.code(name="bob")
    assert LOSSES[loss](admin, bob) == 200
    assert bob("GET", "/v1/members").status_code in (401, 403)
    assert {join(server, code, identity) for code in ended for identity in (bob.identity, None)} == {401}
    assert [join(server, code, bob.identity) for code in for_others] == [401, 401]
    assert [join(server, code) for code in for_others] == [200, 200]
    assert join(server, elsewhere, bob.identity) == 200
    assert join(server, admin.code(name="bob", role="admin"), bob.identity) == 200


def test_a_promotion_holds_at_once_and_ends_no_invite(server, admin):
    bob, spare = named(admin, "bob", role="reader"), admin.code(name="bob")
    assert set_rights(bob, bob, role="admin").status_code == 403
    assert set_rights(admin, bob, role="admin", projects=["shop"]).status_code == 400
    assert set_rights(admin, bob, role="admin").json()["role"] == "admin"
    assert bob("GET", "/v1/audit").json()["events"][0]["action"] == "role"
    assert join(server, spare) == 200


def test_the_only_admin_stays_one_and_a_role_revives_nobody(admin):
    bob = named(admin, "bob", role="admin")
    admin("DELETE", f"/v1/members/{bob.identity.id}")
    assert set_rights(admin, bob, role="admin").status_code == 404
    assert "only admin" in set_rights(admin, admin, role="writer").json()["message"]
    assert admin("GET", "/v1/members").status_code == 200


@pytest.mark.parametrize("loss", LOSSES)
def test_a_request_under_way_cannot_use_a_lost_right(server, admin, loss):
    bob, accounts = named(admin, "bob", role="admin"), server.team.accounts
    access = accounts.authenticate(bob.token)
    LOSSES[loss](admin, bob)
    for finish in (
        lambda: accounts.invite(access, NewInvite(role="admin")),
        lambda: accounts.set_rights(access, bob.identity.id, Rights(role="admin")),
        lambda: accounts.revoke(access, admin.identity.id),
        lambda: server.team.records.publish(access, "payroll", [offer(bob.identity, "Late.")]),
    ):
        with pytest.raises(Refused, match="changed during the request"):
            finish()


def test_an_upgrade_ends_the_invites_that_outlived_a_right(server, admin, database):
    bob, carol = named(admin, "bob"), named(admin, "carol", role="admin")
    spare, carols, unnamed = admin.code(name="bob"), carol.code(role="admin"), admin.code()
    with server.db.writing() as sql:  # as format 1 left it
        sql.rows("UPDATE members SET revoked = joined WHERE name = 'bob'")
        sql.rows("UPDATE members SET role = 'reader' WHERE name = 'carol'")
        for statement in (
            "DROP INDEX members_by_person",
            "DROP TABLE holdings",
            "DROP TABLE boxes",
            "DROP TABLE blobs",
        ):
            sql.rows(statement)
        added = {
            "invites": "barred person",
            "organisations": "changes secret",
            "members": "person changed seen card",
            "records": "stored proposal",
        }
        for table, columns in added.items():
            for column in columns.split():
                sql.rows(f"ALTER TABLE {table} DROP COLUMN {column}")
        sql.rows("DELETE FROM formats WHERE format > 1" if "://" in database else "PRAGMA user_version = 1")
    server.stop()
    server.start(database)
    assert [join(server, spare), join(server, carols), join(server, unnamed, bob.identity)] == [401] * 3
    assert join(server, unnamed) == 200


@pytest.fixture
def rights(server, alice, bob):
    """Alice and Bob are admins. Returns Bob's role and projects."""
    alice.team_join(url=server.url, code=server.team.accounts.create_organisation("acme").code)
    follow(bob, alice.team_invite(name="bob", role="admin").line)

    def of_bob():
        member = alice.team_members().data["members"][1]
        return ["revoked"] if member["revoked"] else [member["role"], *member["projects"]]

    return of_bob


def test_an_invite_in_a_members_name_takes_rights_at_once_and_gives_none(alice, bob, rights):
    his_own = bob.team_invite(role="admin").line
    alice.team_invite(name="bob")
    assert rights() == ["admin"]
    alice.team_invite(name="Bob", only=["shop", "blog"])
    assert rights() == ["writer", "shop", "blog"]
    alice.team_invite(name="bob", role="reader")
    alice.team_invite(name="bob", role="admin")
    assert rights() == ["reader", "shop", "blog"]
    with pytest.raises(Refused):
        follow(bob, his_own)
    line = alice.team_invite(name="bob", only=["payroll"]).line
    assert rights() == ["revoked"]
    follow(bob, line)
    assert rights() == ["writer", "payroll"]


def test_the_role_command_keeps_a_limit_until_it_is_lifted(alice, rights):
    for arguments, expected in (
        ({"role": "writer", "only": ["Shop"]}, ["writer", "shop"]),
        ({"role": "reader"}, ["reader", "shop"]),
        ({"role": "reader", "all_projects": True}, ["reader"]),
    ):
        alice.team_role(member="bob", **arguments)
        assert rights() == expected


def test_leaving_keeps_the_line_for_the_next_join_until_an_admin_revokes(alice, bob, rights):
    first, second = (alice.team_invite(name="bob", role="admin").line for _ in range(2))
    bob.team_leave()
    follow(bob, first)
    bob.team_leave()
    alice.team_revoke(member="bob")
    with pytest.raises(Refused):
        follow(bob, second)
