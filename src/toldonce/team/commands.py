"""The commands that run on the server's machine: `team serve` and `team create`."""

import os
import socket
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import uvicorn

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Unavailable
from toldonce.net.urls import is_loopback, server_root
from toldonce.share.identity import checked_name
from toldonce.share.team_client import invite_line
from toldonce.share.team_operations import Invited
from toldonce.team import audit
from toldonce.team.accounts import Accounts
from toldonce.team.database import Sqlite, TeamDatabase
from toldonce.team.routes import Team, make_app

PORT = 7412
REQUESTS_PER_MINUTE = 600
_SHUTDOWN_SECONDS = 3
DatabaseOption = Annotated[
    str | None, "a postgresql:// URL or an SQLite file; by default TOLDONCE_TEAM_DATABASE, or in the home"
]


def serve(
    caller: Caller,
    database: DatabaseOption = None,
    host: Annotated[str, "the address to listen on"] = "127.0.0.1",
    port: Annotated[int, "0: any free one"] = PORT,
    rate: Annotated[int, "requests a minute for each token"] = REQUESTS_PER_MINUTE,
    audit_days: Annotated[int, "how many days the audit log keeps an event; 0: for ever"] = audit.KEPT_DAYS,
) -> None:
    """Run a team server. It speaks plain HTTP: put it behind TLS before others reach it."""
    if not 0 <= port <= 65535 or rate < 1:
        raise BadInput("--port takes 0 to 65535, and --rate a number from 1.")
    if not 0 <= audit_days <= audit.MOST_KEPT_DAYS:
        raise BadInput(f"--audit-days takes 1 to {audit.MOST_KEPT_DAYS}, or 0 to keep every event.")
    with _listen(host, port) as listener, closing(_chosen_database(caller, database)) as db:
        team = Team(db, rate)
        team.records.reindex_if_outdated()
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"The team server listens on {url}", flush=True)
        if not team.accounts.organisations():
            option = " --database ..." if database else ""
            address = url if is_loopback(host) else "URL"
            print(
                f"It has no organisation yet. Run here: toldonce team create NAME --url {address}{option}",
                file=sys.stderr,
            )
        config = uvicorn.Config(
            make_app(team), log_level="warning", server_header=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
        )
        with audit.trimming(db, audit_days):
            uvicorn.Server(config).run([listener])


def create(
    caller: Caller,
    name: Annotated[str, "the organisation"],
    url: Annotated[str, "the server as members reach it"] = f"http://127.0.0.1:{PORT}",
    database: DatabaseOption = None,
) -> Invited:
    """On the server's machine: make an organisation, and print the line that joins its first admin.
    For one that exists, it invites another admin."""
    name, url = checked_name(name), server_root(url, "--url")
    with closing(_chosen_database(caller, database)) as db:
        invite = Accounts(db, REQUESTS_PER_MINUTE).create_organisation(name)
    print(f"This line joins one machine to {name} as an admin, until {invite.expires[:10]}:", file=sys.stderr)
    return Invited(invite_line(url, invite.code), invite.expires)


def open_database(location: str) -> TeamDatabase:
    """Open a PostgreSQL URL or the path of an SQLite file, and bring its tables up to date."""
    if "://" not in location:
        return Sqlite(Path(location).expanduser().absolute())
    if not location.startswith(("postgresql://", "postgres://")):
        raise BadInput("The database must be a file's path, or a URL that starts with postgresql://.")
    try:
        from toldonce.team.postgres import Postgres  # psycopg is an optional extra
    except ImportError:
        raise BadInput(
            "PostgreSQL needs psycopg. Install `toldonce[postgres] @ git+URL`, with this toldonce's URL."
        ) from None
    return Postgres(location)


def _chosen_database(caller: Caller, given: str | None) -> TeamDatabase:
    # In a folder of its own: the memory's repair and encryption deal with every database in the home itself.
    return open_database(
        given or os.environ.get("TOLDONCE_TEAM_DATABASE") or str(caller.runtime.home.folder("team") / "team.sqlite")
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
