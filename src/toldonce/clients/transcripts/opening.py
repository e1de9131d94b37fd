"""Opening a transcript, which its client may have compressed with Zstandard."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, cast

from toldonce.errors import BadInput

COMPRESSED = ".jsonl.zst"


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    if not path.name.endswith(COMPRESSED):
        with path.open("rb") as file:
            yield file
        return
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        with zstd.open(path) as unpacked:
            yield cast(IO[bytes], unpacked)
    except (zstd.ZstdError, EOFError) as error:
        raise BadInput(f"{path} cannot be unpacked: {error}.") from None


@contextmanager
def opened_text(path: Path, errors: str = "replace") -> Iterator[IO[str]]:
    with opened(path) as file, TextIOWrapper(file, encoding="utf-8-sig", errors=errors) as text:
        yield text
