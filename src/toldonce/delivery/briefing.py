"""The briefing that opens a session: pinned rules, debts, work in flight, and what no moment would bring in time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from toldonce.calls.branches import holds_in
from toldonce.calls.plans import blocked_by, plan_of
from toldonce.delivery import in_flight, standing
from toldonce.delivery.investigation import investigation
from toldonce.model import times, wording
from toldonce.model.chain import reversed_ending
from toldonce.model.entry import Entry, has_expired, is_in_force
from toldonce.model.events import PREFIX
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import clip, counted, for_model

MOST_LINES = 40
MOST_CHARACTERS = 6000
MOST_DEBTS = 3
_PINNED_CHARACTERS = 4000  # with their reasons; their texts may take all the room
_RESERVED_CHARACTERS = 100  # for the count of what was left out
_RECENT_DAYS = 90
_DEBTS_COUNTED = 30
_MOST_TASKS = 8
_OPENING = f"{PREFIX} Memory of this project."
_WENT_ON = "Your summary is newer than what this says of the work in progress."
_REVERSED = " ENDS IN A REVERSED DECISION."
_PLAIN_DEAD_END = r"^(- \[[^\]]+\]) \(hypothesis, disproven, [^,)]+\)"
_CONFIRM = 'resolve(name="{}", outcome="still_true"), revise or replace.'


class Debt(NamedTuple):
    entry: Entry
    text: str
    other: Entry | None = None  # that it names too


def open_debts(store: Store, projects: Sequence[str], most: int, folder: str | None = None) -> list[Debt]:
    """Return overdue tasks first, then contradictions, then entries in doubt, then stale ones."""
    due = (debt for debt in _debts(store, projects, most + 5) if (debt.entry.remind_from or "") <= times.today())
    here = (debt for debt in due if not any(_is_out(entry, folder) for entry in (debt.entry, debt.other) if entry))
    return list(islice(here, most))


def _is_out(entry: Entry, folder: str | None) -> bool:
    return has_expired(entry) or (bool(entry.branches) and not holds_in(entry, folder))


def _debts(store: Store, projects: Sequence[str], most: int) -> Iterator[Debt]:
    for task in store.entries.overdue_tasks(projects, times.today(), most):
        call = f'resolve(name="{task.name}", outcome="done" or "dropped"), or revise its due.'
        yield Debt(task, f"{wording.label(task)} {clip(task.text, 160)} Settle: {call}")
    for link in store.links.open_contradictions(projects, most):
        one, other = store.entries.many([link.source, link.target])
        call = 'read both, then replace(old, new, reason), or resolve(name, outcome="still_true") if both hold.'
        yield Debt(one, f"{_handle(one)} contradicts {_handle(other)}. Settle: {call}", other)
    for ids in store.lifecycle.doubts(projects, most):
        entry, cause = store.entries.many(ids)
        yield Debt(
            entry,
            f"{_handle(entry)} rested on {wording.cause(cause, projects)}, which no longer stands. "
            f"Settle: {_CONFIRM.format(entry.name)}",
        )
    for entry in filter(is_in_force, store.entries.stale(projects, most)):
        yield Debt(
            entry,
            f"{_handle(entry)} may be stale: {clip(entry.stale or '', 200)} Settle: {_CONFIRM.format(entry.name)}",
        )


def _handle(entry: Entry) -> str:
    """Return how to name the entry. Brackets mean that it was delivered, which an unpinned rule here is not."""
    return f"the rule {entry.name}" if entry.kind == "rule" and not entry.pinned else f"[{entry.name}]"


@dataclass
class Briefing:
    lines: list[str] = field(default_factory=list)
    shown: list[tuple[Entry, str, int]] = field(default_factory=list)  # with its section and its length
    reminders: list[str] = field(default_factory=list)  # ids
    hands_over: bool = False  # whether it tells of work in flight
    unsaid_bytes: int = 0  # the room of entries with an exception, which no other may take

    @property
    def text(self) -> str:
        return "\n".join([_OPENING, *self.lines]) if self.lines else ""


class _Item(NamedTuple):
    text: str
    about: Entry | None = None
    shows_it: bool = False


@dataclass
class _Section:
    title: str
    items: list[_Item]
    noun: str = "note"  # for the count of those that are left out
    more: int = 0  # how many are left out whatever the room
    kept: int = 0


def brief(
    runtime: Runtime,
    project: Project | None,
    *,
    only_pinned: bool = False,
    only_work: bool = False,
    tools: bool = True,
    characters: int = MOST_CHARACTERS,
    session: str | None = None,
    folder: str | None = None,
    seen: Set[str] = frozenset(),
    is_busy: bool = False,
) -> Briefing:
    """Return the briefing, and write nothing.

    `session` is the key of the one that asks, whose own work in flight comes first. `only_work` is for a user who asks
    where the work stopped, and who is then also told of work that was finished.
    A model without our `tools` gets no debt, as it could not settle it. What is `seen` is not said again.
    A session `is_busy` if it was compacted in the middle of a turn.
    """
    store, projects = runtime.store, visible_from(project)
    place = folder or (project.root if project else None)
    unwanted = store.exceptions.not_for_briefing(projects)
    seen = seen | store.followed.lacking(project)
    pinned = [entry for entry in store.entries.pinned(projects) if entry.id not in seen and holds_in(entry, place)]
    rules = _pinned_section(pinned, characters)
    if only_pinned:
        return _fit([rules], [rules], characters, unwanted)

    taken = {*seen, *(entry.id for entry in pinned)}

    def section(
        title: str, entries: Sequence[Entry], width: int, noun: str = "note", most: int = MOST_LINES
    ) -> _Section:
        fresh = [entry for entry in entries if entry.id not in taken and holds_in(entry, place)]
        taken.update(entry.id for entry in fresh)
        items = (_items([entry], wording.fit([entry], width * 2, with_reasons=width)) for entry in fresh[:most])
        return _Section(title, [item for (item,) in items], noun, len(fresh[most:]))

    plan = plan_of(store, projects)

    def with_blockers(items: list[_Item]) -> list[_Item]:
        notes = (blocked_by(plan.blockers.get(item.about.id if item.about else "")).strip() for item in items)
        return [i._replace(text=wording.followed_by(i.text, note)) for i, note in zip(items, notes, strict=True)]

    owed = open_debts(store, projects, _DEBTS_COUNTED, place) if tools and not only_work else []
    owed, unsaid = owed[:MOST_DEBTS], len(owed[MOST_DEBTS:])
    taken.update(debt.entry.id for debt in owed if debt.entry.kind == "task")
    items = [_Item(f"- {debt.text}", debt.entry, debt.entry.kind == "task") for debt in owed]
    debts = _Section("To settle after the user's own request:", with_blockers(items), "debt", unsaid)
    due = [
        entry for entry in store.entries.due_reminders(projects, 5) if entry.id not in taken and holds_in(entry, place)
    ]
    reminders = section("Reminders:", due, 300, "reminder")

    threads = in_flight.threads_of(store, project, session, folder)
    found = investigation(store, projects, in_flight.finished_work(threads))
    work = [
        section("Goal:", found.goals, 300, "goal", 3),
        section("Found:", found.findings, 600, "finding", 5),
        section("Open leads:", found.leads, 800, "lead", 5),
        section("Ruled out:", found.dead_ends, 600, "dead end", 8),
        section("Open questions:", found.questions, 300, "question", 4),
    ]
    first_tasks = store.entries.many(plan.order[: 2 * _MOST_TASKS]) if plan.order else []
    tasks = section("Open tasks:", first_tasks, 220, "open task", _MOST_TASKS)
    tasks.items, tasks.more = with_blockers(tasks.items), tasks.more + len(plan.order) - len(first_tasks)
    # Their age adds nothing.
    work[3].items = [
        i._replace(text=re.sub(_PLAIN_DEAD_END, r"\1 (hypothesis, disproven)", i.text)) for i in work[3].items
    ]

    def told(*sections: _Section) -> list[_Item]:
        return [item for each in sections for item in each.items if not (item.about and item.about.id in unwanted)]

    def terms(*sections: _Section) -> set[str]:
        return in_flight.subject_of(*(item.text for item in told(*sections)))

    def in_flight_beside(*others: _Section) -> _Section:
        goals, findings, leads, dead_ends, questions = work
        at = max((item.about.updated for item in told(leads, dead_ends, findings) if item.about), default="")
        stated = [item.about for item in told(goals) if item.about and told(findings)]
        saved = in_flight.Saved(
            terms(goals, findings),
            terms(leads, questions),
            terms(dead_ends),
            terms(tasks),
            terms(*others),
            at,
            [*stated, *found.reached],
        )
        texts = in_flight.work_in_flight(threads, saved, session, was_asked=only_work, is_busy=is_busy)
        return _Section("In flight:", [_Item(text) for text in texts], "session")

    if only_work:
        asked_for = [*work, in_flight_beside(), tasks]
        return _fit(asked_for, asked_for, characters, unwanted)

    taken |= found.passed_over
    chains = section("Saved reasoning (read it by name):", _latest(store, projects, "chain", 3), 220)
    for number, item in enumerate(chains.items):
        if item.about and reversed_ending(store.entries.many(item.about.step_ids)):
            chains.items[number] = item._replace(text=item.text + _REVERSED)
    if (everything := standing.whole_memory(store, projects, place, taken)) is not None:
        notes = [section("Saved notes:", everything, standing.READ_OUT_CHARACTERS)]
    else:
        notes = [
            section("How work is done here:", standing.habits(store, project, place, session, taken), 340),
            section("Turned down:", _latest(store, projects, "rejection", 3), 340),
        ]
    notes.append(section("Came up in more than one session:", standing.repeated(store, projects), 340))
    sessions = in_flight_beside(chains, *notes)
    hunt = {item.about.id for item in told(*work[2:4]) if item.about}
    # The summary of a chain would say again what its steps have just said.
    chains.items = [
        item
        for item in chains.items
        if item.text.endswith(_REVERSED) or not (item.about and hunt.intersection(item.about.step_ids))
    ]
    went_on = _Section(_WENT_ON, [_Item("")] if is_busy and told(*work, sessions, tasks) else [])
    briefing = _fit(
        [went_on, rules, *notes, debts, reminders, *work, sessions, tasks, chains],
        [rules, debts, reminders, went_on, sessions, *work, tasks, *notes, chains],
        characters,
        unwanted,
    )
    briefing.hands_over = any(each.kept for each in (*work, sessions))
    briefing.reminders = [entry.id for entry in due[: reminders.kept] if entry.id not in unwanted]
    return briefing


def _pinned_section(pinned: list[Entry], characters: int) -> _Section:
    title = "Always:"
    room = characters - len(_OPENING) - _RESERVED_CHARACTERS - len(title) - 1
    lines = wording.fit(pinned, room, with_reasons=min(room, _PINNED_CHARACTERS * characters // MOST_CHARACTERS))
    return _Section(title, _items(pinned, lines), "pinned entry")


def _items(entries: list[Entry], lines: list[wording.Line]) -> list[_Item]:
    return [_Item(line.text, entry, line.is_shown) for entry, line in zip(entries, lines, strict=True)]


def _fit(
    in_reading_order: list[_Section], by_priority: list[_Section], characters: int, unwanted: Set[str]
) -> Briefing:
    """Keep as many items as fit, by priority, and return them in reading order.

    The `unwanted` go last of all, so that an exception never makes room for something else.
    """

    def wanted(items: list[_Item]) -> list[_Item]:
        return [item for item in items if not (item.about and item.about.id in unwanted)]

    lines_left, room = MOST_LINES - 2, characters - len(_OPENING) - _RESERVED_CHARACTERS
    # Each section first gets its opening item, so that one long list does not crowd out the others.
    for most in (1, MOST_LINES):
        for position, section in enumerate(by_priority):
            for text, _, _ in section.items[section.kept : MOST_LINES if position < 3 else most]:
                cost = [text] if section.kept else [section.title, text]
                size = sum(len(line) + 1 for line in cost)
                lines = sum(line.count("\n") + 1 for line in cost)
                if lines > lines_left or size > room:
                    break
                lines_left, room, section.kept = lines_left - lines, room - size, section.kept + 1
    briefing = Briefing()
    for section in (section for section in in_reading_order if section.kept):
        fitted = section.items[: section.kept]
        kept = wanted(fitted)
        unsaid = [item.text for item in fitted if item not in kept] + [section.title] * (not kept)
        briefing.unsaid_bytes += sum(len(text.encode()) + 1 for text in unsaid)
        briefing.lines += [section.title, *for_model("\n".join(i.text for i in kept)).splitlines()] if kept else []
        briefing.shown += [
            (entry, section.title.rstrip(":").lower(), len(text)) for text, entry, shows in kept if entry and shows
        ]
    left_out: Counter[str] = Counter()
    for section in in_reading_order:
        left_out[section.noun] += len(wanted(section.items[section.kept :])) + section.more
    briefing.lines += [_left_out(+left_out)] if +left_out else []
    return briefing


def _left_out(counts: Counter[str]) -> str:
    named = (counted(n, f"more {noun}", f"more {noun.replace('entry', 'entrie')}s") for noun, n in counts.items())
    lines = (f"({what} left out for room.)" for what in (", ".join(named), counted(counts.total(), "more item")))
    return next(line for line in lines if len(line) < _RESERVED_CHARACTERS)


def _latest(store: Store, projects: Sequence[str], kind: str, most: int) -> list[Entry]:
    since = times.shifted(times.now(), days=-_RECENT_DAYS) if kind == "rejection" else ""
    found = [e for project in projects for e in store.entries.latest(project, kind, updated_after=since, limit=most)]
    current = [entry for entry in found if entry.layer != "cold"]
    return sorted(current, key=lambda entry: entry.updated, reverse=True)[:most]
