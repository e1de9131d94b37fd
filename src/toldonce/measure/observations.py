"""What this machine has seen, read once for the report, the trial and the goals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from toldonce.lessons import incidents
from toldonce.lessons.incidents import IncidentKind
from toldonce.lessons.prompt_log import LoggedPrompt, logged_prompts
from toldonce.model.project import Project
from toldonce.model.session import Delivery, SessionState
from toldonce.store.entries import Head
from toldonce.store.overview import give_sessions_their_projects
from toldonce.store.store import Store


class Occurrence(NamedTuple):
    """A correction or a failure, with what came before it."""

    kind: IncidentKind
    conversation: str
    at: str
    first_conversation: str  # in which the same was first met
    lesson: Head | None

    @property
    def is_repeat(self) -> bool:
        return self.conversation != self.first_conversation

    @property
    def is_repeat_after_lesson(self) -> bool:
        """Whether it came again although its lesson existed."""
        return self.is_repeat and self.lesson is not None and self.lesson.created <= self.at


@dataclass(frozen=True)
class Observations:
    projects: list[Project]
    all_sessions: list[SessionState]  # those of subagents too
    deliveries: list[Delivery]  # that reached an agent
    prompts: list[LoggedPrompt]
    occurrences: list[Occurrence]

    @cached_property
    def sessions(self) -> list[SessionState]:
        """The sessions in which the user typed."""
        return [session for session in self.all_sessions if "/" not in session.key]

    @cached_property
    def served_sessions(self) -> list[SessionState]:
        """The sessions from which no trial withheld deliveries. Only they say how much toldonce delivers."""
        return [session for session in self.sessions if not session.withheld]


def observe(store: Store, projects: Sequence[Project], *, everywhere: bool) -> Observations:
    """Read what happened in the projects. `everywhere` adds the sessions in folders that have no project."""
    give_sessions_their_projects(store)
    ids = [project.id for project in projects]
    sessions = store.sessions.select(projects=None if everywhere else ids)
    deliveries = store.sessions.delivered(sessions=None if everywhere else [session.key for session in sessions])
    return Observations(
        projects=list(projects),
        all_sessions=sessions,
        deliveries=[delivery for delivery in deliveries if not delivery.withheld],
        prompts=logged_prompts(store, ids),
        occurrences=_occurrences(store, set(ids)),
    )


def _occurrences(store: Store, projects: set[str]) -> list[Occurrence]:
    # Every project is read, since a global lesson may first have been met in another.
    every = incidents.every(store)
    lessons = store.entries.heads_of({incident.lesson for incident in every if incident.lesson})
    first_conversations: dict[str, str] = {}
    occurrences = []
    for incident in every:
        subject = incident.lesson or incident.project + incident.fingerprint
        first = first_conversations.setdefault(subject, incident.conversation)
        if incident.project in projects:
            occurrences.append(
                Occurrence(incident.kind, incident.conversation, incident.at, first, lessons.get(subject))
            )
    return occurrences
