"""The examples that open, split and purge projects, and that start over."""

import json

from tests.support import files_holding


def names(memory):
    return {project.name: project.entries for project in memory.projects().projects}


def test_opening_and_splitting(reader):
    reader.without_the_model()
    (other := reader.root / "other").mkdir()
    reader.toldonce("remember", "observation", "The zebra is fed.", "--name", "zebra", "--project", other)
    with reader.memory() as memory:
        memory.remember(kind="observation", text="Totals are in cents.")
        reader.asks("toldonce projects open NAME", NAME="other")
        assert "zebra is fed" in memory.tool("recall", {"query": "zebra", "all_projects": True})
        reader.asks("toldonce projects close NAME", NAME="other")
        assert "zebra is fed" not in memory.tool("recall", {"query": "zebra", "all_projects": True})
        reader.asks("toldonce projects assign")
        assert [project.name for project in memory.projects().projects if project.assigned] == ["shop"]

        memory.merge_projects(name="other", into="shop", yes=True)
        reader.asks("toldonce projects split OLD", OLD="other", stdin="y\n")
        assert names(memory) == {"shop": 1, "other": 1}
        log = reader.write("chat.json", json.dumps({"id": "fed", "messages": [{"role": "user", "content": "Fed?"}]}))
        reader.toldonce("ingest", "--chat", log, "--project", other)
        reader.asks("toldonce projects split --entry NAME --conversation ID", NAME="other/zebra", ID="fed", stdin="y\n")
        assert memory.read("shop/zebra").entry.text == "The zebra is fed."
        assert [turn.text for turn in memory.list(kind="turn").entries] == ["Fed?"]


def test_a_server_for_one_project(reader):
    reader.without_the_model()
    (other := reader.root / "other").mkdir()
    reader.toldonce("remember", "observation", "The zebra is fed.", "--project", other)
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": greeting},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "zebra"}}},
    ]
    lines = "".join(f"{json.dumps({'jsonrpc': '2.0'} | message)}\n" for message in messages)
    assert "zebra is fed" in reader.types("toldonce mcp --project NAME", NAME="other", stdin=lines)


def test_purging_and_starting_over(reader):
    reader.without_the_model()
    home = reader.write(".toldonce/inbox.jsonl", '{"text": "the quokka has no folder"}\n').parent
    reader.toldonce("remember", "observation", "The quokka is fed.")
    reader.toldonce("ingest")
    assert "quokka" in reader.asks("toldonce rejected")["lines"][0]["line"]
    reader.asks("toldonce purge --project NAME", NAME="shop", stdin="y\n")
    reader.asks("toldonce purge --finish")
    assert files_holding(home, "quokka") == []
    (home / "memory.db").write_bytes(b"")
    assert "Began an empty store" in reader.types("toldonce doctor --start-over")
