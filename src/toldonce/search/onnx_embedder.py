"""Running an ONNX sentence model as its own files say."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from toldonce.search.embedder import MOST_TOKENS, QUERY_TOKENS, UNRELATED, Embedder, Vectors, centre_of
from toldonce.search.models import DEFAULT_MODEL, ModelFiles
from toldonce.store.redact import redact

_THREADS = 2
_ONE_LANGUAGE_TOKENS = 60_000
_TRUST_IN_UNKNOWN_WORDS = 0.5
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_BULK_TEXTS = 512
_BATCH_TOKENS = 256
_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_NUMPY_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
# Each takes the states of a batch's tokens, and their positions from 1.
_POOLING: dict[str, Callable[[Any, Any], Any]] = {
    "cls": lambda states, _: states[:, 0],
    "lasttoken": lambda states, _: states[:, -1],
    "max": lambda states, _: states.max(axis=1),
    "mean": lambda states, _: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states, positions: np.average(states, axis=1, weights=positions),
}


class OnnxEmbedder(Embedder):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files.name)
        if files.recipe.problem:
            raise ValueError(files.recipe.problem)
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
        self._recipe = recipe = files.recipe
        self._inputs = self._session.get_inputs()
        self._output = self._chosen_output()
        self._prompt_tokens = {text: self._count_tokens(text) for text in (recipe.query_prompt, recipe.document_prompt)}
        if files.name != DEFAULT_MODEL:
            centres = {text: centre_of(self._rows(list(UNRELATED), QUERY_TOKENS, text)) for text in self._prompt_tokens}
            self._centre, self._query_centre = centres[recipe.document_prompt], centres[recipe.query_prompt]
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

    def _encode(self, texts: list[str], *, patient: bool) -> Iterator[Vectors]:
        yield self._rows(texts, MOST_TOKENS, self._recipe.document_prompt)

    def _encode_query(self, text: str, tokens: int) -> Vectors:
        return self._rows([text], tokens, self._recipe.query_prompt)

    def _chosen_output(self) -> str:
        outputs: list[str] = [node.name for node in self._session.get_outputs()]
        if _POOLED_OUTPUT in outputs:
            return _POOLED_OUTPUT
        if modules := self._recipe.other_modules:
            raise ValueError(
                f"modules.json asks for a {modules[0]} step. Use an export with the output {_POOLED_OUTPUT}"
            )
        chosen = next((name for name in _TOKEN_OUTPUTS if name in outputs), outputs[0])
        if chosen.endswith("logits"):
            raise ValueError("it gives logits, so it is no embedding model")
        return chosen

    def _count_tokens(self, prompt: str) -> int:
        """Return how many tokens come before the text that follows the prompt."""
        if not prompt:
            return 0
        marked, bare = (
            self._tokenizer.encode_batch([prompt], padding=None, add_special_tokens=special)[0].ids
            for special in (True, False)
        )
        return len(marked) - (marked[-1:] != bare[-1:])

    def _rows(self, texts: list[str], tokens: int, prompt: str) -> Vectors:
        encodable = [(prompt + text).encode(errors="replace").decode() for text in texts]
        tokens += self._prompt_tokens[prompt]
        truncation = self._truncation(min(tokens, self._recipe.most_tokens or tokens))
        encodings = self._tokenizer.encode_batch(encodable, padding=None, truncation=truncation)
        ids = [encoding.ids or [0] for encoding in encodings]  # some tokenizers add no token of their own
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        batches = []
        for length, same_length in groupby((ids[row] for row in order), key=len):
            # A quantized model's vector depends a little on its batch, so only bulk work trades that for speed.
            size = max(_BATCH_TOKENS // length, 1) if len(ids) >= _BULK_TEXTS else 1
            rows = list(same_length)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        run = partial(self._run, skipped=0 if self._recipe.pools_prompt else self._prompt_tokens[prompt])
        if len(batches) < 16:
            pooled = list(map(run, batches))
        else:
            with ThreadPoolExecutor(_THREADS) as pool:
                pooled = list(pool.map(run, batches))
        return np.concatenate(pooled)[np.argsort(order)]

    def _run(self, batch: list[list[int]], skipped: int) -> Vectors:
        """Return a row for each of the texts, which have one length. Pooling leaves out the first `skipped` tokens."""
        ids = np.array(batch, np.int64)
        states = self._session.run([self._output], {node.name: _input_for(node, ids) for node in self._inputs})[0]
        pooled: Vectors = states.astype(np.float32, copy=False)
        if pooled.ndim == 3:
            first = min(skipped, pooled.shape[1] - 1)
            positions = np.arange(first, pooled.shape[1], dtype=np.float32) + 1
            pooled = np.hstack([_POOLING[mode](pooled[:, first:], positions) for mode in self._recipe.pooling])
        return pooled


@lru_cache(maxsize=1)
def load(files: ModelFiles) -> Embedder | str:
    """Return the process's one local model, or why it cannot be loaded."""
    try:
        return OnnxEmbedder(files)
    except Exception as error:
        return f"The model at {files.weights} cannot be loaded: {redact(str(error))[:300].rstrip('.')}."


def _input_for(node: Any, ids: Any) -> Any:
    """Return the value of one of the graph's inputs, for texts without padding."""
    dtype = _NUMPY_TYPES.get(node.type) or node.type.removeprefix("tensor(").removesuffix(")")
    if node.name == "input_ids":
        return ids.astype(dtype, copy=False)
    if node.name == "attention_mask":
        return np.ones(ids.shape, dtype)
    if node.name == "token_type_ids":
        return np.zeros(ids.shape, dtype)
    if node.name == "position_ids":
        return np.tile(np.arange(ids.shape[1], dtype=dtype), (len(ids), 1))
    if node.name.startswith("past_key_values"):  # a decoder's cache, with no earlier tokens
        return np.zeros([len(ids), *(size if isinstance(size, int) else 0 for size in node.shape[1:])], dtype)
    raise ValueError(f"its graph needs the input {node.name}, which toldonce cannot give")
