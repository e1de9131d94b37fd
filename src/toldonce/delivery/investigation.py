"""The saved entries that say where the work stands: goals, the symptom, leads, dead ends and open questions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from toldonce.delivery.in_flight import FinishedWork, subject_of
from toldonce.model import times, wording
from toldonce.model.entry import Entry, is_in_force
from toldonce.model.evidence import is_in_conflict
from toldonce.store.store import Store
from toldonce.text.closing import opening
from toldonce.text.display import one_line

_LOOKED_AT = 30  # of each kind
_OPEN_DAYS = 90  # for which a lead or a question is handed on untouched
_SETTLED_DAYS = 14  # and a verdict, from the latest work on a lead, a goal or a question
_ONE_SITTING_DAYS = 0.5
_MOST_FINDINGS = 3
_CITATION = r"see \[([^\]]+)\]"
_STOPGAP = r"(?i)\b(?:until then|for now|meanwhile|meantime|for the (?:time being|moment)|temporar\w+|stopgap)\b"
_FINDINGS_OF_A_HYPOTHESIS = 2
_CHARACTERS, _DEAD_END_CHARACTERS, _EVIDENCE_CHARACTERS = 320, 160, 180


class Investigation(NamedTuple):
    goals: list[Entry]
    findings: list[Entry]  # the symptom and what else was seen, and any confirmed cause
    leads: list[Entry]
    dead_ends: list[Entry]
    questions: list[Entry]
    reached: list[Entry]  # the goals that are over
    passed_over: set[str]  # the ids of what is over, and of evidence that is told with its hypothesis


def investigation(store: Store, projects: Sequence[str], finished: Sequence[FinishedWork]) -> Investigation:
    """Return what is not over."""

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
    ends += [
        (each, work.ended) for each in hypotheses for work in finished if _dealt_with(each, work, hypotheses, goals)
    ]

    def is_live(entry: Entry) -> bool:
        over = [_closeness(store, entry, end) for end, at in ends if entry.updated <= at]
        others = [goal for goal in goals if any(goal.created < end.created or end.kind == "goal" for end, _ in ends)]
        least = 0.5 if entry.kind == "observation" else 0  # a fact needs more in common with it than the day
        is_over = any(over) and max(over) > max([least, *(_closeness(store, entry, goal) for goal in others)])
        return is_in_force(entry) and not entry.remind_from and not is_over

    observations = latest("observation", recent) if hypotheses or all_goals else []
    live = list(filter(is_live, observations))
    cited = {name for each in hypotheses for name in re.findall(_CITATION, each.evidence or "")}
    passed_over = {each.id for each in hypotheses}
    passed_over |= {each.id for each in observations if each.name in cited or each not in live}
    hypotheses = list(filter(is_live, hypotheses))
    reached = [goal for goal in all_goals if goal.is_closed]
    passed_over |= {each.id for each in (latest("decision") if reached else ()) if _was_stopgap(store, each, reached)}
    asked = latest("question", recent)
    questions = [entry for entry in asked if not entry.answer and is_live(entry)]
    leads = [each for each in hypotheses if each.verdict not in ("confirmed", "disproven")]
    since = times.shifted(min((each.created for each in leads), default=times.now()), days=-_SETTLED_DAYS)
    settled = [each for each in hypotheses if each not in leads and each.updated > since]
    subjects = [*leads, *settled, *goals]
    seen = _seen(store, subjects, [each for each in live if each.name not in cited]) if subjects else []
    causes = [each for each in settled if each.verdict == "confirmed"]
    return Investigation(
        goals,
        [_in_short(store, each, _CHARACTERS) for each in (*seen, *causes)],
        [_in_short(store, each, _CHARACTERS) for each in leads],
        [_in_short(store, each, _DEAD_END_CHARACTERS) for each in settled if each not in causes],
        questions,
        reached,
        passed_over | {each.id for each in asked},
    )


def _dealt_with(cause: Entry, work: FinishedWork, hypotheses: list[Entry], goals: list[Entry]) -> bool:
    """Return whether that work was the fix of a confirmed cause, and no lead has come of it since."""
    if cause.verdict != "confirmed" or cause.updated >= work.ended:
        return False
    hunt = [each for each in (*hypotheses, *goals) if _in_one_sitting(each, cause)]
    if any(each.verdict == "open" and each.created > cause.updated for each in hunt):
        return False
    shared = len(work.asked & subject_of(*(each.text for each in hunt)))
    return work.started <= cause.updated or shared >= min(2, len(work.asked) / 3)


def _was_stopgap(store: Store, decision: Entry, reached: list[Entry]) -> bool:
    """Return whether it was taken for the meantime, on the way to a goal that is now reached."""
    goals = (goal for goal in reached if decision.updated <= goal.updated)
    return bool(re.search(_STOPGAP, decision.text)) and any(_closeness(store, decision, goal) > 1 for goal in goals)


def _seen(store: Store, subjects: list[Entry], observations: list[Entry]) -> list[Entry]:
    """Return the first observation that bears on the subjects, which is the symptom as a rule, and the latest."""
    links = [link for subject in subjects for link in store.links.around(subject.id)]
    linked = {end for link in links for end in (link.source, link.target)}
    terms = [(subject, subject_of(subject.text)) for subject in subjects]

    def bears(entry: Entry) -> bool:
        own = subject_of(entry.text)
        near = (theirs for subject, theirs in terms if _in_one_sitting(entry, subject))
        return entry.id in linked or len(own & set().union(*near)) >= 2

    found = sorted((each for each in observations if bears(each)), key=lambda e: e.created)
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


def _in_short(store: Store, entry: Entry, characters: int) -> Entry:
    """Return it in its first sentences, with the words of the entries that its evidence only names."""

    def words(named: re.Match[str]) -> str:
        cited = store.entries.named(entry.project, named[1])
        return cited.text if cited and cited.status == "active" else named[0]

    def short(text: str, most: int) -> str:
        return opening(one_line(text), most)

    most = 1 if entry.verdict == "confirmed" else _FINDINGS_OF_A_HYPOTHESIS  # what confirmed it says enough
    found = (entry.evidence or "").splitlines()[: None if is_in_conflict(entry) else most]
    evidence = "\n".join(short(re.sub(_CITATION, words, line), _EVIDENCE_CHARACTERS) for line in found)
    text = entry.text if wording.is_binding(entry) else short(entry.text, characters)
    return replace(entry, text=text, evidence=evidence or None, why=None if evidence else entry.why)
