"""Counting each rule's breaches and its chances. Transcripts show what went through, and the log what was stopped."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toldonce.audit.report import NO_CHECK, AuditDay, AuditedRule, Finding, Occasion, Period, RuleAudit
from toldonce.audit.trend import Tally, trend
from toldonce.checks.rules import Rule
from toldonce.history.breaches import breaches_of
from toldonce.history.replay import CheckReplay, replay
from toldonce.history.replay_wording import example
from toldonce.model import times
from toldonce.model.entry import Entry, checks_of
from toldonce.model.project import Project
from toldonce.model.session import conversation_of
from toldonce.store.store import Store
from toldonce.text.display import counted

_STOPPED = ("held", "blocked", "asked", "mended", "refused")
_ONLY_ASKS = "`must_confirm` only has the agent look once more, so history does not show a breach of it"
_TOO_WIDE = "a check fires at nearly every chance, so it may be wider than the rule"


def audit_rules(
    store: Store, project: Project | None, entries: Sequence[Entry], since: str, seconds: float
) -> RuleAudit:
    judged = [replace(entry, checks=[each for each in entry.checks if "must_confirm" not in each]) for entry in entries]
    chances: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def note_chance(rules: Sequence[Rule], session: str, at: str) -> None:
        for entry_id in {rule.entry.id for rule in rules}:
            chances[entry_id].append((session, at))

    replayed = replay(store, project, judged, seconds, since=since, on_chance=note_chance)
    by_key = {result.key: result for result in replayed.checks}
    logged = _logged(store, project, since)
    rules = []
    for entry, part in zip(entries, judged, strict=True):
        results = [by_key[key] for key in dict.fromkeys(Rule(part, check).key for check in checks_of(part))]
        counting = _Counting(entry, _saved(store, entry), since, results)
        rules.append(counting.run(chances[entry.id], logged[entry.id], has_sessions=bool(replayed.sessions)))
    days = sorted(day.date for rule in rules for day in rule.days)
    return RuleAudit(
        project=project.name if project else None,
        since=since or None,
        sessions=replayed.sessions,
        recorded=replayed.recorded,
        first=days[0] if days else None,
        last=days[-1] if days else None,
        rules=sorted(rules, key=lambda rule: (-len(rule.breaches), -len(rule.stopped), rule.name)),
    )


def _saved(store: Store, entry: Entry) -> str:
    """Return when it first became active. A candidate that still waits has all of history before it."""
    active = (version.recorded for version in store.entries.history(entry.id) if version.content.status == "active")
    return next(active, times.now())


def _logged(store: Store, project: Project | None, since: str) -> defaultdict[str, list[Occasion]]:
    """Return what the hooks noted in the project's sessions, by the id of the entry."""
    found: defaultdict[str, list[Occasion]] = defaultdict(list)
    keys = [each.key for each in store.sessions.select(projects=[project.id], active_after=since)] if project else []
    for row in breaches_of(store).select(sessions=keys, after=since):
        is_own_command = row.rule.endswith("lifting")  # which broke no rule
        if row.outcome != "not checked" and row.verb != "must_confirm" and not is_own_command:
            occasion = Occasion(row.at, conversation_of(row.session), row.place, row.outcome, in_rate=False)
            found[row.entry].append(occasion)
    return found


class _Counting:
    """Of one entry."""

    def __init__(self, entry: Entry, saved: str, since: str, results: Sequence[CheckReplay]) -> None:
        self._entry, self._saved, self._since, self._results = entry, saved, since, results

    def run(self, chances: Sequence[tuple[str, str]], logged: Sequence[Occasion], *, has_sessions: bool) -> AuditedRule:
        entry, fired = self._entry, self._fired()
        chances = [(session, at) for session, at in chances if self._counts(at)]
        through = [each for each in fired if each.outcome != "refused"]
        breaches = _united(through, [each for each in logged if each.outcome not in _STOPPED])
        stopped = _united(
            [each for each in logged if each.outcome in _STOPPED], [each for each in fired if each.outcome == "refused"]
        )
        before, after = self._tallies(chances, through)
        notes = self._notes(has_sessions)
        finding: Finding = "broken" if breaches else "only attempted" if stopped else "never mattered"
        if finding == "never mattered" and notes and not chances:
            finding = "not judged"
        if unrated := len(breaches) - len(through):
            notes.append(f"the rates leave out {counted(unrated, 'breach', 'breaches')} that only the hooks saw")
        units = {result.unit for result in self._results}
        return AuditedRule(
            id=entry.id,
            name=entry.name,
            text=entry.text,
            checks=[check.describe() for check in checks_of(entry)],
            saved=self._saved,
            finding=finding,
            trend=trend(before, after) if breaches else None,
            unit=units.pop() if len(units) == 1 else "chance",
            before=_period(before),
            after=_period(after),
            breaches=breaches,
            stopped=stopped,
            days=_days(chances, breaches, stopped),
            notes=notes,
        )

    def _counts(self, at: str) -> bool:
        until = self._entry.until
        return at >= self._since and not (until and times.local_day(at) > until)

    def _fired(self) -> list[Occasion]:
        """Return where its checks fired. An action that broke several of them broke the rule once."""
        by_action: dict[tuple[str, str, str, int], Occasion] = {}
        for result in self._results:
            seen: Counter[tuple[str, str, str]] = Counter()
            for firing in (firing for firing in result.firings if self._counts(firing.at)):
                action = (firing.session, firing.at, firing.place)
                seen[action] += 1
                outcome = "refused" if firing.was_refused else "went through"
                occasion = Occasion(firing.at, firing.session, example(firing), outcome, not firing.was_refused)
                by_action.setdefault((*action, seen[action]), occasion)
        return list(by_action.values())

    def _tallies(self, chances: Sequence[tuple[str, str]], breaches: Sequence[Occasion]) -> list[list[Tally]]:
        """Return each session's before it was saved, and each one's since. The session that saved it has both."""
        had = Counter((session, at >= self._saved) for session, at in chances)
        broke = Counter((each.session, each.at >= self._saved) for each in breaches)
        return [
            [Tally(broke[key], most) for key, most in (had | broke).items() if key[1] == is_after]
            for is_after in (False, True)
        ]

    def _notes(self, has_sessions: bool) -> list[str]:
        entry, results = self._entry, self._results
        if not (entry.checks or entry.forbids):
            return [NO_CHECK]
        checks = checks_of(entry)
        notes = {
            _ONLY_ASKS: any(check.verb == "must_confirm" for check in checks),
            "a check of it needs a newer version of toldonce": len(checks) < len(entry.checks) + bool(entry.forbids),
            "no session is recorded": results and not has_sessions,
            _TOO_WIDE: any(result.is_too_wide for result in results),
        }
        unknown = dict.fromkeys(
            f"{'some actions' if result.chances else 'a check'} could not be replayed, as {result.unknown}"
            for result in results
            if result.unknown
        )
        return [*(note for note, applies in notes.items() if applies), *unknown]


def _united(first: Sequence[Occasion], second: Sequence[Occasion]) -> list[Occasion]:
    """Join two records of the same sessions, the latest first. The second adds what it has more of in a session."""
    known, more = Counter(each.session for each in first), []
    for each in second:
        known[each.session] -= 1
        more += [each] * (known[each.session] < 0)
    return sorted([*first, *more], key=lambda each: each.at)[::-1]


def _period(tallies: Sequence[Tally]) -> Period:
    breaches, chances = sum(each.breaches for each in tallies), sum(each.chances for each in tallies)
    return Period(len(tallies), chances, breaches, breaches / chances if chances else None)


def _days(
    chances: Sequence[tuple[str, str]], breaches: Sequence[Occasion], stopped: Sequence[Occasion]
) -> list[AuditDay]:
    moments = ([at for _, at in chances], [each.at for each in breaches], [each.at for each in stopped])
    counts = [Counter(map(times.local_day, each)) for each in moments]
    return [AuditDay(day, *(count[day] for count in counts)) for day in sorted(set().union(*counts))]
