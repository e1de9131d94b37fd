"""A change to one config file: planned first, so that a fault in any file stops all, then made in one swap."""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from toldonce.clients.config import json_config, toml_config
from toldonce.clients.config.install_state import ConfigState, UnexpectedShape
from toldonce.clients.description import Config, Plugin
from toldonce.errors import BadInput, Conflict, TooLarge, Unavailable
from toldonce.home import write_whole

CONFIG_BYTES = 64 * 1024 * 1024
_BOM = "\ufeff"
_ATTEMPTS = 5


class _Format(Protocol):
    """The module for one format of config file."""

    def parsed(self, text: str, config: Config) -> dict[str, Any]: ...

    def with_ours(self, text: str, config: Config, record: ConfigState) -> str: ...

    def without_ours(self, text: str, config: Config, record: ConfigState) -> str: ...


@dataclass
class ConfigChange:
    """Our parts added to a file, or taken out. `before` and `after` are None where the file does not exist."""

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
        folder = next(parent for parent in target.parents if parent.exists())
        is_writable = (
            folder.is_dir() and os.access(folder, os.W_OK) and (self.before is None or os.access(target, os.W_OK))
        )
        if self.is_needed and not is_writable:
            raise BadInput(f"{target} cannot be written.")

    def diff(self) -> str:
        """Return a unified diff with no lines of context, which might hold another server's key."""
        from difflib import unified_diff  # `toldonce status` loads this module, and shows no diff

        name = str(self.config.path)
        old, new = (name if text is not None else "/dev/null" for text in (self.before, self.after))
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        return "\n".join(unified_diff(before, after, old, new, n=0, lineterm=""))

    def apply(self) -> None:
        """Write the file. If the client has written it since it was read, plan the change again on top of that."""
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
        config_format, text = _format_of(path), self.before or ""
        edit = config_format.with_ours if self.adds else config_format.without_ours
        with _parse_errors_as_bad_input(path):
            body = edit(text.removeprefix(_BOM), self.config, self.record)
        if not body and (self.before is None or not self.record.existed):
            self.after = None
        else:
            self.after = _BOM + body if text.startswith(_BOM) else body


def apply_all(changes: Sequence[ConfigChange]) -> None:
    """Apply the changes. If one fails, undo the earlier ones."""
    applied: list[ConfigChange] = []
    try:
        for change in changes:
            change.apply()
            applied.append(change)
    except (OSError, BadInput) as error:
        for earlier in reversed(applied):
            with suppress(OSError):
                if earlier.is_needed:
                    _write(earlier.config.path, earlier.before)
        if isinstance(error, BadInput):
            raise
        raise Unavailable(f"{change.config.path} cannot be written: {error.strerror}. Nothing was changed.") from None


def read_config(path: Path) -> str | None:
    """Return the file's text, or None if it does not exist."""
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


def only_our_parts(config: Config) -> str:
    """Return the text of the file if it held nothing but our parts."""
    first = config.parts[0]
    return first.text if isinstance(first, Plugin) else _format_of(config.path).with_ours("", config, ConfigState(""))


def settings_in(config: Config) -> dict[str, Any]:
    text = (read_config(config.path) or "").removeprefix(_BOM)
    with _parse_errors_as_bad_input(config.path):
        return _format_of(config.path).parsed(text, config)


def _format_of(path: Path) -> _Format:
    return toml_config if path.suffix == ".toml" else json_config


@contextmanager
def _parse_errors_as_bad_input(path: Path) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except UnexpectedShape as error:
        raise BadInput(f"In {path}, {error}.") from None
    except RecursionError:
        raise TooLarge(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise BadInput(f"{path} cannot be parsed: {error}.") from None


def _write(path: Path, text: str | None) -> None:
    """Replace or delete the file, through a symbolic link, and keep its mode."""
    target = path.resolve()
    if text is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
    write_whole(target, text.encode(), mode)
    target.chmod(mode)
