"""Storing a session's work. A subagent's counts as its parent's."""

from collections.abc import Iterable
from functools import cached_property, partial

from toldonce.calls.exposure import is_clean, saw_nothing_withheld
from toldonce.calls.hook_context import HookContext
from toldonce.checks.work import Fact, FactKind
from toldonce.model import events, times
from toldonce.store.redact import redact
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import Database
from toldonce.text.display import encodable

_COMMAND_CHARACTERS = 200
_LINE_CHARACTERS = 20_000
_KEPT_DAYS = 30
_WITHOUT_WORDS = ("met", "unread", "stood", "dirty", "script", "copied")
_DROP_WORK = "DELETE FROM work WHERE session = ?"


class Ledger:
    def __init__(self, hook: HookContext) -> None:
        self._hook = hook
        self._db = hook.store.sessions.db
        parent = hook.call.session.parent_key
        self.session = parent if hook.is_subagent and hook.store.sessions.find(parent) else hook.session.key

    def load(self, kind: FactKind, root: str) -> list[Fact]:
        sql = "SELECT subject, at, is_sure FROM work WHERE session = ? AND kind = ? AND folder = ?"
        rows = self._db.rows(sql, self.session, kind, encodable(root))
        stored = [Fact(kind, root, subject, at, bool(is_sure)) for subject, at, is_sure in rows]
        return [*stored, *(fact for fact in self._unstored(kind) if fact.root == encodable(root))]

    def roots(self) -> list[str]:
        """Return the folders in which the session may have changed files."""
        sql = "SELECT DISTINCT folder FROM work WHERE session = ? AND kind IN ('changed', 'unread')"
        unstored = (fact.root for fact in self._unstored("changed", "unread"))
        return list(dict.fromkeys([*self._db.column(sql, self.session), *unstored]))

    def _unstored(self, *kinds: FactKind) -> list[Fact]:
        return [fact for session, fact in self._hook.unstored_facts if session == self.session and fact.kind in kinds]

    def add(self, facts: Iterable[Fact]) -> None:
        """Store them with the call."""
        if storable := self.storable(facts):
            self._hook.writes.append(partial(add_facts, self._db, self.session, storable))
            self._hook.facts += [(self.session, fact) for fact in storable]

    def storable(self, facts: Iterable[Fact]) -> list[Fact]:
        """Return the facts as they may be kept. Commands and paths are in the agent's words."""
        kept = []
        for fact in dict.fromkeys(facts):
            subject = fact.subject
            if fact.kind == "ran":
                if not is_clean(self._hook) or self._lines_with_secrets:
                    continue
                subject = redact(subject[: _COMMAND_CHARACTERS * 20])[:_COMMAND_CHARACTERS]
            elif fact.kind not in _WITHOUT_WORDS:
                head, space, path = (
                    subject.partition(" ") if fact.kind in ("matched", "original") else ("", "", subject)
                )
                if self._is_cut_from_a_secret(path):
                    continue
                subject = head + space + redact(path)
            kept.append(fact._replace(root=encodable(fact.root), subject=encodable(subject)))
        return kept

    @cached_property
    def _lines_with_secrets(self) -> list[tuple[str, str]]:
        """Each as it is, and masked. What is cut out of a line may hold a secret that no longer looks like one."""
        called = self._hook.call.events
        lines = (event.command for event in called if isinstance(event, events.CommandProposed | events.CommandRan))
        return [(line, masked) for line in lines if (masked := redact(line[:_LINE_CHARACTERS])) != line]

    def _is_cut_from_a_secret(self, path: str) -> bool:
        return any(
            part in line[:_LINE_CHARACTERS] and part not in masked
            for line, masked in self._lines_with_secrets
            for part in path.split("/")
        )

    def drop_unjudged(self, root: str, until: int) -> None:
        """Forget what waited for a commit or a finish, now that it has been judged."""
        sql = "DELETE FROM work WHERE session = ? AND kind IN ('unread', 'copied') AND folder = ? AND at <= ?"
        self._hook.writes.append(partial(self._db.run, sql, self.session, encodable(root), until))

    def close(self) -> None:
        """At the end of a session that saw withheld text, drop its paths: the agent may have made them of that."""
        hook = self._hook
        if not (hook.is_subagent or saw_nothing_withheld(hook)):
            hook.notes.proposed, hook.notes.waiting = [], []
            hook.writes.append(partial(self._db.run, _DROP_WORK, self.session))


def add_facts(db: Database, session: str, facts: Iterable[Fact]) -> None:
    sql = "INSERT INTO work VALUES (?1, ?2, ?3, ?4, ?6, ?5) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)"
    db.run_many(sql, [(session, *fact) for fact in facts])


def expire(sessions: Sessions) -> None:
    """Delete old work, and after a day that of a session that saw withheld text and ended without a word."""
    db, yesterday = sessions.db, times.shifted(times.now(), days=-1)
    for key in db.column("SELECT DISTINCT session FROM work"):
        if (session := sessions.find(key)) and session.active < yesterday and not session.notes.is_clean:
            db.run(_DROP_WORK, key)
    db.run("DELETE FROM work WHERE at < ?", times.microseconds() - _KEPT_DAYS * 86400 * 10**6)
