"""Telling a prompt that asks for something from small talk."""

from toldonce.text import wordlists
from toldonce.text.terms import content_terms, terms_of_list

SMALL_TALK = terms_of_list(wordlists.SMALL_TALK)


def has_substance(prompt: str) -> bool:
    """Return False for "ok", "thanks" and "go on"."""
    return any(term not in SMALL_TALK for term in content_terms(prompt[:400]))
