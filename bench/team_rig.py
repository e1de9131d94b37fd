"""A real PostgreSQL cluster, real replicas of the team server, and members that put them under load."""

import glob
import hashlib
import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from toldonce.model import times
from toldonce.share.identity import Identity
from toldonce.share.records import Record
from toldonce.share.signed import Signed
from toldonce.share.team_protocol import JoinRequest
from toldonce.store.sqlite.files import new_id


def postgres_programs():
    """Return the folder that holds `initdb`, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster:
    """PostgreSQL on a socket in a temporary folder. It refuses to run as root, so root runs it as `postgres`."""

    def __init__(self, fsync=True):
        self._fsync = fsync
        self.folder = Path(tempfile.mkdtemp(prefix="toldonce-pg-"))
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.control("start")

    def control(self, action, mode="fast"):
        options = f"-c listen_addresses='' -c fsync={self._fsync} -k {self.folder}"
        self._run("pg_ctl", "-D", self.folder / "data", "-l", "log", "-o", options, "-m", mode, "-w", action)

    def new_database(self):
        name = f"team_{new_id()}"
        self._run("createdb", "-h", self.folder, "-U", "postgres", name)
        return f"postgresql://postgres@/{name}?host={self.folder}"

    def close(self):
        self.control("stop", "immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def replicas(database, count):
    """Start servers all at once, as a deployment would, and yield a process and port for each."""
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "toldonce", "team", "serve", "--port", "0", "--rate", "1000000"]
        environment = os.environ | {"TOLDONCE_TEAM_DATABASE": database, "TOLDONCE_HOME": home}
        processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(count)]
        try:
            yield [(process, int(process.stdout.readline().rpartition(b":")[2])) for process in processes]
        finally:
            for process in processes:
                process.terminate()
                process.communicate()


def offer(identity, text, *, entry=None, at=None, **content):
    """Return a signed record of a new entry."""
    entry, at = entry or new_id(), at or times.now()
    content = {"kind": "decision", "name": f"note-{entry[:8]}", "text": text} | content
    version = {"id": new_id(), "version": 1, "author": "agent", "recorded": at, "content": content}
    graph = {"entries": [{"id": entry, "versions": [version]}], "links": []}
    return Signed.of(identity, "record", Record(type="offer", entry=entry, at=at, graph=graph))


def joining(identity, code):
    """Return the signed request that joins with this invite."""
    return Signed.of(
        identity, "join", JoinRequest(name=identity.name, invite=hashlib.sha256(code.encode()).hexdigest())
    )


class Member:
    """A light client. When a replica fails, it sends the same request to the next, as a load balancer would."""

    def __init__(self, name, ports, code):
        self.identity, self.token = Identity.generate(name), code
        self.ports, self.retries, self._connection = list(ports), 0, None
        self.token = self.ask("POST", "/v1/join", joining(self.identity, code).model_dump())["token"]

    def invite(self, name, ports, **terms):
        return Member(name, ports, self.ask("POST", "/v1/invites", terms)["code"])

    def publish(self, project, records):
        return self.ask("POST", f"/v1/projects/{project}/records", {"records": [r.model_dump() for r in records]})

    def pull(self, project, after, limit=500):
        return self.ask("GET", f"/v1/projects/{project}/records?after={after}&limit={limit}")

    def ask(self, method, path, body=None):
        for _ in range(20):
            self._connection = self._connection or http.client.HTTPConnection("127.0.0.1", self.ports[0], timeout=60)
            try:
                data = None if body is None else json.dumps(body).encode()
                self._connection.request(method, path, data, {"Authorization": f"Bearer {self.token}"})
                response = self._connection.getresponse()
                reply = json.load(response)
                if response.status != 503:
                    assert response.status == 200, reply
                    return reply
                time.sleep(0.2)
            except (OSError, http.client.HTTPException):
                self.ports.append(self.ports.pop(0))
            self.close()
            self.retries += 1
        raise TimeoutError(f"No replica answered {method} {path}.")

    def close(self):
        if self._connection:
            self._connection.close()
        self._connection = None
