"""Texts as unit vectors: what a local model and an endpoint have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Key = TypeVar("Key")

MOST_TOKENS = 192
QUERY_TOKENS = 64  # the model's time grows with each token, and a hook waits for it
_CHARACTERS_A_TOKEN = 8
UNRELATED = (
    "rename the helper and update its callers", "the soup needs more salt", "Why is the deploy so slow?",
    "a train leaves at noon", "SELECT count(*) FROM orders", "Never commit generated files.", "她喜欢在河边散步",
    "center the logo on small screens", "invoices are due after thirty days", "segmentation fault (core dumped)",
    "завтра обещают снег", "who won the match last night", "We chose a queue because retries were lost.",
    "write the release notes", "birds migrate in autumn", "thanks, looks good",
)  # fmt: skip


class Embedder(ABC):
    """Turns texts into vectors, from any thread. Its methods raise `Unavailable` when an endpoint fails."""

    is_remote = False

    def __init__(self, name: str, centre: Vectors | float = 0.0) -> None:
        self.name = name  # vectors compare only under one name
        self._centre = self._query_centre = centre
        self._cached_query = lru_cache(maxsize=256)(self._embed_query)
        self._background = ThreadPoolExecutor(1)
        self._prepared: dict[tuple[str, int], Future[Vectors]] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a unit row for each text, of which about the first 150 words count."""
        if not texts:
            return np.zeros((0, len(self.query(""))), np.float32)
        return next(self.embed_groups({0: texts}))[0]

    def embed_groups(
        self, groups: Mapping[Key, Sequence[str]], *, patient: bool = True
    ) -> Iterator[dict[Key, Vectors]]:
        """Yield the rows of some groups as soon as they are whole. Store them then: an endpoint may fail later.

        Unless `patient`, a busy endpoint is not waited for.
        """
        rows: dict[str, int] = {}
        waiting = {
            key: [rows.setdefault(text[: MOST_TOKENS * _CHARACTERS_A_TOKEN], len(rows)) for text in texts]
            for key, texts in groups.items()
        }
        done: Vectors | None = None
        for batch in self._encode(list(rows), patient=patient) if rows else ():
            centred = unit(unit(batch) - self._centre)
            done = centred if done is None else np.concatenate([done, centred])
            if whole := [key for key, own in waiting.items() if max(own, default=0) < len(done)]:
                yield {key: done[waiting.pop(key)] for key in whole}

    def query(self, text: str, tokens: int = QUERY_TOKENS) -> Vectors:
        """Return one read-only vector, quickly. Recent ones are cached, so one prompt is embedded once."""
        key = _query_key(text, tokens)
        if (prepared := self._prepared.pop(key, None)) and not prepared.cancel():
            wait([prepared])
        return self._cached_query(*key)

    def prepare(self, *texts: str) -> None:
        """Embed queries in the background, ahead of their use. The model runs without the interpreter's lock."""
        keys = dict.fromkeys(_query_key(text, QUERY_TOKENS) for text in texts)
        self._prepared = {key: self._background.submit(self._cached_query, *key) for key in keys}

    def trust(self, text: str) -> float:
        """Return how far cosines to the text mean anything, from 0 to 1."""
        return 1.0

    @abstractmethod
    def _encode(self, texts: list[str], *, patient: bool) -> Iterator[Vectors]:
        """Yield the texts' rows in order, in one batch or several."""

    @abstractmethod
    def _encode_query(self, text: str, tokens: int) -> Vectors:
        """Return one row."""

    def _embed_query(self, text: str, tokens: int) -> Vectors:
        vector: Vectors = unit(unit(self._encode_query(text, tokens)) - self._query_centre)[0]
        vector.flags.writeable = False
        return vector


def _query_key(text: str, tokens: int) -> tuple[str, int]:
    return text[: tokens * _CHARACTERS_A_TOKEN], tokens


def centre_of(unrelated: Vectors) -> Vectors | float:
    """Return the shift that gives unrelated texts a cosine near 0, from the rows of `UNRELATED`.

    Some models put them at 0.7, and one set of thresholds must serve all models.
    """
    centre: Vectors = unit(unrelated).mean(axis=0)
    return centre if centre @ centre > 0.25 else 0.0


def unit(rows: Vectors) -> Vectors:
    scaled: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return scaled
