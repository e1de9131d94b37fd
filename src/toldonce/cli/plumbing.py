"""Commands that exist only on the command line: `call` and the daemon's."""

import json
import sys
from typing import Annotated

from toldonce import limits
from toldonce.api import dispatch, registry
from toldonce.api.dispatch import ask_daemon, formatted
from toldonce.calls.caller import Caller, Message
from toldonce.errors import BadInput, TooLarge
from toldonce.ipc import control


def call(
    caller: Caller, operation: str, arguments: Annotated[str, "a JSON object, or - to read one from stdin"] = "{}"
) -> None:
    """Run any operation, and print its result as JSON."""
    found = registry.find(operation)
    text = sys.stdin.buffer.read(limits.REQUEST_BYTES + 1) if arguments == "-" else arguments
    if len(text) > limits.REQUEST_BYTES:
        raise TooLarge(f"The arguments may have {limits.REQUEST_BYTES:,} bytes at most.")
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The arguments are not JSON: {error}") from None
    _ = caller.runtime.settings.general
    print(ask_daemon(caller, found, given, "json") or formatted(dispatch.invoke(caller, found, given), "json"))


def daemon_start(caller: Caller) -> Message:
    """Start the daemon, and return when its index is warm."""
    _ = caller.runtime.settings.general
    caller.store.flags.sequence()  # a store that cannot be opened is reported here, with its cause
    state = control.start(caller.runtime.home)
    taken = f" Port {state.port_taken} was taken." if state.port_taken else ""
    return Message(f"The daemon runs at {state.url} (pid {state.pid}).{taken}")


def daemon_stop(caller: Caller) -> Message:
    """Stop the daemon. The next hook starts it again."""
    return Message("The daemon has stopped." if control.stop(caller.runtime.home) else "No daemon was running.")
