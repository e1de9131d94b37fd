"""Telling the person what an agent did to a rule. It is read from the change's effects, whichever tool made them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from toldonce.model.entry import GLOBAL, Content
from toldonce.store.sqlite.database import Database, placeholders

if TYPE_CHECKING:
    from toldonce.store.changes.journal import Change, Step

MOST_AT_ONCE = 10
_RULE_KINDS = ("rule", "rejection", "gotcha", "lesson")
_CUES = ("when", "paths", "commands")
_POSITION = {"commit", "branch"}


class Notice(NamedTuple):
    number: int
    line: str


class Notices:
    """A notice waits in the store until it is told, so it outlives the session that caused it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add_for(self, change: "Change") -> None:
        """Queue one notice if the change is one that the person must hear of."""
        weakened = [(step, deed) for step in change.steps if (deed := _weakening(step))]
        prominent = [(step, deed) for step in change.steps if (deed := _prominent_change(step))]
        for step, deed in (weakened or prominent)[:1]:
            deed = "undid a change to" if change.operation == "undo" else deed
            self._db.run("INSERT INTO notices (entry, change, deed) VALUES (?, ?, ?)", step.entry, change.number, deed)

    def drop_for(self, change: "Change") -> None:
        """Delete the notices of a change that is undone."""
        for step in change.steps:
            self._db.run("DELETE FROM notices WHERE entry = ? AND change IS ?", step.entry, change.number)

    def waiting(self, projects: Sequence[str] | None) -> list[Notice]:
        """Return the notices about these projects' entries, or about all, oldest first."""
        among = f"WHERE e.project IN ({placeholders(projects)})" if projects else ""
        rows = self._db.rows(
            f"""SELECT n.number, n.change, n.deed, e.name, e.project, p.name
                FROM notices n CROSS JOIN entries e ON e.id = n.entry CROSS JOIN projects p ON p.id = e.project
                {among} ORDER BY n.number""",
            *projects or (),
        )
        notices = []
        for number, change, deed, name, project, project_name in rows:
            # With the change's number the command works from any folder, and after later changes.
            is_plain = change and projects and not (project == GLOBAL and self._is_shadowed(name, projects))
            handle = name if is_plain else f"{project_name}/{name}"
            command = f"toldonce undo {handle} --change {change}" if change else f"toldonce undo {handle}"
            notices.append(Notice(number, f"An agent {deed} {handle}. To take that back: {command}"))
        return notices

    def mark_told(self, numbers: Sequence[int]) -> None:
        if numbers:
            with self._db.transaction():
                self._db.run_many("DELETE FROM notices WHERE number = ?", [(number,) for number in numbers])

    def _is_shadowed(self, name: str, projects: Sequence[str]) -> bool:
        sql = f"SELECT count(*) > 1 FROM entries WHERE name = ? AND project IN ({placeholders(projects)})"
        return bool(self._db.value(sql, name, *projects))


def _weakening(step: "Step") -> str:
    """Return what the step did to weaken a rule, or to end an entry of the person's; or nothing."""
    if step.before is None or step.before.version.content.status != "active":
        return ""
    before, after = step.before.version.content, step.after.version.content
    is_rule = before.kind in _RULE_KINDS or bool(before.forbids) or _is_prominent(before)
    if after.status != "active":
        is_told = is_rule or step.first_author == "person"
        return ("replaced" if after.status == "replaced" else "forgot") if is_told else ""
    deeds = list(_deeds(before, after)) if is_rule else []
    return " and ".join(filter(None, [", ".join(deeds[:-1]), *deeds[-1:]]))


def _deeds(before: Content, after: Content) -> Iterator[str]:
    if before.text != after.text:
        yield "reworded"
    elif before.notes != after.notes:
        yield "changed"
    if before.pinned and not after.pinned:
        yield "unpinned"
    if _is_narrower(before, after):
        yield "narrowed"
    if set(before.forbids) - set(after.forbids):
        yield "took a check off"
    if any(set(getattr(before, name)) - set(getattr(after, name)) for name in _CUES):
        yield "took a cue off"


def _is_narrower(before: Content, after: Content) -> bool:
    """Return whether the entry now arrives in fewer places, at fewer times or less readily."""
    new_paths = set(after.paths) - set(before.paths)
    return (
        (before.scope, after.scope) == ("global", "project")
        or before.kind != after.kind
        or after.weight < before.weight
        or (after.remind_from or "") > (before.remind_from or "")
        or (after.progress in ("done", "dropped") and after.progress != before.progress)
        or any(path.startswith("!") or not before.paths for path in new_paths)
    )


def _prominent_change(step: "Step") -> str:
    """Return what the step did to an entry that every session or every project gets; or nothing."""
    if not _is_prominent(step.after.version.content):
        return ""
    if step.before is None:
        return "added"
    return "changed" if set(step.fields()) - _POSITION else ""


def _is_prominent(content: Content) -> bool:
    return content.pinned or content.scope == "global"
