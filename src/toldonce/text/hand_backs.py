"""Whether an agent's message hands the turn back: with a question or a request, with an offer, or not at all.

Each sentence at the message's end is judged by its grammar. The wording rules are English; in other languages only
the question mark counts.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from toldonce.text.sentences import sentence_spans

_TAIL_CHARACTERS = 800


class HandBack(NamedTuple):
    kind: Literal["asks", "offers", "done"]
    permission: bool  # it asks for permission to act, which only the human can give
    request: str  # the sentences that ask or offer


def _whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


# Code, quotations, links, and the operator in `ready ? a : b`.
_NOT_PROSE = re.compile(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|https?://\S*[^\s.,?)]|(?<= )\?(?= +\S)')
_LIST_MARKER = re.compile(r"^\s*(?:[-*•>]\s+|\d+[.)]\s+)*")
_QUESTION = re.compile(r"(?:[^\s?(\[.]\?|[^\W\d] \?|[？؟])[\s)*_!]*$")
_CLAUSE = r"(?:^|[,;:—–] ?| - |\b(?:so|then|and|now|just|first),? )"

_STEP_FORWARD = r"proceed|continue|go ahead|move (?:on|forward)|carry on|approve"
_RISKY_ACTION = (
    r"deploy|push|merge|commit|publish|release|ship|delete|remove|drop|overwrite|reset|revert|roll ?back|migrate|apply"
    r"|run|execute|restart|force|send|wipe|kill|rebase|tag|open|close|start|install|upgrade|truncate|destroy"
)
_CHOICE_VERB = (
    r"use|pick|choose|go with|name|call|put|place|store|keep|stick|target|base|treat|default|format|follow|prefer"
)
_ASKS_PERMISSION = _whole_words(
    rf"(?:(?:shall|may|can) (?:i|we)|(?:want|like) me to|(?:ok|okay|alright|fine|safe|good|ready) (?:to|if i|for me to)"
    rf"|mind if i) (?!(?:{_CHOICE_VERB})\b)\w+"
    rf"|(?:should (?:i|we)|want to) (?:also |now |just |still )?(?:{_STEP_FORWARD}|{_RISKY_ACTION})"
    rf"|^(?:{_STEP_FORWARD}|{_RISKY_ACTION}|confirm)"
    r"|sounds? (?:good|right|ok|okay)|(?:is|would) (?:that|this|it) (?:be )?ok(?:ay)?"
)
_AWAITS_PERMISSION = _whole_words(
    r"(?:your|need|needs|awaiting|for) (?:permission|approval|confirmation|go-ahead|sign-off|consent|green light)"
    r"|(?:you|please) (?:approve|authori[sz]e)|(?:when|once|if|until) you confirm|confirm (?:and|before|that i|i|to)"
)
_OPEN_QUESTION = re.compile(rf"{_CLAUSE}(?:\w+ )?(?:which|what|where|how|who|when|why)\b")
_ALTERNATIVE = _whole_words(
    r"or(?! (?:not|wait|hold|stop|leave|skip|no|tell|let|would you|do you|are you|are we|is there|any|should i wait)\b)"
)
_OFFERING_QUESTION = _whole_words(
    rf"(?:(?:want|like|need) me to|would you like|do you want(?= (?:a|an|the|any|more)\b)|^want)"
    rf"(?! (?:me )?(?:to )?(?:{_STEP_FORWARD}|{_CHOICE_VERB})\b)"
    r"|anything else|(?:shall|should) i also|would (?:it|that) help"
)
_OFFER = _whole_words(
    r"if you(?:'d| would)? (?:want|like|prefer|wish)(?: [^.]{0,80})?,? (?:next,? )?(?:i|we|the next)"
    r"|(?:i|we) (?:can|could)\b.{0,200}\bif (?:you(?:'d| would)? (?:want|like|prefer|wish)"
    r"|(?:that's |it's )?(?:useful|helpful|needed))"
    r"|let me know if you(?:'d| would)? (?:want|like|prefer|rather)|(?:happy|glad) to|say the word|say so"
    r"|i can also|next,? i can|ready (?:when|whenever) you|whenever you(?: are|'re ready)"
)
_REQUEST = re.compile(
    rf"{_CLAUSE}(?:please \w|(?:paste|send me|tell me|give me|show me|point me|ping me|share (?:the|your)|go ahead"
    r"|let me know (?:when|once|which|what|how|whether|where|the|your|and|if (?:it|that|this))|report back)\b)"
    r"|^(?:\w+, |now |then |go )?"
    r"(?:try|pick|choose|confirm|provide|reply|decide|send|attach|upload|retry|give it)\b(?![:/])"
    r"|\blet me know(?: and\b|[.!]?$)"
    r"|\b(?:waiting (?:for|on) (?:you|your)|awaiting your|(?:when|once) you confirm|your (?:call|court|turn)\b"
    r"|up to you|i(?:'ll| will| still)? need (?:you|your|to know|a decision)"
    r"|can't (?:continue|proceed) (?:until|without)|once you(?:'ve| have)? .{0,80}\bi(?:'ll| will| can))"
)


def classify(text: str) -> HandBack:
    """Return how an agent's message ends. A question outweighs an offer."""
    asks: list[str] = []
    offers: list[str] = []
    permission = False
    for sentence, words in _closing_sentences(text):
        if _QUESTION.search(words):
            is_choice = bool(_ALTERNATIVE.search(words) or _OPEN_QUESTION.search(words))
            if not is_choice and _OFFERING_QUESTION.search(words):
                offers.append(sentence)
            else:
                asks.append(sentence)
            permission |= not is_choice and bool(_ASKS_PERMISSION.search(words))
        elif _REQUEST.search(words):
            asks.append(sentence)
        elif _OFFER.search(words):
            offers.append(sentence)
        else:
            continue
        permission |= bool(_AWAITS_PERMISSION.search(words))
    return HandBack("asks" if asks else "offers" if offers else "done", permission, " ".join(asks or offers))


def _closing_sentences(text: str) -> Iterator[tuple[str, str]]:
    """Yield each of the last sentences as written, and in lower case without emphasis, code or quotations."""
    for whole_line in text.rstrip()[-_TAIL_CHARACTERS:].replace("’", "'").splitlines():
        if whole_line.lstrip().startswith(("|", "#", "//")):
            continue
        line = _LIST_MARKER.sub("", whole_line)
        # The mask keeps the length, so that positions hold for both.
        masked = _NOT_PROSE.sub(lambda found: "x" * len(found[0]), line)
        for start, end in sentence_spans(masked):
            if words := masked[start:end].replace("*", "").strip(" (_").lower():
                yield line[start:end], words
