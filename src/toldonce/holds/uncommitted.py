"""Noting what is uncommitted when a turn begins, so that git's later answer does not lay it at the agent's door."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from toldonce.checks import content, unread
from toldonce.checks.code import NotChecked
from toldonce.checks.judge import Judge
from toldonce.checks.rules import Area
from toldonce.checks.work import Fact, Work, digest
from toldonce.faults import log_fault
from toldonce.holds.ledger import add_facts
from toldonce.runtime import Runtime
from toldonce.store.sqlite.database import Locked
from toldonce.text.display import encodable


class Uncommitted:
    """It asks git in a thread, as no reply may wait for that. Get it from `runtime.shared`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._thread = ThreadPoolExecutor(1)
        self._waiting: set[tuple[str, str]] = set()

    def note_soon(self, session: str, area: Area, commit: str, until: int) -> None:
        """Note the files that last changed before that time."""
        if (session, area.root) not in self._waiting:
            self._waiting.add((session, area.root))
            with suppress(RuntimeError):  # closed, while a call still waited to be stored
                self._thread.submit(self._note, session, area, commit, until)

    def wait(self) -> None:
        self._thread.submit(int).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _note(self, session: str, area: Area, commit: str, until: int) -> None:
        self._waiting.discard((session, area.root))
        try:
            with suppress(NotChecked, Locked):
                edits = [
                    edit for _, edit in unread.edits_made(area.root, [unread.Window(0, until, True, commit)], commit)
                ]
                judge = Judge(lambda _: [area], Work(), until)
                subjects = [f"{content.fingerprint(b.rule, b.quote)} {b.path}" for b in judge.edits(edits) if b.edit]
                subjects += [fact.subject for fact in judge.work.added if fact.kind == "created"]
                facts = [Fact("dirty", encodable(area.root), digest(subject), until) for subject in subjects]
                if facts:
                    sessions = self._runtime.store.sessions
                    with sessions.db.transaction():
                        add_facts(sessions.db, session, facts if sessions.find(session) else [])  # unless purged
        except Exception:
            log_fault(self._runtime.home, "noting uncommitted changes")
