import shlex
import subprocess

from tests.support import Installed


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
            for each in (other, toldonce):
                each.stop_daemon()
