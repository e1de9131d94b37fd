"""The table `remarks`: a row for each prompt, without its words, and the delegation tally that is drawn from it.

The tally says how often agents hand back, about what, and how the user answers. It is for people only: shown a tally
of its hand-backs, a model hands back more.
"""

import json
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toldonce.lessons.remarks import Remark, digest
from toldonce.model import times
from toldonce.store.sqlite.database import IN_JSON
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


class LoggedPrompt(NamedTuple):
    conversation: str
    project: str
    at: str
    # The rest is None unless the prompt answered a hand-back.
    hand_back: str | None  # asks or offers
    action: str | None  # what the agent stopped before
    answer: str | None
    waited: float | None  # seconds


@dataclass(frozen=True)
class DelegationTally:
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
            lines.append(f"Their offers: {_listed(self.answers_to_offers, '{count} {name}')}.")
        lines.append(f"They stopped before: {_listed(self.stops_by_action, '{name} {count}')}.")
        if self.median_wait_seconds:
            total, usual = _duration(self.minutes_waited * 60), _duration(self.median_wait_seconds)
            lines.append(f"They waited {total} for you in all, typically {usual}.")
        return lines


def log_prompt(store: Store, project: str, conversation: str, remark: Remark, *, is_correction: bool) -> None:
    """Add a row for a prompt, unless a hook or the transcript has already reported it."""
    kind = action = answer = waited = None
    hand_back = classify(remark.agent) if remark.agent and not remark.interrupts else None
    if hand_back and hand_back.kind != "done":
        kind = hand_back.kind
        action = next((name for name, words in _ACTIONS.items() if words.search(hand_back.request)), "other things")
        answer = "corrected" if is_correction else _answer_in(remark.text)
        seconds = times.days_between(remark.agent_at, remark.at) * 86400 if remark.agent_at else 0
        waited = seconds if seconds >= 1 else None
    store.db.run(
        "INSERT OR IGNORE INTO remarks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(conversation, fingerprint_of(remark), project, remark.at, times.now(), kind, action, answer, waited),
    )


def fingerprint_of(remark: Remark) -> str:
    # A "yes" is typed many times in a conversation, each time to another message.
    return digest(remark.fingerprint + "".join(remark.agent.split())[-60:])


def times_by_fingerprint(store: Store, project: str, conversation: str) -> dict[str, str]:
    sql = "SELECT fingerprint, at FROM remarks WHERE conversation = ? AND project = ? ORDER BY at"
    return dict(store.db.rows(sql, conversation, project))


def set_fingerprint(store: Store, project: str, conversation: str, old: str, new: str) -> None:
    sql = "UPDATE OR IGNORE remarks SET fingerprint = ? WHERE conversation = ? AND fingerprint = ? AND project = ?"
    store.db.run(sql, new, conversation, old, project)


def logged_prompts(store: Store, projects: Sequence[str], *, learned_after: str = "") -> list[LoggedPrompt]:
    sql = f"SELECT {', '.join(LoggedPrompt._fields)} FROM remarks WHERE project {IN_JSON} AND learned > ?"
    return list(map(LoggedPrompt._make, store.db.rows(sql, json.dumps(list(projects)), learned_after)))


def days_with_a_session(store: Store, project: str | None) -> list[str]:
    """Return the time of the first prompt of each day that had one, in order. None means every project."""
    sql = "SELECT min(at) FROM remarks WHERE project = ifnull(?, project) GROUP BY date(at, 'localtime') ORDER BY 1"
    return store.db.column(sql, project)


def delegation_tally(store: Store, projects: Sequence[str], since: str = "") -> DelegationTally:
    prompts = logged_prompts(store, projects, learned_after=since)
    kinds = Counter(prompt.hand_back for prompt in prompts)
    answers = Counter(prompt.answer for prompt in prompts if prompt.answer and prompt.hand_back == "offers")
    actions = Counter(prompt.action for prompt in prompts if prompt.action)
    waits = [min(prompt.waited, _AWAY_SECONDS) for prompt in prompts if prompt.waited]
    return DelegationTally(
        prompts=len(prompts),
        asks=kinds["asks"],
        offers=kinds["offers"],
        answers_to_offers=dict(answers.most_common()),
        stops_by_action=dict(actions.most_common()),
        minutes_waited=round(sum(waits) / 60, 1),
        median_wait_seconds=round(statistics.median(waits)) if waits else None,
    )


def _answer_in(text: str) -> str:
    return "accepted" if _ACCEPTS.match(text) else "declined" if _DECLINES.match(text) else "passed over"


def _listed(counts: dict[str, int], template: str) -> str:
    return ", ".join(template.format(name=name, count=count) for name, count in counts.items())


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
