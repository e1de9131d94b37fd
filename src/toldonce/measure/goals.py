"""What toldonce sets out to do, checked against this machine's evidence.

Every goal must be able to fail. One about the benefit is judged on what the user or the agent did, never on a delivery
alone. Sessions from which a trial withheld deliveries count only for the trial's own goal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from toldonce.history.turns import Turns
from toldonce.measure.observations import Observations
from toldonce.measure.report import Measured, measure_observations
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.session import conversation_of
from toldonce.store.store import Store
from toldonce.text.display import counted

GoalState = Literal["met", "not met", "no evidence yet"]
_FEWEST_CASES = 10  # before a share means anything
_PROMPTS_A_REPEAT = 100
_REPEATS_THAT_SETTLE = 3  # so many miss the goal even among fewer prompts
_CHARACTERS_A_SESSION = 6000
_DAYS_WITHOUT_SLEEP = 2


@dataclass(frozen=True)
class Goal:
    goal: str
    state: GoalState
    evidence: str


@dataclass(frozen=True)
class Goals:
    goals: list[Goal]

    def render(self) -> str:
        return "\n".join(f"{goal.state:16} {goal.goal}\n{'':16} {goal.evidence}" for goal in self.goals)


def check_goals(store: Store, observed: Observations) -> Goals:
    """Judge each goal by observations that cover every project."""
    measured = measure_observations(store, observed)
    return Goals(
        [
            _said_once(observed),
            _mostly_silent(observed),
            _brief(measured),
            _reaches_another_agent(store, observed),
            _agents_act(measured),
            _tidy(store, observed),
            _trial_helps(measured),
        ]
    )


def _said_once(observed: Observations) -> Goal:
    repeats, prompts = _repeats_and_prompts(observed, lambda conversation: "", lambda first, later: True)
    return Goal(
        "You say a thing once: at most 1 prompt in 100 repeats a correction that has a lesson.",
        _repeat_state(repeats, prompts),
        f"{repeats} in {counted(prompts, 'prompt')} since the first lesson",
    )


def _mostly_silent(observed: Observations) -> Goal:
    served = {conversation_of(session.key) for session in observed.served_sessions}
    prompts = sum(prompt.conversation in served for prompt in observed.prompts)
    answered = {
        (delivery.session, delivery.at)
        for delivery in observed.deliveries
        if delivery.moment == "prompt" and conversation_of(delivery.session) in served
    }
    silent = max(0, prompts - len(answered))
    return _at_least_half("It is mostly silent: at least half of prompts bring nothing.", silent, prompts)


def _brief(measured: Measured) -> Goal:
    characters = measured.characters_a_session
    return Goal(
        f"It is brief: at most {_CHARACTERS_A_SESSION:,} characters a session.",
        _state(is_met=characters <= _CHARACTERS_A_SESSION, has_evidence=characters > 0),
        f"{characters:,} characters a session",
    )


def _reaches_another_agent(store: Store, observed: Observations) -> Goal:
    """Judge by how often the user repeats to one client what they first told another."""
    clients = {conversation.id: conversation.client for conversation in Turns(store.db).conversations(None)}
    clients |= {conversation_of(session.key): session.client for session in observed.all_sessions}

    def client_of(conversation: str) -> str:
        return clients.get(conversation, "")

    def differ(first: str, later: str) -> bool:
        return bool(first and later) and first != later

    repeats, prompts = _repeats_and_prompts(observed, client_of, differ)
    taught_by = {
        occurrence.lesson.id: client_of(occurrence.first_conversation)
        for occurrence in observed.occurrences
        if occurrence.lesson and occurrence.kind == "correction"
    }
    crossed = {
        delivery.entry
        for delivery in observed.deliveries
        if differ(taught_by.get(delivery.entry or "", ""), client_of(conversation_of(delivery.session)))
    }
    state = _repeat_state(repeats, prompts)
    return Goal(
        "What one agent was told reaches another: at most 1 prompt in 100 repeats it there.",
        # Where no lesson ever crossed over, the lack of repeats is not toldonce's doing.
        "no evidence yet" if state == "met" and not crossed else state,
        f"{repeats} in {counted(prompts, 'prompt')} to other clients, which got {counted(len(crossed), 'lesson')}",
    )


def _agents_act(measured: Measured) -> Goal:
    nudges = [nudge for nudge in measured.nudges if nudge.kind != "correction"]  # that one is rightly ignored often
    followed, shown = sum(nudge.followed for nudge in nudges), sum(nudge.shown for nudge in nudges)
    return _at_least_half("Agents act on at least half of holds, debts and hand-back notes.", followed, shown)


def _tidy(store: Store, observed: Observations) -> Goal:
    """Judge by the last sleep of every project. If there was none, the days count from the first session."""
    slept, problems = store.flags.get("last_sleep"), store.flags.get("last_sleep_problems") or 0
    since = slept or min((session.started for session in observed.sessions), default=times.now())
    is_overdue = times.days_between(since, times.now()) > _DAYS_WITHOUT_SLEEP
    evidence = f"last whole sleep: {times.age(slept) if slept else 'never'}"
    return Goal(
        "It keeps itself tidy: it has slept in the last two days, and no step failed.",
        _state(is_met=not (is_overdue or problems), has_evidence=bool(slept) or is_overdue),
        f"{evidence}, with {counted(problems, 'problem')}" if problems else evidence,
    )


def _trial_helps(measured: Measured) -> Goal:
    goal = "A trial shows fewer repeated corrections with deliveries than without."
    if not measured.trial:
        return Goal(goal, "no evidence yet", "no trial has run: toldonce trial on")
    effect = measured.trial.effects["repeated_corrections"]
    state = _state(is_met=effect.finding == "helps", has_evidence=effect.finding != "too thin")
    return Goal(goal, state, effect.render())


def _repeats_and_prompts(
    observed: Observations, group_of: Callable[[str], str], counts: Callable[[str, str], bool]
) -> tuple[int, int]:
    """Return how many corrections were repeated after their lesson, and how many prompts could have repeated one.

    Each conversation is in a group. `counts` says whether a lesson from the first group counts for the second.
    """
    withheld = {conversation_of(session.key) for session in observed.sessions if session.withheld}
    first_lessons: dict[tuple[str, str], str] = {}  # by project and group, the time of the earliest
    repeats = 0
    for occurrence in observed.occurrences:
        if occurrence.kind != "correction" or not (lesson := occurrence.lesson):
            continue
        source = group_of(occurrence.first_conversation)
        key = (lesson.project, source)
        first_lessons[key] = min(lesson.created, first_lessons.get(key, lesson.created))
        if occurrence.is_repeat_after_lesson and occurrence.conversation not in withheld:
            repeats += counts(source, group_of(occurrence.conversation))
    prompts = sum(
        any(
            project in (prompt.project, GLOBAL)
            and created <= prompt.at
            and counts(source, group_of(prompt.conversation))
            for (project, source), created in first_lessons.items()
        )
        for prompt in observed.prompts
        if prompt.conversation not in withheld
    )
    return repeats, prompts


def _repeat_state(repeats: int, prompts: int) -> GoalState:
    has_evidence = prompts >= _PROMPTS_A_REPEAT or repeats >= _REPEATS_THAT_SETTLE
    return _state(is_met=repeats * _PROMPTS_A_REPEAT <= prompts, has_evidence=has_evidence)


def _at_least_half(goal: str, good: int, total: int) -> Goal:
    return Goal(goal, _state(is_met=good * 2 >= total, has_evidence=total >= _FEWEST_CASES), f"{good:,} of {total:,}")


def _state(*, is_met: bool, has_evidence: bool) -> GoalState:
    if not has_evidence:
        return "no evidence yet"
    return "met" if is_met else "not met"
