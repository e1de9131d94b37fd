"""Working a thing out once in a hook call, however many handlers ask. Nothing is kept from one call to the next."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_ANSWERS: ContextVar[dict[Hashable, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def one_call() -> Iterator[None]:
    """Have this thread's `once_a_call` functions keep their answers until the block ends."""
    token = _ANSWERS.set({})
    try:
        yield
    finally:
        _ANSWERS.reset(token)


def once_a_call(function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Decorate a function whose answer nothing in a hook call changes. Outside of `one_call` it runs each time."""

    @wraps(function)
    def remembering(*arguments: *Arguments) -> Result:
        if (answers := _ANSWERS.get()) is None:
            return function(*arguments)
        if (key := (function, arguments)) not in answers:
            answers[key] = function(*arguments)
        answer: Result = answers[key]
        return answer

    return remembering


@once_a_call
def real_path(path: str) -> str:
    return os.path.realpath(path)
