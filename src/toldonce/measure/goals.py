"""What toldonce sets out to do, checked against this machine's evidence."""

from dataclasses import dataclass
from typing import Literal

from toldonce.measure.report import Measured
from toldonce.model import times
from toldonce.store.store import Store
from toldonce.text.display import counted

State = Literal["met", "not met", "no evidence yet"]
_FEWEST = 10  # cases, before a share means anything
_CHARACTERS_A_SESSION = 6000


@dataclass(frozen=True)
class Goal:
    goal: str
    state: State
    evidence: str


@dataclass(frozen=True)
class Goals:
    goals: list[Goal]

    def render(self) -> str:
        return "\n".join(f"{each.state:16} {each.goal}\n{'':16} {each.evidence}" for each in self.goals)


def check_goals(store: Store, measured: Measured) -> Goals:
    """`measured` covers every project."""
    sessions = store.sessions.db
    corrections, predictions = measured.corrections, measured.predictions
    heard = sessions.value("SELECT count(*) FROM sessions")
    spoke = sessions.value(
        "SELECT count(DISTINCT session || at) FROM deliveries WHERE moment = 'prompt' AND NOT withheld"
    )
    hooked = {key.partition(":")[2] for key in sessions.column("SELECT key FROM sessions")}
    prompts = sum(each in hooked for each in store.db.column("SELECT conversation FROM remarks"))
    crossed = sessions.value(
        """SELECT count(*) FROM (SELECT 1 FROM deliveries JOIN sessions ON key = session WHERE entry IS NOT NULL
                                 GROUP BY entry HAVING count(DISTINCT client) > 1)"""
    )
    debts = [each for each in measured.nudges if each.kind != "correction"]  # that one is rightly ignored most times
    slept = store.flags.get("last_sleep")
    trial = measured.trial and measured.trial.effects["repeated_corrections"]
    since_lessons = measured.prompts - measured.prompts_before_lessons
    goals = [
        Goal(
            "You say a thing once: at most 1 prompt in 100 repeats a correction that has a lesson.",
            _state(
                corrections.after_lesson * 100 <= since_lessons, since_lessons >= 100 or corrections.after_lesson > 2
            ),
            f"{corrections.after_lesson} in {counted(since_lessons, 'prompt')} since the first lesson",
        ),
        _share("It is mostly silent: at least half of prompts bring nothing.", max(0, prompts - spoke), prompts),
        Goal(
            f"It is brief: at most {_CHARACTERS_A_SESSION:,} characters a session.",
            _state(measured.characters_a_session <= _CHARACTERS_A_SESSION, heard > 0),
            f"{measured.characters_a_session:,} characters a session",
        ),
        Goal(
            "What one agent was told reaches another.",
            _state(True, crossed > 0),
            f"{counted(crossed, 'entry', 'entries')} reached more than one client",
        ),
        _share(
            "Agents act on at least half of holds, debts and hand-back notes.",
            sum(each.followed for each in debts),
            sum(each.shown for each in debts),
        ),
        _share(
            "Lessons are about what recurs: at least half of predictions come true.",
            predictions["came_true"],
            predictions["came_true"] + predictions["did_not"],
        ),
        Goal(
            "It keeps itself tidy: it has slept in the last two days.",
            _state(bool(slept) and times.days_between(slept, times.now()) <= 2, bool(slept)),
            f"last whole sleep: {times.age(slept) if slept else 'never'}",
        ),
        Goal(
            "A trial shows fewer repeated corrections with deliveries than without.",
            _state(bool(trial and trial.finding == "helps"), bool(trial and trial.finding != "too thin")),
            trial.render() if trial else "no trial has run: toldonce trial on",
        ),
    ]
    return Goals(goals)


def _share(goal: str, good: int, total: int) -> Goal:
    return Goal(goal, _state(good * 2 >= total, total >= _FEWEST), f"{good:,} of {total:,}")


def _state(is_met: bool, is_known: bool) -> State:
    return "no evidence yet" if not is_known else "met" if is_met else "not met"
