"""What hooks saw, kept until it is learned from: a hook has no time for that."""

import json
import os
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from toldonce.calls.hook_context import HookContext
from toldonce.errors import BadInput, NotFound
from toldonce.faults import log_fault
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import encodable

if TYPE_CHECKING:
    from toldonce.lessons.failures import Failure
    from toldonce.lessons.remarks import Remark

# Failures come in bursts, and one job can take them all.
_DELAYS = {"remark": 0, "failure": 10}


def note(hook: HookContext, kind: Literal["remark", "failure"], what: "Remark | Failure", *, urgent: bool) -> None:
    """What is not urgent waits for the next that is, or for sleep."""
    if hook.dry:
        return
    sessions, session = hook.store.sessions, hook.session
    detail = vars(what) | {"turn": session.notes.get("turn", 0)}
    if kind == "remark":
        session.notes["turn"] = session.notes.get("turn", -1) + 1 + bool(detail["agent"])
        detail |= {"turn": session.notes["turn"], "is_heard": True}
    with sessions.db.transaction():
        if not sessions.db.value("SELECT 1 FROM sessions WHERE key = ?", session.key):
            sessions.save(session)
        sessions.db.run(
            "INSERT INTO noted VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            *(session.key, encodable(hook.call.session.id), session.folder, hook.project and hook.project.id),
            *(kind, urgent, json.dumps(detail)),
        )
    if urgent:
        hook.later("learn_noted", {"cause": kind}, delay=_DELAYS[kind])


def learn_pending(runtime: Runtime, *, urgent: int | None = None) -> int:
    """Returns how many notes it took: all, or at most so many `urgent` ones. Two processes may do this at once."""
    db = runtime.store.sessions.db
    which = "ORDER BY number" if urgent is None else f"WHERE urgent ORDER BY number LIMIT {urgent:d}"
    rows = db.rows(f"SELECT conversation, folder, project, number, kind, detail FROM noted {which}")
    if not rows:
        return 0
    from toldonce.lessons.failures import Failure
    from toldonce.lessons.learning import learn
    from toldonce.lessons.remarks import Remark

    for (conversation, folder, project_id), group in groupby(rows, key=lambda row: row[:3]):
        notes = [row[3:] for row in group]
        project = _project(runtime, project_id, folder)
        is_purged = runtime.store.entries.is_purged(f"conversation:{conversation}")
        if project and not is_purged and not runtime.store.is_paused(project):
            remarks = (Remark(**json.loads(detail)) for _, kind, detail in notes if kind == "remark")
            failures = (Failure(**json.loads(detail)) for _, kind, detail in notes if kind == "failure")
            try:
                learn(runtime, project.id, conversation, remarks, failures)
            except (BadInput, ValueError, TypeError, LookupError):
                log_fault(runtime.home, "learning from a hook")  # it would fail again, and hold up all that follow
        db.run_many("DELETE FROM noted WHERE number = ?", [(number,) for number, _, _ in notes])
    return len(rows)


def _project(runtime: Runtime, project_id: str | None, folder: str) -> Project | None:
    if project_id is None:
        return runtime.store.projects.ensure(folder) if os.path.isdir(folder) else None
    try:
        return runtime.store.projects.get(project_id)
    except NotFound:
        return None


def reactions(store: Store) -> list[tuple[str, str]]:
    """Return the session key and the moment of each reaction to a hold or a hand-back note."""
    return store.sessions.db.rows("SELECT session, moment FROM reactions")
