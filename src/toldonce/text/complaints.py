"""Telling from its wording that a remark is about what memory showed, and not about the agent's work."""

import re

from toldonce.text.display import plain_words

_LONGEST = 400
_BARE = r"\W*(?:(?:no|nope|ok|please|toldonce)\W+)*not[ _-]here(?:\W+(?:please|thanks))?\W*"
_SHOWN = (
    r"(?:\btoldonce\b|\[[\w-]+\]"
    r"|\b(?:the|that|this|these|those|your) (?:[\w-]+ ){0,3}(?:(?:rule|note|lesson|reminder|hint)s?|memor(?:y|ies))\b)"
)
_UNFITTING = (
    r"(?:\b(?:irrelevant|unrelated|off.topic|not[ _-]here|nothing to do with"
    r"|(?:not|isnt|arent|wasnt|doesnt|dont) (?:\w+ )?(?:relevant|applicable|apply|related|belong))\b)"
)
_STOP_SHOWING = (
    r"\b(?:(?:(?:dont|do not|never) (?:show|tell|give)|stop (?:telling|giving)) me|stop showing(?: me)?) (?:about )?"
)
_BY_ITS_NAME = r"^\W*(?:no\W+)?[\w-]+ (?:is not|isnt) (?:relevant|applicable) here\W*$"
_COMPLAINT = rf"{_SHOWN}[^.?!\n]{{0,60}}{_UNFITTING}|(?:{_UNFITTING}\W+|{_STOP_SHOWING}){_SHOWN}|{_BY_ITS_NAME}"


def is_complaint(text: str) -> bool:
    """Return whether it says "not here", in these words or as in "that rule is irrelevant"."""
    if len(text) > _LONGEST:
        return False
    words = plain_words(text)
    return bool(re.fullmatch(_BARE, words) or re.search(_COMPLAINT, words))
