"""What a headless OpenCode cannot show: the plugin is run in Node, with a stand-in for OpenCode's client."""

import json
import shutil
import subprocess

import pytest

from tests.clients.machine import install_clients
from tests.support import UV_RULE

NODE = shutil.which("node")
pytestmark = pytest.mark.skipif(not NODE, reason="Node is not installed")
START = """
const sent = []
const session = {
  get: async ({ path }) => ({ data: { parentID: path.id === "child" ? "main" : undefined } }),
  promptAsync: async ({ body }) => sent.push(body.parts[0].text),
}
const hooks = await server({ directory: process.cwd(), client: { session } })
const ends = async (sessionID, text) => {
  const part = { type: "text", text, time: { end: 1 } }
  await hooks.event({ event: { type: "message.part.updated", properties: { sessionID, part } } })
  await hooks.event({ event: { type: "session.idle", properties: { sessionID } } })
}
const runs = (sessionID, command) =>
  hooks["tool.execute.before"]({ tool: "bash", sessionID }, { args: { command } }).then(() => true, () => false)
"""


@pytest.fixture
def plugin(toldonce, user_home):
    install_clients(".config/opencode")
    toldonce("setup", "--no-schedule")
    toldonce.call("remember", **UV_RULE)
    return (user_home / ".config/opencode/plugins/toldonce.js").read_text()


def outcome(plugin, project, script):
    command = [NODE, "--input-type=module"]
    done = subprocess.run(command, input=plugin + START + script, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_idle_session_is_sent_back_once_and_a_subagent_is_held_apart(plugin, project, memory, toldonce):
    memory.remember(
        kind="rule",
        name="no-guess",
        text="Say what you ran.",
        checks=[{"never_say": "should work", "example": "It should work."}],
    )
    toldonce("daemon", "start")
    script = """
    const claim = "It should work now."
    await ends("child", claim)
    await ends("main", claim)
    await ends("main", claim)
    const ran = []
    for (const id of ["main", "main", "child"]) ran.push(await runs(id, "pip install x"))
    console.log(JSON.stringify({ sent, ran }))
    """
    result = outcome(plugin, project, script)
    assert ["[no-guess]" in text for text in result["sent"]] == [True]
    assert result["ran"] == [False, True, False]


def test_without_its_hook_command_the_agent_carries_on(plugin, project):
    orphan = plugin.replace("/toldonce-hook", "/gone/toldonce-hook")
    assert outcome(orphan, project, 'console.log(await runs("main", "pip install x"))') is True


def test_a_turn_that_ends_on_a_tool_call_is_checked_with_what_that_call_changed(plugin, project, memory):
    checks = [{"must_run": ["make lint"], "matching": "new"}]
    memory.remember(kind="rule", name="lint-first", text="Lint new code.", checks=checks)
    (project / "a.py").write_text("new = 1\n")
    script = """
    const { writeFileSync } = await import("node:fs")
    for (const [sessionID, content] of [["first", "new = 1\\nold = 2\\n"], ["second", "new = 3\\n"]]) {
      const input = { tool: "write", sessionID, callID: "call" }
      const args = { filePath: "a.py", content }
      await hooks["tool.execute.before"](input, { args })
      writeFileSync("a.py", content)
      await hooks["tool.execute.after"]({ ...input, args }, { output: "" })
      await hooks.event({ event: { type: "session.idle", properties: { sessionID } } })
      sent.push(sessionID)
    }
    console.log(JSON.stringify(sent))
    """
    first, continuation, second = outcome(plugin, project, script)
    assert (first, "[lint-first]" in continuation, second) == ("first", True, "second")
