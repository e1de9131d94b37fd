"""Opening the server's database, and losing it for a while."""

from contextlib import closing

import pytest

from bench.team_rig import offer
from tests.team.replies import RECORDS, texts
from toldonce.errors import Unavailable
from toldonce.team.commands import open_database

SQLITE_COLUMNS = """SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
                    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
POSTGRES_COLUMNS = """SELECT table_name, column_name FROM information_schema.columns
                      WHERE table_schema = 'public' AND table_name != 'formats' ORDER BY table_name, ordinal_position"""


def test_both_databases_have_the_same_tables_and_columns_in_the_same_order(cluster, tmp_path):
    layouts = []
    for location, query in ((tmp_path / "team.sqlite", SQLITE_COLUMNS), (cluster.new_database(), POSTGRES_COLUMNS)):
        with closing(open_database(str(location))) as db, db.reading() as sql:
            layouts.append(sql.rows(query))
    assert ("records", "signed") in layouts[0]
    assert layouts[0] == layouts[1]


def test_a_newer_database_is_left_alone(server, database):
    with server.db.writing() as sql:
        sql.rows("INSERT INTO formats VALUES (99)" if "://" in database else "PRAGMA user_version = 99")
    with pytest.raises(Unavailable, match="newer toldonce"):
        open_database(database)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_the_server_outlives_a_restart_of_postgresql(admin, cluster):
    admin.publish("shop", offer(admin.identity, "Before."))
    cluster.control("restart")
    assert [admin("GET", "/health").status_code for _ in range(2)] == [200, 200]
    assert texts(admin("GET", RECORDS).json()["records"]) == ["Before."]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_read_only_postgresql_is_unhealthy_until_new_connections_can_write(server, admin, database):
    import psycopg

    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET default_transaction_read_only = on")
        server.db._pool.drain()
        assert [admin("GET", path).status_code for path in ("/health", "/v1/me", "/health")] == [503] * 3
        connection.execute(f"ALTER DATABASE {connection.info.dbname} RESET default_transaction_read_only")
    admin("GET", "/health")  # which may still meet a connection from before
    assert [admin("GET", path).status_code for path in ("/health", "/v1/me")] == [200] * 2


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_primary_that_became_a_standby_is_unhealthy(admin, cluster):
    (cluster.folder / "data" / "standby.signal").touch()
    cluster.control("restart")
    try:
        assert [admin("GET", path).status_code for path in ("/health", "/health", "/v1/me", "/health")] == [503] * 4
    finally:
        (cluster.folder / "data" / "standby.signal").unlink()
        cluster.control("restart")


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_sqlite_file_that_takes_no_writes_is_unhealthy(server, admin):
    connection = type(server.db._db).connection

    def read_only(db):
        opened = connection.__get__(db)
        opened.pragma("query_only", True)
        return opened

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(type(server.db._db), "connection", property(read_only))
        assert [admin("GET", path).status_code for path in ("/health", "/v1/me")] == [503] * 2
