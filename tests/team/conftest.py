"""Every test that takes `database` runs on SQLite and on PostgreSQL."""

import socket
import threading
from contextlib import closing

import httpx2
import pytest
import uvicorn

from bench.team_rig import Cluster, joining, postgres_programs
from tests.share.people import alice, bob, person  # noqa: F401
from toldonce.share.identity import Identity
from toldonce.team.commands import open_database
from toldonce.team.routes import Team, make_app


@pytest.fixture(scope="session")
def cluster():
    pytest.importorskip("psycopg")
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with closing(Cluster(fsync=False)) as started:
        yield started


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("cluster").new_database()
    return str(tmp_path / "server" / "team.sqlite")


class Server:
    """The team server in a thread, on a loopback port that it keeps across restarts."""

    def __init__(self, database):
        self.port = 0
        self.start(database)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=120)

    def start(self, database, rate=10_000):
        self.db = open_database(database)
        self.team = Team(self.db, rate)
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(make_app(self.team), log_config=None))
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def stop(self):
        self.http.get("/health")  # a server that has not finished starting would not shut down cleanly
        self._server.should_exit = True
        self._thread.join()
        self.db.close()

    def ask(self, token, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"} if token else {"Connection": "close"}
        return self.http.request(method, path, json=body, headers=headers, **options)

    def admin(self, organisation):
        return Account(self, f"admin-of-{organisation}", self.team.accounts.create_organisation(organisation).code)

    def everything_stored(self):
        with self.db.reading() as sql:
            tables = ("members", "invites", "rates", "audit", "records", "latest")
            return repr([sql.rows(f"SELECT * FROM {table}") for table in tables])


class Account:
    """A member with a token. Calling it sends a request."""

    def __init__(self, server, name, code):
        self.server, self.identity = server, Identity.generate(name)
        self.token = server.ask(code, "POST", "/v1/join", joining(self.identity, code).model_dump()).json()["token"]

    def __call__(self, method, path, body=None, **options):
        return self.server.ask(self.token, method, path, body, **options)

    def code(self, **terms):
        return self("POST", "/v1/invites", terms).json()["code"]

    def invite(self, name, **terms):
        return Account(self.server, name, self.code(**terms))

    def publish(self, project, *records):
        return self("POST", f"/v1/projects/{project}/records", {"records": [record.model_dump() for record in records]})

    def search(self, query, **options):
        return self("POST", "/v1/search", {"query": query, **options}).json()["hits"]


@pytest.fixture
def server(database):
    started = Server(database)
    yield started
    started.stop()
    started.http.close()


@pytest.fixture
def admin(server):
    return server.admin("acme")
