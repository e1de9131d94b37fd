"""What the daemon keeps of a sent form until the browser asks for the next page. It is in memory, and never on disk."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from toldonce.web.request import Done

_MOST_FILLED = 20
_REPEAT_SECONDS = 30


class Filled(NamedTuple):
    """A form that is to be shown again."""

    values: Mapping[str, str]
    problem: str | None = None  # why it was refused
    status: int = 200


class _Latest(NamedTuple):
    digest: bytes
    finished: float
    done: Done


class Submissions:
    def __init__(self) -> None:
        self._changing = threading.Lock()
        self._keeping = threading.Lock()
        self._latest: dict[str, _Latest] = {}  # by session
        self._notices: dict[str, Done] = {}  # by session
        self._filled: dict[tuple[str, str], Filled] = {}  # by session and key, oldest first

    def once(self, session: str, values: Mapping[str, str], change: Callable[[], Done]) -> Done:
        """Make a change, unless the same form of the same page has just made it, as a double click does."""
        digest = hashlib.sha256(ascii(sorted(values.items())).encode()).digest()
        with self._changing:
            latest = self._latest.get(session)
            if not (latest and latest.digest == digest and time.monotonic() - latest.finished < _REPEAT_SECONDS):
                done = change()
                latest = self._latest[session] = _Latest(digest, time.monotonic(), done)
            self._notices[session] = latest.done
            return latest.done

    def take_notice(self, session: str) -> Done | None:
        return self._notices.pop(session, None)

    def keep(self, session: str, filled: Filled) -> str:
        """Return the key under which the form is kept."""
        key = os.urandom(6).hex()
        with self._keeping:
            self._filled[session, key] = filled
            if len(self._filled) > _MOST_FILLED:
                del self._filled[next(iter(self._filled))]
        return key

    def filled(self, session: str, key: str) -> Filled | None:
        return self._filled.get((session, key))
