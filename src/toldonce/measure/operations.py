"""The operations that show whether memory helps. They are for people: a model changes course when shown a tally."""

from dataclasses import dataclass
from typing import Annotated, Literal

from toldonce.calls.caller import AllProjects, Caller, selected_projects
from toldonce.errors import BadInput
from toldonce.lessons.client_files import refresh
from toldonce.lessons.pending import learn_pending
from toldonce.measure.goals import Goals, check_goals
from toldonce.measure.observations import observe
from toldonce.measure.replay import Compared, replay
from toldonce.measure.report import Measured, measure_observations
from toldonce.measure.trial import switch_trial

MOST_SIMILAR = 50


@dataclass(frozen=True)
class TrialState:
    running: bool
    since: str | None
    problems: list[str]

    def render(self) -> str:
        if not self.running:
            return "No trial is running. `toldonce measure` shows what earlier ones found."
        summary = (
            "A trial is running: a random half of new sessions get only pinned rules, asks and blocks, and no lessons "
            "are rendered.\n`toldonce measure` compares the halves; `toldonce trial off` ends it."
        )
        return "\n".join([summary, *self.problems])


def measure(caller: Caller, all: AllProjects = False) -> Measured:
    """Repeated corrections and failures, what agents did after nudges, and what it cost in context."""
    learn_pending(caller.runtime)
    projects = selected_projects(caller, all)
    everywhere = all or caller.project is None
    if caller.project and not everywhere:
        projects = [caller.project]  # also the global one, which is not the sum of the others
    return measure_observations(caller.store, observe(caller.store, projects, everywhere=everywhere))


def trial(caller: Caller, state: Annotated[Literal["on", "off"] | None, "none: say which it is"] = None) -> TrialState:
    """Withhold deliveries, but never pinned rules, from a random half of sessions."""
    if state:
        switch_trial(caller.store, on=state == "on")
    since = caller.store.flags.get("trial")
    return TrialState(bool(since), since, refresh(caller.runtime) if state == "on" else [])


def compare(caller: Caller, k: Annotated[int, "how many similar messages"] = 3, all: AllProjects = False) -> Compared:
    """Replay your history: toldonce's lessons against the k most similar earlier messages on every turn."""
    if not 1 <= k <= MOST_SIMILAR:
        raise BadInput(f"k cannot be {k}. Give a number from 1 to {MOST_SIMILAR}.")
    return replay(caller.runtime, [project.id for project in selected_projects(caller, all)], k, caller.progress)


def goals(caller: Caller) -> Goals:
    """Check what toldonce sets out to do against this machine's evidence."""
    learn_pending(caller.runtime)
    return check_goals(caller.store, observe(caller.store, caller.store.projects.all(), everywhere=True))
