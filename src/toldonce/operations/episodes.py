"""The job that a session's boundary queues."""

from toldonce.model.text import counted
from toldonce.operations.declare import Caller, Said, operation


@operation(reach="job")
def close_session(caller: Caller, session: str) -> Said:
    """Turn a session's working state into an episode."""
    from toldonce.learn import episodes

    state = caller.store.sessions.find(session)
    return Said(counted(len(episodes.close_session(caller.runtime, state) if state else []), "episode"))
