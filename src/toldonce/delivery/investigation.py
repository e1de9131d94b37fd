"""The saved entries that say where the work stands: goals, the symptom, leads, dead ends and open questions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from toldonce.delivery.in_flight import subject_of
from toldonce.model import times
from toldonce.model.entry import Entry, is_in_force
from toldonce.store.store import Store

_LOOKED_AT = 30  # of each kind
_OPEN_DAYS = 90  # for which a lead or a question is handed on untouched
_SETTLED_DAYS = 14  # and a verdict, from the latest work on a lead, a goal or a question
_ONE_SITTING_DAYS = 0.5
_MOST_FINDINGS = 3


class Investigation(NamedTuple):
    goals: list[Entry]
    findings: list[Entry]  # the symptom and what else was seen, and any confirmed cause
    leads: list[Entry]
    dead_ends: list[Entry]
    questions: list[Entry]


def investigation(store: Store, projects: Sequence[str], finished: str) -> Investigation:
    """Return what is not over. `finished` is when a session last ended with a change made and nothing left open."""

    def latest(kind: str, after: str = "") -> list[Entry]:
        found = (
            e for each in projects for e in store.entries.latest(each, kind, updated_after=after, limit=_LOOKED_AT)
        )
        return sorted((entry for entry in found if entry.accepted), key=lambda entry: entry.updated, reverse=True)

    recent = times.shifted(times.now(), days=-_OPEN_DAYS)
    all_goals, hypotheses = latest("goal"), latest("hypothesis", recent)
    goals = list(filter(is_in_force, all_goals))
    # A goal that is reached, or a cause that was then dealt with, ends all that belonged to it.
    ends = [(goal, goal.updated) for goal in all_goals if goal.is_closed]
    ends += [(each, finished) for each in hypotheses if each.verdict == "confirmed" and each.updated < finished]

    def is_live(entry: Entry) -> bool:
        over = [_closeness(store, entry, end) for end, at in ends if entry.updated <= at]
        others = [goal for goal in goals if any(goal.created < end.created or end.kind == "goal" for end, _ in ends)]
        is_over = any(over) and max(over) > max((_closeness(store, entry, goal) for goal in others), default=0)
        return is_in_force(entry) and not entry.remind_from and not is_over

    hypotheses = list(filter(is_live, hypotheses))
    questions = [entry for entry in latest("question", recent) if not entry.answer and is_live(entry)]
    leads = [each for each in hypotheses if each.verdict not in ("confirmed", "disproven")]
    since = times.shifted(min((each.created for each in leads), default=times.now()), days=-_SETTLED_DAYS)
    settled = [_with_evidence(store, each) for each in hypotheses if each not in leads and each.updated > since]
    causes = [each for each in settled if each.verdict == "confirmed"]
    subjects = [*leads, *settled, *goals]
    seen = _seen(store, subjects, [each for each in latest("observation", recent) if is_live(each)]) if subjects else []
    dead_ends = [each for each in settled if each.verdict == "disproven"]
    return Investigation(goals, [*seen, *causes], [_with_evidence(store, each) for each in leads], dead_ends, questions)


def _seen(store: Store, subjects: list[Entry], observations: list[Entry]) -> list[Entry]:
    """Return the first observation that bears on the subjects, which is the symptom as a rule, and the latest."""
    links = [link for subject in subjects for link in store.links.around(subject.id)]
    evidence = {link.source for link in links if link.type in ("confirms", "disproves")}  # told with its hypothesis
    linked = {end for link in links for end in (link.source, link.target)}
    terms = [(subject, subject_of(subject.text)) for subject in subjects]

    def bears(entry: Entry) -> bool:
        own = subject_of(entry.text)
        near = (theirs for subject, theirs in terms if _in_one_sitting(entry, subject))
        return entry.id in linked or len(own & set().union(*near)) >= 2

    found = sorted((each for each in observations if each.id not in evidence and bears(each)), key=lambda e: e.created)
    return found[:1] + found[1:][1 - _MOST_FINDINGS :]


def _closeness(store: Store, entry: Entry, other: Entry) -> float:
    """Return above 0 if the two seem to be of one piece of work, and the more so the higher."""
    ends = [
        {each.id}.union(
            *((link.source, link.target) for link in store.links.around(each.id) if link.author != "toldonce")
        )
        for each in (entry, other)
    ]
    shared = len(subject_of(entry.text) & subject_of(other.text))
    is_during = other.created <= entry.created <= other.updated or _in_one_sitting(entry, other)
    return 100 * (entry.id == other.id) + 10 * bool(ends[0] & ends[1]) + (shared + 0.5 if is_during else 0)


def _in_one_sitting(one: Entry, other: Entry) -> bool:
    return abs(times.days_between(one.created, other.created)) <= _ONE_SITTING_DAYS


def _with_evidence(store: Store, hypothesis: Entry) -> Entry:
    """Return it with the words of the entries that its evidence only names, and without why it was first suspected."""

    def words(named: re.Match[str]) -> str:
        entry = store.entries.named(hypothesis.project, named[1])
        return entry.text if entry else named[0]

    evidence = hypothesis.evidence and re.sub(r"see \[([^\]]+)\]", words, hypothesis.evidence)
    is_judged = hypothesis.verdict in ("confirmed", "disproven") and evidence
    return replace(hypothesis, evidence=evidence, why=None if is_judged else hypothesis.why)
