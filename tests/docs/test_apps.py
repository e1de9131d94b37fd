"""The examples for one's own code: Python, HTTP, MCP, function tools and the proxy."""

import json
import shutil
import subprocess

import pytest

from tests.compatibility.story import RULE
from tests.compatibility.user import request
from tests.docs.shapes import breaks

# Every operation that the reference marks HTTP and that needs no more than entries, with its fewest arguments.
CALLS = [
    ("remember", {"kind": "decision", "text": "Orders queue in Redis 7."}),
    ("revise", {"name": "redis", "why": "it is there"}),
    ("link", {"name": "uv-not-pip", "type": "grew_from", "to": "redis", "weight": 0.8}),
    ("recall", {"query": "install a package"}),
    ("chain", {"name": "why", "summary": "How it came.", "steps": ["redis", "uv-not-pip"]}),
    ("resolve", {"name": "migrate", "outcome": "doing"}),
    ("replace", {"old": "redis", "new": "migrate"}),
    ("forget", {"name": "why"}),
    ("undo", {"name": "why"}),
    ("read", {"name": "uv-not-pip"}),
    ("prime", {"command": "pip install httpx"}),
    *((name, {}) for name in ("list", "context", "board", "log", "projects", "review", "tools", "pause", "resume")),
]
# A null tells nothing of a type, so these fill the fields that the calls above leave empty.
FULL_ENTRIES = [
    RULE | {"name": "full-rule", "scope": "global", "remind_from": "2026-01-01", "remind_days": 3},
    {"kind": "task", "text": "Renew the certificate.", "due": "2026-03-01", "progress": "open"},
    {"kind": "hypothesis", "text": "The disk is slow.", "verdict": "disproven", "evidence": "it was DNS"},
]
# Every tool, with the arguments that the reference requires of an agent.
TOOL_CALLS = [
    ("context", {}),
    ("remember", {"kind": "observation", "text": "Jobs take a minute.", "name": "jobs"}),
    ("recall", {}),
    ("read", {"name": "jobs"}),
    ("revise", {"name": "jobs", "text": "Jobs take an hour."}),
    ("link", {"name": "jobs", "type": "grew_from", "to": "redis", "weight": 0.5}),
    ("chain", {"name": "why", "summary": "How it came.", "steps": ["redis", "jobs"]}),
    ("resolve", {"name": "migrate", "outcome": "done"}),
    ("replace", {"old": "redis", "new": "jobs", "reason": "it is outdated"}),
    ("forget", {"name": "jobs", "reason": "it is wrong"}),
]


def teach(reader):
    with reader.without_the_model().memory() as memory:
        memory.remember(**RULE)
        memory.remember(kind="decision", name="redis", text="Orders queue in Redis.")
        memory.remember(kind="task", name="migrate", text="Move the jobs.")
    return reader


def test_python(reader):
    for code in reader.copies("python", "import Memory", {"~/code/shop": "~/shop"}):
        assert reader.python(code) == "Orders live in PostgreSQL.\n"


def test_end_users(reader):
    said = {"role": "user", "content": "My dog is called Biscuit."}
    reader.without_the_model().python(f"from toldonce import Memory\nMemory(user='ann').record([{said}])")
    assert reader.asks("toldonce record MESSAGES …", {"MESSAGES …": json.dumps(said)})["new"]["human turn"] == 1
    assert reader.asks("toldonce sleep --all")["problems"] == []
    assert reader.asks("toldonce users export ID", ID="ann")["turns"][0]["text"] == said["content"]
    reader.types("toldonce users erase ID", ID="ann", stdin="y\n")
    assert list(reader.home.glob("users/*/")) == []


def test_pydantic_ai(reader):
    pytest.importorskip("pydantic_ai")
    teach(reader)
    left_to_the_reader = """
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
model = FunctionModel(lambda messages, info: print(messages, info) or ModelResponse(parts=[TextPart("Done.")]))
def shell(command: str): ...
def read_file(path: str): ...
"""
    for code in reader.copies("python", "pydantic_ai", {"~/code/shop": "~/shop"}):
        assert "[uv-not-pip]" in reader.python(left_to_the_reader + code)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="curl or jq is not installed")
def test_curl(reader, record):
    teach(reader).start_daemon()
    url = reader.types("url=$(toldonce status --json | jq -r .daemon.url)", more='; printf %s "$url"')
    reader.environment["url"] = url
    example = (
        'curl "$url/memory/recall?project=shop" -H "Authorization: Bearer $(cat ~/.toldonce/token)" '
        """-d '{"query": "orders"}'"""
    )
    assert record.check("its answer", json.loads(reader.types(example)))["hits"][0]["name"] == "redis"


def test_http_and_python_operations(new_reader, record):
    over_http, in_python = teach(new_reader("http")), teach(new_reader("python"))
    url, token = over_http.start_daemon(), (over_http.home / "token").read_text()
    with in_python.memory() as memory:
        for name, arguments in CALLS:
            answer = request("POST", f"{url}/memory/{name}?project=shop", token, json=arguments)
            assert answer.status_code == 200, answer.text
            record.check(name, answer.json())
            assert breaks(record.shapes[name], getattr(memory, name)(**arguments), name) == []
    for entry in FULL_ENTRIES:
        answer = request("POST", f"{url}/memory/remember?project=shop", token, json=entry)
        assert record.check(f"a full {entry['kind']}", answer.json()["entry"]).items() >= entry.items()
    as_agent = request("POST", f"{url}/memory/read?as=agent&project=shop", token, json={"name": "redis"})
    assert as_agent.headers["content-type"].startswith("text/plain")
    assert "Orders queue in Redis." in as_agent.text
    description = request("GET", f"{url}/memory/openapi.json", token).json()
    assert description["openapi"].startswith("3.1")
    assert set(description["paths"]) >= {f"/memory/{name}" for name, _ in CALLS}


def test_mcp(reader, record):
    record.check("toldonce mcp")
    options = {"cwd": reader.folder, "env": teach(reader).environment, "encoding": "utf-8"}
    with subprocess.Popen(["toldonce", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)

        def ask(method, **parameters):
            send(id=method, method=method, params=parameters)
            return next(reply for reply in map(json.loads, server.stdout) if "id" in reply)["result"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        send(method="notifications/initialized")
        required = {tool["name"]: tool["inputSchema"].get("required", []) for tool in ask("tools/list")["tools"]}
        for name, arguments in TOOL_CALLS:
            assert set(required[name]) <= set(arguments), name
            result = record.check(name, ask("tools/call", name=name, arguments=arguments))
            assert not result.get("isError"), result
        assert ask("tools/call", name="read", arguments={"name": "no-such-entry"})["isError"]
    assert reader.toldonce("read", "jobs")["entry"]["status"] == "archived"


def test_function_tools(reader, record):
    for form in ("openai", "openai-responses", "anthropic", "gemini", "mcp"):
        tools = record.check(form, json.loads(reader.types("toldonce tools --format FORMAT", FORMAT=form)))
        assert [name for name, _ in TOOL_CALLS if f'"{name}"' not in json.dumps(tools)] == []


def test_the_proxy(reader, model):
    def chat(url, path, **body):
        messages = [{"role": "user", "content": "add a dependency"}]
        request("POST", url + path, json={"model": "m", "messages": messages} | body).raise_for_status()
        return model.received.pop().raw.decode()

    teach(reader).start_daemon()
    (reader.root / "code").mkdir()
    (reader.root / "code/shop").symlink_to(reader.folder)
    reader.types("cd ~/code/shop")
    for text in reader.copies("toml", "[proxy]", {"11435": 0, "http://127.0.0.1:8080": model.url}):
        reader.write(".toldonce/config.toml", text)
        with reader.serves("toldonce proxy") as url:
            assert "[uv-not-pip]" in chat(url, "/v1/chat/completions")
            statuses = [
                request("GET", f"{url}/v1/models", headers={"Origin": origin}).status_code
                for origin in ("tauri://localhost", "https://page.example.invalid")
            ]
            assert statuses == [200, 403]
    anthropic = "https://api.anthropic.com"
    with reader.serves(f"toldonce proxy --upstream {anthropic}", {anthropic: model.url}) as url:
        assert "[uv-not-pip]" in chat(url, "/v1/messages", max_tokens=10)
        for line in reader.copies("text", "proxy.key", {"http://127.0.0.1:11435": url}):
            with_key = reader.run("bash", "-c", f'{line}printf %s "$OPENAI_BASE_URL"').stdout
            assert "[uv-not-pip]" in chat(with_key, "/chat/completions")
        model.handle = lambda http, received: setattr(http, "close_connection", True)
        assert request("GET", f"{url}/v1/models").status_code == 502
