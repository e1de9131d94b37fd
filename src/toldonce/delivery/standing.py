"""The entries that the briefing says unasked: all of a small memory, or else the habits of a project.

A rule for a command arrives after the command was written, and one for the style of replies resembles no prompt.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence, Set
from functools import lru_cache

from toldonce.calls.branches import holds_in
from toldonce.model import wording
from toldonce.model.entry import WRITTEN_KINDS, Entry, is_in_force
from toldonce.model.project import Project, visible_from
from toldonce.store.store import Store

READ_OUT_CHARACTERS = 2000
MOST_HABITS = 5  # of each sort: those learned from sessions, and rules without a path or command cue
_READ_OUT_ENTRIES = 20
_HABIT_CHARACTERS = 400  # a longer text is a procedure, which waits for its moment
_SESSIONS_LOOKED_AT = 10
_RULES_LOOKED_AT = 200
_KINDS_READ_OUT = [kind for kind in WRITTEN_KINDS if kind not in ("task", "goal", "chain")]  # these have sections
_ABOUT_REPLIES = re.compile(
    r"""\b(?:(?:your|every|each|all|any|keep|in|short|brief|long)\ (?:repl(?:y|ies)|answers?|explanations?)
        |(?:your|keep)\ responses
        |(?:reply|answer|respond|speak|talk|write)(?:ing)?\ (?:to\ (?:me|the\ user)|in\ (?-i:[A-Z][a-z]+)\b)
        |(?:reply|answer|respond)\ \w+ly|(?:call|address|tell|ask)\ me|be\ (?:brief|concise|terse|direct|blunt)
        |tone|emojis?|apologi[sz]\w+|flatter\w*|sycophan\w+|preambles?|pleasantries|отвечай\w*)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def whole_memory(store: Store, projects: Sequence[str], folder: str | None, seen: Set[str]) -> list[Entry] | None:
    """Return every note that is not `seen`, rules first, or None if they are too many to read out."""
    most = _READ_OUT_ENTRIES + len(seen)
    if len(found := store.entries.select(projects, kinds=_KINDS_READ_OUT, limit=most + 1)) > most:
        return None
    entries = [entry for entry in reversed(found) if _may_be_said(entry, folder, seen)]
    if sum(len(wording.line(entry, 100 * READ_OUT_CHARACTERS)) for entry in entries) > READ_OUT_CHARACTERS:
        return None
    return sorted(entries, key=lambda entry: not wording.is_binding(entry))


def habits(
    store: Store, project: Project | None, folder: str | None, session: str | None, seen: Set[str]
) -> list[Entry]:
    """Return the rules that no action would bring, then the entries that fitted half of the latest sessions."""
    projects = visible_from(project)
    sessions, fits = _fits_of_latest_sessions(store, project, session)

    def sayable(entries: list[Entry]) -> list[Entry]:
        short = (entry for entry in entries if len(entry.text) <= _HABIT_CHARACTERS and entry.project in projects)
        return [entry for entry in short if _may_be_said(entry, folder, seen)]

    rules, about_replies = _uncued_rules(store, tuple(projects), store.flags.position())
    uncued = sayable(rules)
    style = [rule for rule in uncued if rule.id in about_replies]
    # Where many rules have no cue, as after an import, the lack of one says nothing.
    others = [rule for rule in uncued if rule not in style] if len(uncued) <= 2 * MOST_HABITS else []
    others.sort(key=lambda rule: (bool(rule.when), -fits[rule.id], -rule.weight))
    chosen = [*style, *others][:MOST_HABITS]
    usual = store.entries.many(entry for entry, count in fits.items() if count >= max(2, sessions / 2))
    usual.sort(key=lambda entry: (-fits[entry.id], entry.name))
    return chosen + [entry for entry in sayable(usual) if entry not in chosen][:MOST_HABITS]


def repeated(store: Store, projects: Sequence[str]) -> list[Entry]:
    """Return what the user had to say in several sessions: its lesson, or the entry that took the lesson's place."""
    lessons = store.entries.repeated_lessons(projects, 2 * MOST_HABITS)
    current = (store.lifecycle.successor_of(lesson.id) or lesson for lesson in lessons)
    distinct = {entry.id: entry for entry in current if is_in_force(entry) and entry.project in projects}
    return [entry for entry in distinct.values() if entry.accepted][:MOST_HABITS]


@lru_cache(maxsize=8)
def _uncued_rules(store: Store, projects: tuple[str, ...], position: object) -> tuple[list[Entry], set[str]]:
    """Return them, and the ids of those about replies. Reading them is most of a briefing's time."""
    rules = store.entries.rules_without_action_cues(projects, _RULES_LOOKED_AT)
    return rules, {rule.id for rule in rules if _ABOUT_REPLIES.search("\n".join([rule.text, *rule.when]))}


def note_fits(store: Store, session: str, entries: Sequence[str]) -> None:
    """Record that the entries fitted a session. A habit that is briefed still fits, and so stays one while it does."""
    store.sessions.db.run("INSERT OR IGNORE INTO fits SELECT ?, value FROM json_each(?)", session, json.dumps(entries))


def _fits_of_latest_sessions(store: Store, project: Project | None, own: str | None) -> tuple[int, Counter[str]]:
    """Return how many sessions were looked at, and in how many of them each entry fitted."""
    keys = store.sessions.latest_keys(project.id, own, _SESSIONS_LOOKED_AT) if project else []
    sql = "SELECT entry FROM fits WHERE session IN (SELECT value FROM json_each(?))"
    return len(keys), Counter(store.sessions.db.column(sql, json.dumps(keys)))


def _may_be_said(entry: Entry, folder: str | None, seen: Set[str]) -> bool:
    """Another person's entry waits for its moment until the user has accepted it, and a reminder for its own days."""
    if entry.id in seen or not entry.accepted or entry.remind_from:
        return False
    # A client loads a folder's rules file when the work comes there, and would then say it a second time.
    is_loaded_later = entry.paths and re.search(r"/.*\.mdc?$", str((entry.source or {}).get("file")))
    return not is_loaded_later and holds_in(entry, folder)
