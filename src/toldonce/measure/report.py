"""Does it help? The evidence on this machine, for people only."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toldonce.lessons.lesson import day
from toldonce.lessons.predictions import predictions
from toldonce.measure.trial import FEWEST_EVENTS, FEWEST_SESSIONS, Effect, effect, periods
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.store.database import placeholders
from toldonce.store.sessions import Delivery, SessionState
from toldonce.store.store import Store
from toldonce.text.display import counted, name_or_count

_FOLLOWED_WITHIN_MINUTES = 15
_DAYS_SHOWN = 14
# For each kind of nudge: what was asked of the agent, and the versions that show it was done.
_NUDGES = {
    "correction": ("saved an entry", "v.version = 1"),
    "stale": ("settled an entry", "v.version > 1"),
}


@dataclass(frozen=True)
class Repeats:
    """A repeat comes again in a later session. `before` it existed, toldonce could not have told it."""

    total: int
    repeated: int
    before_lesson: int
    after_lesson: int


@dataclass(frozen=True)
class Followed:
    kind: str
    shown: int
    followed: int
    meaning: str

    def render(self) -> str:
        return f"After a {self.kind.replace('_', '-')} nudge the agent {self.meaning}: {self.followed} of {self.shown}."


@dataclass(frozen=True)
class Day:
    date: str
    sessions: int
    prompts: int
    corrections: int
    repeated_corrections: int
    failures: int
    repeated_failures: int
    deliveries: int
    characters: int


@dataclass(frozen=True)
class TrialResult:
    running: bool
    told_sessions: int
    withheld_sessions: int
    effects: dict[str, Effect]

    def lines(self) -> list[str]:
        state, told = "running" if self.running else "ended", counted(self.told_sessions, "session")
        lines = [f"Trial ({state}): {told} with deliveries, {self.withheld_sessions} without."]
        lines += [f"  {name.replace('_', ' ')} a session: {each.render()}" for name, each in self.effects.items()]
        if any(each.finding == "too thin" for each in self.effects.values()):
            lines.append(f"  The data is too thin below {FEWEST_SESSIONS} sessions a half and {FEWEST_EVENTS} events.")
        return lines


@dataclass(frozen=True)
class Measured:
    projects: list[str]
    sessions: int
    prompts: int
    prompts_before_lessons: int
    corrections: Repeats
    failures: Repeats
    predictions: dict[str, int]  # came_true, did_not, open
    nudges: list[Followed]
    characters: int
    characters_by_moment: dict[str, int]
    characters_a_session: int
    days: list[Day]
    trial: TrialResult | None

    def render(self) -> str:
        where = name_or_count(self.projects, "project")
        if not (self.days or self.trial):
            return "Nothing to measure yet: no session has been seen. `toldonce ingest` reads past ones."
        settled = self.predictions["came_true"] + self.predictions["did_not"]
        moments = ", ".join(f"{moment} {count:,}" for moment, count in self.characters_by_moment.items())
        lines = [
            f"{where}: {counted(self.sessions, 'session')}, {counted(self.prompts, 'prompt')}",
            "",
            self._repeats("Corrections", self.corrections),
            self._repeats("Failures", self.failures),
            f"Predictions: {self.predictions['came_true']} of {settled} came true, {self.predictions['open']} open.",
            f"Injected: {self.characters:,} characters"
            + (f", {self.characters_a_session:,} a session ({moments})." if moments else "."),
            *(each.render() for each in self.nudges),
            "",
            *(
                self.trial.lines()
                if self.trial
                else ["Before and after is no proof. For a fair test: toldonce trial on"]
            ),
            "",
            "day         sessions  prompts  corrections  repeated  failures  repeated  delivered  characters",
        ]
        widths = (10, 8, 7, 11, 8, 8, 8, 9, 10)
        rows = (zip(vars(each).values(), widths, strict=True) for each in self.days[-_DAYS_SHOWN:])
        return "\n".join([*lines, *("  ".join(f"{value:>{width}}" for value, width in row) for row in rows)])

    def _repeats(self, title: str, repeats: Repeats) -> str:
        def rate(count: int, prompts: int) -> str:
            return f" ({count / prompts * 100:.1f} per 100 prompts)" if prompts and count else ""

        before = rate(repeats.before_lesson, self.prompts_before_lessons)
        after = rate(repeats.after_lesson, self.prompts - self.prompts_before_lessons)
        split = f": {repeats.before_lesson} before their lesson{before}, {repeats.after_lesson} after it{after}"
        return f"{title}: {repeats.total:,}, of which {repeats.repeated:,} repeated{split if repeats.repeated else ''}."


class _Surprise(NamedTuple):
    kind: str
    conversation: str
    at: str
    repeats: bool
    after_lesson: bool


def measure(store: Store, projects: Sequence[Project], *, everywhere: bool) -> Measured:
    """`everywhere` also counts the sessions in folders that have no project."""
    ids = [project.id for project in projects]
    here = f"project IN ({placeholders(ids)})"
    within, given = ("1", []) if everywhere else (here, ids)
    sessions = [each for each in store.sessions.where(within, *given) if "/" not in each.key]
    deliveries = store.sessions.deliveries(
        f"NOT withheld AND moment != 'write' AND session IN (SELECT key FROM sessions WHERE {within})", *given
    )
    prompts = store.db.rows(f"SELECT conversation, at FROM remarks WHERE {here}", *ids)
    first_lesson = store.db.value(f"SELECT min(created) FROM entries WHERE {here} AND kind = 'lesson'", *ids) or "9"
    surprises = _surprises(store, ids)
    outcomes = Counter(each.came_true for each in predictions(store, [*ids, GLOBAL]))
    characters: Counter[str] = Counter()
    for delivery in deliveries:
        characters[delivery.moment] += delivery.characters
    return Measured(
        projects=[project.name for project in projects],
        sessions=len({each[0] for each in prompts} | {_conversation(each) for each in sessions}),
        prompts=len(prompts),
        prompts_before_lessons=sum(at < first_lesson for _, at in prompts),
        corrections=_repeats(surprises, "correction"),
        failures=_repeats(surprises, "failure"),
        predictions={"came_true": outcomes[True], "did_not": outcomes[False], "open": outcomes[None]},
        nudges=_nudges(store, deliveries, {each.key: each.project for each in sessions}),
        characters=characters.total(),
        characters_by_moment=dict(characters.most_common()),
        characters_a_session=characters.total() // max(1, len(sessions)),
        days=_days(sessions, prompts, surprises, deliveries),
        trial=_trial(store, sessions, surprises),
    )


def _surprises(store: Store, projects: list[str]) -> list[_Surprise]:
    rows = store.db.rows(
        """SELECT s.kind, conversation, at,
                   conversation != first_value(conversation) OVER (
                       PARTITION BY coalesce(lesson, s.project || fingerprint) ORDER BY at, learned),
                   coalesce(e.created <= at, 0), s.project
            FROM surprises s LEFT JOIN entries e ON e.id = lesson"""
    )
    return [_Surprise(*row[:-1]) for row in rows if row[-1] in projects]


def _repeats(surprises: list[_Surprise], kind: str) -> Repeats:
    own = [each for each in surprises if each.kind == kind]
    repeated = [each for each in own if each.repeats]
    after = sum(each.after_lesson for each in repeated)
    return Repeats(len(own), len(repeated), len(repeated) - after, after)


def _nudges(store: Store, deliveries: list[Delivery], project_of: dict[str, str | None]) -> list[Followed]:
    """Most clients do not tell a tool call's session, so a write counts if it comes soon and in the same project."""
    found = []
    for kind, (meaning, versions) in _NUDGES.items():
        shown = [each for each in deliveries if each.moment == "nudge" and each.name == kind]
        sql = f"""SELECT recorded, project FROM entries e JOIN versions v ON v.entry = e.id
                  WHERE v.author = 'agent' AND {versions} AND updated >= ?"""
        writes = store.db.rows(sql, min(each.at for each in shown)) if shown else []
        followed = 0
        for nudge in shown:
            end = times.shifted(nudge.at, minutes=_FOLLOWED_WITHIN_MINUTES)
            # A session that began before its folder had a project is known by none.
            own = project_of.get(nudge.session)
            followed += any(nudge.at <= at <= end and (not own or each in (own, GLOBAL)) for at, each in writes)
        found.append(Followed(kind, len(shown), followed, meaning))
    reactions = store.sessions.db.rows("SELECT session, moment FROM reactions")
    for moment, meaning in (("hold", "did not send the command again"), ("hand_back", "went on working")):
        calls = {(each.session, each.at) for each in deliveries if each.moment == moment}
        keys = {session for session, _ in calls}
        reacted = min(len(calls), sum(session in keys and each == moment for session, each in reactions))
        found.append(Followed(moment, len(calls), len(calls) - reacted if moment == "hold" else reacted, meaning))
    return [each for each in found if each.shown]


def _days(
    sessions: list[SessionState], prompts: list[tuple[str, str]], surprises: list[_Surprise], deliveries: list[Delivery]
) -> list[Day]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    active = {(day(at), each) for each, at in [*prompts, *((_conversation(each), each.started) for each in sessions)]}
    for date, _ in active:
        counts[date]["sessions"] += 1
    for _, at in prompts:
        counts[day(at)]["prompts"] += 1
    for each in surprises:
        counts[day(each.at)].update({f"{each.kind}s": 1, f"repeated_{each.kind}s": int(each.repeats)})
    for delivery in deliveries:
        counts[day(delivery.at)].update(deliveries=int(bool(delivery.entry)), characters=delivery.characters)
    return [Day(date, *(counts[date][name] for name in list(Day.__annotations__)[1:])) for date in sorted(counts)]


def _trial(store: Store, sessions: list[SessionState], surprises: list[_Surprise]) -> TrialResult | None:
    if not (spans := periods(store)):
        return None
    drawn = [each for each in sessions if any(start <= each.started <= end for start, end in spans)]
    halves = [[_conversation(each) for each in drawn if each.withheld is withheld] for withheld in (False, True)]
    events = {
        "repeated_corrections": [each for each in surprises if each.kind == "correction" and each.repeats],
        "corrections": [each for each in surprises if each.kind == "correction"],
        "repeated_failures": [each for each in surprises if each.kind == "failure" and each.repeats],
    }
    effects = {}
    for name, found in events.items():
        counts = Counter(each.conversation for each in found)
        effects[name] = effect(*([counts[conversation] for conversation in half] for half in halves))
    return TrialResult(bool(store.flags.get("trial")), len(halves[0]), len(halves[1]), effects)


def _conversation(session: SessionState) -> str:
    return session.key.partition(":")[2]
