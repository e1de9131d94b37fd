"""The delegation tally: how often agents hand back, about what, and how the user answers. It is for people only:
shown a tally of its hand-backs, a model hands back more."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from toldonce.lessons.remarks import Remark, digest
from toldonce.model import times
from toldonce.store.database import placeholders
from toldonce.store.store import Store
from toldonce.text.display import counted
from toldonce.text.hand_backs import classify

_AWAY_SECONDS = 3600  # after this the user was away, and the agent was not what kept them
_ACTIONS = {
    name: re.compile(rf"\b(?:{words})", re.IGNORECASE)
    for name, words in {
        "choosing": r"which|prefer|option",
        "deleting": r"delet|remov|drop\b|clean ?up|revert",
        "releasing": r"deploy|releas|publish",
        "pushing or merging": r"push|merg|pull request|PR\b",
        "committing": r"commit",
        "testing": r"test|verif",
        "running": r"run\b|install|restart",
        "editing": r"add\b|implement|fix|updat|chang|writ|creat|refactor|appl|mak",
        "going on": r"proceed|continue|go ahead|start|next",
    }.items()
}
_ACCEPTS = re.compile(
    r"\W*(?:y|yes|yeah|yep|yup|sure|ok|okay|please do|go|do (?:it|that|both)|proceed|continue|approved|lgtm|"
    r"(?:sounds|looks) good|let'?s (?:do|go))\b",
    re.IGNORECASE,
)
_DECLINES = re.compile(r"\W*(?:no|nope|nah|not (?:now|yet)|skip|leave it|later)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Tally:
    prompts: int
    asks: int
    offers: int
    answers_to_offers: dict[str, int]  # accepted, declined, corrected, or passed over
    stops_by_action: dict[str, int]
    minutes_waited: float  # each wait counts for an hour at most
    median_wait_seconds: float | None

    def lines(self) -> list[str]:
        if not self.asks + self.offers:
            return []
        lines = [
            f"Agents handed back before {self.asks + self.offers} of your {counted(self.prompts, 'prompt')}: "
            f"{counted(self.asks, 'question')}, {counted(self.offers, 'offer')} instead of action."
        ]
        if self.offers:
            lines.append(f"Their offers: {_listed(self.answers_to_offers, '{1} {0}')}.")
        lines.append(f"They stopped before: {_listed(self.stops_by_action, '{0} {1}')}.")
        if self.median_wait_seconds:
            total, usual = _span(self.minutes_waited * 60), _span(self.median_wait_seconds)
            lines.append(f"They waited {total} for you in all, typically {usual}.")
        return lines


def count_remark(store: Store, project: str, conversation: str, remark: Remark, corrects: bool) -> None:
    asking = classify(remark.agent) if remark.agent and not remark.interrupts else None
    about: tuple[object, ...] = (None,) * 4
    if asking and asking.kind != "done":
        action = next((name for name, words in _ACTIONS.items() if words.search(asking.request)), "other things")
        waited = times.days_between(remark.agent_at, remark.at) * 86400 if remark.agent_at else 0
        about = (asking.kind, action, _answer(remark.text, corrects), waited if waited >= 1 else None)
    store.db.run(
        "INSERT OR IGNORE INTO remarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(conversation, _mark(remark), project, remark.at, times.now(), *about),
    )


def tally(store: Store, projects: Sequence[str], since: str = "") -> Tally:
    sql = f"SELECT hand_back, action, answer, waited FROM remarks WHERE project IN ({placeholders(projects)}) AND learned > ?"
    rows = store.db.rows(sql, *projects, since)
    kinds = Counter(row[0] for row in rows)
    waits = [min(row[3], _AWAY_SECONDS) for row in rows if row[3]]
    return Tally(
        prompts=len(rows),
        asks=kinds["asks"],
        offers=kinds["offers"],
        answers_to_offers=dict(Counter(row[2] for row in rows if row[0] == "offers").most_common()),
        stops_by_action=dict(Counter(row[1] for row in rows if row[0]).most_common()),
        minutes_waited=round(sum(waits) / 60, 1),
        median_wait_seconds=round(statistics.median(waits)) if waits else None,
    )


def _mark(remark: Remark) -> str:
    """A "yes" is typed many times in a conversation, each time to another message."""
    return digest(remark.fingerprint + "".join(remark.agent.split())[-60:])


def _answer(text: str, corrects: bool) -> str:
    if corrects:
        return "corrected"
    return "accepted" if _ACCEPTS.match(text) else "declined" if _DECLINES.match(text) else "passed over"


def _listed(counts: dict[str, int], shape: str) -> str:
    return ", ".join(shape.format(name, count) for name, count in counts.items())


def _span(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
