"""Secrets go in by every way, and are then looked for in all that toldonce has written."""

import json
import re
import zipfile
import zlib
from contextlib import closing, suppress

import apsw
import pyrage
import pytest
from starlette.testclient import TestClient

from tests.faults.samples import hook_payloads, transcripts
from tests.ingest.transcripts import chat, write_lines
from tests.proxy.running import Running, user
from tests.scripted import Scripted
from tests.secrets import ALL_IN_ONE_TEXT, PLANTED, leaked_into
from tests.support import git
from tests.upkeep.repositories import commit
from toldonce.daemon.app import application
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import BadInput
from toldonce.hooks.pipeline import answer_hook
from toldonce.ipc.control import token
from toldonce.proxy import memory_worker

TEXTS = [text for text, _ in PLANTED.values()]
# Much is kept only by its first words, so the secrets also go in a few at a time.
FEW_AT_A_TIME = ["\n".join(TEXTS[start : start + 4]) for start in range(0, len(TEXTS), 4)]
TOKEN = PLANTED["github classic"][0]


def leaks(*places):
    found = {}
    for path in (each for place in places for each in (place, *place.rglob("*"))):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                data = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
        elif path.is_file() and path.suffix != ".lock" and not path.name.endswith("-shm"):
            data = path.read_bytes()
        else:
            data = b""
        if kinds := leaked_into(path.name.encode() + data):
            found[path.name] = kinds + (tables_that_leak(path) if path.suffix == ".db" else [])
    return found


def tables_that_leak(path):
    with closing(apsw.Connection(str(path))) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return [f"in {name}" for name in names if leaked_into(repr(db.execute(f"SELECT * FROM {name}").fetchall()))]


@pytest.fixture
def assert_clean(alice, bob, tmp_path):
    """Looks at the home as it stands, and again once all is learned, exported, backed up and sent."""

    def check():
        alice.runtime.close()
        assert leaks(alice.home) == {}
        run_due_jobs(alice.runtime)
        alice.sleep()
        out = tmp_path / "out"
        out.mkdir()
        alice.offer("marker")
        for name in ("all.cbor", "all.zip"):
            alice.export(path=out / name)
        alice.backup(path=out / "backup.db")
        alice.share_add(all=True)
        alice.sync(out / "folder", corrections=True)
        pack = alice.hand_to(bob, corrections=True).read_bytes()
        (out / "pack.json").write_bytes(zlib.decompress(pyrage.decrypt(pack, [bob.identity.age_key])))
        for each in (alice, bob):
            each.runtime.close()
        assert leaks(out, alice.home, bob.home, tmp_path / "user") == {}

    return check


def test_the_search_finds_what_is_there(tmp_path):
    (tmp_path / "notes").write_text(ALL_IN_ONE_TEXT.upper())
    assert leaks(tmp_path) == {"notes": list(PLANTED)}


def test_every_field_of_every_write(alice, assert_clean):
    for number, text in enumerate(TEXTS):
        cues = {field: [f"deploy {text}"] for field in ("when", "tags", "commands", "forbids")}
        try:
            old = alice.remember(kind="rule", text=text, why=text, how=text, **cues).entry.name
        except BadInput as error:
            assert "never match" in str(error) and re.search(r"[\n|&;<>()]", text)
            cues["forbids"] = []  # it takes a single command
            old = alice.remember(kind="rule", text=text, why=text, how=text, **cues).entry.name
        new = alice.remember(kind="question", text=f"Is it {number}?").entry.name
        alice.resolve(name=new, outcome="answered", note=text)
        alice.replace(old=old, new=new, reason=text)
        alice.forget(name=new, reason=text)
    named = alice.remember(kind="document", name=TOKEN, text=ALL_IN_ONE_TEXT, paths=[f"keys/{TOKEN}"]).entry.name
    guess = alice.note("guess", kind="hypothesis", verdict="confirmed", evidence=ALL_IN_ONE_TEXT).name
    alice.revise(name=guess, text=ALL_IN_ONE_TEXT)
    alice.chain(name="why", summary=ALL_IN_ONE_TEXT, steps=[named, guess])
    alice.recall(query=ALL_IN_ONE_TEXT)
    alice.prime(text=ALL_IN_ONE_TEXT)
    assert_clean()


def test_the_command_mcp_and_http(alice, assert_clean, toldonce):
    toldonce.home, toldonce.folder = alice.home, alice.folder
    toldonce("remember", "gotcha", f"Typed: {ALL_IN_ONE_TEXT}")
    written = {"kind": "decision", "name": "by-mcp", "text": ALL_IN_ONE_TEXT, "why": ALL_IN_ONE_TEXT}
    hello = {"method": "initialize", "params": {"clientInfo": {"name": "test"}}}
    call = {"method": "tools/call", "params": {"name": "remember", "arguments": written}}
    toldonce("mcp", stdin="".join(json.dumps({"id": 1} | each) + "\n" for each in (hello, call)))
    toldonce.stop_daemon()
    headers = {"Authorization": f"Bearer {token(alice.runtime.home)}"}
    with TestClient(application(alice.runtime), "http://127.0.0.1", headers=headers) as http:
        http.post("/memory/remember", json=written | {"name": "by-http", "project": str(alice.folder)})
    assert len(alice.names()) == 3
    assert_clean()


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "cursor", "opencode", "qwen-code"])
def test_every_hook_event(alice, assert_clean, client):
    alice.note("deploys", kind="rule", text="Deploy with care.", commands=["python deploy.py"], paths=["*.py"])
    git(alice.folder, "checkout", "-q", "-b", f"fix/{TOKEN}")
    for number, text in enumerate([TOKEN, ALL_IN_ONE_TEXT, *(FEW_AT_A_TIME if client == "claude-code" else ())]):
        for payload in hook_payloads(client, alice.folder, text, f"{TOKEN}.py"):
            payload.pop("transcript_path", None)
            answer_hook(alice.runtime, client, json.dumps(payload | {"session_id": str(number)}).encode())
    assert not alice.runtime.home.log.exists()
    assert any("REDACTED" in entry.text for entry in alice.list(kind="episode").entries)
    assert_clean()


def test_transcripts_chats_and_events(alice, assert_clean, tmp_path):
    for client, records in transcripts(alice.folder, ALL_IN_ONE_TEXT).items():
        alice.ingest(paths=[write_lines(tmp_path / f"{client}.jsonl", records)])
    chats = [chat(text, f"I used {text}", f"No, never do that. Always use {text}") for text in FEW_AT_A_TIME]
    chats.append({"id": TOKEN, "messages": [{"role": "user", "name": TOKEN, "content": "Hello there."}]})
    alice.ingest(chat=[write_lines(tmp_path / "chats.jsonl", chats)])
    events = [dict.fromkeys(["text", "command", "expected", "fix"], text) for text in FEW_AT_A_TIME]
    events.append({"text": "It broke.", "session": TOKEN})
    alice.ingest(events=[write_lines(tmp_path / "events.jsonl", events)])
    write_lines(alice.home / "inbox.jsonl", [events[0] | {"folder": str(alice.folder)}, *TEXTS])
    alice.ingest()
    assert len(alice.recall(kind="turn", k=1000).hits) > 3 * len(FEW_AT_A_TIME)
    assert_clean()


def test_every_import(alice, assert_clean, tmp_path):
    one_line = [text for text in TEXTS if "\n" not in text]
    entity = {"type": "entity", "name": TOKEN, "entityType": TOKEN, "observations": TEXTS}
    files = {
        "facts.jsonl": "\n".join(json.dumps({"kind": "gotcha", "text": text}) for text in TEXTS),
        "memory.jsonl": json.dumps(entity),
        "AGENTS.md": f"# {TOKEN}\n\n" + "\n".join(f"- Never run `{text}`" for text in one_line),
        f"notes/{TOKEN}.md": f"---\ndescription: {TOKEN}\ntype: feedback\n---\n{ALL_IN_ONE_TEXT}\n\n[[{TOKEN}]]",
        "basic.md": f"---\ntitle: {TOKEN}\ntype: note\npermalink: a/{TOKEN}\ntags: {TOKEN}\n---\n## Observations\n"
        + "\n".join(f"- [fact] {text} #{TOKEN}" for text in one_line),
        f"{TOKEN}.mdc": f"---\ndescription: {TOKEN}\nglobs: {TOKEN}/**\n---\n- Always use {TOKEN}",
    }
    (tmp_path / "notes").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        assert getattr(alice, "import")(path=tmp_path / name).added
    alice.export(path=tmp_path / "vault")
    page = next(path for path in sorted((tmp_path / "vault").glob("*/*.md")) if "gotcha" in path.read_text())
    page.write_text(page.read_text() + ALL_IN_ONE_TEXT)
    getattr(alice, "import")(path=tmp_path / "vault")
    assert_clean()


def test_what_another_memory_failed_to_redact(alice, bob, assert_clean, tmp_path, monkeypatch):
    alice.trust(peer=str(bob.card))
    with monkeypatch.context() as careless:
        careless.setattr("toldonce.store.redact._RULES", ())
        careless.setattr("toldonce.store.redact._without_noise", str)
        bob.share_allow()
        bob.offer("keys", ALL_IN_ONE_TEXT, why=ALL_IN_ONE_TEXT, tags=[TOKEN])
        bob.note("old")
        bob.replace(old="old", new="keys", reason=ALL_IN_ONE_TEXT)
        bob.ingest(chat=[write_lines(tmp_path / "chat.jsonl", [chat(ALL_IN_ONE_TEXT, "Noted.", id="talk")])])
        bob.export(path=tmp_path / "bob.cbor")
        bob.sync(tmp_path / "shared")
        bob.peer_send(to=[str(alice.card)], out=tmp_path / "bob.pack", transcript=True, yes=True)
    assert leaks(tmp_path / "bob.cbor") and leaks(tmp_path / "shared")
    alice.share_allow()
    alice.sync(tmp_path / "shared")
    with suppress(BadInput):
        alice.peer_open(pack=tmp_path / "bob.pack", yes=True)
    getattr(alice, "import")(path=tmp_path / "bob.cbor")
    assert "keys" in alice.names()
    alice.runtime.close()
    assert leaks(alice.home) == {}


def test_the_proxy(alice, assert_clean, monkeypatch):
    monkeypatch.setattr(memory_worker.control, "spawn", lambda home: None)
    monkeypatch.setattr(memory_worker, "LOOKUP_SECONDS", 25)
    with closing(Scripted()) as upstream:
        proxy = Running(alice.runtime, alice.folder, [upstream.url])
        history = proxy.chat([user(ALL_IN_ONE_TEXT)], authorization=f"Bearer {TOKEN}")
        proxy.chat([*history, user(f"No, never do that. Use {ALL_IN_ONE_TEXT}")])
        proxy.stop()
    assert alice.recall(kind="turn").hits
    assert_clean()


def test_the_repository(alice, assert_clean):
    git(alice.folder, "remote", "set-url", "origin", f"https://me:{TOKEN}@git.example.invalid/shop.git")
    git(alice.folder, "checkout", "-q", "-b", TOKEN)
    commit(alice.folder, {"keys.py": f'DEPLOY = "{TOKEN}"\n', f"{TOKEN}.txt": ALL_IN_ONE_TEXT})
    alice.note("keys", "`DEPLOY` is set in keys.py.", paths=["keys.py", "*.txt"])
    commit(alice.folder, {"keys.py": None, f"{TOKEN}.txt": None}, f"Remove {TOKEN}")
    assert_clean()
