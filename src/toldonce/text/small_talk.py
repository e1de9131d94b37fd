"""Telling a prompt that asks for something from small talk."""

import re
from functools import lru_cache

from toldonce.text import wordlists
from toldonce.text.terms import content_terms, terms_of_list

SMALL_TALK = terms_of_list(wordlists.SMALL_TALK)
_FAREWELL = r"""(?x)\b(?:(?:(?:have|need|got)\ to|gotta|must)\ (?:go|run|leave|dash|head\ \w+)
    |i(?:'?m|\ am)\ (?:off|out)
    |(?:heading|signing|logging)\ (?:home|off|out)|call(?:ing)?\ it\ a\ (?:day|night)|good\ ?(?:night|bye)
    |(?:stop|enough|done|all|it|up|pause)\ (?:(?:it|here|there)\ )*for\ (?:today|tonight|now|the\ (?:day|night|week))
    |(?:see\ you|talk|more|until|continue|pick\ \w+\ up)\ (?:on\ )?(?:tomorrow|later|soon|\w+day|next\ week)
    |(?:ich\ )?muss\ los|bis\ morgen|feierabend|hasta\ mañana|à\ demain|до\ завтра)\b|明天见|また明日"""


def is_goodbye(prompt: str) -> bool:
    """Return whether it only takes leave. "Gotta run, but keep the API" says more."""
    rest, found = re.subn(_FAREWELL, " ", prompt[:400].lower().replace("’", "'"))
    return bool(found) and not has_substance(re.sub(r"\blet(?:'?s| us)\b", "", rest))


@lru_cache(maxsize=64)  # each action asks again about the latest prompts
def has_substance(prompt: str) -> bool:
    """Return False for "ok", "thanks" and "go on"."""
    return any(term not in SMALL_TALK for term in content_terms(prompt[:400]))
