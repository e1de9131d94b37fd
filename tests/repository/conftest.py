import json

import pytest

from tests.support import Agent, git


@pytest.fixture
def put(project):
    """Writes a file of `.toldonce/`."""

    def put(name, text, root=project):
        (root / ".toldonce").mkdir(exist_ok=True)
        (root / ".toldonce" / name).write_bytes(text.encode())
        return root / ".toldonce" / name

    return put


@pytest.fixture
def commit(project):
    def commit(root=project):
        git(root, "add", "-A")
        git(root, "commit", "-qm", "rules")

    return commit


@pytest.fixture
def reason(runtime, project):
    """Returns why a new session's command is held, or nothing."""

    def reason(command, root=project):
        reply = Agent(runtime, root).send("PreToolUse", tool_name="Bash", tool_input={"command": command})
        return json.loads(reply or "{}").get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    return reason


@pytest.fixture
def told(runtime, project):
    """Returns what the person sees when a session starts."""

    def told(root=project):
        return json.loads(Agent(runtime, root).send("SessionStart", source="startup") or "{}").get("systemMessage", "")

    return told
