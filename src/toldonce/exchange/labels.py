"""What a heading, a tag or a list's lead-in does to the lines below it, and a remark to the ban before it."""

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
_CANCELS = re.compile(
    r"(?i)\b(?:myths?|misconceptions?|misunderstandings?|fallac\w+|folklore|superstitions?|debunked|untrue|not true"
    r"|(?:is|are|all) false|no longer|any ?more|used to|retired|lifted|revoked|repealed|rescinded|withdrawn|abandoned"
    r"|suspended|archived|historical|not (?:in force|in effect|enforced)|disregard|ignore (?:th|all|every)\w*"
    r"|(?:dropped|removed|previous|past|earlier|draft|inactive|disabled|relaxed|stale) (?:rules?|bans?|advice|polic\w+)"
    r"|(?:rules?|bans?|advice) (?:\w+ ){0,3}(?:dropped|removed|gave up|stopped|scrapped|ditched|relaxed|ignored?))\b"
    r"|^\W*(?:dropped|removed|archive|drafts?|history)\W*$"
)
_NOT_IN_FORCE = re.compile(
    r"(?i)\b(?:deprecated|obsolete|outdated|legacy|old|former|superseded|rejected|alternatives?|considered"
    r"|pros and cons|proposed|proposals?|planned|future|non[- ]goals?|out of scope|optional)\b|"
    + _CANCELS.pattern.removeprefix("(?i)")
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
# A contrast, a permission, or a remark on where a rule is in force. A reason needs none of these.
_QUALIFIES = re.compile(
    r"(?i)\b(?:though|although|however|nevertheless|that said|apart from|aside from|other than|exempt\w*|waived"
    r"|(?:not|n't|only) (?:\w+ )?(?:apply|hold|count|matter|concern|cover|true|the case|relevant|a problem|an issue)"
    r"|applies (?!to (?:all|every)|every)(?:to|on|in|when|if|only)|matters (?:on|in|for|when|if|only)"
    r"|(?:is|are|was|were|now|'s) (?:\w+ )?(?:obsolete|outdated|dropped|optional|negotiable)(?<!non-negotiable)"
    r"|(?<!not )(?<!never )(?:fine|ok|okay|harmless|acceptable|permitted)|go ahead|feel free|kidding"
    r"|(?:this|that|the) (?:rule|ban|restriction|advice)(?! (?:has no|is (?:strict|absolute|enforced)|exists)))\b"
    r"|n't (?:\w+ )?(?:apply|hold|count|matter|concern|cover|true|the case|relevant|a problem|an issue)\b"
    r"|^\W*(?:but|yet|still|not (?:on|in|for|when|if)|only (?:on|in|for|during|while)|on|in(?! this)|during|outside)\b"
    r"|^\W*(?:(?:this|that)(?:'s| is)?|it's|it is) (?:only|just|mainly|mostly|for)\b|^\W*(?:this|that) (?:was|held)\b"
    r"|^\W*(?:false|wrong|outdated|obsolete)\W*$|^\W*for (?!example|instance|details|more)(?!.*\b(?:use|run|see)\b)"
    r"|\b(?:skip|ignore|drop|dropped|removed|relaxed|changed|break) (?:this|that)\W*$|-only (?:rule|ban)\b"
    r"|\b(?:is|are) (?:different|excluded|special|not (?:affected|included|covered))\W*$|\b(?:until|for now)\b"
)
_NOT_ABOUT_THE_RULE = re.compile(r"(?i)\W*(?:never|do not|don't|use|run|always|because|we|it|they)\b")


class Ban(NamedTuple):
    verb: str  # that the items lack, as under "Never edit"
    takes_verbs: bool  # whether an item such as "Run `X`" completes it


def may_ban(text: str) -> bool:
    return bool(_NEGATIVE.search(text)) or "instead of" in text or "rather than" in text


def is_negative(label: str) -> bool:
    return bool(_NEGATIVE.search(label))


def cancels(label: str) -> bool:
    """Return whether it says that rules are untrue or have ended."""
    return bool(_CANCELS.search(label))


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


def banned_column(table: str) -> int | None:
    """Return which column of a table such as "Don't | Do" is banned, if no other may say when."""
    heads = cells_of(table.partition("\n")[0])
    banned = [at for at, head in enumerate(heads) if as_ban(head) or head in ("❌", "🚫", "⛔")]
    others = [head for head in heads if _POSITIVE.search(head) or re.fullmatch(r"(?i)\W*(?:why|reason)\W*", head)]
    return banned[0] if len(banned) == 1 and len(others) == len(heads) - 1 else None


def cells_of(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]


def ban_over(context: Sequence[str]) -> Ban | None:
    """Return the ban that is in force below these labels, outermost first."""
    for label in reversed(context):
        if ban := as_ban(label):
            return ban
        if _POSITIVE.search(label) or "`" in label or _NEGATIVE.search(label):
            break
    return None


def is_qualified(later: Sequence[str]) -> bool:
    """Return whether one of the sentences that follow a ban may take some of it back."""
    return any(_qualifies(re.sub(r"`[^`]*`", "code", sentence).replace("’", "'")) for sentence in later)


def _qualifies(sentence: str) -> bool:
    # "It is no longer maintained" is a reason, and "That is no longer so" is not.
    return bool(_QUALIFIES.search(sentence)) or (cancels(sentence) and not _NOT_ABOUT_THE_RULE.match(sentence))
