"""A team's rules reach everyone with no command, the lead sees that they have, and a restore undoes nothing."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.support import UV_RULE, git
from tests.team.test_members import follow
from tests.team.test_people import laptop_of
from toldonce.errors import Refused
from toldonce.install.doctor.checks import check_team
from toldonce.share import push
from toldonce.share.consent import sending, standing
from toldonce.share.membership import membership
from toldonce.share.rollout import watching
from toldonce.share.rollout.watching import TeamWatch
from toldonce.share.team import calls
from toldonce.share.team_client import TeamClient
from toldonce.share.team_protocol import Pulse

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def lead(server, alice):
    alice.team_join(url=server.url, code=server.team.accounts.create_organisation("acme").code)
    alice.remember(**UV_RULE)
    alice.note("private")
    assert alice.team_share().sent == ["uv-not-pip"]
    return alice


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def requests(monkeypatch):
    paths, call = [], TeamClient.call

    def noted(client, method, path, *arguments, **query):
        paths.append(path)
        return call(client, method, path, *arguments, **query)

    monkeypatch.setattr(TeamClient, "call", noted)
    return paths


def join(lead, member, **terms):
    return follow(member, lead.team_invite(name=member.name, **terms).line, manual=False)


@contextmanager
def restored_afterwards(server):
    """Copy the tables, and put the copy back when the block ends."""
    tables = ("organisations", "members", "invites", "audit", "projects", "records", "holdings")
    with server.db.reading() as sql:
        backup = {table: sql.rows(f"SELECT * FROM {table}") for table in tables}
    yield
    with server.db.writing() as sql:
        for table in reversed(tables):
            sql.rows(f"DELETE FROM {table}")
        for table, rows in backup.items():
            for row in rows:
                sql.rows(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)


@on_sqlite
def test_joining_is_the_one_command_and_later_rules_need_none(lead, bob, clock, requests):
    assert "You now trust its admins" in join(lead, bob).text
    assert bob.names() == ["uv-not-pip"] and standing.role_of(bob.store, lead.id) == "admin"
    assert bob.agent().is_held("pip install httpx")
    author, reader = TeamWatch(lead.runtime), TeamWatch(bob.runtime)
    for watch in (author, reader) * 3:
        clock.now += watching.POLL_SECONDS
        requests.clear()
        watch.step()
    assert requests == ["/v1/pulse"]
    reader.step()
    assert requests == ["/v1/pulse"]
    author.step()
    lead.remember(kind="rule", name="no-publish", text="Never publish.", forbids=["npm publish"])
    author.step()
    clock.now += watching.POLL_SECONDS
    reader.step()
    assert bob.agent().is_held("npm publish")


@on_sqlite
def test_a_clone_subscribes_when_first_worked_in_and_stays_unsubscribed(lead, bob, clock):
    clone, bob.folder = bob.folder, bob.root
    join(lead, bob)
    bob.folder, watch = clone, TeamWatch(bob.runtime)
    watch.step()
    assert bob.names() == []
    bob.agent().start()
    watch.step()
    assert bob.names() == ["uv-not-pip"]
    bob.team_unsubscribe()
    TeamWatch(bob.runtime).step()
    assert "Not subscribed" in bob.team_sync().render()


@on_sqlite
def test_what_was_chosen_for_a_folder_does_not_leave_by_joining(lead, bob):
    bob.offer("zebras")
    join(lead, bob)
    TeamWatch(bob.runtime).step()
    assert not lead.team_recall(query="zebras").hits
    assert bob.team_sync().reports[0].sent == ["zebras"]


@on_sqlite
def test_polls_slow_down_while_the_server_is_down_and_doctor_and_status_say_why(
    lead, bob, server, database, clock, requests
):
    join(lead, bob)
    watch = TeamWatch(bob.runtime)
    server.stop()
    try:
        requests.clear()
        for _ in range(600):
            watch.step()
            clock.now += 1
        assert len(requests) == 5
        assert [(each.level, "cannot be reached" in each.text) for each in check_team(bob.runtime)] == [
            ("warning", True)
        ]
        assert "cannot be reached" in bob.status().problems[0]
        with pytest.raises(Refused, match="may be its only admin"):
            lead.team_leave()
    finally:
        server.start(database)
    assert [each.level for each in check_team(bob.runtime)] == ["ok"]
    lead.team_revoke(member="bob")
    assert [(each.level, "revoked" in each.text) for each in check_team(bob.runtime)] == [("fault", True)]
    assert "revoked" in bob.status().problems[0]


def test_the_lead_sees_who_has_what_and_who_changed_what(lead, bob, person):
    carol, dave, erin = map(person, ("carol", "dave", "erin"))
    lines = lead.team_invite(name="bob", more=["carol", "dave", "erin"]).render().splitlines()[1::2]
    for member, line in zip((bob, carol, dave, erin), lines, strict=True):
        follow(member, line, manual=member in (dave, erin))
    dave.team_subscribe()
    dave.accept(name="uv-not-pip")
    lead.revise(name="uv-not-pip", why="The lock file broke twice.")
    lead.note("small-commits", kind="rule")
    for member in (lead, bob, dave):
        member.team_sync()
    rollout = lead.team_rollout()
    assert {m.member: (m.in_force, m.older, m.waiting, m.missing, bool(m.reported)) for m in rollout.machines} == {
        "alice": (["small-commits", "uv-not-pip"], {}, [], [], True),
        "bob": (["small-commits", "uv-not-pip"], {}, [], [], True),
        "carol": ([], {"uv-not-pip": 1}, [], ["small-commits"], True),
        "dave": (["small-commits"], {"uv-not-pip": 1}, ["uv-not-pip"], [], True),
        "erin": ([], {}, [], [], False),
    }
    lead.forget(name="uv-not-pip")
    assert lead.team_rollout(name="uv-not-pip").machines[2].removed == ["uv-not-pip"]
    assert [(c.member, c.action, c.version, c.fields) for c in bob.team_history(name="uv-not-pip").changes] == [
        ("alice", "removed", 3, ["status"]),
        ("alice", "changed", 2, ["why"]),
        ("alice", "added", 1, []),
    ]


@on_sqlite
def test_a_readers_change_is_a_proposal_until_its_owner_accepts_it(lead, bob, person):
    join(lead, bob)
    join(lead, carol := person("carol"), role="reader")
    carol.revise(name="uv-not-pip", text="Use uv, always.")
    carol.team_share()
    for member in (lead, bob):
        member.team_sync()
        assert member.entry("uv-not-pip").text == UV_RULE["text"]
    assert [(c.member, c.action) for c in lead.team_history(limit=1).changes] == [("carol", "proposed")]
    lead.accept(name="uv-not-pip")
    for member in (lead, bob):
        member.team_sync()
        assert member.entry("uv-not-pip").text == "Use uv, always."


def test_after_a_restore_any_members_sync_puts_back_members_and_each_their_records(lead, server, bob, person, admin):
    join(lead, bob)
    erin, late = admin.invite("erin"), person("late")
    line = lead.team_invite().line
    with restored_afterwards(server):
        follow(late, line, manual=False)
        lead.team_revoke(member="erin")
        lead.note("lost", kind="rule")
        for member in (lead, bob):
            member.team_sync()
    second = laptop_of(erin)
    with pytest.raises(Refused):
        late.team_sync()
    forged = [signer["seal"].replace('"writer"', '"admin"') for signer in erin("GET", "/v1/me").json()["signers"]]
    assert erin("POST", "/v1/seals", {"seals": [seal.replace(',"20', ',"30') for seal in forged]}).json() == {
        "members": []
    }
    bob.offer("one")
    bob.offer("two")
    bob.team_sync()  # more than was lost, so the project's count does not show the restore
    assert [each("GET", "/v1/me").status_code for each in (erin, second)] == [401, 401]
    with pytest.raises(Refused, match="used already"):
        follow(person("mallory"), line)
    for member in (lead, late):
        member.team_sync()
    assert late.names() == ["lost", "one", "two", "uv-not-pip"]


@on_sqlite
def test_the_only_admin_does_not_leave_by_accident_and_leaving_says_what_goes(lead, bob):
    join(lead, bob)
    bob.offer("queue")
    for member in (bob, lead):
        member.team_sync()
    with pytest.raises(Refused, match="only admin"):
        lead.team_leave()
    assert len(lead.team_members().data["members"]) == 2
    left = lead.team_leave(force=True).text
    assert f"No longer synced with it: {lead.project.name}" in left and "changed them: queue" in left
    assert standing.granted(lead.store) == []


@on_sqlite
def test_a_route_that_the_server_lacks_asks_for_its_upgrade_and_polling_does_without(lead, bob, monkeypatch, clock):
    join(lead, bob)
    monkeypatch.setattr(calls, "pulse", lambda client: client.call("GET", "/v1/newer", Pulse))
    with TeamClient.of(bob.store) as client, pytest.raises(Refused, match="upgrade toldonce there"):
        calls.pulse(client)
    watch = TeamWatch(bob.runtime)
    watch.step()
    lead.note("later", kind="rule")
    lead.team_sync()
    clock.now += watching.POLL_SECONDS
    watch.step()
    assert "later" in bob.names()


@on_sqlite
def test_an_admin_decides_for_an_owner_and_her_agent_does_not(lead, bob, person):
    join(lead, bob)
    join(lead, carol := person("carol"))
    bob.note("no-yarn", kind="rule", forbids=["yarn"])
    bob.team_share()
    lead.team_sync()
    lead.agent().tool("forget", name="no-yarn", reason="In the way.")
    lead.team_sync()
    assert bob.team_sync().reports[0].proposals == ["no-yarn"] and "no-yarn" in bob.names()
    lead.undo(name="no-yarn")
    lead.share_own(from_="bob")
    lead.team_sync(), carol.team_sync()
    assert carol.agent().is_held("yarn add x") and carol.share_list().owners["no-yarn"] == lead.label


def told_at_start(member):
    return json.loads(member.agent().send("SessionStart", source="startup") or "{}").get("systemMessage", "")


@on_sqlite
def test_the_person_hears_of_checks_that_a_command_dropped(lead, bob):
    join(lead, bob)
    bob.team_unsubscribe()
    assert "dropped 1 rule with checks: uv-not-pip." in told_at_start(bob)
    lead.share_revoke(all=True)
    assert "withdrew uv-not-pip, whose checks end for the others" in told_at_start(lead)


@on_sqlite
def test_a_file_stands_for_the_shared_rule_of_its_name(lead, bob):
    join(lead, bob)
    file, text = bob.folder / ".toldonce/uv-not-pip.md", "---\nforbids: [pipx]\n---\nNo pipx."
    written = bob.agent().send("PreToolUse", tool_name="Write", tool_input={"file_path": str(file), "content": text})
    assert "would lift this check" in written
    file.parent.mkdir()
    file.write_text("---\nenforce: maybe\n---\nBroken.")
    assert bob.agent().is_held("pip install httpx")
    git(bob.folder, "branch", "without")
    file.write_text(text)
    assert "has taken over the shared [uv-not-pip]" in told_at_start(bob)
    assert (bob.names(), bob.entry("uv-not-pip").text) == (["uv-not-pip"], "No pipx.")
    assert bob.agent().is_held("pipx run x") and not bob.agent().is_held("pip install httpx")
    git(bob.folder, "add", "-A")
    for command in (("commit", "-qm", "Add"), ("rm", "-q", file), ("commit", "-qm", "Remove")):
        git(bob.folder, *command)
    assert bob.names() == [] and not bob.agent().is_held("pip install httpx")
    git(bob.folder, "checkout", "-q", "without")
    assert bob.agent().is_held("pip install httpx")


@on_sqlite
def test_the_first_session_in_a_clone_gets_the_pinned_rules_when_they_arrive(server, alice, bob):
    for member in (alice, bob):
        git(member.folder, "remote", "set-url", "origin", "https://example.com/acme/shop.git")
    alice.team_join(url=server.url, code=server.team.accounts.create_organisation("acme").code)
    alice.agent().tool("remember", **UV_RULE, pinned=True)
    alice.team_share()
    clone, bob.folder = bob.folder, bob.root
    join(alice, bob)
    assert "on their way" not in told_at_start(bob)
    bob.folder = clone
    agent = bob.agent()
    assert "on their way" in agent.send("SessionStart", source="startup")
    TeamWatch(bob.runtime).step()
    assert [UV_RULE["text"] in agent.ran("ls") for _ in range(2)] == [True, False]
    assert "on their way" not in told_at_start(bob)


@on_sqlite
@pytest.mark.parametrize("sender", ["unsubscribed", "0.1.0"])
def test_anothers_change_is_a_proposal_and_reaches_no_first_release(lead, bob, server, monkeypatch, sender):
    join(lead, bob)
    assert "It is proposed to them after" in bob.agent().tool("forget", name="uv-not-pip", reason="No.").render()
    if sender == "unsubscribed":
        bob.team_unsubscribe()
    with monkeypatch.context() as patch:
        if sender == "0.1.0":
            patch.setattr(push, "voice_for", lambda *_: sending.Voice())
        bob.share_allow(), bob.share_add(name=["uv-not-pip"])
        assert bool(bob.team_sync().reports[0].proposed) == (sender == "unsubscribed")
    assert [(c.member, c.action) for c in lead.team_history().changes] == [("bob", "proposed"), ("alice", "added")]

    def offers():
        path = f"/v1/projects/{lead.team_status().data['projects'][0]['name']}/records"
        page = server.ask(membership(lead.store).token, "GET", path).json()["records"]
        return [each["member"] for each in page if json.loads(each["record"]["body"])["type"] == "offer"]

    assert offers() == ["alice"]
    lead.team_sync(), lead.accept(name="uv-not-pip"), lead.team_sync()
    assert offers() == ["alice", "alice"]
