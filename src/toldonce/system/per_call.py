"""Working a thing out once in a hook call, however many handlers ask. Nothing is kept from one call to the next."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class _Call(threading.local):
    answers: dict[Hashable, Any] | None = None


_call = _Call()


@contextmanager
def one_call() -> Iterator[None]:
    """Have this thread's `once_a_call` functions keep their answers until the block ends."""
    before, _call.answers = _call.answers, {}
    try:
        yield
    finally:
        _call.answers = before


def once_a_call(function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Decorate a function whose answer nothing in a hook call changes. Outside of `one_call` it runs each time."""

    @wraps(function)
    def remembering(*arguments: *Arguments) -> Result:
        if (answers := _call.answers) is None:
            return function(*arguments)
        if (key := (function, arguments)) not in answers:
            answers[key] = function(*arguments)
        answer: Result = answers[key]
        return answer

    return remembering


@once_a_call
def real_path(path: str) -> str:
    return os.path.realpath(path)
