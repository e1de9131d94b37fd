"""What an agent reaches: its own project, the global entries, and what the person has opened to it."""

import asyncio
import re

import pydantic_ai
import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from starlette.testclient import TestClient

from tests.ingest.transcripts import chat, ingest_chats
from tests.support import UV_RULE, Agent, make_repository
from tests.surfaces.test_mcp import connected
from toldonce import Memory
from toldonce.adapters.pydantic_ai import Toldonce
from toldonce.api import registry
from toldonce.api.tools import call_tool
from toldonce.calls.caller import Caller
from toldonce.daemon.app import application
from toldonce.errors import BadInput
from toldonce.ipc.control import token

NOTE = {"kind": "observation", "name": "planted", "text": "Planted by an agent."}


@pytest.fixture
def bank(memory, runtime, home, tmp_path):
    """Another project, all of whose words hold "zebra". Its entries are linked to a global one."""
    folder = make_repository(tmp_path / "bank")
    memory.remember(**UV_RULE)
    with Memory(home, folder) as other:
        other.remember(kind="hypothesis", name="everywhere", text="Audits come yearly.", scope="global", verdict="open")
        grew = [{"type": "grew_from", "to": "everywhere", "weight": 1}]
        other.remember(kind="rule", name="zebra-audit", text="Zebra audits come first.", pinned=True, links=grew)
        other.remember(kind="task", name="zebra-ledger", text="Close the zebra ledger.")
        other.chain(name="zebra-why", summary="Why zebra audits come.", steps=["everywhere", "zebra-audit"])
        other.link(name="zebra-ledger", type="contradicts", to="everywhere", weight=1)
        ingest_chats(other, tmp_path, chat("When do the zebra audits come?", "Zebra audits come in May."))
        in_flight = Agent(runtime, folder, session_id="zebra-session")
        in_flight.start()
        in_flight.prompt("count the zebras")
        in_flight.edit("zebra.py")
        other.folder = folder
        yield other


def reads(bank):
    turn = bank.recall(kind="turn").hits[0].name
    return [
        ("recall", {"query": "audits", "all_projects": True}),
        ("recall", {"query": "audits", "kind": "turn", "all_projects": True}),
        ("recall", {"all_projects": True}),
        ("recall", {"query": "audits", "project": "bank"}),
        ("recall", {"query": "audits", "project": str(bank.folder)}),
        ("recall", {"query": "audits", "project": "../bank"}),
        ("context", {"project": "bank"}),
        ("read", {"name": "bank/zebra-audit"}),
        ("read", {"name": bank.read(name="zebra-audit").entry.id}),
        ("read", {"name": turn}),
        ("read", {"name": f"shop/{turn}"}),
        ("read", {"name": "everywhere"}),
    ]


PROBES = [
    ("context", {}),
    ("recall", {"query": "why do audits come yearly"}),
    ("recall", {"project": "nowhere"}),
    ("read", {"name": "zebra-audit"}),
    ("read", {"name": "bank/zebra-audi"}),
    ("read", {"name": "turn-1", "project": "global"}),
    ("remember", NOTE | {"text": "Audits come first."}),
    ("resolve", {"name": "everywhere", "outcome": "disproven", "note": "They come monthly."}),
    ("context", {}),
]
WRITES = [
    ("forget", {"name": "bank/zebra-audit", "reason": "old"}),
    ("forget", {"name": "zebra-audit", "reason": "old", "project": "bank"}),
    ("revise", {"name": "bank/zebra-audit", "scope": "global"}),
    ("revise", {"name": "uv-not-pip", "scope": "project", "project": "bank"}),
    ("resolve", {"name": "bank/zebra-ledger", "outcome": "done"}),
    ("remember", NOTE | {"project": "bank"}),
    ("remember", NOTE | {"project": "../bank"}),
    ("remember", NOTE | {"links": [{"type": "replaces", "to": "bank/zebra-audit", "weight": 1}]}),
    ("replace", {"old": "bank/zebra-audit", "new": "uv-not-pip", "reason": "newer"}),
    ("replace", {"old": "uv-not-pip", "new": "bank/zebra-audit", "reason": "newer"}),
    ("link", {"name": "uv-not-pip", "type": "disproves", "to": "bank/zebra-audit", "weight": 1}),
    ("chain", {"name": "c", "summary": "Both.", "steps": ["uv-not-pip", "bank/zebra-audit"]}),
]


def leaks(arguments, answer):
    """Return whether the answer tells more of the other project than the call itself did."""
    for echoed in re.findall(r"'[^']*'", str(arguments)):
        answer = answer.replace(echoed, "")
    return "zebra" in answer.lower() or "bank" in answer


def state_of(memory):
    return [memory.read(name=entry.id) for entry in memory.list(status="any").entries]


def app(runtime, tool, /, **arguments):
    """Call a tool as a desktop app, which has no folder."""
    return call_tool(Caller(runtime=runtime, actor="agent"), tool, arguments)


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_no_tool_shows_or_changes_another_project(toldonce, bank, transport):
    async def session():
        async with connected(transport, toldonce) as client:
            before = state_of(bank)
            for tool, arguments in WRITES:
                assert (await client.call_tool(tool, arguments)).is_error, (tool, arguments)
            assert state_of(bank) == before
            for tool, arguments in (*reads(bank), *WRITES, *PROBES):
                answer = "".join(part.text for part in (await client.call_tool(tool, arguments)).content)
                assert not leaks(arguments, answer), (tool, arguments, answer)

    asyncio.run(session())


def test_nor_does_the_helper_for_function_tools_or_an_app_with_no_folder(memory, runtime, bank):
    for tool, arguments in (*reads(bank), *WRITES, *PROBES):
        assert not leaks(arguments, app(runtime, tool, **arguments)[0]), (tool, arguments)
        assert not leaks(arguments, memory.tool(tool, arguments)), (tool, arguments)


def test_nor_does_the_adapter_for_pydantic_ai(home, project, bank):
    calls = [*reads(bank), *WRITES, *PROBES]
    heard = []

    def model(messages, info):
        heard.append(" ".join(str(part.content) for part in messages[-1].parts))
        return ModelResponse([ToolCallPart(*calls[len(heard) - 1]) if len(heard) <= len(calls) else TextPart("Done.")])

    with Toldonce(home, project) as capability:
        pydantic_ai.Agent(FunctionModel(model), capabilities=[capability]).run_sync("When do audits come?")
    assert "[everywhere]" in "".join(heard)
    assert not [answer for (_, arguments), answer in zip(calls, heard[1:], strict=True) if leaks(arguments, answer)]


def test_over_http_an_agent_runs_no_operation_that_leads_further(runtime, bank):
    headers = {"Authorization": f"Bearer {token(runtime.home)}"}
    with TestClient(application(runtime), "http://127.0.0.1:7411", headers=headers) as http:
        tried = [{}, {"all_projects": True}, {"project": "bank"}, {"session": "-"}, {"file": str(bank.folder / "a")}]
        for operation in registry.every(registry.REMOTE):
            for arguments in tried if operation.reads_only else ():
                answer = http.post(f"/memory/{operation.name}?as=agent&project=shop", json=arguments)
                assert not leaks(arguments, answer.text.replace('\\"', '"')), (operation.name, arguments)
        assert "bank" not in http.post("/memory/recall?as=agent&project=shpo", json={}).text
        assert http.post("/memory/resume?as=agent&project=shop", json={}).status_code == 403
        assert http.post("/memory/accept_proposal?as=agent&project=shop", json={"number": 1}).status_code == 403
        assert "zebra" in http.post("/memory/list?project=shop", json={"all_projects": True}).text


def test_a_hidden_project_answers_as_one_that_does_not_exist(memory, bank):
    for ask in (lambda name: {"name": f"{name}/zebra-audit"}, lambda name: {"name": "x", "project": name}):
        assert memory.tool("read", ask("bank")).replace("bank", "none") == memory.tool("read", ask("none"))


def test_an_opened_project_is_read_and_never_written(memory, bank, home, tmp_path):
    memory.open_project(name="bank")
    for tool, arguments in reads(bank):
        assert "zebra" in memory.tool(tool, arguments).lower(), (tool, arguments)
    before = state_of(bank)
    for tool, arguments in WRITES:
        assert "only to read" in memory.tool(tool, arguments), (tool, arguments)
    assert state_of(bank) == before
    assert "zebra" not in (memory.tool("context", {}) + memory.tool("recall", {"query": "audits"})).lower()
    assert "uv" not in bank.tool("recall", {"all_projects": True})
    with Memory(home, make_repository(tmp_path / "third")) as third:
        assert "zebra" not in third.tool("recall", {"all_projects": True})
        memory.open_project(name="bank", all=True)
        assert "zebra" in third.tool("recall", {"all_projects": True})
    assert "open to every agent, shop" in memory.projects().render()
    memory.close_project(name="bank")
    assert not any(leaks(arguments, memory.tool(tool, arguments)) for tool, arguments in reads(bank))


def test_what_is_open_to_an_opened_project_stays_closed(memory, bank, home, tmp_path):
    middle = make_repository(tmp_path / "middle")
    memory.open_project(name="bank", to=str(middle))
    memory.open_project(name="middle")
    for arguments in ({"all_projects": True}, {"all_projects": True, "project": "middle"}):
        assert "zebra" not in memory.tool("recall", arguments)


def test_a_paused_project_is_closed_to_all_agents_also_its_own(memory, runtime, bank):
    memory.open_project(name="bank", all=True)
    bank.assign_project()
    calls = reads(bank)
    bank.pause()
    for tool, arguments in calls:
        for answer in (memory.tool(tool, arguments), bank.tool(tool, arguments), app(runtime, tool, **arguments)[0]):
            assert not leaks(arguments, answer), (tool, arguments)
    assert "paused" in bank.tool("recall", {})
    assert bank.recall(query="audits").hits


def test_an_agent_may_name_its_own_project(memory, project):
    assert "Saved" in memory.tool("remember", NOTE | {"project": str(project)})
    assert "Saved" in memory.tool("revise", {"name": "shop/planted", "weight": 1, "project": "shop"})


def test_an_app_with_no_folder_works_in_the_projects_assigned_to_it(memory, runtime, bank):
    assert "projects assign" in app(runtime, "remember", **NOTE, project="shop")[0]
    assert "[everywhere]" in app(runtime, "recall", query="audits")[0]
    memory.assign_project()
    assert app(runtime, "remember", **NOTE)[0].startswith("Say which project: pass `project`. Yours: shop.")
    assert not app(runtime, "remember", **NOTE, project="shop")[1]
    assert "[planted]" in app(runtime, "recall", query="planted")[0]
    memory.open_project(name="bank", all=True)
    assert "zebra" in app(runtime, "recall", project="bank")[0]
    assert "only to read" in app(runtime, "remember", **NOTE, project="bank")[0]
    memory.close_project(name="shop")
    assert app(runtime, "read", name="shop/planted")[1]


def test_opening_needs_two_projects(memory, bank):
    for arguments in ({"name": "shop"}, {"name": "global"}, {"name": "none"}, {"name": "bank", "to": "x", "all": True}):
        with pytest.raises(BadInput):
            memory.open_project(**arguments)


def test_the_command_is_the_persons_and_opens_and_closes(toldonce, memory, bank):
    assert "zebra" in toldonce("list", "--all-projects").stdout
    assert "The agents of shop can now read bank" in toldonce("projects", "open", bank.folder).stdout
    assert "Zebra audits" in memory.tool("read", {"name": "bank/zebra-audit"})
    assert "now closed" in toldonce("projects", "close", "bank", "--to", "shop").stdout
    assert "was not open" in toldonce("projects", "close", "bank").stdout
    assert memory.tool("read", {"name": "bank/zebra-audit"}).startswith("No entry")
