"""Alice leaves in the middle of a job, Bob carries on in a real client, and Alice comes back. All from the commands."""

from tests.real_clients.harness import ClaudeCode
from tests.support import UV_RULE, Agent, Installed, git


def test_the_holiday_story(toldonce, project, tmp_path):
    git(tmp_path, "clone", "-q", project, "on-alices-laptop")
    alice, bob = Installed(tmp_path / "alices-home", tmp_path / "on-alices-laptop"), toldonce
    card, there, back = tmp_path / "bob.card", tmp_path / "there.pack", tmp_path / "back.pack"
    try:
        alice("whoami", "--name", "alice")
        alice.call("remember", **UV_RULE)
        alice("remember", "rejection", "No Redis for the refund queue.", "--name", "no-redis", "--why", "it lost jobs")
        alice("remember", "task", "Write the refunds migration.", "--name", "refunds-migration")
        session = Agent(alice, alice.folder)
        session.prompt("Add partial refunds to billing")
        session.edit("billing/refunds.py")

        bob("whoami", "--name", "bob")
        bob("peer", "card", "--out", card)
        assert "share allow" in alice("peer", "send", "--to", card, "--out", there, "--yes", expect=2).stderr
        alice("share", "allow")
        assert "[no-redis]" in alice("peer", "send", "--to", card, "--out", there, stdin="y\n").stderr
        assert "From alice" in bob("peer", "open", there, "--yes").stdout

        with ClaudeCode(project) as claude:
            bob("setup", "--no-schedule")
            decision = {"kind": "decision", "name": "refund-outbox", "text": "Refunds use the outbox.", "why": "atomic"}
            requests = claude.run(
                "Carry on with Alice's work",
                claude.shell("pip install httpx"),
                claude.tool("resolve", name="refunds-migration", outcome="done"),
                claude.tool("remember", **decision),
                "Done.",
            )
        for words in ("[refunds-migration]", "[no-redis]", "from alice#", "partial refunds", "billing/refunds.py"):
            assert words in requests[0]
        assert "[toldonce] Held:" in requests[1] and "[uv-not-pip]" in requests[1]

        bob("share", "allow")
        bob("peer", "send", "--to", "alice", "--out", back, "--yes")
        alice("peer", "open", back, "--yes")
        assert alice.json("read", "refunds-migration")["entry"]["progress"] == "done"
        briefing = Agent(alice, alice.folder).start()
        assert "[refund-outbox] (decision, from bob#" in briefing and "[refunds-migration]" not in briefing
        assert Agent(alice, alice.folder).is_held("pip install httpx")
    finally:
        alice.stop_daemon()
