"""Public: the memory, from Python."""

import json
import os
from contextlib import suppress
from typing import Any, Self

from toldonce.api import dispatch, registry
from toldonce.api.registry import Operations
from toldonce.api.tools import call_tool
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.runtime import Runtime


class Memory(Operations):
    """Each operation is a typed method. It works with or without the daemon, and raises `ToldonceError`."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, project: str | os.PathLike[str] | None = None
    ) -> None:
        """Open a home, by default `TOLDONCE_HOME`, for the project of a folder, by default the working directory."""
        self._folder = os.path.abspath(os.path.expanduser(project or "."))
        if not os.path.isdir(self._folder):
            raise BadInput(f"The project folder {self._folder} does not exist.")
        self._runtime = Runtime(home)

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation by its name."""
        return dispatch.invoke(Caller(runtime=self._runtime, folder=self._folder), registry.find(operation), arguments)

    def tool(self, name: str, arguments: object) -> str:
        """Run a tool call that a model made, given as a dict or its JSON text, under the rules for agents.

        Returns the text for the model, also when the call was wrong.
        """
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        return call_tool(Caller(runtime=self._runtime, folder=self._folder, actor="agent"), name, arguments)[0]

    def close(self) -> None:
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
