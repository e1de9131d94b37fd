"""Public: the memory, from Python."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from toldonce.errors import BadInput
from toldonce.operations import reading, recalling, registry, writing
from toldonce.operations.declare import Caller
from toldonce.operations.tools import call_tool
from toldonce.runtime import Runtime

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def _method(
    function: Callable[Concatenate[Caller, Arguments], Returned],
) -> Callable[Concatenate["Memory", Arguments], Returned]:
    operation = registry.find(function.__name__.rstrip("_"))

    @wraps(function)
    def method(memory: "Memory", /, *values: Any, **named: Any) -> Any:
        names = [parameter.name for parameter in operation.parameters]
        if len(values) > len(names) or set(names[: len(values)]) & set(named):
            raise BadInput(f"{operation.name}: an argument is given twice, or there are too many.")
        return memory.call(operation.name, **dict(zip(names, values, strict=False)), **named)

    return cast(Callable[Concatenate["Memory", Arguments], Returned], method)


class Memory:
    """Each operation is a typed method. It works with or without the daemon, and raises `ToldonceError`."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, project: str | os.PathLike[str] | None = None
    ) -> None:
        """`home` defaults to `TOLDONCE_HOME`, and `project`, a folder, to the working directory."""
        self._folder = os.path.abspath(os.path.expanduser(project or "."))
        if not os.path.isdir(self._folder):
            raise BadInput(f"The project folder {self._folder} does not exist.")
        self._runtime = Runtime(home)

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation by its name."""
        return registry.invoke(Caller(runtime=self._runtime, folder=self._folder), registry.find(operation), arguments)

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

    context = _method(reading.context)
    recall = _method(recalling.recall)
    read = _method(reading.read)
    list = _method(reading.list_)
    remember = _method(writing.remember)
    revise = _method(writing.revise)
    replace = _method(writing.replace)
    link = _method(writing.link)
    chain = _method(writing.chain)
    resolve = _method(writing.resolve)
    forget = _method(writing.forget)
    undo = _method(writing.undo)
    accept = _method(writing.accept)
