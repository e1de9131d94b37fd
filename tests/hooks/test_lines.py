"""The person's one line for what was saved, held or overridden."""

import json

from tests.support import UV_RULE
from toldonce.hooks.pipeline import answer_hook


def after(agent, tool):
    return json.loads(agent.send("PostToolUse", tool_name=f"mcp__toldonce__{tool}", tool_input={}) or "{}")


def test_a_save_is_one_line_once_and_not_for_the_model(agent):
    agent.tool("remember", **UV_RULE)
    agent.tool("revise", name="uv-not-pip", tags=["python"])
    line = "toldonce: Saved [uv-not-pip]: Install packages with uv, never pip."
    assert (after(agent, "remember"), after(agent, "revise")) == ({"systemMessage": line}, {})


def test_a_save_that_has_a_graver_line_gets_no_second(agent):
    agent.tool("remember", **UV_RULE, pinned=True)
    [line] = after(agent, "remember")["systemMessage"].splitlines()
    assert "An agent added uv-not-pip" in line


def test_many_saves_share_a_line_and_the_persons_own_have_none(agent, memory):
    memory.remember(**UV_RULE)
    for name in "abcde":
        agent.tool("remember", kind="observation", name=name, text=f"Shelf {name} is full.")
    [line] = after(agent, "remember")["systemMessage"].splitlines()
    assert line.startswith("toldonce: Saved [a], [b], [c] and 2")


def test_a_hold_and_its_override_are_a_line_each(agent, memory):
    memory.remember(**UV_RULE)
    call = {"tool_name": "Bash", "tool_input": {"command": "pip install rich"}}
    lines = [json.loads(agent.send("PreToolUse", **call) or "{}").get("systemMessage") for _ in range(3)]
    assert lines == [
        "toldonce: Held by [uv-not-pip] at `pip install rich`.",
        "toldonce: The agent went on against [uv-not-pip] at `pip install rich`.",
        None,
    ]


def test_a_client_that_hides_the_reason_gets_the_same_one_line(runtime, memory, project):
    memory.remember(**UV_RULE)
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "pip install rich"}}
    payload = {"session_id": "s", "cwd": str(project), "hook_event_name": "BeforeTool", **call}
    reply = json.loads(answer_hook(runtime, "gemini-cli", json.dumps(payload).encode()))
    assert (reply["decision"], reply["systemMessage"]) == (
        "deny",
        "toldonce: Held by [uv-not-pip] at `pip install rich`.",
    )
