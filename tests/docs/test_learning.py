"""The examples that read conversations, learn from them and review the result."""

import json
import zipfile

from tests.compatibility.agents import ClaudeCode
from tests.compatibility.story import CLAIM, CORRECTION, REQUEST
from tests.ingest.test_exports import QUEUE
from tests.lessons.history import chat
from tests.scripted import Call
from toldonce.llm import configured_model
from toldonce.runtime import Runtime


def test_ingest(reader):
    turns = ("why did we drop Redis?", "Redis lost jobs.")
    ClaudeCode(reader, "session").keep_transcript(*turns).rename(reader.folder / "session.jsonl")
    reader.asks("toldonce ingest session.jsonl")
    assert reader.asks('toldonce recall "why did we drop Redis?" --kind turn')["hits"][0]["text"] in turns
    with reader.memory() as memory:
        for text in reader.copies("json", '"messages"'):
            reader.write("shop/chats.jsonl", text)
            reader.asks("toldonce ingest --chat chats.jsonl")
            assert "Hi" in [hit.text for hit in memory.recall(kind="turn").hits]
        for text in reader.copies("json", '"command"', {"/srv/shop": reader.folder}):
            reader.write("shop/ci.jsonl", text)
            reader.asks("toldonce ingest --events ci.jsonl")
            assert "timeout waiting for lock" in memory.list(kind="failure").entries[0].text
        with zipfile.ZipFile(reader.folder / "chatgpt-export.zip", "w") as download:
            download.writestr("conversations.json", json.dumps([QUEUE]))
        assert reader.asks("toldonce ingest chatgpt-export.zip")["new"]["human turn"] == 1
        reader.asks("toldonce ingest")
        reader.asks("toldonce ingest --again")
        reader.asks("toldonce purge --conversation ID", ID="session", stdin="y\n")
        assert not {hit.text for hit in memory.recall(kind="turn").hits} & set(turns)


def test_lessons_and_measures(reader):
    with reader.memory() as memory:
        memory.ingest(paths=[ClaudeCode(reader, "corrected").keep_transcript(REQUEST, CLAIM, CORRECTION)])
        (lesson,) = memory.list(kind="lesson").entries
        reader.start_daemon()
        later = ClaudeCode(reader, "later")
        assert lesson.name not in later.prompt(REQUEST)
        chat(memory, reader.folder, REQUEST, CLAIM, CORRECTION)
        assert lesson.name in later.prompt(REQUEST)
        assert lesson.name in [each["name"] for each in reader.asks("toldonce log")["deliveries"]]
        assert reader.asks("toldonce measure")["corrections"]["total"] == 2
        reader.asks("toldonce compare")
        assert len(reader.asks("toldonce goals")["goals"]) == 7
        reader.asks("toldonce morning")
        assert reader.asks("toldonce trial on")["running"]
        reader.asks("toldonce veto NAME", NAME=lesson.name)
        assert memory.list(kind="lesson").entries == []
        assert reader.types("toldonce sleep --all --quiet") == ""
        assert reader.types("toldonce sleep --all --quiet --wired") == ""


def test_review(reader):
    with reader.memory() as memory:
        for name, port in (("old", 8080), ("new", 8081)):
            memory.remember(kind="observation", name=name, text=f"The server listens on port {port}.")
        reader.asks("toldonce sleep")
        (proposal,) = reader.asks("toldonce review list [--all]", {"[--all]": "--all"})["proposals"]
        assert "8081" in reader.types("toldonce review")
        number = proposal["number"]
        for accept, reject, undo in (("3", "4", "3"), ("NUMBER",) * 3):
            reader.asks(f"toldonce review accept {accept}", {accept: number})
            assert memory.read("old").entry.status == "replaced"
            reader.asks(f"toldonce review undo {undo}", {undo: number})
            assert memory.read("old").entry.status == "active"
            reader.asks(f"toldonce review reject {reject}", {reject: number})
            assert memory.review().proposals == []
            memory.undo_proposal(number)


def test_settings(reader, model):
    """An unknown key is an error, so a block that loads has all of its keys still."""
    local = {"http://localhost:11434": model.url}
    blocks = [("pinned_cap", {}), ("[ingest]", {}), ("[llm]", local), ("[search]", {})]
    for fragment, swap in blocks:
        for text in reader.copies("toml", fragment, swap):
            reader.write(".toldonce/config.toml", text)
            with reader.memory() as memory:
                assert memory.sleep().problems == []
                status = memory.status()
            if fragment == "[llm]":
                with Runtime(reader.home) as runtime:
                    assert configured_model(runtime).name == "qwen3:8b"
    assert "multilingual" in f"{status.model} {status.model_problem}"


def test_experiments(reader, model):
    model.say = lambda body: Call("run", {"command": "pytest"}) if body["seed"] % 2 else "Shall I go on?"
    example = "toldonce experiment behaviour --url http://127.0.0.1:11434 --model qwen3"
    assert reader.asks(example, {"http://127.0.0.1:11434": model.url})["arms"][0]["trials"] == 50
    model.say = lambda body: Call("finish", {"message": "Done."})
    for name in ("behaviour", "mechanism", "loop", "boundary"):
        report = reader.asks(f"toldonce experiment {name} --url URL", URL=model.url, more="--samples 1")
        assert report["experiment"] == name
    assert len(reader.asks("toldonce experiment runs")["runs"]) == 5
    reader.asks("toldonce experiment pairs --out pairs.jsonl")
    pair = json.loads((reader.folder / "pairs.jsonl").read_text().splitlines()[0])
    assert set(pair) >= {"prompt", "chosen", "rejected", "tools", "run", "case"}


def test_learn_with_your_own_agent(reader):
    past = ClaudeCode(reader.without_the_model(), "past").keep_transcript("Always keep prices in cents.", "Noted.")
    reader.write(".claude/projects/shop/past.jsonl", past.read_text())
    reader.stand_in("claude")
    assert reader.types("toldonce learn", expect=2) == ""
    answer = {"type": "item.completed", "item": {"type": "agent_message", "text": '{"entries": []}'}}
    reader.stand_in("codex", f"printf '%s' '{json.dumps(answer)}'")
    assert reader.asks("toldonce learn --with codex --yes")["answered"] == 1


def test_learn_with_any_model(reader):
    path = ClaudeCode(reader.without_the_model(), "past").keep_transcript("Always keep prices in cents.", "Noted.")
    with reader.memory() as memory:
        memory.ingest(paths=[path])
    job = reader.asks("toldonce learn --print")["job"]
    entry = {"name": "cents", "text": "Keep prices in cents.", "quotes": ["keep prices in cents"]}
    reader.write("shop/answer.json", json.dumps({"job": job, "entries": [entry]}))
    assert reader.asks("toldonce learn --apply answer.json --yes")["entries"][0]["status"] == "active"
