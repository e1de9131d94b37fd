"""Running an operation in the daemon, where the index is warm, for a caller in another process."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from toldonce import errors, limits
from toldonce.api import dispatch, registry
from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller, Result, json_default
from toldonce.faults import log_fault
from toldonce.ipc.client import NoAnswer, NoDaemon, request
from toldonce.runtime import Runtime

Form = Literal["text", "json"]
_CALLER_FIELDS = ("folder", "project_name", "actor", "session")
_SECONDS = 600


def formatted(result: Result, form: Form) -> str:
    return result.render() if form == "text" else json.dumps(result, default=json_default, ensure_ascii=False)


def ask_daemon(caller: Caller, operation: AnyOperation, arguments: object, form: Form) -> str | None:
    """Have the daemon run the operation, and return its output. Return None if the caller must run it itself."""
    call = {name: getattr(caller, name) for name in _CALLER_FIELDS}
    body = json.dumps({"caller": call, "arguments": arguments, "form": form}, default=json_default).encode()
    if operation.reach not in registry.REMOTE or len(body) > limits.REQUEST_BYTES:
        return None
    try:
        answer = json.loads(request(str(caller.runtime.home.root), "call", body, operation.name, finish=_SECONDS))
    except NoDaemon:
        return None
    except NoAnswer:
        if operation.reads_only:
            return None
        raise errors.Unavailable(
            "The daemon stopped during the call. Check whether it was saved, then retry."
        ) from None
    if "error" in answer:
        raise getattr(errors, answer["error"], errors.ToldonceError)(answer["text"])
    return str(answer["text"])


def answer_call(runtime: Runtime, name: str, body: bytes) -> bytes:
    """Answer a request from `ask_daemon`."""
    answer: Mapping[str, Any]
    try:
        call = json.loads(body)
        caller = Caller(runtime=runtime, **call["caller"])
        result = dispatch.invoke(caller, registry.find(name, registry.REMOTE), call["arguments"])
        answer = {"text": formatted(result, call["form"])}
    except errors.ToldonceError as error:
        shared = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        answer = {"error": shared.__name__, "text": str(error)}
    except Exception as error:
        answer = {"error": "ToldonceError", "text": unexpected(runtime, name, error)}
    return json.dumps(answer).encode()


def unexpected(runtime: Runtime, doing: str, error: Exception) -> str:
    """Log a fault of ours, and word it for the caller."""
    log_fault(runtime.home, doing)
    return f"{doing} failed unexpectedly ({type(error).__name__}). See {runtime.home.log}, or run `toldonce doctor`."
