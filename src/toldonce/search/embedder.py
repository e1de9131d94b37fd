"""Texts as unit vectors, from an ONNX sentence model or an OpenAI-compatible endpoint."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from toldonce.errors import Unavailable
from toldonce.net.urls import is_loopback
from toldonce.search.models import DEFAULT_MODEL, ModelFiles, SearchSettings
from toldonce.store.redact import redact

Vectors = NDArray[np.float32]

MOST_TOKENS = 192
QUERY_TOKENS = 64  # the model's time grows with each token, and a hook waits for it
_CHARACTERS_A_TOKEN = 8
_THREADS = 2
_ONE_LANGUAGE_TOKENS = 60_000
_TRUST_IN_STRANGE_WORDS = 0.5
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_BULK_TEXTS = 512
_BATCH_TOKENS = 256
_ENDPOINT_BATCH = 64
_ENDPOINT_REST_SECONDS = 30
_UNRELATED = (
    "rename the helper and update its callers", "the soup needs more salt", "Why is the deploy so slow?",
    "a train leaves at noon", "SELECT count(*) FROM orders", "Never commit generated files.", "她喜欢在河边散步",
    "center the logo on small screens", "invoices are due after thirty days", "segmentation fault (core dumped)",
    "завтра обещают снег", "who won the match last night", "We chose a queue because retries were lost.",
    "write the release notes", "birds migrate in autumn", "thanks, looks good",
)  # fmt: skip


class Embedder(ABC):
    """Safe to share between threads. Both methods raise `Unavailable` when an endpoint does not answer."""

    is_remote = False

    def __init__(self, name: str) -> None:
        self.name = name  # vectors compare only under one name
        self._centre: Vectors | float | None = 0.0 if name == DEFAULT_MODEL else None
        self._recent = lru_cache(maxsize=256)(self._embed_query)
        self._aside = ThreadPoolExecutor(1)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit row for each text, of which about the first 150 words count."""
        rows: dict[str, int] = {}
        order = [rows.setdefault(text[: MOST_TOKENS * _CHARACTERS_A_TOKEN], len(rows)) for text in texts]
        if not rows:
            return np.zeros((0, len(self.query(""))), np.float32)
        return self._centred(list(rows), MOST_TOKENS)[order]

    def query(self, text: str, tokens: int = QUERY_TOKENS) -> Vectors:
        """One read-only vector, quickly. Recent ones are kept, so all who rank one prompt share its embedding."""
        return self._recent(text[: tokens * _CHARACTERS_A_TOKEN], tokens)

    def prepare(self, text: str) -> None:
        """Start on a query that is about to be asked. The model runs without the interpreter's lock."""
        self._aside.submit(self.query, text)

    def trust(self, text: str) -> float:
        """How far cosines to the text mean anything, from 0 to 1."""
        return 1.0

    @abstractmethod
    def _encode(self, texts: list[str], tokens: int) -> Vectors: ...

    def _embed_query(self, text: str, tokens: int) -> Vectors:
        vector: Vectors = self._centred([text], tokens)[0]
        vector.flags.writeable = False
        return vector

    def _centred(self, texts: list[str], tokens: int) -> Vectors:
        """Some models put unrelated texts at a cosine of 0.7. Moving those to 0 lets one set of bars serve all."""
        if self._centre is None:
            centre = _unit(self._encode(list(_UNRELATED), tokens)).mean(axis=0)
            self._centre = centre if centre @ centre > 0.25 else 0.0
        return _unit(_unit(self._encode(texts, tokens)) - self._centre)


class OnnxEmbedder(Embedder):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files.name)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime
        import tokenizers

        tokenizers.set_max_threads(1)
        options = onnxruntime.SessionOptions()
        # Whole batches run side by side instead, which is faster and leaves no thread spinning when idle.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(files.weights), options, providers=["CPUExecutionProvider"])
        self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer)).compile()
        self._truncation = tokenizers.Truncation
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.query("")

    def trust(self, text: str) -> float:
        """A model with a small vocabulary knows one language, and finds any two texts in another alike."""
        if self._tokenizer.get_vocab_size() > _ONE_LANGUAGE_TOKENS:
            return 1.0
        words = _PLAIN_WORD.findall(text[:400])
        unknown = [word for word in words if self._tokenizer.token_to_id(word.lower()) is None]
        if sum(len(word) for word in unknown if max(word) > "\u024f") * 3 > sum(map(len, words)):
            return 0.0
        if len(unknown) <= 0.55 * len(words):
            return 1.0
        # A few unknown words are jargon if they break into long pieces, and nonsense if into letters.
        pieces = self._tokenizer.encode_batch([" ".join(unknown)], padding=None, add_special_tokens=False)[0].ids
        is_jargon = len(words) < 4 and sum(map(len, unknown)) >= 2.3 * len(pieces)
        return 1.0 if is_jargon else _TRUST_IN_STRANGE_WORDS

    def _encode(self, texts: list[str], tokens: int) -> Vectors:
        encodable = [text.encode(errors="replace").decode() for text in texts]
        ids = [
            each.ids
            for each in self._tokenizer.encode_batch(encodable, padding=None, truncation=self._truncation(tokens))
        ]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        batches = []
        for length, alike in groupby((ids[row] for row in order), key=len):
            # A quantized model's vector depends a little on its batch, so only bulk work trades that for speed.
            rows, size = list(alike), max(_BATCH_TOKENS // length, 1) if len(ids) >= _BULK_TEXTS else 1
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        if len(batches) < 16:
            pooled = list(map(self._run, batches))
        else:
            with ThreadPoolExecutor(_THREADS) as pool:
                pooled = list(pool.map(self._run, batches))
        return np.concatenate(pooled)[np.argsort(order)]

    def _run(self, batch: list[list[int]]) -> Vectors:
        ids = np.array(batch, np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run([self._output], {name: feed[name] for name in self._inputs})[0]
        pooled: Vectors = (states.mean(axis=1) if states.ndim == 3 else states).astype(np.float32, copy=False)
        return pooled


class EndpointEmbedder(Embedder):
    is_remote = True

    def __init__(self, chosen: SearchSettings, key: str | None) -> None:
        super().__init__(chosen.endpoint_name or "")
        import httpx2

        url = chosen.endpoint or ""
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._model = chosen.model
        is_local = is_loopback(httpx2.URL(url).host)
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, trust_env=not is_local)
        self._resting_until, self._fault = 0.0, ""

    def _encode(self, texts: list[str], tokens: int) -> Vectors:
        if time.monotonic() < self._resting_until:
            raise Unavailable(self._fault)
        rows: list[list[float]] = []
        try:
            for start in range(0, len(texts), _ENDPOINT_BATCH):
                batch = [redact(text) or " " for text in texts[start : start + _ENDPOINT_BATCH]]
                request = {"model": self._model, "input": batch}
                seconds = 1 if tokens <= QUERY_TOKENS else 15 + 2 * len(batch)
                reply = self._client.post(self._url, json=request, timeout=seconds).raise_for_status()
                rows += [each["embedding"] for each in sorted(reply.json()["data"], key=lambda e: e.get("index", 0))]
            return np.array(rows, np.float32).reshape(len(texts), len(rows[0]))
        except Exception as error:
            self._resting_until = time.monotonic() + _ENDPOINT_REST_SECONDS
            cause = redact(str(error)).partition("\n")[0]
            self._fault = f"The embedding model {self.name} failed: {type(error).__name__}: {cause}"
            raise Unavailable(self._fault) from error


@lru_cache(maxsize=1)
def load(source: ModelFiles | SearchSettings, key: str | None = None) -> Embedder | str:
    """One model for a process, or else why it cannot be loaded. Settings stand for their endpoint."""
    try:
        return OnnxEmbedder(source) if isinstance(source, ModelFiles) else EndpointEmbedder(source, key)
    except Exception as error:
        what = f"The model at {source.weights}" if isinstance(source, ModelFiles) else "The embedding endpoint"
        return f"{what} cannot be loaded: {str(error)[:200]}"


def _unit(rows: Vectors) -> Vectors:
    unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return unit
