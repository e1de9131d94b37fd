"""The real MCP SDK as client, over each transport."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import quote

import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support import UV_RULE, Agent
from toldonce.api.tools import INSTRUCTIONS, NAMES
from toldonce.home import Home
from toldonce.ipc import control


@asynccontextmanager
async def connected(transport, toldonce, folder=None, **options):
    if transport == "stdio":
        command = shutil.which("toldonce")
        server = StdioServerParameters(
            command=command, args=["mcp"], env=dict(os.environ), cwd=folder or toldonce.folder
        )
        async with Client(server, **options) as client:
            yield client
        return
    url = control.start(Home(toldonce.home)).url
    query = f"?project={quote(str(toldonce.folder))}"
    headers = {"Authorization": f"Bearer {control.token(Home(toldonce.home))}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        streamable = streamable_http_client(f"{url}/mcp{query}", http_client=http)
        async with Client(
            streamable if transport == "http" else sse_client(f"{url}/sse{query}", headers, 60), **options
        ) as client:
            yield client


@pytest.mark.parametrize(
    ("transport", "mode"), [("stdio", "legacy"), ("stdio", "2026-07-28"), ("http", "2026-07-28"), ("sse", "auto")]
)
def test_the_ten_tools(toldonce, transport, mode):
    async def session():
        async with connected(transport, toldonce, mode=mode) as client:

            async def say(tool, /, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert (result.is_error, result.structured_content) == (fails, None), result
                return result.content[0].text

            listing = await client.list_tools()
            assert tuple(tool.name for tool in listing.tools) == NAMES
            assert len(listing.model_dump_json()) <= 10_000
            assert "also needs why" in await say("remember", fails=True, kind="rule", name="x", text="X.", when=["y"])
            assert "[uv-not-pip]" in await say("remember", **UV_RULE)
            assert "[uv-not-pip]" in await say("remember", **UV_RULE | {"name": "uv-only"})
            await say("remember", kind="task", name="migrate", text="Move CI to uv.", due="none")
            await say("link", name="migrate", type="grew_from", to="uv-not-pip", weight=0.9)
            await say("chain", name="why-uv", summary="How uv came.", steps=["uv-not-pip", "migrate"])
            assert "[migrate]" in await say("replace", old="uv-not-pip", new="uv-only", reason="a repeat")
            assert "version 2" in await say("revise", name="uv-only", pinned=True)
            assert "done" in await say("resolve", name="migrate", outcome="done")
            assert "archived" in await say("forget", name="why-uv", reason="outdated")
            assert "replaced by [uv-only]" in await say("read", name="uv-not-pip")
            assert "[uv-only]" in await say("recall", query="install packages", k="3")
            assert "[uv-only]" in await say("context")
            assert "no tool" in await say("purge", fails=True)

    asyncio.run(session())
    assert toldonce.call("read", name="uv-only")["entry"]["author"] == "agent"


def test_a_client_with_no_folder_names_the_project_and_gets_the_briefing_once(toldonce, memory):
    memory.remember(**UV_RULE, pinned=True)
    memory.assign_project()

    async def session():
        async with connected("stdio", toldonce, folder="/") as client:
            assert "project" in (await client.list_tools()).tools[0].input_schema["properties"]
            lost = await client.call_tool("remember", {"kind": "goal", "name": "g", "text": "G."})
            assert lost.is_error
            assert "shop" in lost.content[0].text
            first, second = [await client.call_tool("recall", {"project": "shop", "kind": "task"}) for _ in range(2)]
            assert "[uv-not-pip]" in first.content[1].text
            assert len(second.content) == 1

    asyncio.run(session())


def test_the_relay_outlives_the_daemon_and_leaves_the_briefing_to_hooks(toldonce, memory, project):
    memory.remember(**UV_RULE, pinned=True)
    Agent(toldonce, project).start()

    async def session():
        async with connected("stdio", toldonce) as client:
            for _ in range(2):
                (found,) = (await client.call_tool("recall", {"query": "pip"})).content
                assert "[uv-not-pip]" in found.text
                toldonce("daemon", "stop")

    asyncio.run(session())


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_a_server_with_no_folder_takes_the_clients_root(toldonce, memory, project, mode, version):
    memory.remember(**UV_RULE)

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=project.as_uri())])

    async def session():
        async with connected("stdio", toldonce, folder="/", mode=mode, list_roots_callback=roots) as client:
            assert (client.protocol_version, client.instructions) == (version, INSTRUCTIONS)
            for _ in range(50):  # after a handshake the server asks by itself, and a call may overtake the answer
                if not (result := await client.call_tool("read", {"name": "uv-not-pip"})).is_error or mode == "auto":
                    break
            assert UV_RULE["text"] in result.content[0].text

    asyncio.run(session())


def test_the_relay_answers_every_id_and_stays_light(toldonce, project):
    requests = [
        "{broken",
        json.dumps({"id": 1, "method": "tools/list", "params": {"_meta": {types.PROTOCOL_VERSION_META_KEY: "2099"}}}),
        *(json.dumps({"jsonrpc": "2.0", "id": 1, "method": m}) for m in ("prompts/list", "tools/list")),
    ]
    done = subprocess.run(
        ["toldonce", "mcp"],
        input="\n".join(["x" * 9_000_000, *requests]),
        capture_output=True,
        text=True,
        cwd=project,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    *refusals, listing = done.stdout.splitlines()
    assert [json.loads(line)["error"]["code"] for line in refusals] == [-32600, -32700, -32022, -32601]
    assert len(json.dumps(json.loads(listing))) <= 10_000
    assert len(INSTRUCTIONS) <= 1500
    assert not any(word in listing for word in ("anyOf", "$ref"))
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "toldonce.mcp_stdio" in imported or "toldonce.api.tools" in imported
    assert not imported & {"mcp", "pydantic", "numpy", "onnxruntime"}
