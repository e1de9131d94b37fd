"""The report of `toldonce measure`: repeats, what agents did after nudges, and the cost in context."""

from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, fields

from toldonce.history.breaches import Breaches
from toldonce.lessons.incidents import IncidentKind
from toldonce.lessons.lesson import local_date
from toldonce.measure.observations import Observations
from toldonce.measure.trial import TrialResult, trial_result
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.session import conversation_of
from toldonce.store.store import Store
from toldonce.text.display import counted, name_or_count

_FOLLOWED_WITHIN_MINUTES = 15
_DAYS_SHOWN = 14
_DAY_HEADER = "day         sessions  prompts  corrections  repeated  failures  repeated  delivered  characters"
_DAY_WIDTHS = (10, 8, 7, 11, 8, 8, 8, 9, 10)


@dataclass(frozen=True)
class Repeats:
    """How many corrections or failures came again in a later session, before and after their lesson existed."""

    total: int
    repeated: int
    before_lesson: int
    after_lesson: int


@dataclass(frozen=True)
class FollowedNudges:
    """How often agents did what one kind of nudge asked for."""

    kind: str
    shown: int
    followed: int
    meaning: str

    def render(self) -> str:
        occasion = "being stopped at a breach" if self.kind == "hold" else f"a {self.kind.replace('_', '-')} nudge"
        return f"After {occasion} the agent {self.meaning}: {self.followed} of {self.shown}."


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
class Measured:
    projects: list[str]
    sessions: int
    prompts: int
    prompts_before_lessons: int
    corrections: Repeats
    failures: Repeats
    nudges: list[FollowedNudges]
    characters: int
    characters_by_moment: dict[str, int]
    characters_a_session: int  # without the sessions from which a trial withheld deliveries
    days: list[Day]
    trial: TrialResult | None

    def render(self) -> str:
        if not (self.days or self.trial):
            return "Nothing to measure yet: no session has been seen. `toldonce ingest` reads past ones."
        where = name_or_count(self.projects, "project")
        no_trial = ["Before and after is no proof. For a fair test: toldonce trial on"]
        lines = [
            f"{where}: {counted(self.sessions, 'session')}, {counted(self.prompts, 'prompt')}",
            "",
            self._repeats_line("Corrections", self.corrections),
            self._repeats_line("Failures", self.failures),
            self._injected_line(),
            *(nudges.render() for nudges in self.nudges),
            "",
            *(self.trial.lines() if self.trial else no_trial),
            "",
            _DAY_HEADER,
        ]
        for day in self.days[-_DAYS_SHOWN:]:
            lines.append("  ".join(f"{value:>{width}}" for value, width in zip(astuple(day), _DAY_WIDTHS, strict=True)))
        return "\n".join(lines)

    def _injected_line(self) -> str:
        total = f"Injected: {self.characters:,} characters"
        moments = ", ".join(f"{moment} {count:,}" for moment, count in self.characters_by_moment.items())
        return f"{total}, {self.characters_a_session:,} a session ({moments})." if moments else f"{total}."

    def _repeats_line(self, title: str, repeats: Repeats) -> str:
        def rate(count: int, prompts: int) -> str:
            return f" ({count / prompts * 100:.1f} per 100 prompts)" if prompts and count else ""

        before = rate(repeats.before_lesson, self.prompts_before_lessons)
        after = rate(repeats.after_lesson, self.prompts - self.prompts_before_lessons)
        split = f": {repeats.before_lesson} before their lesson{before}, {repeats.after_lesson} after it{after}"
        return f"{title}: {repeats.total:,}, of which {repeats.repeated:,} repeated{split if repeats.repeated else ''}."


def measure_observations(store: Store, observed: Observations) -> Measured:
    ids = [project.id for project in observed.projects]
    conversations = {prompt.conversation for prompt in observed.prompts}
    conversations.update(conversation_of(session.key) for session in observed.sessions)
    # A lesson that became global has left its project, and is known by its corrections.
    lessons = store.entries.heads(ids, kinds=["lesson"], statuses=None)
    lessons += [occurrence.lesson for occurrence in observed.occurrences if occurrence.lesson]
    first_lesson = min((lesson.created for lesson in lessons), default=None)
    characters: Counter[str] = Counter()
    for delivery in observed.deliveries:
        characters[delivery.moment] += delivery.characters
    return Measured(
        projects=[project.name for project in observed.projects],
        sessions=len(conversations),
        prompts=len(observed.prompts),
        prompts_before_lessons=sum(first_lesson is None or prompt.at < first_lesson for prompt in observed.prompts),
        corrections=_repeats(observed, "correction"),
        failures=_repeats(observed, "failure"),
        nudges=_followed_nudges(store, observed),
        characters=characters.total(),
        characters_by_moment=dict(characters.most_common()),
        characters_a_session=_characters_a_session(observed),
        days=_days(observed),
        trial=trial_result(store, observed),
    )


def _repeats(observed: Observations, kind: IncidentKind) -> Repeats:
    occurrences = [occurrence for occurrence in observed.occurrences if occurrence.kind == kind]
    repeated = sum(occurrence.is_repeat for occurrence in occurrences)
    after_lesson = sum(occurrence.is_repeat_after_lesson for occurrence in occurrences)
    return Repeats(len(occurrences), repeated, repeated - after_lesson, after_lesson)


def _characters_a_session(observed: Observations) -> int:
    withheld = {session.key for session in observed.all_sessions if session.withheld}
    characters = sum(delivery.characters for delivery in observed.deliveries if delivery.session not in withheld)
    return characters // max(1, len(observed.served_sessions))


def _followed_nudges(store: Store, observed: Observations) -> list[FollowedNudges]:
    holds, sent_again = _count_holds(store, observed)
    every_kind = [
        FollowedNudges("correction", *_count_writes(store, observed, "correction", adds=True), "saved an entry"),
        FollowedNudges("stale", *_count_writes(store, observed, "stale", adds=False), "settled an entry"),
        FollowedNudges("hold", holds, holds - sent_again, "kept the rule"),
    ]
    return [nudges for nudges in every_kind if nudges.shown]


def _count_writes(store: Store, observed: Observations, kind: str, *, adds: bool) -> tuple[int, int]:
    """Return how many nudges of a kind were shown, and after how many an agent added an entry, or else changed one.

    Most clients do not say which session calls a tool, so a write counts if it comes soon and in the same project.
    """
    nudges = [delivery for delivery in observed.deliveries if delivery.moment == "nudge" and delivery.name == kind]
    if not nudges:
        return 0, 0
    versions = store.entries.written_by_agents(min(nudge.at for nudge in nudges))
    writes = [(at, project) for at, version, project in versions if (version == 1) == adds]
    projects = {session.key: session.project for session in observed.all_sessions}
    followed = 0
    for nudge in nudges:
        deadline = times.shifted(nudge.at, minutes=_FOLLOWED_WITHIN_MINUTES)
        written_to = {project for at, project in writes if nudge.at <= at <= deadline}
        followed += bool(written_to & {projects.get(nudge.session), GLOBAL})
    return len(nudges), followed


def _count_holds(store: Store, observed: Observations) -> tuple[int, int]:
    """Return how many hook calls stopped the agent, and after how many of them it went on all the same."""
    shown = {(delivery.session, delivery.at) for delivery in observed.deliveries if delivery.moment == "hold"}
    breaches = Breaches(store.sessions.db).select(
        sessions=list({session for session, _ in shown}), outcomes=["held", "blocked", "mended", "overridden"]
    )
    overridden = {(breach.session, breach.at) for breach in breaches if breach.outcome == "overridden"}
    return len(shown & {(breach.session, breach.at) for breach in breaches}), len(shown & overridden)


def _days(observed: Observations) -> list[Day]:
    conversations: defaultdict[str, set[str]] = defaultdict(set)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for session in observed.sessions:
        conversations[local_date(session.started)].add(conversation_of(session.key))
    for prompt in observed.prompts:
        date = local_date(prompt.at)
        conversations[date].add(prompt.conversation)
        counts[date]["prompts"] += 1
    for date, active in conversations.items():
        counts[date]["sessions"] = len(active)
    for occurrence in observed.occurrences:
        day = counts[local_date(occurrence.at)]
        day[f"{occurrence.kind}s"] += 1
        day[f"repeated_{occurrence.kind}s"] += occurrence.is_repeat
    for delivery in observed.deliveries:
        day = counts[local_date(delivery.at)]
        day["deliveries"] += bool(delivery.entry)
        day["characters"] += delivery.characters
    names = [field.name for field in fields(Day) if field.name != "date"]
    return [Day(date, **{name: counts[date][name] for name in names}) for date in sorted(counts)]
