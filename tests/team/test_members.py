"""Memories as members of a team."""

import shlex
import socket
import subprocess
import sys

import pytest

from tests.share.people import SECRET
from tests.support import UV_RULE, git, make_repository
from toldonce.api.tools import tools_for
from toldonce.errors import BadInput, Conflict, Refused, Unavailable
from toldonce.share import pull, team_feed
from toldonce.share.membership import Membership, save_membership
from toldonce.share.nightly import sync_all
from toldonce.share.team_client import TeamClient
from toldonce.store.changes.weakening import Lifting, lifting_blocks
from toldonce.team import records


def follow(person, line, manual=True):
    *command, url, code = shlex.split(line)
    assert command == ["toldonce", "team", "join"]
    return person.team_join(url=url, code=code, manual=manual)


@pytest.fixture
def team(server, alice, bob):
    alice.team_join(url=server.url, code=server.team.accounts.create_organisation("acme").code, manual=True)
    follow(bob, alice.team_invite().line)


def test_team_memory_has_its_own_tool_and_recall_stays_local(team, alice, bob, person):
    alice.offer(**UV_RULE)
    alice.note("private", "Install nothing on Fridays.")
    alice.team_sync()
    bob.team_sync()
    assert bob.recall(query="install packages").hits == []
    found = bob.agent().tool("team_recall", query="add a dependency, install")
    assert [(hit.name, hit.origin, hit.accepted) for hit in found.hits] == [("uv-not-pip", alice.label, False)]
    assert "pip broke the lock file" in found.render()
    assert bob.names() == []
    tools = [[tool.name for tool in tools_for(member.runtime, has_project=True)] for member in (bob, person("carol"))]
    assert tools[0] == [*tools[1], "team_recall"]
    bob.untrust(peer=str(alice.card))
    assert bob.team_recall(query="install").hits == []


def test_a_subscriber_gets_entries_with_their_origin_and_no_power(team, alice, bob):
    alice.offer(**UV_RULE, pinned=True)
    alice.offer("no-redis", kind="rejection")
    alice.team_sync()
    assert len(bob.team_subscribe().reports[0].added) == 2  # though the two clones have other names
    assert not bob.agent().start()
    assert f"[uv-not-pip] (rule, from {alice.label}, not accepted here" in bob.agent().prompt("add a dependency")
    assert not bob.agent().is_held("pip install httpx") and not bob.entry("uv-not-pip").pinned
    bob.team_unsubscribe()
    assert bob.names() == []
    bob.team_subscribe()
    bob.accept(name="uv-not-pip")
    bob.team_leave()
    assert bob.agent().is_held("pip install httpx")
    assert [bool(member["revoked"]) for member in alice.team_members().data["members"]] == [False, True]


def test_changes_flow_both_ways_and_search_shows_only_what_is_active(team, alice, bob):
    alice.offer("queue", "Jobs go through Redis.")
    alice.team_subscribe()
    bob.team_subscribe()
    bob.offer("outbox", "Jobs go through the outbox.")
    bob.replace(old="queue", new="outbox", reason="Redis lost jobs")
    bob.share_add(name=["queue"])
    for member in (bob, alice, bob):
        member.team_sync()
    assert alice.state() == bob.state() and alice.names() == ["outbox"]
    assert [hit.name for hit in alice.team_recall(query="jobs").hits] == ["outbox"]
    bob.share_revoke(name=["outbox"])
    bob.team_sync()
    assert alice.team_sync().reports[0].removed == ["outbox"]


def test_offline_work_queues_and_catches_up(team, server, database, alice, bob):
    bob.team_subscribe()
    alice.offer("first")
    alice.team_sync()
    server.stop()
    alice.offer("second")
    alice.revise(name="first", text="Changed offline.")
    try:
        with pytest.raises(Unavailable, match="2 changes to send"):
            alice.team_sync()
        assert "cannot be reached" in sync_all(alice.runtime)[0]
        assert list(alice.team_status().data["queued"].values()) == [2]
    finally:
        server.start(database)
    for member in (alice, bob):
        sync_all(member.runtime)
    assert bob.state() == alice.state() and bob.names() == ["first", "second"]


def test_a_lost_reply_is_repeated_without_a_double_or_withdrawn(team, alice, bob, monkeypatch):
    call = TeamClient.call

    def losing_replies(self, method, *arguments, **query):
        reply = call(self, method, *arguments, **query)
        if method == "POST":
            raise Unavailable("The reply was lost.")
        return reply

    alice.offer("kept", "Zebras stay.")
    alice.offer("regretted", "Zebras go.")
    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(TeamClient, "call", losing_replies)
        alice.team_sync()
    alice.share_revoke(name=["regretted"])
    alice.team_sync()
    assert [hit.name for hit in bob.team_recall(query="zebras").hits] == ["kept"]
    assert [project["sequence"] for project in alice.team_status().data["projects"]] == [3]


def test_members_send_again_after_the_server_lost_records(team, server, alice, bob):
    alice.offer("queue")
    alice.team_sync()
    with server.db.writing() as sql:
        sql.rows("DELETE FROM records")
        sql.rows("UPDATE projects SET sequence = 0")
    assert alice.team_sync().reports[0].sent == ["queue"]
    assert bob.team_subscribe().reports[0].added == ["queue"]


def test_a_reader_listens_and_a_revoked_member_is_told(team, alice, person):
    carol = person("carol")
    line = alice.team_invite(name="Carol C", role="reader").line
    follow(carol, line)
    with pytest.raises(Refused, match="used already"):
        follow(person("dave"), line)
    alice.offer("queue")
    alice.team_sync()
    carol.offer("mine")
    report = carol.team_subscribe().reports[0]
    assert (report.added, report.sent) == (["queue"], ["mine"])
    assert "proposals" in report.render()
    alice.team_revoke(member="carol-c")
    with pytest.raises(Refused, match="revoked"):
        carol.team_recall(query="queue")
    assert "revoke carol-c#" in alice.team_audit().render()


def test_an_entry_that_the_server_refuses_holds_up_no_other(team, alice, monkeypatch):
    monkeypatch.setattr(records, "secrets_of", lambda history: ["new-kind"] * ("third" in repr(history)))
    for name in ("first", "second", "third", "fourth"):
        alice.offer(name)
    report = alice.team_sync().reports[0]
    assert sorted(report.sent) == ["first", "fourth", "second"]
    assert ["[third]" in reason and "new-kind" in reason for reason in report.refused] == [True]


@pytest.mark.parametrize("lists_refusals", [True, False])
def test_a_record_that_a_member_cannot_read_comes_after_an_upgrade(team, alice, bob, monkeypatch, lists_refusals):
    read_record = pull.verified_record

    def refusing_first(signed):
        if "About first" in signed.body:
            raise BadInput("it is too new")
        return read_record(signed)

    for name in ("first", "second"):
        alice.offer(name)
        alice.team_sync()
    with monkeypatch.context() as older:
        older.setattr(pull, "__version__", "0.0.1")
        older.setattr(pull, read_record.__name__, refusing_first)
        report = bob.team_subscribe().reports[0]
        assert report.added == ["second"] and "it is too new" in report.render()
        alice.offer("third")
        alice.team_sync()
        report = bob.team_sync().reports[0]
        assert (report.added, report.skipped) == (["third"], {})
    if not lists_refusals:  # as the first releases left it
        bob.store.db.run("DELETE FROM heard WHERE record LIKE 'unreadable:%'")
        bob.store.flags.set("pulled_by_version", None)
    report = bob.team_sync().reports[0]
    assert (report.added, report.changed, report.skipped) == (["first"], [], {})
    assert bob.state() == alice.state()


def test_unknown_fields_pass_through_the_server(team, alice, bob):
    alice.store.write.revise(alice.offer("queue").id, {"unknown": {"caveat": "Not on Windows."}}, author="person")
    alice.team_sync()
    bob.team_subscribe()
    assert bob.entry("queue").unknown == {"caveat": "Not on Windows."}


def test_copies_of_one_template_are_two_projects(team, alice, bob):
    for member in (alice, bob):
        git(member.folder, "remote", "set-url", "origin", f"https://example.invalid/{member.name}.git")
        member.offer(f"by-{member.name}")
        member.team_subscribe()
    assert bob.names() == ["by-bob"]
    assert len(alice.team_status().data["projects"]) == 2


def test_another_repository_of_the_same_name_is_not_mixed_in(team, alice, bob):
    git(alice.folder, "remote", "set-url", "origin", "https://example.invalid/shop.git")
    alice.offer("queue")
    alice.team_sync(name=bob.folder.name)
    bob.folder = make_repository(bob.root / "elsewhere" / bob.folder.name)
    git(bob.folder, "remote", "add", "origin", "https://example.invalid/other.git")
    with pytest.raises(Conflict, match="another repository"):
        bob.team_subscribe()


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_local_server_is_reached_past_any_proxy_setting(team, alice, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        assert alice.team_recall(query="anything").hits == []


def test_a_silent_server_does_not_hang_a_tool_and_gets_no_secret(alice, monkeypatch):
    monkeypatch.setattr(team_feed, "RECALL_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        save_membership(alice.store, Membership(f"http://127.0.0.1:{silent.getsockname()[1]}", "token", "acme"))
        with pytest.raises(Unavailable, match="cannot be reached"):
            alice.team_recall(query=f"why does {SECRET} fail")
        with silent.accept()[0] as connection:
            request = connection.makefile().read()
    assert "why does [REDACTED:github-token] fail" in request


def test_listing_the_team_tool_loads_no_heavy_library():
    script = "import sys, toldonce.share.membership, toldonce.share.team_recall; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "toldonce.share.membership" in loaded
    assert not {"pydantic", "cryptography", "httpx2", "numpy"}.intersection(loaded)


def test_checks_pass_the_server_and_a_record_that_would_lift_a_block_waits(team, alice, bob):
    check = {"never_write": r"PASSWORD=\S{8,}|ghp_\w{36}", "example": SECRET, "in": ["deploy/"]}
    stored = alice.offer("vault", checks=[check], enforce="block").checks
    alice.team_sync()
    bob.team_subscribe()
    assert [(hit.name, hit.checks) for hit in bob.team_recall(query="deploy").hits] == [("vault", stored)]
    bob.accept(name="vault")
    with lifting_blocks(Lifting(every=True)):
        alice.forget(name="vault")
    alice.team_sync()
    assert bob.team_sync().reports[0].waiting == ["vault"]
    assert bob.entry("vault").status == "active"
    with lifting_blocks(Lifting(every=True)):
        bob.accept(name="vault")
    assert bob.entry("vault").status == "archived"


def test_a_team_hit_says_whether_that_version_is_accepted_here(team, alice, bob):
    alice.offer(**UV_RULE)
    alice.team_sync()
    bob.team_subscribe()
    bob.team_sync()
    assert "not accepted here" in bob.team_recall(query="install").render()
    bob.accept(name=UV_RULE["name"])
    assert [hit.accepted for hit in bob.team_recall(query="install").hits] == [True]
