"""Public: the memory, from Python."""

import asyncio
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

from toldonce.api import dispatch, registry
from toldonce.api.registry import Operations
from toldonce.api.tools import call_tool
from toldonce.calls.caller import Caller
from toldonce.calls.end_users import EndUsers, checked_id
from toldonce.errors import BadInput
from toldonce.runtime import Runtime

Place = str | os.PathLike[str] | None
Returned = TypeVar("Returned")
_THREADS = 8


class Memory(Operations):
    """Each operation is a typed method. It works with or without the daemon, and raises `ToldonceError`."""

    def __init__(self, home: Place = None, project: Place = None, *, user: str | None = None) -> None:
        """Open a home, by default `TOLDONCE_HOME`, for the project of a folder, by default the working directory.

        With `user`, open that end user's memory instead, which has no projects.
        """
        self._user = user if user is None else checked_id(user)
        self._folder = "" if user else os.path.abspath(os.path.expanduser(project or "."))
        if not (user or os.path.isdir(self._folder)):
            raise BadInput(f"The project folder {self._folder} does not exist.")
        self._runtime = Runtime(home)

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation by its name."""
        with self._caller(self._user) as caller:
            return dispatch.invoke(caller, registry.find(operation), arguments)

    def tool(self, name: str, arguments: object) -> str:
        """Run a tool call that a model made, given as a dict or its JSON text, under the rules for agents.

        Returns the text for the model, also when the call was wrong.
        """
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        with self._caller(self._user) as caller:
            caller.actor = "agent"
            return call_tool(caller, name, arguments)[0]

    def close(self) -> None:
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _caller(self, user: str | None) -> Iterator[Caller]:
        if user is None:
            yield Caller(runtime=self._runtime, folder=self._folder)
        else:
            with self._runtime.shared(EndUsers).caller(user) as caller:
                yield caller


class AsyncMemory(Operations):
    """`Memory` for asyncio: the same methods, to be awaited. All work is done on threads of its own."""

    def __init__(self, home: Place = None, project: Place = None, *, user: str | None = None) -> None:
        self._memory = Memory(home, project, user=user)
        self._threads = ThreadPoolExecutor(_THREADS, "toldonce")

    async def call(self, operation: str, /, *values: Any, **arguments: Any) -> Any:
        """Run an operation by its name."""
        return await self._run(
            lambda: self._memory.call(operation, **registry.find(operation).named(values, arguments))
        )

    async def tool(self, name: str, arguments: object) -> str:
        """As `Memory.tool`."""
        return await self._run(partial(self._memory.tool, name, arguments))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _with_caller(self, user: str | None, work: Callable[[Caller], Returned]) -> Returned:
        """For the adapters, which have one memory serve every user."""

        def run() -> Returned:
            with self._memory._caller(user) as caller:
                return work(caller)

        return await self._run(run)

    async def _run(self, work: Callable[[], Returned]) -> Returned:
        return await asyncio.wrap_future(self._threads.submit(work))

    def _close(self) -> None:
        # A call that was cancelled goes on in its thread, and must end before its files close.
        threads, self._threads = self._threads, ThreadPoolExecutor(_THREADS, "toldonce")
        threads.shutdown()
        self._memory.close()
