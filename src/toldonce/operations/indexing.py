"""Work on the search index that is too large for a hook or a query."""

from toldonce.operations.declare import Caller, Said, operation


@operation(reach="job")
def index_backlog(caller: Caller) -> Said:
    """Index and embed all that waits: after a bulk write, a rebuild or a change of model."""
    caller.runtime.index.catch_up(caller.progress)
    return Said("The index is level with the store.")
