"""An embedding endpoint that has limits, loads slowly, or serves another model than before."""

import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from tests.scripted import Scripted
from tests.search.helpers import configure, crates, found, note, write_many
from toldonce.errors import Unavailable
from toldonce.net import model_client
from toldonce.runtime import Runtime
from toldonce.search import endpoint as endpoints
from toldonce.search import index

OUTAGE = "The site went offline when the certificate expired."


@pytest.fixture
def server(runtime, home):
    """Serves the real model's vectors through `change`, unless `refuse` returns a body, a status and headers."""
    real = runtime.index.embedder

    def answer(http, received):
        texts = received.body["input"]
        if refusal := scripted.refuse(texts):
            return http.whole(*refusal)
        scripted.embedded += texts
        rows = scripted.change(real.embed(texts)).tolist()
        return http.whole({"data": [{"index": at, "embedding": row} for at, row in enumerate(rows)]})

    with closing(Scripted()) as scripted:
        scripted.handle, scripted.embedded = answer, []
        scripted.refuse, scripted.change = lambda texts: None, lambda rows: rows
        configure(home, model="theirs", endpoint=f"{scripted.url}/v1")
        yield scripted


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=time.monotonic, time=time.time)
    monkeypatch.setattr(model_client, "time", clock)
    return slept


def crates_sent(server):
    return sum("Crate" in text for text in server.embedded)


def hits(runtime, query):
    return [runtime.store.entries.find(hit.id).name for hit in runtime.index.search(query, None, k=5)]


@pytest.mark.parametrize(("most", "status"), [(32, 413), (10, 400), (1, 422)])
def test_a_batch_limit_is_found_and_kept(server, runtime, project, most, status):
    server.refuse = lambda texts: len(texts) > most and ({"message": "too many"}, status)
    write_many(runtime, project, crates(100))
    assert runtime.index.catch_up() is None
    assert (runtime.index.state().unembedded, crates_sent(server)) == (0, 100)
    assert sum(len(sent.body["input"]) > most for sent in server.received) <= 6


@pytest.mark.parametrize("refusal", [({}, 400), ({"error": {"message": "input is too large to process"}}, 500)])
def test_one_text_that_is_too_long_holds_up_no_other(server, runtime, project, refusal, pauses):
    server.refuse = lambda texts: max(map(len, texts)) > 200 and refusal
    write_many(runtime, project, [*crates(70), {"kind": "gotcha", "name": "outage", "text": OUTAGE * 8}])
    assert runtime.index.catch_up() is None
    assert hits(runtime, "TLS downtime") == ["outage"]
    assert len(server.received) < 20


def test_a_rate_limit_is_waited_out(server, runtime, project, pauses):
    server.refuse = lambda texts: len(server.received) % 2 and ({}, 429, [("retry-after", "7")])
    write_many(runtime, project, crates(100))
    assert runtime.index.catch_up() is None
    assert (pauses, runtime.index.state().unembedded) == ([7] * 3, 0)


@pytest.mark.faults("embedding")
def test_what_was_embedded_before_a_quota_ran_out_is_kept_and_the_rest_is_told(server, home, runtime, project):
    write_many(runtime, project, crates(200))
    server.refuse = lambda texts: len(server.received) > 3 and ({"error": "Quota"}, 429, [("retry-after", "3600")])
    assert "It says: Quota. It asks to wait 3600 s. That leaves 72 entries unembedded" in runtime.index.catch_up()
    server.received.clear()
    with Runtime(home) as later:
        assert later.index.catch_up() is None
    assert crates_sent(server) == 200


@pytest.mark.faults("embedding")
def test_import_and_sleep_say_what_stays_unembedded(server, toldonce, project):
    server.refuse = lambda texts: ({"error": "no such model"}, 404)
    (project / "AGENTS.md").write_text("- Never push to main.\n- Write British English.\n")
    for command in (("import", "AGENTS.md"), ("sleep",)):
        assert "no such model. That leaves 2 entries unembedded" in toldonce(*command).stdout


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (({}, 503), "HTTP 503"),
        *((({"data": data}, 200), "a vector for each") for data in ([], [1], [{"embedding": []}])),
    ],
)
def test_a_query_is_not_retried(server, runtime, reply, cause):
    server.refuse = lambda texts: reply
    for text in ("one", "two"):
        with pytest.raises(Unavailable, match=cause):
            runtime.index.embedder.query(text)
    assert len(server.received) == 1


def test_a_hook_stops_waiting_but_lets_the_model_load(server, runtime, project, home, monkeypatch):
    write_many(runtime, project, [{"kind": "gotcha", "name": "outage", "text": OUTAGE}])
    runtime.index.catch_up()
    loaded = threading.Event()
    server.refuse = lambda texts: loaded.wait() and None
    server.received.clear()
    with Runtime(home, mode="daemon") as daemon:
        try:
            assert [hits(daemon, query) for query in ("certificate", "TLS downtime")] == [["outage"], []]
        finally:
            loaded.set()
        endpoint = daemon.index._endpoint[1]
        assert endpoint._overdue.result(30).width == 384  # the very request that the hook gave up on
        assert len(server.received) == 1
        monkeypatch.setattr(endpoint, "_query_seconds", 30)
        assert hits(daemon, "TLS downtime") == ["outage"]


def test_a_command_waits_for_the_model_to_load(server, memory, runtime):
    note(memory, outage=OUTAGE)
    runtime.index.catch_up()
    server.refuse = lambda texts: threading.Event().wait(index.ENDPOINT_SECONDS["daemon"] * 1.5)
    assert found(memory, "TLS downtime") == ["outage"]
    assert runtime.index.state(load=True).problem is None


OTHER_MODELS = {
    "wider": lambda rows: np.hstack([rows, rows]),
    "narrower": lambda rows: rows[:, :256],
    "as wide": lambda rows: rows[:, ::-1],
}


@pytest.mark.parametrize("other", OTHER_MODELS)
def test_another_model_under_the_same_name_is_noticed(server, runtime, home, project, agent, other):
    rule = {"kind": "rule", "name": "outage", "text": OUTAGE, "when": ("renew the certificate",)}
    write_many(runtime, project, [rule, *crates(210)])
    runtime.index.catch_up()
    server.change = OTHER_MODELS[other]
    assert "[outage]" in agent.prompt("renew the certificate")
    with Runtime(home) as later:
        assert later.index.state(load=True).unembedded == 211
        assert hits(later, "certificate") == ["outage"]
    assert runtime.index.catch_up() is None
    assert hits(runtime, "TLS downtime") == ["outage"]


def test_a_long_lived_process_looks_again(server, runtime, monkeypatch):
    first = runtime.index.embedder.name
    server.change = OTHER_MODELS["as wide"]
    monkeypatch.setattr(endpoints, "PROBE_SECONDS", -1)
    monkeypatch.setattr(endpoints, "_in_background", lambda call: call())
    assert [runtime.index.embedder.name == first for _ in range(2)] == [True, False]


def test_neither_rounding_nor_an_outage_costs_the_vectors(server, runtime, home, project):
    write_many(runtime, project, crates(5))
    runtime.index.catch_up()
    noise = np.random.default_rng(1)
    server.change = lambda rows: rows + noise.normal(0, 0.005, rows.shape)
    for refusal in (None, ({}, 503), None):
        server.refuse = lambda texts, refusal=refusal: refusal
        with Runtime(home) as later:
            assert hits(later, "pears") and later.index.catch_up() is None
    assert crates_sent(server) == 5
