import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from tests.proxy.running import ABOUT_COMMITS, ABOUT_UV, teach
from tests.support import UV_RULE, names_in
from toldonce import ToldonceError
from toldonce.adapters.pydantic_ai import Toldonce
from toldonce.api.tools import NAMES


class Harness:
    """An agent with a shell and a file tool, whose model makes the calls that it is given."""

    def __init__(self, capability):
        self.ran, self.requests, self._calls = [], [], []
        self.agent = Agent(FunctionModel(self._model), tools=[self.shell, self.read_file], capabilities=[capability])

    def shell(self, command: str | list[str]) -> str:
        self.ran.append(command)
        if command == "./deploy":
            raise ModelRetry("certificate expired for the staging gateway")
        return "ok"

    def read_file(self, path: str) -> str:
        return "contents"

    def add_file_tools(self):
        @self.agent.tool_plain
        def write_file(path: str, content: str) -> None:
            self.ran.append(path)

        @self.agent.tool_plain(name="deleteFile")
        def delete(path: str) -> None:
            self.ran.append("delete")

        @self.agent.tool_plain
        def move_file(source: str, destination: str) -> None:
            self.ran.append("move")

        @self.agent.tool_plain
        def search(path: str, text: str) -> None:
            self.ran.append("search")

        @self.agent.tool_plain
        def publish() -> None:
            self.ran.append("publish")

    def run(self, prompt, *calls, history=None):
        self._calls = [ToolCallPart(name, arguments) for name, arguments in calls]
        return self.agent.run_sync(prompt, message_history=history).all_messages()

    def _model(self, messages, info):
        self.tools = [tool.name for tool in info.function_tools]
        self.requests.append([str(getattr(part, "content", "")) for message in messages for part in message.parts])
        return ModelResponse([self._calls.pop(0) if self._calls else TextPart("Done.")])

    @property
    def delivered(self):
        return names_in("\n".join(self.requests[-1]))


@pytest.fixture
def harness(home, project):
    with Toldonce(home, project) as capability:
        yield Harness(capability)


def test_the_briefing_and_each_entry_arrive_once_and_stay_in_place(harness, memory):
    teach(memory)
    history = harness.run(ABOUT_UV)
    history = harness.run(ABOUT_UV, history=history)
    harness.run(ABOUT_COMMITS, history=history)
    assert harness.delivered == ["british-spelling", "uv-not-pip", "short-subjects"]
    assert harness.requests[-1][: len(harness.requests[0])] == harness.requests[0]
    harness.run(ABOUT_UV)
    assert harness.delivered == ["british-spelling", "uv-not-pip"]


@pytest.mark.parametrize("command", ["cd api && pip install httpx", ["pip", "install", "httpx"]])
def test_a_forbidden_command_is_held_once(harness, memory, command):
    memory.remember(**UV_RULE)
    harness.run("Go ahead.", ("shell", {"command": command}), ("shell", {"command": command}))
    assert "Held" in harness.requests[1][-1]
    assert harness.ran == [command]


def test_notes_on_a_file_and_on_a_failure_come_with_the_result(harness, memory):
    memory.remember(kind="rule", name="frozen", text="Never edit these.", when=["migrate"], paths=["migrations/"])
    memory.remember(kind="gotcha", name="renew", text="Staging gateway: certificate expired? Renew it.", when=["tls"])
    harness.run("Go ahead.", ("read_file", {"path": "migrations/001.sql"}), ("shell", {"command": "./deploy"}))
    assert [names_in(request[-1]) for request in harness.requests[1:]] == [["frozen"], ["renew"]]


def test_the_agent_writes_under_its_own_rules_and_survives_wrong_calls(harness, memory):
    wrong = ("remember", UV_RULE | {"when": None})
    harness.run("Never use pip.", wrong, wrong, wrong, ("remember", UV_RULE))
    assert set(harness.tools) == {*NAMES, "shell", "read_file"}
    assert "when" in harness.requests[1][-1]
    assert memory.read(name="uv-not-pip").entry.author == "agent"


def test_without_tools_it_only_delivers(home, project, memory):
    teach(memory)
    with Toldonce(home, project, tools=False) as capability:
        harness = Harness(capability)
        harness.run(ABOUT_UV)
    assert (harness.tools, harness.delivered) == (["shell", "read_file"], ["british-spelling", "uv-not-pip"])


@pytest.mark.faults("Pydantic AI adapter: Damaged")
def test_a_broken_store_does_not_stop_the_agent(harness, home):
    home.mkdir(exist_ok=True)
    (home / "memory.db").write_bytes(b"not a database" * 100)
    harness.run(ABOUT_UV, ("shell", {"command": "ls"}))
    assert harness.ran == ["ls"]


def test_a_missing_project_folder_is_an_error(home, tmp_path):
    with pytest.raises(ToldonceError, match="does not exist"):
        Toldonce(home, tmp_path / "missing")


def test_an_edit_a_deletion_and_a_tool_are_checked_before_they_run(harness, memory, project):
    checks = [{"never_edit": ["ledger.txt"]}, {"never_call": ["publish"]}]
    memory.remember(kind="rule", name="frozen", text="Leave the books alone.", checks=checks, enforce="block")
    (project / "ledger.txt").write_text("sums")
    harness.add_file_tools()
    calls = [
        ("write_file", {"path": "ledger.txt", "content": ""}),
        ("deleteFile", {"path": "ledger.txt"}),
        ("move_file", {"source": "ledger.txt", "destination": "old.txt"}),
        ("publish", {}),
        ("search", {"path": "ledger.txt", "text": "sums"}),
        ("write_file", {"path": "notes.txt", "content": "new"}),
    ]
    harness.run("Go ahead.", *calls)
    assert harness.ran == ["search", "notes.txt"]


@pytest.mark.parametrize("first", [[], [("shell", {"command": "make lint"})]])
def test_a_run_that_skips_a_step_goes_on_once(harness, memory, first):
    memory.remember(kind="rule", name="lint", text="Lint before you finish.", checks=[{"must_run": ["make lint"]}])
    harness.add_file_tools()
    harness.run("Go ahead.", ("write_file", {"path": "a.py", "content": "a = 1"}), *first)
    assert len(harness.requests) == 3
    assert ("Before you finish" in harness.requests[-1][-1]) == (not first)


def test_a_streamed_run_ends_with_what_it_has_streamed(harness, memory):
    async def stream(messages, info):
        yield "You are absolutely right."

    checks = [{"never_say": "absolutely right", "example": "absolutely right"}]
    memory.remember(kind="rule", name="no-flattery", text="Do not flatter.", checks=checks)
    result = harness.agent.run_stream_sync("Is it so?", model=FunctionModel(stream_function=stream))
    assert result.get_output() == "You are absolutely right."
