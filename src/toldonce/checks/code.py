"""Finding code patterns in a file. ast-grep does it in a worker process, so that nothing can hang or crash us."""

import atexit
import marshal
import os
import re
import sys
import threading
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from toldonce import limits
from toldonce.checks.languages import code_of

if TYPE_CHECKING:
    from subprocess import Popen

Pattern = str | dict[str, Any]

SECONDS = 1.0  # for one file; twice that when the worker must start first
REST_MINUTES = 10  # for which a pattern or a file that was too slow is left out
_SLOW_SECONDS = 0.05  # of processor time; most patterns take a fiftieth of it


class Match(NamedTuple):
    text: str
    line: int  # from 1
    last_line: int


class NotChecked(Exception):
    """The message says why, and holds no text of the user's."""


class _CutShort(NotChecked):
    def __init__(self, slow_step: int) -> None:
        super().__init__("the search for code took too long")
        self.slow_step = slow_step  # 0: none in particular; 1: parsing; from 2: a pattern


def is_installed() -> bool:
    from importlib.util import find_spec

    return find_spec("ast_grep_py") is not None


class CodeSearch:
    """Owns the worker, which starts when it is first needed, and again after a crash or a deadline."""

    def __init__(self, seconds: float = SECONDS) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._worker: Popen[bytes] | None = None
        self._slow: dict[tuple[str, str], tuple[float, int]] = {}  # until when, and from what size of text

    def find(
        self, patterns: Sequence[Pattern], path: str, text: str, *, lines: Container[int] | None = None
    ) -> list[list[Match]]:
        """Return the matches of each pattern; with `lines`, only those that touch one of them.

        There are none for a file of no known language, or for a pattern that is not valid in it. A pattern that is too
        slow raises `NotChecked` once. It is then left out for a while on texts of that size, so that the others work.
        """
        return [[] if isinstance(found, str) else found for found in self.answers(patterns, path, text, lines=lines)]

    def answers(
        self, patterns: Sequence[Pattern], path: str, text: str, *, lines: Container[int] | None = None
    ) -> list[list[Match] | str]:
        """As `find`, with the reason in place of the matches of a pattern that is not valid."""
        answers: list[list[Match] | str] = [[] for _ in patterns]
        if not (patterns and (source := code_of(path, text))):
            return answers
        language, code = source
        lower = code.lower()  # some languages take their keywords in any case
        asked = [
            at
            for at, pattern in enumerate(patterns)
            if all(word in lower for word in _needed_words(pattern)) and not self._rests(language, pattern, code)
        ]
        if asked and len(code) > limits.CODE_CHARACTERS:
            raise NotChecked(f"the file is too large: over {limits.CODE_CHARACTERS:,} characters")
        wanted = None if lines is None or not asked else {n for n in range(1, code.count("\n") + 2) if n in lines}
        if not asked or wanted == set():
            return answers
        if self._rests("", path, code):
            raise NotChecked("the file took too long to parse")
        try:
            replies = self._ask(language, code, [patterns[at] for at in asked], wanted)
        except _CutShort as error:
            if step := error.slow_step:
                key = ("", repr(path)) if step == 1 else (language, repr(patterns[asked[step - 2]]))
                self._slow[key] = (time.monotonic() + REST_MINUTES * 60, len(code) // 2)
            raise NotChecked(str(error)) from None
        if None in replies:
            raise NotChecked("a pattern matches too much of the file")
        for at, reply in zip(asked, replies, strict=True):
            answers[at] = reply if isinstance(reply, str) else [Match(*match) for match in reply]
        return answers

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _rests(self, language: str, what: Pattern, code: str) -> bool:
        until, size = self._slow.get((language, repr(what)), (0, 0)) if self._slow else (0, 0)
        return bool(until) and time.monotonic() < until and len(code) >= size

    def _ask(self, language: str, code: str, patterns: list[Pattern], lines: set[int] | None) -> list[Any]:
        if not self._lock.acquire(timeout=self._seconds):
            raise NotChecked("the search for code was busy for too long")
        try:
            while True:
                is_new = self._worker is None
                seconds = self._seconds * (2 if is_new else 1)
                request = marshal.dumps((seconds, language, code, patterns, lines))
                replies = self._exchange(request, len(patterns) + 2, seconds)
                if len(replies) == len(patterns) + 2:
                    return [answer for _, answer in replies[2:]]
                if replies or is_new:  # otherwise it had died while idle, which says nothing of this request
                    raise NotChecked("the search for code crashed")
        finally:
            self._lock.release()

    def _exchange(self, request: bytes, count: int, seconds: float) -> list[Any]:
        """Return the replies, which are fewer if the worker died."""
        worker = self._worker = self._worker or _start()
        replies: list[Any] = []

        def talk() -> None:
            assert worker.stdin and worker.stdout
            with suppress(OSError, EOFError, ValueError):
                worker.stdin.write(request)
                worker.stdin.flush()
                for _ in range(count):
                    replies.append(marshal.load(worker.stdout))

        # Windows cannot wait on a pipe with a timeout, but can on a thread.
        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        try:
            thread.join(seconds)
            if thread.is_alive() and len(so_far := replies[:]) < count:
                raise _CutShort(_slowest_step(so_far))
        finally:
            if len(replies) < count:
                self._stop()
        return replies

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(OSError, ValueError), worker:  # leaving it closes the pipes, and waits
                worker.kill()


_own = CodeSearch()
atexit.register(_own.close)
_patient: ContextVar[CodeSearch | None] = ContextVar("patient_search", default=None)


def code_search() -> CodeSearch:
    """Return the process's own, or the patient one."""
    return _patient.get() or _own


@contextmanager
def patient_search(seconds: float) -> Iterator[CodeSearch]:
    """Have all searches within share one worker with a longer deadline, apart from the one that hooks wait for."""
    if outer := _patient.get():
        yield outer
        return
    token = _patient.set(search := CodeSearch(seconds))
    try:
        yield search
    finally:
        _patient.reset(token)
        search.close()


def _start() -> "Popen[bytes]":
    import subprocess

    if not is_installed():
        raise NotChecked("ast-grep-py is not installed")
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "toldonce.checks.code_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.path.abspath(os.sep),
            env=os.environ | {"RUST_BACKTRACE": "0", "RUST_LIB_BACKTRACE": "0"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError:
        raise NotChecked("the search for code could not start") from None


def _slowest_step(replies: list[Any]) -> int:
    """Return the step that took the most processor time, or 0 if none took much: then the machine was busy."""
    import psutil

    spent = [seconds for seconds, _ in replies]
    if replies:
        with suppress(psutil.Error):
            spent.append(sum(psutil.Process(replies[0][1]).cpu_times()[:2]))
    costs = [_SLOW_SECONDS, *(after - before for before, after in pairwise(spent))]
    return costs.index(max(costs))


def _needed_words(rule: object) -> tuple[str, ...]:
    """Return words and signs without which a text cannot match, in lower case."""
    if isinstance(rule, str):
        return _words(rule)
    if not isinstance(rule, dict):
        return ()
    parts = [rule.get(key) for key in ("rule", "inside", "has", "follows", "precedes")]
    parts += rule["all"] if isinstance(rule.get("all"), list) else []
    own = _words(rule["pattern"]) if isinstance(rule.get("pattern"), str) else ()
    return (*own, *(word for part in parts if isinstance(part, dict) for word in _needed_words(part)))


@lru_cache(maxsize=4096)
def _words(pattern: str) -> tuple[str, ...]:
    words = re.findall(r"\w+|[!?@]", re.sub(r"\$+[A-Z_][A-Z_0-9]*", " ", pattern).lower(), re.ASCII)
    return tuple(sorted(set(words), key=len, reverse=True))
