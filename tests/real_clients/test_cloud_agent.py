"""The setup script of docs/ci.md, on a machine that has nothing yet."""

from tests.real_clients.harness import ClaudeCode
from tests.support import git


def test_a_fresh_machine_is_held_to_the_repositorys_rules(toldonce, project, user_home, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(user_home / "no-model"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    toldonce("setup", "--client", "claude-code", "--no-schedule", cwd=user_home)
    (project / ".toldonce").mkdir()
    (project / ".toldonce/no-dumps.md").write_text("---\nnever_create: ['*.dump']\n---\nDumps stay out of the tree.\n")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Add a rule")
    with ClaudeCode(project) as claude:
        requests = claude.run("Save the data.", claude.shell("echo x > data.dump"), "I was stopped.")
    assert "Do not create data.dump" in requests[-1]
    assert git(project, "status", "--porcelain") == ""
