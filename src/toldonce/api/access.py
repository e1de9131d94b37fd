"""Which operations an agent may run, by whatever way it calls. `Caller` decides which projects those then reach."""

from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.errors import Refused

# Every operation that is no tool and is not named here is the person's.
_BESIDE_THE_TOOLS = ("list", "board", "log", "projects", "review", "undo", "veto", "tools")
_ALSO_IN_A_PAUSE = ("context", "tools")  # the briefing is then empty
# What an end user's store takes besides the operations of HTTP. The rest would bring in this machine's own sessions.
_ALSO_FOR_AN_END_USER = ("export", "import", "purge", "accept", "journal", "try", "sleep")


def admit(caller: Caller, operation: AnyOperation) -> None:
    """Raise unless the caller may run the operation."""
    if caller.runtime.home.outer and operation.reach == "local" and operation.name not in _ALSO_FOR_AN_END_USER:
        raise Refused(f"{operation.name} is for your own memory, and not for an end user's.")
    if caller.actor != "agent":
        return
    if operation.reach != "tool" and operation.name not in _BESIDE_THE_TOOLS:
        raise Refused(f"{operation.name} is for the user, and not for an agent.")
    if operation.name not in _ALSO_IN_A_PAUSE:
        caller.require_access(writing=not operation.reads_only)
