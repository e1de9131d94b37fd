"""A repository that an earlier version wired alone. `tests/compatibility` has a release's own user-wide wiring."""

import json

from tests.clients.machine import install_clients
from tests.support import Agent


def test_the_person_and_not_a_script_is_asked_once_for_setup_in_that_project(memory, runtime, project):
    def notice(**fields):
        reply = Agent(runtime, project, **fields).send("SessionStart", source="startup")
        return json.loads(reply or "{}").get("systemMessage", "")

    install_clients(".claude")
    memory.call("setup", project=True, client=["claude-code"])
    assert notice() == ""
    file = project / ".claude/settings.local.json"
    current, settings = file.read_text(), json.loads(file.read_text())
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash|Edit"
    file.write_text(json.dumps(settings, indent=2))
    assert notice(entrypoint="sdk-cli") == ""
    assert ["`toldonce setup --project`" in notice() for _ in range(2)] == [True, False]
    assert memory.call("status").next.startswith("`toldonce setup --project`")
    memory.call("setup", project=True, client=["claude-code"])
    assert json.loads(file.read_text()) == json.loads(current)
    assert "earlier" not in memory.call("status").clients["claude-code"]
