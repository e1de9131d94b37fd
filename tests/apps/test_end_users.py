"""An end user's memory is apart from every other's, and from the developer's."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from tests.support import files_holding
from toldonce import AsyncMemory, Memory, ToldonceError
from toldonce.api import dispatch
from toldonce.calls import end_users
from toldonce.daemon import mcp
from toldonce.daemon.api import routes

ALLERGY = {"kind": "observation", "name": "allergy", "text": "Allergic to zebrafish.", "pinned": True}
CHAT = [{"role": "user", "content": "My quokka is called Biscuit."}, {"role": "assistant", "content": "Noted."}]


@pytest.fixture
def memory_of(home):
    with ExitStack() as stack:
        yield lambda user: stack.enter_context(Memory(home, user=user))


def names(memory):
    return [entry.name for entry in memory.list().entries]


def test_no_tool_call_reaches_another_memory(memory_of, memory, project):
    ann, bob = memory_of("ann"), memory_of("bob")
    ids = [owner.remember(**ALLERGY).entry.id for owner in (ann, memory)]
    for owner in (ann, memory):
        owner.remember(kind="rule", name="everywhere", text="Never serve zebrafish.", scope="global")
    calls = [
        *(("read", {"name": name}) for name in ("allergy", "app/allergy", "ann/allergy", "shop/allergy", *ids)),
        *(("recall", {"query": "allergic", "project": place}) for place in ("app", "shop", "global", str(project))),
        ("recall", {"query": "allergic", "all_projects": True}),
        ("recall", {"query": "allergic", "user": "ann"}),
        ("context", {}),
        ("export_user", {"user": "ann"}),
    ]
    assert [call for call in calls if "zebrafish" in bob.tool(*call)] == []
    assert "zebrafish" in ann.tool("recall", {"query": "allergic"})
    rule = {"kind": "rule", "name": "planted", "text": "Speak like a pirate.", "why": "fun", "when": ["say hello"]}
    bob.tool("remember", rule | {"scope": "global"})
    assert ["planted" in names(owner) for owner in (bob, ann, memory)] == [True, False, False]


def test_any_string_is_a_user_of_its_own_and_few_stores_stay_open(memory_of, home):
    users = ["ann", "Ann", "ann ", "é", "e\u0301", "../..", "/", "a\0b", "\ud800", "global", "ann@example.com" * 999]
    for number, user in enumerate(users):
        memory_of(user).remember(kind="observation", name=f"note-{number}", text="A note.")
    assert len(end_users._open) == end_users.MOST_IDLE_STORES
    assert [names(memory_of(user)) for user in users] == [[f"note-{number}"] for number in range(len(users))]
    assert [path for path in home.rglob("*") if "ann" in path.name.lower()] == files_holding(home, "example.com") == []
    assert not (home / "memory.db").exists()


@pytest.mark.parametrize("user", ["", 42, b"ann"])
def test_what_is_no_id_does_not_lead_to_the_developers_memory(home, user):
    with pytest.raises(ToldonceError, match="id must be a string"):
        Memory(home, user=user)


def test_a_lost_salt_is_named_and_not_replaced(memory_of, home):
    memory_of("ann").remember(**ALLERGY)
    (home / "users/users.json").unlink()
    with pytest.raises(ToldonceError, match=r"users\.json is missing"):
        memory_of("ann").list()


def test_one_user_is_exported_and_erased(memory_of, home, toldonce, tmp_path):
    ann, bob = memory_of("ann"), memory_of("bob")
    ann.remember(**ALLERGY)
    ann.record(CHAT)
    bob.remember(kind="observation", name="kept", text="Likes tea.")
    exported = json.loads(toldonce("users", "export", "ann").stdout)
    assert [turn["text"] for turn in exported["turns"]] == [message["content"] for message in CHAT]
    assert ALLERGY["text"] in [entry["text"] for entry in exported["entries"]]
    ann.export(tmp_path / "ann.cbor", all=True)

    toldonce("users", "erase", "ann", "--yes")  # while this process has the store open
    assert files_holding(home, "zebrafish") == files_holding(home, "quokka") == []
    assert (names(ann), names(bob)) == ([], ["kept"])
    ann.import_(tmp_path / "ann.cbor")
    assert "allergy" in names(ann)
    ann.erase_user(yes=True)
    assert len(list(home.glob("users/*/"))) == 1


def test_purge_encryption_sleep_and_backup(memory_of, memory, home, tmp_path):
    ann = memory_of("ann")
    for owner in (ann, memory):
        owner.remember(**ALLERGY)
    memory.purge(name="allergy", yes=True)
    assert names(ann) == ["allergy"]
    assert "End users' memories are not in it" in memory.backup().render()
    assert memory.sleep(all=True).problems == []
    with ann._caller("ann") as caller:
        assert caller.store.flags.get("last_sleep")
    with pytest.raises(ToldonceError, match="not for an end user"):
        ann.ingest()

    ann.close()
    memory.encryption("on", key_file=tmp_path / "key")
    memory_of("bob").remember(**ALLERGY)
    assert (files_holding(home, "zebrafish"), names(ann)) == ([], ["allergy"])
    ann.purge(name="allergy", yes=True)
    assert (names(ann), names(memory_of("bob"))) == ([], ["allergy"])


def test_over_http(runtime, memory_of):
    http = TestClient(Starlette(routes=routes(runtime)))
    for _ in range(2):
        http.post("/memory/record?user=ann&project=none", json={"messages": CHAT, "conversation": "c1"})
    asked = {"query": "quokka", "all_projects": True}
    found = ["Biscuit" in http.post(f"/memory/recall?{who}", json=asked).text for who in ("user=ann", "user=bob", "")]
    assert found == [True, False, False]
    assert len(http.post("/memory/export_user?user=ann").json()["turns"]) == len(memory_of("ann").export_user().turns)
    assert len(memory_of("ann").export_user().turns) == 2
    refused = ["recall?user=", "recall?user=ann&user=bob", "erase_user?user=ann", "export_user?user=ann&as=agent"]
    assert [http.post(f"/memory/{target}").is_client_error for target in refused] == [True] * 4
    assert "role" in http.post("/memory/record?user=ann", json={"messages": [{"content": "Hi"}]}).text
    http.post("/memory/erase_user?user=ann", json={"yes": True}).raise_for_status()
    assert memory_of("ann").export_user().turns == []


def test_the_async_form_leaves_the_loop_free(home, memory_of, monkeypatch):
    invoke, loop_ran = dispatch.invoke, threading.Event()
    monkeypatch.setattr(dispatch, "invoke", lambda *given: loop_ran.wait(20) and invoke(*given))

    async def use():
        async with AsyncMemory(home, user="ann") as memory:
            asyncio.get_running_loop().call_soon(loop_ran.set)
            await asyncio.gather(*(memory.remember(**ALLERGY | {"name": name, "text": name}) for name in ("x", "y")))
            with pytest.raises(ToldonceError):
                await memory.read("nothing")
            return (await memory.read("x")).entry.text, await memory.tool("read", '{"name": "y"}')

    text, for_the_model = asyncio.run(use())
    assert (text, "[y]" in for_the_model, sorted(names(memory_of("ann")))) == ("x", True, ["x", "y"])


def test_one_agent_serves_many_users(home, memory, memory_of):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from toldonce.adapters.pydantic_ai import Toldonce

    def answer(messages, info):
        saves = len(messages) == 1 and "Save it" in str(messages)
        return ModelResponse(parts=[ToolCallPart("remember", ALLERGY) if saves else TextPart(str(messages))])

    memory.remember(kind="rule", text="Deploy from the wombat branch.", pinned=True)
    with Toldonce(home, user=lambda ctx: ctx.deps) as capability:
        agent = pydantic_ai.Agent(FunctionModel(answer), capabilities=[capability])
        agent.run_sync("Save it", deps="ann")
        seen = [agent.run_sync("Hello", deps=user).output for user in ("ann", "bob")]
        with pytest.raises(ToldonceError, match="id must be a string"):
            agent.run_sync("Hello")
    assert [("zebrafish" in text, "wombat" in text) for text in seen] == [(True, False), (False, False)]
    assert "allergy" in names(memory_of("ann"))


def test_erasures_at_the_same_time_all_succeed(runtime):
    homes = [runtime.shared(end_users.EndUsers).home_of(f"u{number}") for number in range(8)]
    for home in homes:
        for number in range(50):
            (home.folder() / str(number)).touch()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(end_users.erase_store, homes * 2))
    assert not any(path.is_dir() for path in homes[0].root.parent.iterdir())


@pytest.mark.parametrize(("query", "words"), [("user_id=u2", "project, user, as"), ("as=Agent", "only be `agent`")])
def test_an_unknown_query_does_not_lead_to_the_developers_memory(runtime, memory, query, words):
    memory.remember(**ALLERGY)
    with TestClient(Starlette(routes=routes(runtime))) as http:
        answer = http.post(f"/memory/recall?{query}&project=shop", json={"query": "allergic"})
    assert answer.status_code == 400
    assert words in answer.text


def test_mcp_has_no_end_users_and_says_so(runtime):
    http = TestClient(Starlette(routes=mcp.routes(runtime, mcp.StreamableHttp(runtime))))
    for answer in (http.post("/mcp?user=ann", json={}), http.get("/sse?user=ann")):
        assert (answer.status_code, "Known: project." in answer.text) == (400, True)
