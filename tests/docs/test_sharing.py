"""The examples that hand work over, share a folder and run a team."""

import pytest

from tests.compatibility.checks import wait_for
from tests.compatibility.story import RULE
from tests.compatibility.user import request

EXAMPLE_URL = "https://memory.example.com"


@pytest.fixture
def alice(new_reader):
    alice = new_reader("alice").without_the_model()
    with alice.memory() as memory:
        memory.whoami(name="alice")
        memory.remember(**RULE)
    return alice


@pytest.fixture
def bob(new_reader):
    bob = new_reader("bob").without_the_model()
    with bob.memory() as memory:
        memory.whoami(name="bob")
    return bob


def send(name, sender, receiver):
    (receiver.folder / name).write_bytes((sender.folder / name).read_bytes())


def names(reader):
    with reader.memory() as memory:
        return [entry.name for entry in memory.list().entries]


def test_handing_work_over(alice, bob):
    assert bob.asks("toldonce whoami")["name"] == "bob"
    bob.asks("toldonce peer card --out bob.card")
    send("bob.card", bob, alice)
    alice.asks("toldonce share allow")
    alice.asks("toldonce peer send --to bob.card --out shop.pack", stdin="y\n")
    send("shop.pack", alice, bob)
    bob.asks("toldonce peer open shop.pack", stdin="y\n")
    (alice.folder / "draft.py").write_text("total = 2\n")
    with alice.memory() as memory:
        memory.peer_send(out=bob.root / "code.pack", to=["bob"], patch=True, yes=True)
    bob.asks("toldonce peer apply PACK", PACK=bob.root / "code.pack", stdin="y\n")
    assert (bob.folder / "draft.py").read_text() == "total = 2\n"
    assert names(bob) == [RULE["name"]]
    assert [peer["name"] for peer in bob.asks("toldonce peer list")["peers"]] == ["alice"]
    with bob.memory() as memory:
        memory.revise(RULE["name"], why="it is faster")
        memory.share_allow()
    bob.asks("toldonce peer send --to alice --out back.pack", stdin="y\n")
    alice.asks("toldonce peer open PACK", PACK=bob.folder / "back.pack", more="--yes")
    assert alice.toldonce("read", RULE["name"])["entry"]["why"] == "it is faster"
    alice.environment["TOLDONCE_PASSPHRASE"] = "words that guard nothing"
    alice.asks("toldonce peer send --out OUT", OUT="own.pack", more="--passphrase --yes")
    assert (alice.folder / "own.pack").exists()


def test_a_shared_folder(alice, bob):
    folder = alice.root / "Dropbox/shop"
    folder.mkdir(parents=True)
    with alice.memory() as hers, bob.memory() as his:
        hers.share_allow()
        hers.peer_card(out=bob.folder / "alice.card")
        his.peer_card(out=alice.folder / "bob.card")
        alice.asks("toldonce share add uv-not-pip")
        alice.asks("toldonce share sync ~/Dropbox/shop")
        alice.asks("toldonce trust bob.card")
        bob.asks("toldonce trust PEER", PEER="alice.card")
        his.share_sync(folder=folder)
        assert names(bob) == [RULE["name"]]
        assert RULE["name"] in str(alice.asks("toldonce share list"))
        bob.asks("toldonce untrust PEER", PEER="alice")
        assert names(bob) == []
        his.trust(peer="alice")
        alice.asks("toldonce share export PATH", PATH=bob.folder / "records.jsonl")
        bob.asks("toldonce share import PATH", PATH="records.jsonl")
        assert bob.asks("toldonce accept NAME", NAME=RULE["name"])["entry"]["accepted"]
        his.share_allow()
        his.share_add(RULE["name"])
        his.revise(RULE["name"], text="Use any tool.")
        his.share_sync()
        hers.share_sync()
        assert "+ text: Use any tool." in alice.asks("toldonce share waiting")["waiting"][0]["difference"]
        assert alice.asks("toldonce decline NAME …", {"NAME …": RULE["name"]})["entry"]["text"] == RULE["text"]
        alice.asks("toldonce share own NAME", NAME=RULE["name"])
        alice.asks("toldonce share revoke", more=RULE["name"])
        alice.asks("toldonce share deny")


def test_a_team(alice, bob, new_reader, record):
    server = new_reader("server")
    with server.serves("toldonce team serve", more="--port 0") as url:
        line = server.asks(f"toldonce team create acme --url {EXAMPLE_URL}", {EXAMPLE_URL: url})["line"]
        alice.asks(f"toldonce team join {EXAMPLE_URL} tdi_…", {EXAMPLE_URL: url, "tdi_…": line.split()[-1]})
        code = alice.asks("toldonce team invite bob")["line"].split()[-1]
        bob.asks("toldonce team join URL CODE", URL=url, CODE=code)
        alice.types("toldonce share allow && toldonce share add --kind rule")
        alice.asks("toldonce team sync")
        bob.asks("toldonce team subscribe")
        assert names(bob) == [RULE["name"]]
        assert bob.asks("toldonce team recall QUERY", QUERY="install packages")["hits"][0]["name"] == RULE["name"]
        assert "writer" in str(bob.asks("toldonce team status"))
        alice.asks("toldonce team share")
        assert alice.asks("toldonce team rollout")["machines"][1]["in_force"] == [RULE["name"]]
        assert bob.asks("toldonce team history")["changes"][0]["action"] == "added"
        alice.run("toldonce", "remember", "rule", "Keep commits small.", "--name", "small")  # with no daemon
        bob.start_daemon()
        wait_for(bob, lambda: "small" in names(bob))
        bob.stop_daemon()
        bob.asks("toldonce team unsubscribe")
        assert names(bob) == []
        assert len(alice.asks("toldonce team members")["data"]["members"]) == 2
        alice.asks("toldonce team role MEMBER ROLE", MEMBER="bob", ROLE="reader")
        assert "reader" in str(bob.asks("toldonce team status"))
        alice.asks("toldonce team revoke MEMBER", MEMBER="bob")
        assert "revoke" in str(alice.asks("toldonce team audit"))
        alice.asks("toldonce team leave")
        assert "tdi_" in server.asks("toldonce team create NAME", NAME="other")["line"]

        record.check("GET /health", request("GET", f"{url}/health").raise_for_status().json())
        assert "/v1/search" in request("GET", f"{url}/openapi.json").json()["paths"]
        metrics = request("GET", f"{url}/metrics").text
        assert "toldonce_team_requests_total" in metrics
        assert "toldonce_team_request_seconds" in metrics
        refusal = request("POST", f"{url}/v1/search", json={"query": "uv"})
        assert (refusal.status_code, record.check("no token", refusal.json())["code"]) == (401, "unauthorized")
