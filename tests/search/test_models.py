import shutil
from contextlib import closing

import numpy as np
import pytest

from tests.scripted import Scripted
from tests.search.helpers import configure, crates, found, note, write_many
from toldonce.daemon.jobs import run_due_jobs
from toldonce.errors import Unavailable
from toldonce.search.models import fetch_model, find_model

OUTAGE = "The site went offline when the certificate expired."


@pytest.fixture
def model_folder(runtime, tmp_path):
    files, folder = find_model(runtime.settings), tmp_path / "my model"
    folder.mkdir()
    shutil.copy(files.weights, folder / "model.onnx")
    shutil.copy(files.tokenizer, folder)
    return folder


@pytest.fixture
def endpoint(runtime):
    """An OpenAI-compatible server over the real model, with vectors as wide as its but all in one narrow cone."""
    real = runtime.index.embedder

    def answer(http, received):
        rows = (real.embed(received.body["input"])[:, ::-1] + 0.1).tolist()
        http.whole({"data": [{"index": at, "embedding": row} for at, row in enumerate(rows)][::-1]}, server.status)

    with closing(Scripted()) as server:
        server.handle, server.status = answer, 200
        yield server


def test_vectors_are_unit_rows_in_the_order_given(runtime):
    texts = ["a kitten sleeps on the warm sofa", "a cat", "invoices", "a cat"]
    rows = runtime.index.embedder.embed(texts)
    assert rows.dtype == np.float32
    assert np.allclose(rows, [runtime.index.embedder.query(text) for text in texts], atol=1e-5)
    assert np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-5)


def test_offline_nothing_is_fetched_or_faked_and_embedding_comes_later(memory, runtime, monkeypatch, tmp_path):
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
        note(memory, outage=OUTAGE)
        assert (found(memory, "certificate"), found(memory, "TLS downtime")) == (["outage"], [])
        assert runtime.index.state().model is None
        assert "toldonce setup" in runtime.index.state().problem
        assert not (tmp_path / "empty").exists()
    assert runtime.index.state().unembedded == 1
    assert found(memory, "TLS downtime") == ["outage"]


def test_a_model_may_be_a_folder_and_a_damaged_one_leaves_words(memory, runtime, home, model_folder):
    configure(home, model=model_folder)
    note(memory, outage=OUTAGE)
    assert found(memory, "TLS downtime") == ["outage"]
    (model_folder / "model.onnx").write_bytes(b"damaged")
    assert (found(memory, "certificate"), found(memory, "TLS downtime")) == (["outage"], [])
    assert "model.onnx cannot be loaded" in runtime.index.state(load=True).problem
    (model_folder / "model.onnx").unlink()
    with pytest.raises(Unavailable, match=r"needs tokenizer\.json and one of"):
        fetch_model(runtime.settings)


def test_an_endpoints_key_is_the_configs_where_its_variable_is_unset(memory, home, endpoint):
    configure(home, model="theirs", endpoint=f"{endpoint.url}/v1", api_key_env="MY_KEY", api_key="sesame")
    memory.remember(kind="gotcha", name="outage", text=OUTAGE)
    assert found(memory, "TLS downtime") == ["outage"]
    assert {sent.headers["authorization"] for sent in endpoint.received} == {"Bearer sesame"}


def test_a_change_of_model_never_mixes_vectors_and_re_embeds_in_the_background(
    memory, runtime, home, project, endpoint, monkeypatch
):
    write_many(runtime, project, [{"kind": "gotcha", "name": "outage", "text": OUTAGE}, *crates(210)])
    runtime.index.catch_up()
    monkeypatch.setenv("MY_KEY", "sesame")
    monkeypatch.setenv("HTTP_PROXY", endpoint.url)  # which would make the path a whole URL
    configure(home, model="theirs", endpoint=f"{endpoint.url}/v1", api_key_env="MY_KEY")
    assert (found(memory, "certificate"), found(memory, "TLS downtime")) == (["outage"], [])
    assert runtime.index.state().unembedded == 211
    run_due_jobs(runtime)
    assert runtime.index.state().unembedded == 0
    assert found(memory, "TLS downtime") == ["outage"]
    assert {(sent.path, sent.headers["authorization"], sent.body["model"]) for sent in endpoint.received} == {
        ("/v1/embeddings", "Bearer sesame", "theirs")
    }


def test_an_endpoint_gets_no_secret_and_its_failure_leaves_words(memory, runtime, home, endpoint):
    configure(home, model="theirs", endpoint=f"{endpoint.url}/v1")
    note(memory, outage=OUTAGE)
    found(memory, "why does DB_PASSWORD=hunter9x psql fail")
    assert "psql fail" in str(endpoint.received)
    assert "hunter9x" not in str(endpoint.received)
    endpoint.status = 500
    note(memory, port="The server listens on port 8080.")
    assert found(memory, "port") == ["port"]
    assert "500" in runtime.index.state(load=True).problem


def test_the_runtime_leaves_no_telemetry(toldonce, user_home):
    toldonce("remember", "observation", OUTAGE)
    assert toldonce.json("recall", "TLS downtime")["hits"]
    assert [path.name for path in user_home.iterdir()] == [".toldonce"]
