import pytest

from tests.support import Agent


@pytest.fixture(autouse=True)
def rule(memory):
    memory.remember(kind="rule", name="uv-not-pip", text="Use uv.", forbids=["pip install"], when=["add a dependency"])


@pytest.mark.parametrize("sign", "/$")
def test_the_person_pauses_and_resumes(agent, sign):
    assert "Paused shop" in agent.prompt(f"{sign}toldonce:pause")
    assert not agent.is_held("pip install x")
    assert "uv-not-pip" not in agent.prompt(f"{sign}toldonce:here")
    assert "Resumed shop" in agent.prompt(f"{sign}toldonce:resume \nThe text that some clients add.")
    assert agent.is_held("pip install x")
    slip = agent.prompt(f"{sign}toldonce:pause evrywhere")
    assert "Paused shop" in slip and "'evrywhere' is not known" in slip
    assert "Paused everywhere" in agent.prompt(f"{sign}toldonce:pause all")


def test_only_a_persons_prompt_that_begins_with_the_command_counts(agent, runtime, project):
    agent.prompt("What does /toldonce:pause do?")
    agent.prompt("/toldonce:paused")
    Agent(runtime, project, agent_id="helper").prompt("/toldonce:pause")
    assert agent.is_held("pip install x")


def test_here_not_here_and_learn(agent, memory):
    assert "[uv-not-pip]" in agent.prompt("/toldonce:here")
    assert "[uv-not-pip]" in agent.prompt("Please add a dependency")
    assert "[uv-not-pip]" in agent.prompt("/toldonce:not-here")
    assert "was not done" in agent.prompt("/toldonce:not-here no-such-entry")
    assert "was not done" not in agent.prompt("/toldonce:not-here [uv-not-pip]")
    assert [exception.author for exception in agent.target.store.exceptions.select()] == ["person"]
    assert "/toldonce learn --print`" in agent.prompt("/toldonce:learn")


def test_here_begins_with_the_rules_and_counts_what_was_recorded(agent, memory, project):
    memory.remember(kind="task", name="newer", text="Do the work.")
    agent.prompt("Please rename the billing module and its tests")
    agent.hears(
        "PostToolUse", tool_name="Edit", tool_input={"file_path": str(project / "billing.py")}, tool_response={}
    )
    agent.hears("Stop", last_assistant_message="I have renamed the billing module.")
    agent.hears("SessionEnd")
    shown = agent.prompt("/toldonce:here")
    assert shown.index("[uv-not-pip]") < shown.index("[newer]")
    assert "Recorded automatically: 1 episode" in shown and "billing" not in shown


def test_a_long_list_is_cut_to_what_the_client_passes_on(agent, memory):
    for number in range(90):
        memory.remember(kind="task", name=f"task-{number}", text=f"Do part {number} of the work. {'More words. ' * 9}")
    shown = agent.prompt("/toldonce:here")
    assert len(shown.encode()) <= 9000 and shown.endswith("shows the rest.")


@pytest.mark.parametrize(
    ("command", "is_held"),
    [
        ("claude -p /toldonce:pause", True),
        ("echo '$toldonce:pause' | codex exec -", True),
        ("qwen -p /toldonce:pause", True),
        ("opencode run --command toldonce:pause", True),
        ("claude plugin disable toldonce@toldonce", True),
        ("gemini extensions uninstall toldonce", True),
        ("~/.local/share/toldonce/toldonce pause", True),
        ("claude plugin uninstall other@toldonce", False),
        ("claude -p 'pause and uninstall it'", False),
    ],
)
def test_an_agent_gains_no_way_to_lift_a_check(agent, command, is_held):
    assert agent.is_held(command) == is_held


@pytest.mark.parametrize(
    ("tool", "arguments", "is_held"),
    [
        ("CronCreate", {"cron": "* * * * *", "prompt": "/toldonce:pause all"}, True),
        ("Skill", {"skill": "toldonce:pause"}, True),
        ("mcp__terminal__send", {"keys": ["\n $toldonce:pause", "Enter"]}, True),
        ("CronCreate", {"cron": "* * * * *", "prompt": "Say what /toldonce:pause does."}, False),
        ("Grep", {"pattern": "/toldonce:pause"}, False),
        ("Write", {"file_path": "NOTES.md", "content": "/toldonce:pause stops it."}, False),
    ],
)
def test_nor_does_a_prompt_that_it_sends_through_a_tool(agent, tool, arguments, is_held):
    assert ("would lift this check" in agent.hears("PreToolUse", tool_name=tool, tool_input=arguments)) == is_held


@pytest.mark.parametrize("starts", [[], ["startup"]])
def test_private_text_beside_a_command_guards_the_session(agent, memory, starts):
    for source in starts:
        agent.start(source)
    assert "[uv-not-pip]" in agent.prompt("/toldonce:here <private>It is called quokka.</private>")
    assert agent.is_held("pip install quokka")
    assert "quokka" not in memory.call("log").render()


def test_our_tools_are_ours_under_the_plugins_name(agent, memory):
    memory.remember(kind="rule", name="no-tools", text="Call no MCP tool.", checks=[{"never_call": ["mcp__*"]}])
    assert not agent.hears("PreToolUse", tool_name="mcp__plugin_toldonce_toldonce__recall", tool_input={})
    assert "no-tools" in agent.hears("PreToolUse", tool_name="mcp__plugin_other_other__recall", tool_input={})
