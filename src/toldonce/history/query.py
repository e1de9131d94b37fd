"""What a query about past conversations asks for: a subject, and perhaps a speaker and a time."""

import calendar
import re
from collections.abc import Container
from datetime import date, timedelta
from typing import NamedTuple

from toldonce.history.index import speaker_hash
from toldonce.text.terms import content_terms, terms

_MOST_TERMS = 32
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?\b"
_SPELLED_DATE = re.compile(
    r"\b(?:(in|of|during|since|early|late|mid|last)[ -])?"
    rf"(?:{_DAY} (?:of )?)?({_MONTHS})\b,? ?(?:{_DAY},? ?)?(\d{{4}}\b)?",
    re.IGNORECASE | re.ASCII,
)
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_YEAR = re.compile(r"\b(?:in|of|during|summer|winter|spring|fall|autumn) ((?:19|20)\d\d)\b", re.IGNORECASE)
_RECENT = re.compile(r"\b(today|yesterday|this week|last week)\b", re.IGNORECASE | re.ASCII)
_DAYS_BACK = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (13, 3)}
_QUESTION = re.compile(r"^\s*(?:what|when|where|which|who|why|how)\b|[?？]", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:in |on )?(?:which|what) (?:year|month|day|date))\b", re.IGNORECASE)


class TurnQuery(NamedTuple):
    subject: str  # without the speakers and the time
    terms: list[str]
    speaker: int  # the hash of the one speaker named, or 0
    spans: list[tuple[int, int]]  # first and last days; several when the year is left out
    is_question: bool
    asks_when: bool


def parse(text: str, speakers: Container[int], years: range) -> TurnQuery:
    """Split a query into its parts. `speakers` and `years` are those of the conversations that are searched."""
    named = {speaker for speaker in map(speaker_hash, re.findall(r"\w+", text)) if speaker and speaker in speakers}
    nameless = re.sub(r"\w+(?:['’]s\b)?", lambda word: "" if speaker_hash(word[0]) in named else word[0], text)
    time, spans = _time_in(nameless, years)
    subject = " ".join(nameless.replace(time, " ", 1).split() if time else nameless.split())
    query_terms = content_terms(nameless) or content_terms(text) or terms(text)
    return TurnQuery(
        subject=subject if content_terms(subject) else text,
        terms=list(dict.fromkeys(query_terms))[:_MOST_TERMS],
        speaker=named.pop() if len(named) == 1 else 0,
        spans=spans,
        is_question=bool(_QUESTION.search(text)),
        asks_when=bool(_ASKS_WHEN.match(text)),
    )


def _time_in(text: str, years: range) -> tuple[str, list[tuple[int, int]]]:
    """Return the words that name a time, and the spans of days that they may mean."""
    if found := _ISO_DATE.search(text):
        return found[0], _span(int(found[1]), int(found[2]), int(found[3] or 0))
    for found in _SPELLED_DATE.finditer(text):
        lead, day_before, month, day_after, year = found.groups()
        if lead or day_before or day_after or year:  # alone, "may" and "march" are verbs
            month_number = _MONTHS.split("|").index(month.lower()) + 1
            day = int(day_before or day_after or 0)
            meant_years = [int(year)] if year else years
            return found[0], [span for meant in meant_years for span in _span(meant, month_number, day)]
    if found := _YEAR.search(text):
        return found[1], _span(int(found[1]), 0, 0)
    if found := _RECENT.search(text):
        first, last = ((date.today() - timedelta(days)).toordinal() for days in _DAYS_BACK[found[1].lower()])
        return found[0], [(first, last)]
    return "", []


def _span(year: int, month: int, day: int) -> list[tuple[int, int]]:
    """Return one span, or none if there is no such date. A month or day of 0 stands for all."""
    try:
        last = date(year, month or 12, day or calendar.monthrange(year, month or 12)[1])
        return [(date(year, month or 1, day or 1).toordinal(), last.toordinal())]
    except ValueError:
        return []
