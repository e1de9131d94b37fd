"""`team serve` and `team create`, as installed commands."""

import shlex
import subprocess
import time
from contextlib import closing

from tests.support import Installed
from toldonce.model import times
from toldonce.team.commands import open_database


def test_a_team_from_the_commands_alone(toldonce, project, tmp_path):
    other = Installed(tmp_path / "other-home", project)
    assert "has not joined a team" in toldonce("team", "sync", expect=2).stderr
    with subprocess.Popen(["toldonce", "team", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "Cannot listen" in toldonce("team", "serve", "--port", url.rpartition(":")[2], expect=1).stderr
            toldonce(*shlex.split(toldonce("team", "create", "acme", "--url", url).stdout)[1:])
            other(*shlex.split(toldonce("team", "invite", "bob").stdout)[1:])
            toldonce("remember", "gotcha", "Staging drops idle connections.", "--name", "idle-staging")
            toldonce("share", "allow")
            toldonce("share", "add", "idle-staging")
            toldonce("team", "sync")
            assert "[idle-staging]" in other("team", "recall", "staging connection").stdout
        finally:
            server.terminate()
            for installed in (other, toldonce):
                installed.stop_daemon()


def test_the_server_trims_its_audit_log_to_the_given_days(toldonce, tmp_path):
    database = str(tmp_path / "team.sqlite")
    assert "--audit-days takes" in toldonce("team", "serve", "--audit-days", "99999", expect=2).stderr
    with closing(open_database(database)) as db:
        with db.writing() as sql:
            for days in (31, 29, 1):
                at = times.shifted(times.now(), days=-days)
                sql.rows("INSERT INTO audit VALUES (NULL, 'acme', ?, 'operator', 'invite', ?)", at, str(days))
        command = ["toldonce", "team", "serve", "--port", "0", "--database", database, "--audit-days", "30"]
        with subprocess.Popen(command) as server, db.reading() as sql:
            try:
                while len(kept := sql.rows("SELECT detail FROM audit ORDER BY number")) == 3:
                    assert server.poll() is None
                    time.sleep(0.05)
            finally:
                server.terminate()
    assert kept == [("29",), ("1",)]
