"""What the clients' ways of loading rules share. A file that cannot be read counts as one that was not loaded."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toldonce.clients.config.jsonc import JsonText
from toldonce.model.events import Session
from toldonce.store.checkout import find_checkout
from toldonce.text.display import comma_separated
from toldonce.text.globs import matching_glob

MOST_FILES = 200
MOST_BYTES = 300_000  # of a file, and of all that are compared at once
_MOST_FOLDERS = 200
# Compiled at first use, which spares most hooks the time.
_CODE_OR_COMMENT = r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)"
_IMPORT = r"(?<!\S)@((?:\\ |[^\s#])+)"
_FRONT_MATTER = r"(?ms)\A---[ \t]*\n(.*?)^---"


class RulesFile(NamedTuple):
    path: Path
    text: str  # as far as the client loads it


class Loading:
    """A client's way of loading rules. `folder` is where it was started."""

    rereads = False  # it reads the files of the start again at each prompt
    read_bytes = 40_000  # of the longest file that its tool for reading passes on whole

    def __init__(self, session: Session, folder: Path) -> None:
        self.session = session
        self.folder = folder

    def at_start(self) -> list[RulesFile]:
        """Return what a new context is given."""
        raise NotImplementedError

    def at_read(self, path: Path) -> list[RulesFile]:
        """Return what is added when the agent reads a file with its own tool for that."""
        return []

    def transcript(self) -> str | None:
        """Return the transcript, if it records what a context was given."""
        return None

    def recorded(self, lines: bytes) -> list[str] | None:
        """Return the texts that these lines of it show the newest context was given, or None if they do not tell."""
        return None

    def is_recorded(self, path: Path) -> bool:
        """Return whether the transcript would show this file of the start."""
        return True


def read(path: Path, most_bytes: int = MOST_BYTES) -> RulesFile | None:
    try:
        if not path.is_file():  # a pipe would block the hook
            return None
        with path.open("rb") as file:
            data = file.read(max(0, min(most_bytes, MOST_BYTES)))
    except (OSError, ValueError):
        return None
    return RulesFile(path, data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))


def existing(paths: Iterable[Path]) -> list[RulesFile]:
    return list(islice(filter(None, map(read, paths)), MOST_FILES))


def below(folder: Path, suffix: str) -> Iterator[Path]:
    """Yield the files of a folder of rules, through links, which may run in a circle."""
    for parent, _, names in islice(os.walk(folder, followlinks=True), _MOST_FOLDERS):
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(suffix))


def down_to(top: Path, folder: Path) -> list[Path]:
    """Return the folders from `top` down to `folder`, or none if it lies elsewhere."""
    return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(top)]


def repository_root(folder: Path) -> Path:
    checkout = find_checkout(str(folder))
    return Path(checkout.root) if checkout else folder


def with_imports(files: list[RulesFile], hops: int, is_allowed: Callable[[Path], bool]) -> list[RulesFile]:
    """Return the files, and those that they name as `@path` outside code."""
    found = {os.path.realpath(file.path): file for file in files}
    for _ in range(hops):
        named = (path for file in files for path in _imports(file) if str(path) not in found and is_allowed(path))
        files = existing(dict.fromkeys(named))[: max(0, MOST_FILES - len(found))]
        found |= {str(file.path): file for file in files}
    return list(found.values())


def header(file: RulesFile, key: str) -> list[str]:
    """Return the items under a key of the front matter. The YAML library would take longer to load than a hook has."""
    front = re.match(_FRONT_MATTER, file.text)
    value = front and re.search(rf"(?m)^{key} *:(.*(?:\n[ \t-].*)*)", front[1])
    lines = re.sub(r"(?s)^\s*\[(.*)\]\s*$", r"\1", re.sub(r"\s#.*", "", value[1])).split("\n") if value else []
    items = (item.strip("\"' ") for line in lines for item in comma_separated(line.strip().removeprefix("- ")))
    return list(filter(None, items))


def covers(globs: list[str], root: Path, path: Path) -> bool:
    return path.is_relative_to(root) and matching_glob(globs, path.relative_to(root).as_posix()) is not None


def json_settings(*paths: Path) -> list[Any]:
    """Return the settings in each of the files that can be parsed."""
    found = []
    for file in existing(paths):
        try:
            found.append(JsonText(file.text, trailing_commas=True).value)
        except (json.JSONDecodeError, RecursionError):
            continue
    return found


def setting(layers: list[Any], *keys: str) -> list[Any]:
    """Return the values that the layers of settings have under these keys, in their order."""
    for key in keys:
        layers = [layer[key] for layer in layers if isinstance(layer, dict) and key in layer]
    return layers


def texts_in(values: list[Any]) -> list[str]:
    """Return the texts among values that are each a text or a list of them."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, str) and item and "\0" not in item]


def _imports(file: RulesFile) -> Iterator[Path]:
    names = re.findall(_IMPORT, re.sub(_CODE_OR_COMMENT, " ", file.text)) if "@" in file.text else []
    folder = os.path.dirname(os.path.realpath(file.path))
    for name in texts_in(names[:MOST_FILES]):
        yield Path(os.path.realpath(os.path.join(folder, os.path.expanduser(name.replace("\\ ", " ")))))
