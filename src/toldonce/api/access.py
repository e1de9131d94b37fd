"""Which operations an agent may run, by whatever way it calls. `Caller` decides which projects those then reach."""

from toldonce.api.operation import AnyOperation
from toldonce.calls.caller import Caller
from toldonce.errors import Refused


def admit(caller: Caller, operation: AnyOperation) -> None:
    """Raise unless the caller may run the operation."""
    if caller.runtime.home.outer and operation.reach == "local" and not operation.has("for_end_users"):
        raise Refused(f"{operation.name} is for your own memory, and not for an end user's.")
    if caller.actor != "agent":
        return
    if operation.reach != "tool" and not operation.has("for_agents"):
        raise Refused(f"{operation.name} is for the user, and not for an agent.")
    if not operation.has("in_a_pause"):
        caller.require_access(writing=not operation.reads_only)
