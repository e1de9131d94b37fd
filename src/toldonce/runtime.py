"""One home, opened: its settings, its store and its search index. A process makes one and hands it down."""

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from toldonce.home import Home
from toldonce.settings import Mode, Settings
from toldonce.store.store import Store

if TYPE_CHECKING:
    from toldonce.search.index import Index

Shared = TypeVar("Shared")


class Runtime:
    def __init__(self, home: Home | str | os.PathLike[str] | None = None, *, mode: Mode = "cli") -> None:
        self.home = home if isinstance(home, Home) else Home.locate(home)
        self.mode = mode
        self.settings = Settings(self.home.config, strict=mode == "cli")
        self.store = Store(self.home, self.settings, busy_timeout=1 if mode == "fallback" else 60)
        self._shared: dict[Callable[..., Any], Any] = {}
        self._lock = threading.RLock()

    @property
    def index(self) -> "Index":
        return self.shared(_open_index)

    def shared(self, make: Callable[["Runtime"], Shared]) -> Shared:
        """Return what `make` returns, made once. If it has a `close`, that is called when the runtime closes."""
        if make not in self._shared:
            with self._lock:
                if make not in self._shared:
                    self._shared[make] = make(self)
        made: Shared = self._shared[make]
        return made

    def close(self) -> None:
        with self._lock:
            while self._shared:
                if close := getattr(self._shared.popitem()[1], "close", None):
                    close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _open_index(runtime: Runtime) -> "Index":
    from toldonce.search.index import Index

    return Index(runtime.home, runtime.settings, runtime.store, mode=runtime.mode)
