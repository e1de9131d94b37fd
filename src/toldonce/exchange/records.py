"""What a document says about itself: its status, its properties, and whether it records a decision."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from toldonce.exchange.documents import Document
from toldonce.exchange.passages import Passage
from toldonce.text.display import clip

_STATUS = re.compile(
    r"^#{1,4} *status:? *\n+((?:[^#\n].*\n*){1,5})|^[-*>|# ]*status\**(?::| *\|)(.*)", re.IGNORECASE | re.MULTILINE
)
_DECISION = re.compile(r"(?i)\W*(?:\d\W*)?(?:the )?decisions?(?: outcome)?\W*")
_ENDED = re.compile(
    r"(?im)^\W*(?:accepted\W+(?:\w+ )?)?"
    r"(super[sc]eded|deprecated|obsolete|rejected|withdrawn|retired|replaced by)\b(?! in part)"
)
_UNDECIDED = re.compile(r"(?i)\W*(proposed|draft|on hold|pending|under review)\b(?![\s\S]*\baccepted)")
_BOOKKEEPING = re.compile(r"(?i)(?:[-*\s]*+(?:status|date|deciders|authors?)\**:.*+\s*+)+|\W*(?:accepted|approved)\W*")
_NOT_A_FACT = re.compile(
    r"type|kind|tags?|alias(?:es)?|title|description|cssclass(?:es)?|publish|layout|parent|nav_order|id|uid|cover|image|icon"
    r"|(?:date[ _-]?)?(?:created|modified|updated)(?:[ _-]?at)?|globs|paths|applyto|alwaysapply|trigger|inclusion"
)


def is_a_decision_record(document: Document) -> bool:
    """Return whether it is one architecture decision record. A log of several has as many sections of that name."""
    sections = [title for title in re.findall(r"(?m)^#{2,3} (.*)", document.prose) if _DECISION.fullmatch(title)]
    return len(sections) == 1 and bool(_status(document) or re.search(r"(?im)^#+ context\b", document.prose))


def why_not_in_force(document: Document) -> str | None:
    """Return the word by which a document says that it does not hold: no longer, or not yet."""
    is_a_record = is_a_decision_record(document)
    status = _status(document) if is_a_record else document.first("status")
    found = _ENDED.search(status) or (_UNDECIDED.match(status) if is_a_record else None)
    return found[1].lower().removesuffix(" by") if found else None


def decided(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Yield a record's passages. Only its decision has rules: the context and the options describe."""
    for headings, section in groupby(passages, key=lambda passage: passage.headings):
        kept = [passage for passage in section if not _BOOKKEEPING.fullmatch(passage.text)]
        if any(map(_DECISION.fullmatch, headings)) and not re.search(r"(?i)consequence|option|alternat", headings[-1]):
            yield from (passage._replace(is_rule=True) for passage in kept)
        else:
            yield from (passage._replace(is_rule=False) for passage in kept)


def properties_of(document: Document) -> str:
    """Return the facts in a note's front matter, as one line."""
    facts = []
    for key, value in document.header.items():
        values = [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
        if (said := ", ".join(item for item in values if item not in ("", "~", "null"))) and not _NOT_A_FACT.fullmatch(
            key
        ):
            facts.append(f"{key}: {said}")
    return clip("; ".join(facts), 2000)


def _status(document: Document) -> str:
    found = _STATUS.search(document.prose[:5000])
    return document.first("status") or (found[1] or found[2] if found else "")
