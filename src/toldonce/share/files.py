"""Reading and writing the files that a user names."""

from pathlib import Path

from toldonce.errors import BadInput, TooLarge
from toldonce.home import write_whole


def read_bounded(path: Path, most: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise BadInput(f"The {what} {path} cannot be read: {error.strerror}.") from None
    if len(data) > most:
        raise TooLarge(f"{path} is too large for a {what}: the limit is {most:,} bytes.")
    return data


def write_for_others(path: Path, data: bytes) -> None:
    """With ordinary permissions, since the file is meant to be passed on."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise BadInput(f"{path} is a folder, a link or a device. Give the name of a plain file.")
    try:
        write_whole(path, data, 0o666)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
