"""Reading and writing the files that a user names. Every failure is a `BadInput` that names the file."""

import os
from functools import partial
from itertools import islice
from pathlib import Path

from toldonce.errors import BadInput, TooLarge
from toldonce.home import write_whole

_PIECE_BYTES = 1024 * 1024


def read_bounded(path: Path, most_bytes: int) -> bytes:
    """Return the file's bytes, or raise `TooLarge` if there are more than that."""
    too_large = TooLarge(f"{path} is too large: the limit is {most_bytes:,} bytes.")
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > most_bytes:
                raise too_large
            # In pieces: a pipe has no size, and one large read would reserve the whole limit.
            data = b"".join(islice(iter(partial(file.read, _PIECE_BYTES), b""), most_bytes // _PIECE_BYTES + 1))
    except FileNotFoundError:
        raise BadInput(f"{path} does not exist.") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > most_bytes:
        raise too_large
    return data


def write_for_others(path: Path, data: bytes) -> None:
    """Write a file atomically and with ordinary permissions, as it is meant to be passed on."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise BadInput(f"{path} is a folder, a link or a device. Give the name of a plain file.")
    try:
        write_whole(path, data, 0o666)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
