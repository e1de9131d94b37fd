"""The result of an audit, and its words."""

from dataclasses import dataclass, field
from typing import Literal

from toldonce.audit.trend import FEWEST_SESSIONS, Trend
from toldonce.history.replay_wording import unit_words
from toldonce.model import times
from toldonce.text.display import clip, counted, first_few

# "only attempted": each attempt was stopped. "never mattered": there was neither a breach nor an attempt.
Finding = Literal["broken", "only attempted", "never mattered", "not judged"]

NO_CHECK = "it has no check, so history does not show a breach"
_MOST_NAMES = 12


@dataclass(frozen=True)
class Occasion:
    """A breach that went through, or an attempt that did not."""

    at: str
    session: str  # the conversation's id; a subagent's follows it after a slash
    place: str
    outcome: str  # "went through", "refused" by the person, or one of the log of breaches
    in_rate: bool = True  # false for what only the hooks saw, which has no like before the rule was saved

    def render(self) -> str:
        outcome = "" if self.outcome == "went through" else f" ({self.outcome})"
        return f"{times.local_day(self.at)}  {clip(self.place, 160) or 'a place that was not kept'}{outcome}"


@dataclass(frozen=True)
class Period:
    sessions: int  # that had a chance to break it
    chances: int
    breaches: int
    rate: float | None  # breaches for each chance

    @property
    def percent(self) -> str:
        share = 100 * (self.rate or 0)
        return f"{share:.0f}%" if share >= 10 or not share else f"{share:.2g}%"

    def render(self, unit: str) -> str:
        if not self.chances:
            return "no chance to break it is recorded"
        chances = counted(self.chances, *unit_words(unit))
        return f"{self.percent}: {self.breaches:,} of {chances}, in {counted(self.sessions, 'session')}"


@dataclass
class AuditDay:
    date: str
    chances: int = 0
    breaches: int = 0
    stopped: int = 0


@dataclass(frozen=True, kw_only=True)
class AuditedRule:
    id: str
    name: str
    text: str
    checks: list[str]  # in words
    saved: str  # when it first became active
    finding: Finding
    trend: Trend | None = None  # of one that was broken
    unit: str = "chance"  # as in `CheckReplay`, if all its checks have the same
    before: Period = Period(0, 0, 0, None)
    after: Period = Period(0, 0, 0, None)
    breaches: list[Occasion] = field(default_factory=list)  # that went through, the latest first
    stopped: list[Occasion] = field(default_factory=list)  # attempts that did not
    days: list[AuditDay] = field(default_factory=list)  # those with a chance or an attempt, in order
    notes: list[str] = field(default_factory=list)  # why some or all of it cannot be judged, or is in doubt

    @property
    def headline(self) -> str:
        stopped = f"{counted(len(self.stopped), 'attempt')} stopped"
        if not self.breaches:
            return f"Never broken; {stopped}." if self.stopped else f"Never broken, {self.exposure}."
        times_broken = counted(len(self.breaches), "time")
        sessions = counted(len({breach.session.partition("/")[0] for breach in self.breaches}), "session")
        last = times.local_day(self.breaches[0].at)
        return f"Broken {times_broken} in {sessions}, last on {last}{f'; {stopped}' * bool(self.stopped)}."

    @property
    def exposure(self) -> str:
        chances = self.before.chances + self.after.chances
        return f"in {counted(chances, *unit_words(self.unit))}" if chances else "as it never came up"

    @property
    def verdict(self) -> str:
        """The trend, in words."""
        if self.trend != "too thin":
            unclear = "No clear change: sessions differ this much by chance."
            return unclear if self.trend == "unclear" else f"The rate {self.trend} after it was saved."
        for period, when in ((self.after, "since"), (self.before, "before")):
            if period.sessions < FEWEST_SESSIONS:
                had = counted(period.sessions, "session") if period.sessions else "no session"
                return (
                    f"Too little history to compare: {had} could have broken it {when}, and it takes {FEWEST_SESSIONS}."
                )
        return "Too few sessions broke it to compare."

    def lines(self, *, whole: bool) -> list[str]:
        """Return its lines, with every breach and attempt or else only the latest breach."""
        lines = [self.headline] if self.finding != "not judged" else []
        if self.breaches:
            saved = times.local_day(self.saved)
            lines += [
                f"before {saved}  {self.before.render(self.unit)}",
                f"{'since':<17}  {self.after.render(self.unit)}",
            ]
            lines.append(self.verdict)
        lines += [f"Note: {note}." if self.finding != "not judged" else f"Not judged: {note}." for note in self.notes]
        if whole:
            lines = [*(f"Check: {check}." for check in self.checks), *lines]
            for title, listed in (("Went through:", self.breaches), ("Stopped:", self.stopped)):
                lines += [title, *(f"  {each.render()}  [{clip(each.session, 40)}]" for each in listed)] * bool(listed)
        elif self.breaches:
            lines.append(f"Latest: {self.breaches[0].render()}")
        return [f"[{self.name}] {clip(self.text, 400 if whole else 100)}", *(f"  {line}" for line in lines)]


@dataclass(frozen=True, kw_only=True)
class RuleAudit:
    project: str | None
    since: str | None
    sessions: int  # that were replayed
    recorded: int  # more than that, if the time ran out
    first: str | None  # the dates of the first and the last chance
    last: str | None
    rules: list[AuditedRule]  # the most often broken first
    named: bool = False  # one entry was asked for
    warnings: list[str] = field(default_factory=list)

    def found(self, *findings: Finding) -> list[AuditedRule]:
        return [rule for rule in self.rules if rule.finding in findings]

    @property
    def unchecked(self) -> list[AuditedRule]:
        return [rule for rule in self.rules if rule.notes == [NO_CHECK]]

    @property
    def scope(self) -> str:
        if not self.rules:
            return "There is no rule here yet. `toldonce learn` finds them in what you have told your agents."
        if len(self.unchecked) == len(self.rules):
            return "There is no check to replay."
        if not self.project:
            return "No session was recorded in this folder. Run this in a repository, or name one with --project."
        if not self.sessions:
            since = f" since {times.local_day(self.since)}" if self.since else ""
            return f"No session of {self.project} is recorded{since}. `toldonce ingest PATH` reads other transcripts."
        of = f" (the latest of {self.recorded:,})" if self.recorded > self.sessions else ""
        span = f", from {self.first} to {self.last}" if self.first != self.last else f", on {self.first}"
        return f"Replayed {counted(self.sessions, 'session')} of {self.project}{of}{span * bool(self.first)}."

    @property
    def about_idle_rules(self) -> str:
        if self.sessions < FEWEST_SESSIONS:
            return f"No agent broke these or tried to, but {counted(self.sessions, 'session')} can tell little."
        return "No agent broke these or tried to."

    def render(self) -> str:
        if self.named:
            return "\n".join([self.scope, "", *self.rules[0].lines(whole=True), *self.warnings])
        broken, idle, unchecked = self.found("broken", "only attempted"), self.found("never mattered"), self.unchecked
        blocks = [[self.scope], *(rule.lines(whole=False) for rule in broken)]
        if idle:
            listed = (f"- [{rule.name}] {'; '.join([rule.exposure, *rule.notes])}" for rule in idle)
            blocks.append([f"Never mattered. {self.about_idle_rules}", *listed])
        if unjudged := self.found("not judged"):
            listed = (f"- [{rule.name}]: {'; '.join(rule.notes)}" for rule in unjudged if rule not in unchecked)
            names = first_few([f"[{rule.name}]" for rule in unchecked], _MOST_NAMES)
            without = [f"- Without a check, a breach does not show: {names}"] * bool(unchecked)
            blocks.append(["Cannot be judged from history:", *listed, *without])
        blocks += [["`toldonce audit NAME` lists each breach of a rule."] * bool(broken), self.warnings]
        return "\n\n".join("\n".join(block) for block in blocks if block)
