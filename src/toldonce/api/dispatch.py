"""Running an operation in this process. Every surface goes through here."""

from collections.abc import Mapping
from typing import Any, TypeVar

from toldonce.api.operation import Operation
from toldonce.api.registry import REMOTE
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Unavailable
from toldonce.store.sqlite.database import FAILURES

Returned = TypeVar("Returned")


def invoke(caller: Caller, operation: Operation[..., Returned], arguments: object) -> Returned:
    """Validate arguments from outside, and run the operation. Any operation takes `project`: a name or a folder."""
    from toldonce.calls.arguments import validated  # pydantic, which a command does without

    if not isinstance(arguments, Mapping):
        raise BadInput(f"{operation.name}: the arguments must be a JSON object.")
    arguments = dict(arguments)
    has_own_project = any(parameter.name == "project" for parameter in operation.parameters)
    if not has_own_project and (project := arguments.pop("project", None)):
        caller.point_at(str(project))
    return run(caller, operation, validated(operation.name, operation.parameters, arguments))


def run(caller: Caller, operation: Operation[..., Returned], arguments: Mapping[str, Any]) -> Returned:
    """Run the operation with arguments that already have the right types."""
    try:
        result = operation.function(caller, **arguments)
        if operation.reach in REMOTE and not operation.reads_only:
            from toldonce.lessons.client_files import remove_ended

            # Whichever write ended a lesson, it must also leave the files that clients load by themselves.
            remove_ended(caller.runtime)
    except FAILURES as error:
        raise Unavailable(f"The store in {caller.runtime.home.root} failed: {error}. Run `toldonce doctor`.") from error
    return result
