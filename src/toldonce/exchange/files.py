"""Reading the files that are imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toldonce.errors import BadInput, TooLarge

MOST_BYTES = 512 * 1024 * 1024  # of one import, unpacked


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    try:
        if not path.is_file():
            raise BadInput(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        if (size := path.stat().st_size) > most:
            raise TooLarge(f"{path} has {size:,} bytes, and the limit is {most:,}.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None


def decoded(data: bytes, file: str) -> str:
    """With any line ending as a line feed."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{file}: this is not UTF-8 text, as it holds zero bytes. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def source_name(path: Path, root: Path | None) -> str:
    """How entries remember a file: by its place in the project, so that every checkout agrees."""
    path = path.parent.resolve() / path.name
    if root and path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    home = Path.home().resolve()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else path.as_posix()


@contextmanager
def located(place: str) -> Iterator[None]:
    """Makes a refusal name the file and line."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{place}: {error}") from None
