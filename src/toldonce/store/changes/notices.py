"""Telling the person what an agent saved or did to a rule, and that a check was weakened, whoever did it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from toldonce.model.entry import GLOBAL, Content, Entry, Version
from toldonce.store.changes.exceptions import Exceptions
from toldonce.store.changes.weakening import in_words, is_confirmed, loosenings, weakening
from toldonce.store.entries import Entries
from toldonce.store.redact import redact
from toldonce.store.sqlite.database import Database, placeholders
from toldonce.text.display import clip, first_few, printable

if TYPE_CHECKING:
    from toldonce.store.changes.journal import Change, Step

MOST_AT_ONCE = 10
_RULE_KINDS = ("rule", "rejection", "gotcha", "lesson")
_CUES = ("when", "paths", "commands")
# What passes for the person may be an agent's shell.
_DOERS = {"agent": "An agent", "person": "A command or program", "toldonce": "toldonce"}
_ANOTHER = "Another memory"
_NOTHING_TO_UNDO = ("accepted your change to", "gave you", "passed on")
_SAVED, _REVISED, _EXCEPTED = "saved", "revised", "made an exception to"
_PLAIN_DEEDS = {"remember": _SAVED, "chain": _SAVED, "revise": _REVISED, "not_here": _EXCEPTED}
_MOST_SAVES_QUOTED = 3
_POSITION = {"commit", "branch"}
# What a followed file did to an entry. The file stands in the place of the doer.
_ABOUT_FILES = {
    "ended": "An edit of {file} lifted a check of {entry}. To take that back: toldonce undo {entry}",
    "off": "An edit of {file} lifted a check of {entry} in this checkout. To take that back, restore the rule there.",
    "deleted": "{file} was deleted, which lifted the checks of {entry}. To take that back, restore the file.",
    "stands": "{file} no longer has {entry}, which stands, as it is a block. To lift it: toldonce forget {entry}",
    "unread": "{file} cannot be followed as it is, so its rules stay as they were. To see why: toldonce import {file}",
}


class Notice(NamedTuple):
    numbers: list[int]  # of the rows that it stands for
    line: str


class Notices:
    """A notice waits in the store until it is told, so it outlives the session that caused it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def watch(self, before: Entry, after: Entry | None = None, head: Version | None = None) -> None:
        """Queue a notice if this weakens the entry's checks, or refuse it if it lifts a block.

        Call it in the transaction of every change to an entry; for a purge, with `before` alone.
        """
        deed, is_foreign = weakening(before, after), bool(head and head.origin)
        if not deed and is_foreign and after and after.accepted and before.enforce == "block":
            deed = "reworded" if (before.text, before.notes) != (after.text, after.notes) else ""
        if deed and not is_confirmed(before):
            self._db.run(
                """INSERT INTO notices (entry, change, doer, deed)
                   VALUES (?, (SELECT number FROM changes WHERE state = 'open'), ?, ?)""",
                *(
                    after and after.id,
                    _ANOTHER if is_foreign else _DOERS[head.author if head else "person"],
                    deed,
                ),
            )

    def add_for(self, change: "Change") -> None:
        """Queue one notice if the person must hear of the change, and one for each rule that it puts in doubt."""
        weakened = [(step, deed) for step in change.steps if (deed := _weakening(step))]
        prominent = [(step, deed) for step in change.steps if (deed := _prominent_change(step))]
        for step, deed in (weakened or prominent)[:1]:
            deed = "undid a change to" if change.operation == "undo" else deed
            self._db.run("DELETE FROM notices WHERE entry = ? AND change = ?", step.entry, change.number)  # of `watch`
            self._db.run("INSERT INTO notices (entry, change, deed) VALUES (?, ?, ?)", step.entry, change.number, deed)
        if not (weakened or prominent):
            self._add_plain(change)
        ended_or_weakened = {step.entry for step, _ in weakened}
        for entry in Entries(self._db).many(dict.fromkeys(change.discredited())):
            if entry.status == "active" and _is_rule(entry) and entry.id not in ended_or_weakened:
                sql = "INSERT INTO notices (entry, change, deed) VALUES (?, ?, 'cast doubt on')"
                self._db.run(sql, entry.id, change.number)

    def add_of_peer(self, entry_id: str, peer: str, deed: str) -> None:
        """Queue what a peer did to a rule, in place of what `watch` and their earlier changes said of it."""
        sql = "DELETE FROM notices WHERE entry = ? AND change IS NULL AND doer IN (?, ?, ?)"
        self._db.run(sql, entry_id, peer, _ANOTHER, _DOERS["toldonce"])
        self._db.run("INSERT INTO notices (entry, doer, deed) VALUES (?, ?, ?)", entry_id, peer, deed)

    def add_about_file(
        self, entry_id: str, file: str, deed: Literal["ended", "off", "deleted", "stands", "unread"]
    ) -> None:
        self._db.run("DELETE FROM notices WHERE entry = ? AND doer = ?", entry_id, file)
        self._db.run("INSERT INTO notices (entry, doer, deed) VALUES (?, ?, ?)", entry_id, file, deed)

    def add_line(self, project: str, line: str) -> None:
        """Queue a line about a project's `.toldonce/`."""
        self.drop_line(project, line)
        self._db.run("INSERT INTO notices (project, doer, deed) VALUES (?, '', ?)", project, redact(line))

    def drop_line(self, project: str, line: str) -> None:
        self._db.run("DELETE FROM notices WHERE project = ? AND deed = ?", project, redact(line))

    def drop_about_files(self, entry_ids: Iterable[str]) -> None:
        sql = "DELETE FROM notices WHERE entry = ? AND deed IN ('ended', 'off', 'deleted', 'stands')"
        self._db.run_many(sql, [(entry_id,) for entry_id in entry_ids])

    def _add_plain(self, change: "Change") -> None:
        """Queue the notice of a change that weakens nothing, unless the entry has one that says as much."""
        deed = _PLAIN_DEEDS.get(change.operation or "")
        # The steps of a chain are written before it.
        steps = sorted(change.steps, key=lambda step: change.operation == "chain" != step.after.version.content.kind)
        for step in steps[:1] if deed else ():
            sql = "SELECT 1 FROM notices WHERE entry = ? AND (change = ? OR (? AND deed IN (?, ?)))"
            if not self._db.value(sql, step.entry, change.number, deed == _REVISED, _SAVED, _REVISED):
                sql = "INSERT INTO notices (entry, change, deed) VALUES (?, ?, ?)"
                self._db.run(sql, step.entry, change.number, deed)

    def drop_for(self, change: "Change") -> None:
        """Delete the notices of a change that is undone."""
        for entry in (*(step.entry for step in change.steps), *change.discredited()):
            self._db.run("DELETE FROM notices WHERE entry = ? AND change IS ?", entry, change.number)

    def waiting(self, projects: Sequence[str] | None) -> list[Notice]:
        """Return the notices about these projects' entries, or about all, oldest first and saves last."""
        # An entry that has left the global scope is missed in every project.
        was_global = f"SELECT 1 FROM effects WHERE change = n.change AND entry = n.entry AND project = '{GLOBAL}'"
        here = f"ifnull(ifnull(e.project, n.project) IN ({placeholders(projects or ())}), 1) OR EXISTS ({was_global})"
        among = f"WHERE {here}" if projects else ""
        rows = self._db.rows(
            f"""SELECT n.number, n.change, n.doer, n.deed, e.id, e.name, e.accepted, e.project, p.name
                FROM notices n LEFT JOIN entries e ON e.id = n.entry LEFT JOIN projects p ON p.id = e.project
                {among} ORDER BY n.number""",
            *projects or (),
        )
        notices, saves = [], []
        deleted: dict[tuple[str, str], dict[int, str]] = {}
        overtaken = []
        for number, change, doer, recorded, entry, name, accepted, project, project_name in rows:
            if not doer:
                notices.append(Notice([number], printable(recorded)))
                continue
            if not (deed := self._what_stands(entry, recorded) if entry else recorded):
                overtaken.append(Notice([number], ""))
                continue
            if name is None:  # a purge leaves not even the name
                notices.append(Notice([number], f"{doer} {deed} an entry that had checks."))
                continue
            name = name.partition("@")[0]
            # With the change's number the command works from any folder, and after later changes.
            is_plain = change and projects and not (project == GLOBAL and self._is_shadowed(name, projects))
            handle = name if is_plain else f"{project_name}/{name}"
            if deed == "deleted":
                deleted.setdefault((project, doer), {})[number] = handle
                continue
            if deed in _ABOUT_FILES:
                notices.append(Notice([number], printable(_ABOUT_FILES[deed].format(file=doer, entry=handle))))
                continue
            command = f"toldonce undo {handle} --change {change}" if change else f"toldonce undo {handle}"
            remedy = f"To take that back: {command}"
            if not accepted and doer != _DOERS["agent"]:
                remedy = f"It checks nothing until you accept it: toldonce accept {handle}"
            if deed in (_SAVED, _REVISED):
                text = clip(Entries(self._db).get(entry).text, 80)
                saves.append((number, handle, f"{deed.capitalize()} [{handle}]: {text}"))
            elif deed in _NOTHING_TO_UNDO:
                notices.append(Notice([number], f"{doer} {deed} {handle}."))
            elif deed != _EXCEPTED:
                notices.append(Notice([number], f"{doer} {deed} {handle}. {remedy}"))
            else:
                moments = self._moments_of(change, entry, projects)
                notices.append(Notice([number], f"{doer} stopped {handle} from arriving {moments}. {remedy}"))
        self.mark_told(overtaken)
        for (_, file), handles in deleted.items():
            line = _ABOUT_FILES["deleted"].format(file=file, entry=first_few(list(handles.values()), 3))
            notices.append(Notice(list(handles), printable(line)))
        if len(saves) > _MOST_SAVES_QUOTED:
            names = first_few([f"[{handle}]" for _, handle, _ in saves], _MOST_SAVES_QUOTED)
            return [*notices, Notice([number for number, _, _ in saves], f"Saved {names}.")]
        return [*notices, *(Notice([number], line) for number, _, line in saves)]

    def _what_stands(self, entry_id: str, deed: str) -> str:
        """Return the deed, or what is left of it; nothing if it has been taken back or overtaken since."""
        entries = Entries(self._db)
        now = entries.get(entry_id)
        if deed in (_SAVED, _REVISED, _EXCEPTED, "added"):
            return deed if now.status in ("active", "candidate") else ""
        if deed == "cast doubt on":
            sql = """SELECT 1 FROM doubts WHERE entry = ?1 UNION ALL SELECT 1 FROM links
                     WHERE (source = ?1 OR target = ?1) AND type IN ('contradicts', 'disproves') AND removed IS NULL"""
            return deed if self._db.value(f"{sql} LIMIT 1", entry_id) else ""
        if now.status != "active" or not now.accepted:
            return deed
        steps = pairwise(version.content for version in entries.history(entry_id))
        before = [old for old, new in steps if deed in (in_words([*loosenings(old, new)]), _deeds_in_words(old, new))]
        # It may have been done more than once since the person was last told.
        times = self._db.value("SELECT count(*) FROM notices WHERE entry = ? AND deed = ?", entry_id, deed)
        if deed in ("forgot", "replaced"):
            return in_words(list(dict.fromkeys(each for old in before[-times:] for each in loosenings(old, now))))
        return deed if not before or any(_deeds_in_words(old, now) for old in before[-times:]) else ""

    def _moments_of(self, change: int, entry: str, projects: Sequence[str] | None) -> str:
        """Return what a change excepted, in words that are told only in their own project."""
        made = self._db.column("SELECT after ->> 0 FROM effects WHERE change = ? AND kind = 'exception'", change)
        found = (each for each in Exceptions(self._db).select(entry=entry, projects=projects) if each.id in made)
        return " and ".join(each.describe(60) for each in found) or "at some moments"

    def mark_told(self, notices: Sequence[Notice]) -> None:
        if numbers := [number for notice in notices for number in notice.numbers]:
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
    is_rule = _is_rule(before)
    if after.status != "active":
        is_told = is_rule or step.first_author == "person"
        return ("replaced" if after.status == "replaced" else "forgot") if is_told else ""
    return _deeds_in_words(before, after) if is_rule else ""


def _deeds_in_words(before: Content, after: Content) -> str:
    return in_words(list(dict.fromkeys(_deeds(before, after))))


def _is_rule(content: Content) -> bool:
    return content.kind in _RULE_KINDS or bool(content.forbids or content.checks) or _is_prominent(content)


def _deeds(before: Content, after: Content) -> Iterator[str]:
    if before.text != after.text:
        yield "reworded"
    elif before.notes != after.notes:
        yield "changed"
    if before.happened != after.happened:
        yield "redated"
    if before.pinned and not after.pinned:
        yield "unpinned"
    if _is_narrower(before, after):
        yield "narrowed"
    yield from loosenings(before, after)
    if any(set(getattr(before, name)) - set(getattr(after, name)) for name in _CUES):
        yield "took a cue off"


def _is_narrower(before: Content, after: Content) -> bool:
    """Return whether the entry now arrives at fewer files, or less readily."""
    new_paths = set(after.paths) - set(before.paths)
    return after.weight < before.weight or any(path.startswith("!") or not before.paths for path in new_paths)


def _prominent_change(step: "Step") -> str:
    """Return what the step did to an entry that every session or every project gets; or nothing."""
    if not _is_prominent(step.after.version.content):
        return ""
    if step.before is None:
        return "added"
    return "changed" if set(step.fields()) - _POSITION else ""


def _is_prominent(content: Content) -> bool:
    return content.pinned or content.scope == "global"
