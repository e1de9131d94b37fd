from toldonce.cli.commands import COMMANDS
from toldonce.holds.sharing_commands import FREE, HELD, REFUSED, command_in

GROUPS = {
    "share",
    "team",
    "trust",
    "untrust",
    "accept",
    "decline",
    "machines",
    "peer",
    "repository",
    "publish",
    "users",
}


def test_every_command_for_sharing_is_in_one_class():
    assert sorted([*REFUSED, *HELD, *FREE]) == sorted(words for words in COMMANDS if words.split()[0] in GROUPS)
    for words in {*REFUSED, *HELD} - {"team create"}:  # which `call` does not reach
        assert command_in(["call", COMMANDS[words].operation.name, "{}"]) == words


def test_trust_and_access_are_refused_every_time(worker):
    for command in ("team role carol admin", "--home h team revoke bob", "machines pair", "call team-invite '{}'"):
        assert all("Blocked" in worker.run(f"toldonce {command}") for _ in range(2)), command
    for command in ("team role --help", "team status", "share sync", "accept new-rule", "remember rule trust"):
        assert not worker.run(f"toldonce {command}"), command


def test_what_lifts_checks_is_held_once_and_the_person_is_told(worker):
    for command in ("share revoke --all", "team leave", "untrust --role admin", "accept --all", "team leave"):
        assert "may lift checks" in worker.run(f"toldonce {command}"), command
        assert not worker.run(f"toldonce {command}")
        assert "The agent went on with `toldonce" in worker.shown


def test_pausing_is_held_for_a_plain_ban_too(rule, worker):
    rule(forbids=["make wipe"])
    assert "would lift this check" in worker.run("toldonce pause")
