"""Which operations an agent may run, by whatever way it calls. `Caller` decides which projects those then reach."""

from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.errors import Refused

# Every operation that is no tool and is not named here is the person's.
_BESIDE_THE_TOOLS = ("list", "board", "log", "projects", "review", "undo", "veto", "tools")
_ALSO_IN_A_PAUSE = ("context", "tools")  # the briefing is then empty


def admit(caller: Caller, operation: AnyOperation) -> None:
    """Raise unless the caller may run the operation."""
    if caller.actor != "agent":
        return
    if operation.reach != "tool" and operation.name not in _BESIDE_THE_TOOLS:
        raise Refused(f"{operation.name} is for the user, and not for an agent.")
    if operation.name not in _ALSO_IN_A_PAUSE:
        caller.require_access(writing=not operation.reads_only)
