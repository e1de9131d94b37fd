"""Vectors from an OpenAI-compatible endpoint, which may be slow, limited, down, or serve another model than before."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

import numpy as np

from toldonce.errors import Unavailable
from toldonce.net.model_client import RETRY_PAUSES, CallLimits, ErrorStatus, ModelClient
from toldonce.search.embedder import UNRELATED, Embedder, Vectors, centre_of, unit
from toldonce.search.models import SearchSettings
from toldonce.store.redact import redact

Result = TypeVar("Result")

BACKOFF_SECONDS = 30
PROBE_SECONDS = 60  # after so long, the endpoint is asked again which model it serves
_BATCH = 64
_REQUEST_SECONDS = 120  # a server may first have to load the model
_REPLY_BYTES = 32 * 1024 * 1024
_FINGERPRINT_BITS = 64
_MOST_DIFFERING_BITS = 14  # rounding flips a few, and another model about half


class _Probe(NamedTuple):
    """What the vectors of fixed texts tell about the model."""

    width: int
    fingerprint: int
    centre: Vectors | float
    at: float

    @property
    def tag(self) -> str:
        return f" #{self.width}-{self.fingerprint:016x}"

    def fits(self, tag: str) -> bool:
        match = re.fullmatch(rf" #{self.width}-([0-9a-f]{{16}})", tag)
        return bool(match and (int(match[1], 16) ^ self.fingerprint).bit_count() <= _MOST_DIFFERING_BITS)


class Endpoint:
    """A patient call waits for a busy server. Others do not, and after a failure they leave it alone for a while."""

    def __init__(self, chosen: SearchSettings, key: str | None, query_seconds: float) -> None:
        self._name = chosen.endpoint_name or ""
        self._title = redact(f"The embedding model {self._name}")
        self._client = ModelClient((chosen.endpoint or "").rstrip("/").removesuffix("/embeddings"), self._title, key)
        self._model = chosen.model
        self._query_seconds = query_seconds
        self._batch = _BATCH
        self._probe: _Probe | None = None
        self._embedder: _EndpointEmbedder | None = None
        self._overdue: Future[Any] | None = None
        self._failure, self._retry_at, self._was_patient = "", 0.0, False

    def embedder(self, stored_name: str | None) -> Embedder:
        """Return the model that is served now, under `stored_name` if it is the one that made the stored vectors."""
        stored_tag = stored_name[len(self._name) :] if stored_name and stored_name.startswith(self._name) else ""
        try:
            probe = self._probe or self.in_time(self.probe)
        except Unavailable as error:
            # No vector is dropped because the server is down.
            return _Unreachable(self._name + stored_tag, str(error))
        if time.monotonic() > probe.at + PROBE_SECONDS:
            self._probe = probe._replace(at=time.monotonic())
            _in_background(self.probe)
        known = self._embedder
        tags = (stored_tag, known.name[len(self._name) :] if known else "", probe.tag)
        name = self._name + next(filter(probe.fits, tags))
        if known is None or known.name != name:
            known = self._embedder = _EndpointEmbedder(name, self, probe)
        return known

    def probe(self, *, patient: bool = False) -> _Probe:
        """Find out which model is served, however long it takes to load."""
        vectors = unit(np.concatenate(list(self.vectors(list(UNRELATED), None, patient=patient))))
        # Signs of a fixed projection. A difference of two vectors leaves out what all of a model's have in common.
        planes = np.random.RandomState(0).standard_normal((_FINGERPRINT_BITS, vectors.shape[1]))
        signs = np.packbits(planes @ (vectors[::2].sum(axis=0) - vectors[1::2].sum(axis=0)) > 0)
        probe = _Probe(vectors.shape[1], int.from_bytes(signs.tobytes()), centre_of(vectors), time.monotonic())
        self._probe = probe
        return probe

    def in_time(self, call: Callable[[], Result]) -> Result:
        """Wait for the call as long as a query may. It then runs on: Ollama stops loading if its client hangs up."""
        if self._overdue is None or self._overdue.done():
            future = _in_background(call)
            try:
                return future.result(self._query_seconds)
            except TimeoutError:
                self._overdue = future
        raise Unavailable(f"{self._title} has not answered within {self._query_seconds} s.")

    def vectors(self, texts: list[str], width: int | None, *, patient: bool) -> Iterator[Vectors]:
        """Yield the texts' rows in order, those of each request as they come."""
        if time.monotonic() < self._retry_at and (self._was_patient or not patient):
            raise Unavailable(self._failure)
        waiting = [redact(text).strip() or "-" for text in texts]
        while waiting:
            try:
                rows = self._first_rows(waiting, patient)
            except Unavailable as error:
                self._failure = error.explained() if isinstance(error, ErrorStatus) else redact(str(error))
                self._retry_at, self._was_patient = time.monotonic() + BACKOFF_SECONDS, patient
                raise Unavailable(self._failure) from None
            if rows.shape[1] != (width := width or rows.shape[1]):
                self._probe = None
                raise Unavailable(f"{self._title} is now another model.")
            self._retry_at = 0.0
            del waiting[: len(rows)]
            yield rows

    def _first_rows(self, texts: list[str], patient: bool) -> Vectors:
        """Return the rows of as many texts as the server takes at once. One that it refuses alone is shortened."""
        batch, is_shortened, was_halved = texts[: self._batch], False, False
        while True:
            try:
                rows = self._request(batch, patient)
            except ErrorStatus as error:
                if not error.may_be_too_large or (len(batch) == 1 and len(batch[0]) == 1):
                    raise
                is_shortened, was_halved = len(batch) == 1, True
                batch = [batch[0][: len(batch[0]) // 2]] if is_shortened else batch[: len(batch) // 2]
            else:
                if was_halved:  # if one text was the cause, the size of the batch was not
                    self._batch = _BATCH if is_shortened else len(batch)
                return rows

    def _request(self, texts: list[str], patient: bool) -> Vectors:
        limits = CallLimits(_REQUEST_SECONDS + 2 * len(texts), _REPLY_BYTES, len(RETRY_PAUSES) if patient else 0)
        reply = self._client.call("/embeddings", {"model": self._model, "input": texts}, limits)
        try:
            in_order = sorted(reply["data"], key=lambda row: row.get("index", 0))
            rows = np.array([row["embedding"] for row in in_order], np.float32)
            if rows.ndim == 2 and len(rows) == len(texts) and rows.size and np.isfinite(rows).all():
                return rows
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        raise Unavailable(f"{self._title} did not answer with a vector for each text.")


class _EndpointEmbedder(Embedder):
    is_remote = True

    def __init__(self, name: str, endpoint: Endpoint, probe: _Probe) -> None:
        super().__init__(name, probe.centre)
        self._endpoint = endpoint
        self._width = probe.width

    def _encode(self, texts: list[str], *, patient: bool) -> Iterator[Vectors]:
        return self._endpoint.vectors(texts, self._width, patient=patient)

    def _encode_query(self, text: str, tokens: int) -> Vectors:
        return self._endpoint.in_time(lambda: next(self._encode([text], patient=False)))


class _Unreachable(Embedder):
    is_remote = True

    def __init__(self, name: str, failure: str) -> None:
        super().__init__(name)
        self._failure = failure

    def _encode(self, texts: list[str], *, patient: bool) -> Iterator[Vectors]:
        raise Unavailable(self._failure)

    def _encode_query(self, text: str, tokens: int) -> Vectors:
        raise Unavailable(self._failure)


def _in_background(call: Callable[[], Result]) -> Future[Result]:
    """Run the call on a thread that, unlike a pool's, does not keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="toldonce-embedding", daemon=True).start()
    return future
