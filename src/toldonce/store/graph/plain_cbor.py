"""Reading CBOR that holds only plain data. The newest cbor2 for Intel Macs cannot be told to refuse the rest."""

from typing import Any

import cbor2

from toldonce import limits

_BYTES, _TEXT, _LIST, _MAP, _TAG = range(2, 7)
_NO_LENGTH, _BREAK = 31, 0xFF


def load_plain(data: bytes) -> tuple[Any, int]:
    """Return the first item, and where it ends. Raises `ValueError` with the cause."""
    try:
        end = _end_of(data, 0, limits.NESTING + 8)
        return cbor2.loads(data[:end]), end
    except IndexError:
        raise ValueError("it ends too early") from None
    except cbor2.CBORError as error:
        raise ValueError(str(error)) from None


def _end_of(data: bytes, at: int, depth: int) -> int:
    kind, size = divmod(data[at], 32)
    at += 1
    is_open = size == _NO_LENGTH
    if 24 <= size < 28:
        start, at = at, at + (1 << size - 24)
        size = int.from_bytes(data[start:at])
    if kind == _TAG:  # those for shared values would let a few bytes stand for gigabytes
        raise ValueError("it holds a CBOR tag")
    if not _BYTES <= kind <= _MAP:
        return at
    if kind < _LIST and not is_open:
        return at + size
    if not depth:
        raise ValueError("its nesting is past the greatest depth")
    keys, count = set(), 0
    while data[at] != _BREAK if is_open else count < size:
        if kind == _MAP:
            start, at = at, _end_of(data, at, depth - 1)
            if data[start] >> 5 != _TEXT or data[start:at] in keys:
                raise ValueError("a key of a map is no text, or is there twice")
            keys.add(data[start:at])
        at, count = _end_of(data, at, depth - 1), count + 1
    return at + is_open
