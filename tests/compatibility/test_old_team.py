"""A team's database, on SQLite and on PostgreSQL, still serves the members that a release admitted."""

from types import SimpleNamespace

import pytest

from tests.compatibility import snapshots
from tests.compatibility.checks import assert_rule, assert_sound_and_current, rows, wait_for
from tests.team.conftest import cluster  # noqa: F401

POSTGRES_LAYOUT = """
    SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, is_identity)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
          WHERE connamespace = 'public'::regnamespace
    UNION SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal"""


def on_postgres(database, sql):
    import psycopg  # an optional extra; `cluster` skips without it

    with psycopg.connect(database) as db:
        cursor = db.execute(sql)
        return sorted(cursor.fetchall()) if cursor.description else None


@pytest.fixture(params=["sqlite", "postgres"])
def team(request, release, new_user):
    users = {name: new_user(name) for name in ("admin", "reader", "former")}
    root = users["admin"].root.parent
    snapshots.unpack(release / f"team-{request.param}.tar.xz", root)
    database, empty = root / "team.sqlite", root / "empty.sqlite"
    if request.param == "postgres":
        database, empty = (request.getfixturevalue("cluster").new_database() for _ in range(2))
        on_postgres(database, (root / "team.sql").read_text(encoding="utf-8"))
    with new_user("server").serving("toldonce", "team", "serve", "--port", "0", "--database", database) as url:
        for user in users.values():
            snapshots.replace_under(user.home, {snapshots.TEAM_URL: url})
        yield SimpleNamespace(**users, url=url, invite=(root / "invite").read_text(), database=database, empty=empty)


def names(memory):
    return sorted(entry.name for entry in memory.list().entries)


def test_members_pull_search_and_publish(team):
    with team.reader.memory() as reader, team.admin.memory() as admin:
        assert names(reader) == ["uv-not-pip"]
        reader.team_sync()
        assert names(reader) == ["kafka", "uv-not-pip"]
        assert reader.team_recall("Redis").hits[0].name == "kafka"
        admin.revise("kafka", text="Queue with Kafka 4.")
        admin.team_sync()
        reader.team_sync()
        assert reader.read("kafka").entry.text == "Queue with Kafka 4."


def test_roles_revocations_invites_and_the_audit_log_stand(team, user):
    audit = team.admin.toldonce("team", "audit")["data"]["events"]
    assert {"join", "invite", "revoke", "publish"} <= {each["action"] for each in audit}
    assert "admin" in team.reader.run("toldonce", "team", "members", expect=2).stderr
    assert "revoked" in team.former.run("toldonce", "team", "recall", "Redis", expect=2).stderr
    with user.memory() as newcomer:
        newcomer.team_join(team.url, team.invite)
        newcomer.team_subscribe()
        newcomer.accept("uv-not-pip")
        assert_rule(newcomer)
    members = team.admin.toldonce("team", "members")["data"]["members"]
    assert {each["name"]: (each["role"], bool(each["revoked"])) for each in members} == {
        "admin": ("admin", False),
        "reader": ("reader", False),
        "former": ("writer", True),
        "newcomer": ("writer", False),
    }


def test_the_database_has_the_layout_of_a_new_one(team, user):
    user.toldonce("team", "create", "acme", "--database", team.empty)
    if isinstance(team.database, str):
        assert on_postgres(team.database, POSTGRES_LAYOUT) == on_postgres(team.empty, POSTGRES_LAYOUT)
    else:
        assert_sound_and_current(team.database, team.empty)


@pytest.mark.parametrize("team", ["sqlite"], indirect=True)
def test_a_queued_sync_runs(team):
    rows(team.admin.home / "sessions.db", "UPDATE jobs SET not_before = '2000-01-01T00:00:00.000000Z'")
    with team.reader.memory() as reader:
        assert reader.team_recall("invoices").hits == []
        team.admin.start_daemon()
        wait_for(team.admin, lambda: reader.team_recall("invoices").hits)
        assert reader.team_recall("invoices").hits[0].name == "unsent"
