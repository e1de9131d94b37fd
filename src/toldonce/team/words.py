"""The words by which the server finds a record."""

from collections.abc import Iterable

from toldonce.share.records import Record
from toldonce.text.terms import content_terms

_CHARACTERS = 20_000
_MOST_WORDS = 1000


def words_of(project: int, record: Record) -> str:
    """Empty unless it offers an active entry."""
    if not record.head or (content := record.head.content).status != "active":
        return ""
    notes = filter(None, [content.why, content.how, content.evidence, content.answer])
    cues = [*content.when, *content.tags, *content.commands, *content.forbids, *content.paths]
    text = " ".join([content.name, content.kind, *cues, content.text[:_CHARACTERS], *notes])
    return " ".join(within(project, list(dict.fromkeys(content_terms(text[: 2 * _CHARACTERS])))[:_MOST_WORDS]))


def within(project: int, terms: Iterable[str]) -> list[str]:
    """Each project has words of its own, so a search neither reads another's rows nor is ranked by them."""
    return [f"{project}x{term}" for term in terms]
