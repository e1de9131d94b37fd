"""Vectors as they are stored: int8 rows to score with, and sketches, their signs, to find candidates among many."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toldonce.search.embedder import Vectors

# Past this many rows, a first look at a third of the bits picks the rows that get a full one.
_MOST_ROWS_SCANNED_WHOLE = 25_000
_ROWS_KEPT = 6_000
_PAIRS_AN_ENTRY = 5
_CELLS_AT_ONCE = 8_000_000


def pack(vectors: Vectors, cues: int = 0) -> tuple[bytes, bytes]:
    """Return the int8 rows and their sketch. The last `cues` rows are sketched as their mean, which ranking uses."""
    sketched = np.vstack([vectors[:-cues], vectors[-cues:].mean(axis=0)]) if cues else vectors
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return np.rint(vectors * (127 / peaks)).astype(np.int8).tobytes(), _signs(sketched).tobytes()


def unpack(rows: bytes, width: int) -> Vectors:
    vectors = np.frombuffer(rows, np.int8).reshape(-1, width).astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-9)[:, None]
    return vectors


def cosines(packed: Sequence[bytes], query: Vectors) -> list[list[float]]:
    """Return the cosines of each entry's rows to the query."""
    flat = (unpack(b"".join(packed), len(query)) @ query).tolist()
    by_entry, start = [], 0
    for rows in packed:
        end = start + len(rows) // len(query)
        by_entry.append(flat[start:end])
        start = end
    return by_entry


class Sketches(NamedTuple):
    """The sketches of one partition, in memory. Some may be of entries that are gone."""

    stamp: int
    entries: int
    numbers: NDArray[np.uint32]  # each row's entry
    front: NDArray[np.uint64]  # the first third of the bits, a line for each 64, so that a scan of all is contiguous
    rest: NDArray[np.uint64]  # the others, a line for each row, so that picking a few rows reads little

    @classmethod
    def empty(cls, width: int) -> "Sketches":
        words = -(-width // 64)
        split = -(-words // 3)
        front, rest = np.zeros((split, 0), np.uint64), np.zeros((0, words - split), np.uint64)
        return cls(0, 0, np.zeros(0, np.uint32), front, rest)

    def extended(self, stamp: int, numbers: Sequence[int], sketches: Sequence[bytes]) -> "Sketches":
        split, words = len(self.front), len(self.front) + self.rest.shape[1]
        bits = np.frombuffer(b"".join(sketches), np.uint64).reshape(-1, words)
        owners = np.repeat(np.array(numbers, np.uint32), np.fromiter(map(len, sketches), np.int64) // (words * 8))
        return Sketches(
            stamp,
            self.entries + len(numbers),
            np.concatenate([self.numbers, owners]),
            np.ascontiguousarray(np.concatenate([self.front, bits[:, :split].T], axis=1)),
            np.concatenate([self.rest, bits[:, split:]]),
        )


def nearest(partitions: Sequence[Sketches], query: Vectors, most: int, *, quickly: bool) -> list[int]:
    """Return the numbers of the entries with a row nearest to the query by Hamming distance."""
    total = sum(len(sketches.numbers) for sketches in partitions)
    if total <= most:
        return list(dict.fromkeys(number for sketches in partitions for number in sketches.numbers.tolist()))
    first, others = np.split(_signs(query[None])[0], [len(partitions[0].front)])
    distances = [_distances(sketches.front, first) for sketches in partitions]
    owners = [sketches.numbers for sketches in partitions]
    rests = [sketches.rest for sketches in partitions]
    if quickly and total > _MOST_ROWS_SCANNED_WHOLE:
        cut = _quantile(np.concatenate([by_front[::61] for by_front in distances]), _ROWS_KEPT / total)
        for at, sketches in enumerate(partitions):
            kept = np.flatnonzero(distances[at] <= cut)
            distances[at] = distances[at][kept]
            owners[at] = sketches.numbers[kept]
            rests[at] = sketches.rest.take(kept, 0)
    distances = [by_front + _distances(rest.T, others) for by_front, rest in zip(distances, rests, strict=True)]
    distance, owner = np.concatenate(distances), np.concatenate(owners)
    # One long document may own all the nearest rows, so more rows are taken than entries are wanted.
    near = np.flatnonzero(distance <= _quantile(distance, most * 16 / len(distance)))
    order = near[np.argsort(distance[near], kind="stable")[: most * 16]]
    return list(dict.fromkeys(owner[order].tolist()))[:most]


def close_pairs(vectors: Vectors, rows: int, at_least: float) -> Iterator[tuple[int, int, float]]:
    """Yield two positions and their cosine: for each of the first `rows`, its few nearest among the rows after it."""
    step = max(_CELLS_AT_ONCE // max(len(vectors), 1), 1)
    for start in range(0, rows, step):
        block = vectors[start : min(start + step, rows)] @ vectors[start:].T
        for offset, line in enumerate(block):
            close = np.flatnonzero(line[offset + 1 :] >= at_least) + offset + 1
            if len(close) > _PAIRS_AN_ENTRY:
                close = close[np.argpartition(-line[close], _PAIRS_AN_ENTRY)[:_PAIRS_AN_ENTRY]]
            yield from ((start + offset, start + int(other), min(float(line[other]), 1.0)) for other in close)


def _signs(vectors: Vectors) -> NDArray[np.uint64]:
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), np.bool_)
    padded[:, : vectors.shape[1]] = vectors > 0
    return np.packbits(padded, axis=1).view(np.uint64)


def _distances(bits: NDArray[np.uint64], signs: NDArray[np.uint64]) -> NDArray[np.uint16]:
    distances = np.zeros(bits.shape[1], np.uint16)
    for line, sign in zip(bits, signs, strict=True):
        distances += np.bitwise_count(line ^ sign)
    return distances


def _quantile(distances: NDArray[np.uint16], share: float) -> int:
    return int(np.searchsorted(np.bincount(distances).cumsum(), share * len(distances)))
