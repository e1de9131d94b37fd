"""Whether the daemon should go on serving. It judges only itself, so two installations never fight over a home."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import toldonce

# Why it gives way. "outdated" is no fault of its own; the others count as a death.
Verdict = Literal["outdated", "stuck", "failing"]
_PACKAGE = os.path.dirname(toldonce.__file__)
_OVERDUE_SECONDS = 3  # by then a hook has given up on its answer
_MOST_FAILURES = 3
_Stamp = tuple[int, int, int] | None


class Fitness:
    def __init__(self, patience: float) -> None:
        """`patience` is the seconds after which a hook's request counts as stuck."""
        self._patience = patience
        # A module is loaded at its first use, so the files must stay what they were at the start.
        self._files = {path: _stamp(path) for path in _installed_files()}
        self._hooks: dict[int, float] = {}  # when each thread began the hook that it is answering
        self._failures = 0

    def verdict(self, client_version: str = toldonce.__version__, *, thorough: bool = False) -> Verdict | None:
        """Return why the daemon must give way. An installer rewrites every file, so as a rule two of them tell."""
        is_newer = client_version != toldonce.__version__ and _numbers(client_version) > _numbers(toldonce.__version__)
        paths = self._files if thorough else (toldonce.__file__, sys.executable)
        if is_newer or any(_stamp(path) != self._files[path] for path in paths):
            return "outdated"
        if self._failures >= _MOST_FAILURES:
            return "failing"
        return "stuck" if self._longest_wait() > self._patience else None

    @property
    def is_overdue(self) -> bool:
        """Whether a hook is still unanswered. The next may wait behind it, and had better answer by itself."""
        return self._longest_wait() > _OVERDUE_SECONDS

    @contextmanager
    def answering_hook(self) -> Iterator[None]:
        self._hooks[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._hooks[threading.get_ident()]

    def note_failure(self) -> None:
        self._failures += 1

    def _longest_wait(self) -> float:
        now = time.monotonic()
        return now - min(self._hooks.copy().values(), default=now)


def _installed_files() -> Iterator[str]:
    yield sys.executable
    for folder, _, names in os.walk(_PACKAGE):
        yield from (os.path.join(folder, name) for name in names if name.endswith((".py", ".sql")))


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
