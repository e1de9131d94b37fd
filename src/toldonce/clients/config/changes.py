"""A change to one config file: planned first, so that a fault in any file stops all, then made in one swap."""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toldonce.clients.config import json_config, toml_config
from toldonce.clients.config.entries import Misshapen
from toldonce.clients.config.install_state import ConfigState
from toldonce.clients.description import Config, Plugin
from toldonce.errors import BadInput, Conflict, TooLarge, Unavailable
from toldonce.home import write_whole

CONFIG_BYTES = 64 * 1024 * 1024
_BOM = "\ufeff"
_ATTEMPTS = 5


@dataclass
class Change:
    """A text is None where the file does not exist."""

    config: Config
    record: ConfigState
    adds: bool
    before: str | None = None
    after: str | None = None

    def __post_init__(self) -> None:
        self._plan()

    @property
    def is_needed(self) -> bool:
        return self.after != self.before

    def require_writable(self) -> None:
        target = self.config.path.resolve()
        folder = next(each for each in target.parents if each.exists())
        is_open = folder.is_dir() and os.access(folder, os.W_OK) and (self.before is None or os.access(target, os.W_OK))
        if self.is_needed and not is_open:
            raise BadInput(f"{target} cannot be written.")

    def diff(self) -> str:
        """With no lines of context, which might hold another server's key."""
        from difflib import unified_diff

        name = str(self.config.path)
        old, new = (name if text is not None else "/dev/null" for text in (self.before, self.after))
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        return "\n".join(unified_diff(before, after, old, new, n=0, lineterm=""))

    def make(self) -> None:
        """The client may have written the file since it was read: then the change is planned again, on top."""
        for _ in range(_ATTEMPTS):
            if read_config(self.config.path) == self.before:
                if self.is_needed:
                    _write(self.config.path, self.after)
                return
            self._plan()
        raise Conflict(f"{self.config.path} keeps changing. Close its program, and try again.")

    def _plan(self) -> None:
        path = self.config.path
        self.before = read_config(path)
        if self.adds and self.before is None:
            self.record.existed = False
            missing = [str(folder) for folder in path.parents if not folder.exists()]
            self.record.made_folders = sorted({*self.record.made_folders, *missing}, reverse=True)
        if isinstance(plugin := self.config.parts[0], Plugin):
            self.after = plugin.text if self.adds else None
            return
        form, text = _form(path), self.before or ""
        with _naming_faults(path):
            body = (form.with_ours if self.adds else form.without_ours)(
                text.removeprefix(_BOM), self.config, self.record
            )
        is_gone = not body and (self.before is None or not self.record.existed)
        self.after = None if is_gone else _BOM * text.startswith(_BOM) + body


def make_all(changes: Sequence[Change]) -> None:
    """All or none."""
    made: list[Change] = []
    try:
        for change in changes:
            change.make()
            made.append(change)
    except (OSError, BadInput) as error:
        for earlier in reversed(made):
            with suppress(OSError):
                if earlier.is_needed:
                    _write(earlier.config.path, earlier.before)
        if isinstance(error, BadInput):
            raise
        raise Unavailable(f"{change.config.path} cannot be written: {error.strerror}. Nothing was changed.") from None


def read_config(path: Path) -> str | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is not a file.")
        if status.st_size > CONFIG_BYTES:
            raise TooLarge(f"{path} is larger than {CONFIG_BYTES // 2**20} MB.")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not saved as UTF-8.") from None


def alone(config: Config) -> str:
    """The file with nothing in it but our parts."""
    first = config.parts[0]
    return first.text if isinstance(first, Plugin) else str(_form(config.path).with_ours("", config, ConfigState("")))


def settings_in(config: Config) -> dict[str, Any]:
    with _naming_faults(config.path):
        settings: dict[str, Any] = _form(config.path).parsed(
            (read_config(config.path) or "").removeprefix(_BOM), config
        )
    return settings


def _form(path: Path) -> Any:
    return toml_config if path.suffix == ".toml" else json_config


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except Misshapen as error:
        raise BadInput(f"In {path}, {error}.") from None
    except RecursionError:
        raise TooLarge(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise BadInput(f"{path} cannot be parsed: {error}.") from None


def _write(path: Path, text: str | None) -> None:
    """Through a symbolic link, and with the file's mode."""
    target = path.resolve()
    if text is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
    write_whole(target, text.encode(), mode)
    target.chmod(mode)
