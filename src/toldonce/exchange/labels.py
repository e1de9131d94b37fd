"""What a heading, a tag or a list's lead-in does to the lines below it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

KEYWORDS = frozenset(
    """
    as async await catch class const def default else enum except export extern fn for from func function global if
    import in include interface is let namespace new not of package pub public raise require return select set static
    struct throw try type unsafe use using var while with yield
    """.split()  # noqa: SIM905
)

_NEGATIVE = re.compile(
    r"(?i)\b(?:never|not|no|don['’]?ts?|mustn['’]t|shouldn['’]t|avoid\w*|forbid\w*|prohibit\w*|banned|disallowed|bad"
    r"|wrong|incorrect|invalid|anti[- ]?patterns?|mistakes|off[- ]limits)\b|[❌🚫⛔✗]"
)
_NOT_IN_FORCE = re.compile(
    r"(?i)\b(?:deprecated|obsolete|outdated|legacy|old|former|superseded|rejected|alternatives?|considered"
    r"|pros and cons|proposed|proposals?|planned|future|non[- ]goals?|out of scope|optional)\b"
)
_CONDITIONAL = re.compile(
    r"(?i)(?:^|[:(—] ?)\W*(?:if|when|whenever|while|during|until|unless|after|before"
    r"|(?:for|in|on)(?! (?:this|all|ai|agents|claude)\b))\b"
    r"|\b(?:if|when|while|during|unless|without|only|except)\b"
)
_A_SITUATION = re.compile(
    r"(?i)\b(?:(?:step|phase|stage) \d|mode|production|prod|staging|ci|reviews?|reviewers?|examples?|troubleshooting"
    r"|windows|macos|linux|dockerfiles?|sub-?agents?|humans?"
    r"|main|master|develop|protected branch\w*)\b"
)
_POSITIVE = re.compile(
    r"(?i)^\W*(?:do|do['’]?s|use)\W*$|\b(?:instead|always|allowed|safe|good|correct|prefer\w*)\b|[✅✓]"
)
_BAN = re.compile(
    r"(?i)(?:(?:what|things|commands|files) )?(?:(?:you|agents?|claude|we) )?(?:(?:must|should|to) )?"
    r"(?:(?:never|not to|not|do not|don['’]?ts?)(?: ever)?(?: do| (?P<verb>run|use|execute|edit|modify|touch))?"
    r"(?: any of)?(?: this| these| the following)?|(?P<adjective>(?:strictly )?(?:forbidden|prohibited|banned)))"
    r"(?: git| shell)?(?: commands| operations| actions| things| files)?"
)


class Ban(NamedTuple):
    verb: str  # that the items lack, as under "Never edit"
    takes_verbs: bool  # whether an item such as "Run `X`" completes it


def may_ban(text: str) -> bool:
    return bool(_NEGATIVE.search(text)) or "instead of" in text or "rather than" in text


def is_negative(label: str) -> bool:
    return bool(_NEGATIVE.search(label))


def is_an_order(label: str) -> bool:
    """Return whether a heading is itself a rule, as "Never push to main" is."""
    begins_as_one = re.match(r"(?i)\W*(?:never|always|do not|don['’]t|no|use|prefer|avoid) \S", label)
    return bool(begins_as_one) and not as_ban(label)


def changes_meaning(label: str) -> bool:
    """Return whether the lines below would say something else without it."""
    return bool(_NEGATIVE.search(label) or _NOT_IN_FORCE.search(label) or _CONDITIONAL.search(label))


def narrows(label: str) -> bool:
    """Return whether what stands below it may hold only at times, or no longer."""
    label = re.sub(r"`[^`]*`", "", label)
    if is_an_order(label):
        return bool(_CONDITIONAL.search(label))
    return bool(_CONDITIONAL.search(label) or _NOT_IN_FORCE.search(label) or _A_SITUATION.search(label))


def as_ban(label: str) -> Ban | None:
    """Return what a label bans, if it says no more than "never do these"."""
    found = _BAN.fullmatch(" ".join(re.findall(r"[A-Za-z'’]+", label.rstrip(": ").rpartition(": ")[2])))
    return Ban((found["verb"] or "").lower(), not found["adjective"]) if found else None


def ban_over(context: Sequence[str]) -> Ban | None:
    """Return the ban that is in force below these labels, outermost first."""
    for label in reversed(context):
        if ban := as_ban(label):
            return ban
        if _POSITIVE.search(label) or "`" in label or _NEGATIVE.search(label):
            break
    return None
