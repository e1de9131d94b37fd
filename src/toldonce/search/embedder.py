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
from toldonce.net.model_client import CallLimits, ModelClient
from toldonce.search.models import DEFAULT_MODEL, ModelFiles, SearchSettings
from toldonce.store.redact import redact

Vectors = NDArray[np.float32]

MOST_TOKENS = 192
QUERY_TOKENS = 64  # the model's time grows with each token, and a hook waits for it
_CHARACTERS_A_TOKEN = 8
_THREADS = 2
_ONE_LANGUAGE_TOKENS = 60_000
_TRUST_IN_UNKNOWN_WORDS = 0.5
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_BULK_TEXTS = 512
_BATCH_TOKENS = 256
_ENDPOINT_BATCH = 64
_ENDPOINT_QUERY_SECONDS = 1
_ENDPOINT_REPLY_BYTES = 32 * 1024 * 1024
_ENDPOINT_BACKOFF_SECONDS = 30
_UNRELATED = (
    "rename the helper and update its callers", "the soup needs more salt", "Why is the deploy so slow?",
    "a train leaves at noon", "SELECT count(*) FROM orders", "Never commit generated files.", "她喜欢在河边散步",
    "center the logo on small screens", "invoices are due after thirty days", "segmentation fault (core dumped)",
    "завтра обещают снег", "who won the match last night", "We chose a queue because retries were lost.",
    "write the release notes", "birds migrate in autumn", "thanks, looks good",
)  # fmt: skip


class Embedder(ABC):
    """Turns texts into vectors, from any thread. `embed` and `query` raise `Unavailable` when an endpoint fails."""

    is_remote = False

    def __init__(self, name: str) -> None:
        self.name = name  # vectors compare only under one name
        self._centre: Vectors | float | None = 0.0 if name == DEFAULT_MODEL else None
        self._cached_query = lru_cache(maxsize=256)(self._embed_query)
        self._background = ThreadPoolExecutor(1)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a unit row for each text, of which about the first 150 words count."""
        rows: dict[str, int] = {}
        order = [rows.setdefault(text[: MOST_TOKENS * _CHARACTERS_A_TOKEN], len(rows)) for text in texts]
        if not rows:
            return np.zeros((0, len(self.query(""))), np.float32)
        return self._centred(list(rows), MOST_TOKENS)[order]

    def query(self, text: str, tokens: int = QUERY_TOKENS) -> Vectors:
        """Return one read-only vector, quickly. Recent ones are cached, so one prompt is embedded once."""
        return self._cached_query(text[: tokens * _CHARACTERS_A_TOKEN], tokens)

    def prepare(self, text: str) -> None:
        """Embed a query in the background, ahead of its use. The model runs without the interpreter's lock."""
        self._background.submit(self.query, text)

    def trust(self, text: str) -> float:
        """Return how far cosines to the text mean anything, from 0 to 1."""
        return 1.0

    @abstractmethod
    def _encode(self, texts: list[str], tokens: int) -> Vectors: ...

    def _embed_query(self, text: str, tokens: int) -> Vectors:
        vector: Vectors = self._centred([text], tokens)[0]
        vector.flags.writeable = False
        return vector

    def _centred(self, texts: list[str], tokens: int) -> Vectors:
        """Return unit vectors, shifted so that unrelated texts have a cosine near 0.

        Some models put them at 0.7, and one set of thresholds must serve all models.
        """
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
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.query("")

    def trust(self, text: str) -> float:
        """Distrust unknown words: a small vocabulary knows one language, and finds any two texts in another alike."""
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
        return 1.0 if is_jargon else _TRUST_IN_UNKNOWN_WORDS

    def _encode(self, texts: list[str], tokens: int) -> Vectors:
        encodable = [text.encode(errors="replace").decode() for text in texts]
        encodings = self._tokenizer.encode_batch(encodable, padding=None, truncation=self._truncation(tokens))
        ids = [encoding.ids for encoding in encodings]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        batches = []
        for length, same_length in groupby((ids[row] for row in order), key=len):
            # A quantized model's vector depends a little on its batch, so only bulk work trades that for speed.
            size = max(_BATCH_TOKENS // length, 1) if len(ids) >= _BULK_TEXTS else 1
            rows = list(same_length)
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
    """Never retries, since a hook may be waiting. After a failure it leaves the endpoint alone for a while."""

    is_remote = True

    def __init__(self, chosen: SearchSettings, key: str | None) -> None:
        super().__init__(chosen.endpoint_name or "")
        url = (chosen.endpoint or "").rstrip("/").removesuffix("/embeddings")
        self._client = ModelClient(url, f"The embedding model {self.name}", key)
        self._model = chosen.model
        self._failure = ""
        self._retry_at = 0.0

    def _encode(self, texts: list[str], tokens: int) -> Vectors:
        if time.monotonic() < self._retry_at:
            raise Unavailable(self._failure)
        batches = [texts[start : start + _ENDPOINT_BATCH] for start in range(0, len(texts), _ENDPOINT_BATCH)]
        try:
            rows = [row for batch in batches for row in self._request(batch, is_query=tokens <= QUERY_TOKENS)]
            return np.array(rows, np.float32).reshape(len(texts), len(rows[0]))
        except Unavailable as error:
            self._failure = redact(str(error))
        except (LookupError, TypeError, ValueError, AttributeError):
            self._failure = redact(f"The embedding model {self.name} did not answer with a vector for each text.")
        self._retry_at = time.monotonic() + _ENDPOINT_BACKOFF_SECONDS
        raise Unavailable(self._failure)

    def _request(self, texts: list[str], *, is_query: bool) -> list[list[float]]:
        seconds = _ENDPOINT_QUERY_SECONDS if is_query else 15 + 2 * len(texts)
        body = {"model": self._model, "input": [redact(text) or " " for text in texts]}
        rows = self._client.call("/embeddings", body, CallLimits(seconds, _ENDPOINT_REPLY_BYTES))["data"]
        return [row["embedding"] for row in sorted(rows, key=lambda row: row.get("index", 0))]


@lru_cache(maxsize=1)
def load(source: ModelFiles | SearchSettings, key: str | None = None) -> Embedder | str:
    """Return the process's one embedder, from local files or the settings' endpoint, or why it cannot be loaded."""
    try:
        return OnnxEmbedder(source) if isinstance(source, ModelFiles) else EndpointEmbedder(source, key)
    except Exception as error:
        what = f"The model at {source.weights}" if isinstance(source, ModelFiles) else "The embedding endpoint"
        return f"{what} cannot be loaded: {redact(str(error))[:200]}"


def _unit(rows: Vectors) -> Vectors:
    unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return unit
