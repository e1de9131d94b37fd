"""Does it help? These are for people: a tally shown to a model changes what it does."""

from dataclasses import dataclass
from typing import Annotated, Literal

from toldonce.errors import BadInput
from toldonce.learn.goals import Goals, check_goals
from toldonce.learn.measure import Measured
from toldonce.learn.measure import measure as measured
from toldonce.learn.noted import learn_noted
from toldonce.learn.rendering import refresh
from toldonce.learn.replay import Compared, replay
from toldonce.learn.trial import switch
from toldonce.operations.all_projects import AllProjects, projects_meant
from toldonce.operations.declare import Caller, operation

MOST_SIMILAR = 50


@dataclass(frozen=True)
class TrialState:
    running: bool
    since: str | None
    problems: list[str]

    def render(self) -> str:
        if not self.running:
            return "No trial is running. `toldonce measure` shows what earlier ones found."
        said = (
            "A trial is running: a random half of new sessions get pinned rules and nothing else, and no lessons are "
            "rendered.\n`toldonce measure` compares the halves; `toldonce trial off` ends it."
        )
        return "\n".join([said, *self.problems])


@operation()
def measure(caller: Caller, all: AllProjects = False) -> Measured:
    """Repeated corrections and failures, predictions, what agents did after nudges, and what it cost in context."""
    learn_noted(caller.runtime)
    projects = projects_meant(caller, all)
    return measured(caller.store, projects, everywhere=len(projects) == len(caller.store.projects.all()))


@operation("state")
def trial(caller: Caller, state: Annotated[Literal["on", "off"] | None, "none: say which it is"] = None) -> TrialState:
    """Withhold deliveries, but never pinned rules, from a random half of sessions."""
    if state:
        switch(caller.store, state == "on")
    since = caller.store.flags.get("trial")
    return TrialState(bool(since), since, refresh(caller.runtime) if state == "on" else [])


@operation()
def compare(caller: Caller, k: Annotated[int, "how many similar messages"] = 3, all: AllProjects = False) -> Compared:
    """Replay your history: toldonce's lessons against the k most similar earlier messages on every turn."""
    if not 1 <= k <= MOST_SIMILAR:
        raise BadInput(f"k cannot be {k}. Give a number from 1 to {MOST_SIMILAR}.")
    return replay(caller.runtime, [each.id for each in projects_meant(caller, all)], k, caller.progress)


@operation()
def goals(caller: Caller) -> Goals:
    """Check what toldonce sets out to do against this machine's evidence."""
    learn_noted(caller.runtime)
    return check_goals(caller.store, measured(caller.store, projects_meant(caller, True), everywhere=True))
