"""PostgreSQL behind the team server, for any number of replicas."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool

from toldonce.errors import BadInput, Unavailable
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import Row
from toldonce.team.database import SCHEMA, Sql

CONNECTIONS = 10
_MIGRATION_LOCK = 7412
_PROBED_ROWS = 100
_COMMON_MATCHES = 5  # among the probed rows
_SCANNED_ROWS = 10_000
# A read-only transaction is an InternalError, and a standby does not support the unlogged table `rates`.
_UNUSABLE = (psycopg.OperationalError, psycopg.InternalError, psycopg.NotSupportedError)
_SETTINGS = """
    SET statement_timeout = '30s';
    -- A replica that hangs, or drops off the network, must not keep a project locked.
    SET idle_in_transaction_session_timeout = '30s';
    SET default_transaction_isolation = 'read committed';
    -- Every query has its index, and under a LIMIT the planner takes rare words for common ones.
    SET enable_seqscan = off;
    SET jit = off
"""
# Each subquery fixes its plan: OFFSET 0 keeps the first on the word index, and the second walks the primary key.
_NEWEST_BY_INDEX = """SELECT ARRAY(
    SELECT number FROM (
        SELECT number FROM latest WHERE string_to_array(words, ' ') @> string_to_array(?, ' ') OFFSET 0
    ) matches ORDER BY number DESC LIMIT ?)"""
_NEWEST_BY_SCAN = """SELECT ARRAY(
    SELECT number FROM (SELECT number, words FROM latest ORDER BY number DESC LIMIT ?) recent
    WHERE ' ' || words || ' ' LIKE ALL (?) ORDER BY number DESC LIMIT ?)"""


class _Session:
    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self._connection = connection

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        cursor = self._connection.execute(sql.replace("?", "%s"), parameters)
        return cursor.fetchall() if cursor.rownumber is not None else []


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            with psycopg.connect(url, connect_timeout=10) as connection:
                _migrate(connection)
        except psycopg.OperationalError as error:
            raise Unavailable(f"PostgreSQL cannot be reached: {redact(str(error)).strip()}") from None
        except psycopg.Error as error:
            raise BadInput(f"PostgreSQL cannot be set up: {redact(str(error)).strip()}") from None
        self._pool = ConnectionPool(
            url,
            min_size=2,
            max_size=CONNECTIONS,
            timeout=10,
            kwargs={"autocommit": True},
            configure=_configure,
            check=self._check,
            open=True,
        )

    @contextmanager
    def reading(self) -> Iterator[Sql]:
        with self._connection() as connection:
            yield _Session(connection)

    counting = reading  # outside a transaction each statement commits by itself

    @contextmanager
    def writing(self) -> Iterator[Sql]:
        with self._connection() as connection, connection.transaction():
            yield _Session(connection)

    def newest_matches(self, sql: Sql, words: Sequence[str], limit: int) -> list[int]:
        # The word index has no order, so it must read and sort every match. Very common words are found sooner by
        # scanning the newest rows. Both ways give the same numbers.
        patterns = [f"% {word} %" for word in words]
        if len(_numbers(sql, _NEWEST_BY_SCAN, _PROBED_ROWS, patterns, _COMMON_MATCHES)) == _COMMON_MATCHES:
            numbers = _numbers(sql, _NEWEST_BY_SCAN, _SCANNED_ROWS, patterns, limit)
            if len(numbers) == limit:
                return numbers
        return _numbers(sql, _NEWEST_BY_INDEX, " ".join(words), limit)

    def close(self) -> None:
        self._pool.close()

    def _check(self, connection: psycopg.Connection[Row]) -> None:
        """Turn down a connection that has died in the pool, before a request gets it."""
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.OperationalError:
            self._pool.drain()  # PostgreSQL was restarted, and the pool would wait longer after each dead one
            raise

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Row]]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except _UNUSABLE as error:
            if not isinstance(error, psycopg.OperationalError):
                self._pool.drain()  # after a failover the connections are alive, but lead to a server that only reads
            raise Unavailable("The team server's database cannot be used right now.") from error


def _numbers(sql: Sql, query: str, *parameters: object) -> list[int]:
    return list(sql.rows(query, *parameters)[0][0])


def _configure(connection: psycopg.Connection[Row]) -> None:
    connection.execute(_SETTINGS)


def _migrate(connection: psycopg.Connection[Row]) -> None:
    """Apply the missing migrations in one transaction, under a lock, because replicas start together."""
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
    connection.execute("CREATE TABLE IF NOT EXISTS formats (format INTEGER PRIMARY KEY)")
    applied = len(connection.execute("SELECT format FROM formats").fetchall())
    steps = sorted(SCHEMA.iterdir())
    if applied > len(steps):
        raise Unavailable(f"The database was written by a newer toldonce (format {applied}). Upgrade toldonce.")
    for step in steps[applied:]:
        for script in sorted(step.glob("*.pgsql")):
            connection.execute(script.read_text(encoding="utf-8"))
        connection.execute("INSERT INTO formats VALUES (%s)", [int(step.name)])
