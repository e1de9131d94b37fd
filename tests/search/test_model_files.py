"""Finding, fetching and running a model as its own files say. The graphs are small, and the hub is a stand-in."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.scripted import Scripted
from tests.search.helpers import configure, found, note
from toldonce.search.hub_cache import hub_cache
from toldonce.search.models import DEFAULT_MODEL, DEFAULT_REVISION, find_model

TABLE = np.random.default_rng(0).standard_normal((30522, 64)).astype(np.float32)
CLS, SEP, CAT, DOG, QUERY, PASSAGE = 101, 102, 4937, 3899, 23032, 6019
POOLING, USAGE = "1_Pooling/config.json", "config_sentence_transformers.json"
FETCH = """import sys
from toldonce.errors import Unavailable
from toldonce.runtime import Runtime
from toldonce.search.models import fetch_model
try:
    print(fetch_model(Runtime().settings))
except Unavailable as error:
    print(error)"""


@pytest.fixture
def default(runtime):
    return find_model(runtime.settings)


@pytest.fixture
def make_model(default, tmp_path):
    """Makes a folder whose model gives a token its row of `TABLE`, plus that of its position if it takes one."""

    def make(settings=(), inputs=(), data=None, output="last_hidden_state"):
        folder = tmp_path / "model"
        (folder / "onnx").mkdir(parents=True, exist_ok=True)
        shutil.copy(default.tokenizer, folder)
        nodes = [helper.make_node("Gather", ["table", "input_ids"], ["rows"])]
        if any(given.name == "position_ids" for given in inputs):
            nodes += [helper.make_node("Gather", ["table", "position_ids"], ["places"])]
            nodes += [helper.make_node("Add", ["rows", "places"], ["placed"])]
        nodes += [helper.make_node("Identity", nodes[-1].output, [output])]
        graph = helper.make_graph(
            nodes,
            "model",
            [tensor("input_ids"), *inputs],
            [tensor(output, TensorProto.FLOAT, ["batch", "tokens", 64])],
            [numpy_helper.from_array(TABLE, "table")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, folder / "onnx/model.onnx", save_as_external_data=bool(data), location=data)
        for name, content in dict(settings).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(json.dumps(content))
        return folder

    return make


@pytest.fixture
def hub(default, tmp_path, monkeypatch):
    """Serves `folder` at `commit`, or answers with `status`. The cache starts empty."""

    def answer(http, received):
        path = server.folder / received.path.partition("/resolve/")[2].partition("/")[2]
        data = path.read_bytes() if path.is_file() else b""
        status = server.status or (200 if data else 404)
        headers = [("x-repo-commit", server.commit), ("etag", f'"{hashlib.sha256(data).hexdigest()}"')]
        headers += [("x-error-code", "EntryNotFound")] * (status == 404 and not server.is_mirror)
        http._begin(status, [("content-length", len(data) * (status == 200)), *headers])
        if received.method == "GET" and status == 200:
            http.wfile.write(data)

    with closing(Scripted()) as server:
        handler = server._server.RequestHandlerClass
        monkeypatch.setattr(handler, "do_HEAD", handler.serve, raising=False)
        server.handle, server.folder, server.commit, server.status = answer, tmp_path, "a" * 40, None
        server.is_mirror = False  # which says no more than 404 about a missing file
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        yield server


def tensor(name, kind=TensorProto.INT64, shape=("batch", "tokens")):
    return helper.make_tensor_value_info(name, kind, shape)


def run(program):
    """In a process of its own, as the hub's client reads the environment when it is imported."""
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.strip()


def same_direction(vector, expected, embedder, side="_centre"):
    expected = expected / np.linalg.norm(expected) - getattr(embedder, side)
    return np.allclose(vector, expected / np.linalg.norm(expected), atol=1e-4)


ROWS = TABLE[[CLS, CAT, DOG, SEP]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ROWS.mean(0)),
        ({POOLING: {"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}}, ROWS.max(0)),
        ({POOLING: {"pooling_mode": "weightedmean"}}, np.arange(1, 5) @ ROWS),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, np.hstack([ROWS[0], ROWS.mean(0)])),
        ({POOLING: {"pooling_mode": ["lasttoken", "mean"]}}, np.hstack([ROWS[-1], ROWS.mean(0)])),
        ({"modules.json": [{"type": "x.Pooling", "path": "p"}], "p/config.json": {"pooling_mode": "max"}}, ROWS.max(0)),
        ({"sentence_bert_config.json": {"max_seq_length": 3}}, TABLE[[CLS, CAT, SEP]].mean(0)),
    ],
)
def test_tokens_are_pooled_as_the_model_says(make_model, home, runtime, settings, expected):
    configure(home, model=make_model(settings))
    embedder = runtime.index.embedder
    assert same_direction(embedder.embed(["cat dog"])[0], expected, embedder)


def test_a_decoder_gets_its_inputs_and_is_read_at_its_last_token(make_model, home, runtime):
    inputs = [
        tensor("attention_mask", TensorProto.INT32),
        tensor("position_ids"),
        tensor("past_key_values.0.key", TensorProto.FLOAT16, ["batch", 8, "past", 16]),
    ]
    configure(home, model=make_model({"config.json": {"architectures": ["Qwen3ForCausalLM"]}}, inputs))
    embedder = runtime.index.embedder
    assert same_direction(embedder.embed(["cat dog"])[0], TABLE[SEP] + TABLE[3], embedder)


@pytest.mark.parametrize("included", [True, False])
def test_queries_and_documents_get_their_prompts(make_model, home, runtime, included):
    prompts = {"prompts": {"query": "query ", "passage": "passage "}}
    configure(home, model=make_model({USAGE: prompts, POOLING: {"pooling_mode": "mean", "include_prompt": included}}))
    embedder, first = runtime.index.embedder, 0 if included else 2
    assert same_direction(
        embedder.query("cat"), TABLE[[CLS, QUERY, CAT, SEP][first:]].sum(0), embedder, "_query_centre"
    )
    assert same_direction(embedder.embed(["cat"])[0], TABLE[[CLS, PASSAGE, CAT, SEP][first:]].sum(0), embedder)


def test_another_recipe_is_another_model(make_model, home, runtime):
    folder = make_model()
    configure(home, model=folder)
    before = runtime.index.embedder.name
    (folder / USAGE).write_text('{"prompts": {"document": "passage "}}')
    assert runtime.index.embedder.name != before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": [tensor("task_id")]}, "needs the input task_id"),
        ({"output": "logits"}, "no embedding model"),
        ({"settings": {POOLING: {"pooling_mode": "median"}}}, "its pooling, median, is not supported"),
        ({"settings": {"modules.json": [{"type": "x.Dense", "path": "2_Dense"}]}}, "asks for a Dense step"),
        ({"settings": {"modules.json": [{"type": "x.Pooling", "path": "../.."}]}}, "outside its folder"),
        ({"settings": {USAGE: ["prompts"]}}, "not in the form"),
        ({"data": "gone.bin"}, "gone.bin, which is missing"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(make_model, home, memory, runtime, options, cause):
    folder = make_model(**options)
    (folder / "onnx/gone.bin").unlink(missing_ok=True)
    configure(home, model=folder)
    note(memory, outage="The certificate expired.")
    assert found(memory, "certificate") == ["outage"]
    assert cause in runtime.index.state(load=True).problem
    assert cause in runtime.index.catch_up()


@pytest.mark.parametrize(("data", "is_mirror"), [("model.onnx_data", False), ("Constant_7_" + "x" * 150, True)])
def test_a_fetch_brings_the_data_files_and_the_recipe(hub, make_model, home, runtime, data, is_mirror):
    hub.is_mirror = is_mirror
    hub.folder = make_model({POOLING: {"pooling_mode": "max"}}, data=data)
    configure(home, model="them/large")
    assert [run(FETCH), run(FETCH)] == ["True", "False"]
    embedder = runtime.index.embedder
    assert same_direction(embedder.embed(["cat dog"])[0], ROWS.max(0), embedder)
    (find_model(runtime.settings).weights.parent / data).unlink()
    assert "Run `toldonce setup`" in runtime.index.state(load=True).problem
    assert run(FETCH) == "True" and runtime.index.embedder.name == embedder.name


def test_another_programs_download_changes_nothing(hub, make_model, home, runtime):
    hub.folder = make_model({POOLING: {"pooling_mode": "max"}})
    configure(home, model="them/small")
    run(FETCH)
    before, hub.commit = find_model(runtime.settings), "b" * 40
    make_model(inputs=[tensor("position_ids")])
    for name in ("tokenizer.json", "onnx/model.onnx"):
        run(f"import huggingface_hub; huggingface_hub.hf_hub_download('them/small', '{name}')")
        assert find_model(runtime.settings) == before
    shutil.rmtree(before.tokenizer.parent)
    run(FETCH)
    assert find_model(runtime.settings).name != before.name


def test_the_default_model_is_fetched_at_its_revision(hub, default, runtime):
    hub.folder, hub.commit = default.tokenizer.parent, DEFAULT_REVISION
    assert run(FETCH) == "True"
    assert {sent.path.split("/")[4] for sent in hub.received if "/resolve/" in sent.path} == {DEFAULT_REVISION}
    (hub_cache() / f"models--{DEFAULT_MODEL.replace('/', '--')}" / "snapshots" / ("b" * 40)).mkdir()
    assert find_model(runtime.settings).name == DEFAULT_MODEL


def test_the_same_weights_of_another_revision_serve_and_other_weights_do_not(hub, default, runtime):
    snapshot = hub_cache() / f"models--{DEFAULT_MODEL.replace('/', '--')}" / "snapshots" / ("b" * 40)
    shutil.copytree(default.tokenizer.parent, snapshot)
    assert (find_model(runtime.settings).name, run(FETCH), hub.received) == (DEFAULT_MODEL, "False", [])
    (snapshot / "onnx/model_quantized.onnx").write_bytes(b"other weights")
    assert find_model(runtime.settings) is None


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"XDG_CACHE_HOME": "/x"},
        {"HF_HOME": "~/$LANG/h", "XDG_CACHE_HOME": "/x"},
        {"HUGGINGFACE_HUB_CACHE": "/old", "HF_HOME": "/h"},
        {"HUGGINGFACE_HUB_CACHE": "/old", "HF_HUB_CACHE": "$HOME/new"},
    ],
)
def test_the_cache_is_the_hub_clients(monkeypatch, variables):
    monkeypatch.delenv("HF_HUB_CACHE")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert os.fspath(hub_cache()) == run("from huggingface_hub import constants; print(constants.HF_HUB_CACHE)")


@pytest.mark.parametrize(
    ("status", "variable", "cause"),
    [
        (None, "HF_HUB_OFFLINE", "HF_HUB_OFFLINE is set"),
        (None, "TRANSFORMERS_OFFLINE", "TRANSFORMERS_OFFLINE is set"),
        (403, None, "answered with HTTP 403"),
        (401, None, "no model of that name"),
        (404, None, "it has no tokenizer.json"),
    ],
)
def test_a_failed_fetch_names_its_cause(hub, monkeypatch, status, variable, cause):
    hub.status = status
    if variable:
        monkeypatch.setenv(variable, "1")
    assert cause in run(FETCH)
