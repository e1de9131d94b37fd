"""`setup` and `status` tell of the history that waits, and read or send none of it."""

import apsw

from tests.clients.machine import fake_program, install_clients, put
from tests.ingest.transcripts import Claude
from tests.learn.conftest import Past
from tests.support import files_holding

SAID = "Always feed the quokka before you commit."


def test_setup_ends_with_the_offer(memory, project, user_home, home):
    install_clients(".claude")
    assert "learn" not in memory.setup(schedule=False).render()
    runs = fake_program("claude")
    for name in "abc":
        Claude(project, name).user(SAID).agent("Done.").save(user_home)
    put(".claude/projects/slug/empty.jsonl", "")
    put(".local/share/opencode/opencode-broken.db", "no database")
    db = apsw.Connection(str(put(".local/share/opencode/opencode.db", "")))
    db.execute("CREATE TABLE session (id, parent_id, time_created)")
    db.execute("INSERT INTO session VALUES (1, NULL, 1), (2, NULL, 2), (3, 1, 3)")
    db.close()
    last = memory.setup(schedule=False).render().splitlines()[-1]
    assert last.startswith("- Found 5 past sessions (3 of Claude Code, 2 of OpenCode). Run `toldonce learn`")
    assert not runs() and not files_holding(home, "quokka")


def test_status_follows_the_history_to_review(memory, project, user_home):
    install_clients(".claude")
    memory.setup(schedule=False)
    Claude(project).user(SAID).agent("Done.").save(user_home)
    status = memory.status()
    assert "not yet read on this machine: 1 past session of Claude Code" in status.render() and "learn" in status.next
    memory.ingest()
    assert "history  1 session waits here for `toldonce learn`\n" in memory.status().render()
    Past(memory, project, user_home).answer({"text": "Feed the quokka.", "quotes": [SAID]}, yes=False)
    status = memory.status()
    assert (status.unread, status.unlearned, status.next) == ({}, 0, "`toldonce review` has 1 proposal")
