"""Rules, rejections and decisions in plain wording. Nothing counts that is limited to the task at hand."""

import re
from collections.abc import Iterator
from typing import Literal

from toldonce.text.pasted import LEFT_OUT, own_words
from toldonce.text.sentences import sentences
from toldonce.text.similarity import Phrase

StatementKind = Literal["rule", "rejection", "decision"]

_LONGEST_TURN = 2000  # a longer one is mostly pasted
_LONGEST_SENTENCE = 300

_LEAD = r"(?:^|[,;:—] ?| - )(?:(?:no|ok|okay|and|also|but|so|please|actually|remember|then|just),? )*"
_VERB = (
    r"(?:use|run|call|commit|push|merge|rebase|edit|modify|change|touch|add|write|put|store|save|log|print|import"
    r"|install|delete|remove|deploy|release|test|mock|skip|hard-?code|check|ask|create|return|throw|raise|catch|name"
    r"|prefix|pin|include|update|format|squash|disable|expose|send|validate|wrap|prefer|pass|set|keep|open|bump"
    r"|generate|force|go through)"
)
# Something with a name of its own, which a later reader can tell without the conversation.
_THING = (
    r"(?!(?:it|that|this|those|these|them|option|approach|plan|your|the (?:first|second|third|last|other)"
    r"|[a-d]|v?\d+)\b)[\w`@.]"
)
_WE_WILL = r"(?:let's|we'll|we will|we(?:'re| are))"
_WE_WILL_NOT = r"(?:let's not|we(?: don't| do not| won't| will not| can't| cannot|(?:'re| are) not(?: going to)?))"
_NO_THING = r"no (?!(?:no|wait|thanks|problem|need|worries|sorry)\b)\w[\w.-]*(?: [\w-]+){0,4}"
_PATTERNS: tuple[tuple[StatementKind, str], ...] = (
    ("rejection", rf"{_LEAD}{_NO_THING} ?[,;.:—-]+ ?(?:just |we |we'll )?(?:use|stick|go with)\b"),
    ("rule", rf"{_LEAD}(?:(?:we|you) (?:should |must )?)?(?:always|never|don't ever|do not ever) {_VERB}[ -]\S"),
    ("rule", rf"{_LEAD}(?:from now on|going forward|as a rule)\b.{{10}}|{_LEAD}{_VERB} .*\bfrom now on\b"),
    ("rule", r"\b(?:must (?:never|always|not)|should never|mustn't) \w+ \S"),
    ("rule", r"\b(?:we|it) (?:must|have to|has to) (?:support|stay|keep|remain)\b"),
    ("rule", rf"{_LEAD}(?:don't|do not|only) {_VERB} .*\bin (?:this|our) (?:repo|repository|project|codebase)\b"),
    ("rejection", rf"{_LEAD}(?:don't|do not|stop|{_WE_WILL_NOT}) (?:use|using) {_THING}"),
    ("rejection", r"\b(?:we|i)(?:'ve| have)? (?:already )?(?:decided against|ruled out|rejected) \S"),
    ("decision", rf"{_LEAD}(?:let's |we |we'll )?use {_THING}[^,]{{0,60}},? (?:not|never|instead of|rather than) \S"),
    ("decision", rf"{_LEAD}(?:we(?:'ve| have)? (?:decided|agreed|settled on|chose)|decision:|the decision is) \S"),
    ("decision", rf"{_LEAD}{_WE_WILL} (?:(?:go|going|stick|sticking) with|standardi[sz]e on|switching to) {_THING}"),
    ("decision", rf"{_LEAD}{_WE_WILL} (?:going to )?use {_THING}\S* (?:\S+ )?(?:for|as) \S"),
)
_COMPILED = [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]
NOT_LASTING = re.compile(
    r"\?|\b(?:for now|right now|this time|this once|for the moment|temporarily|today|yet|maybe|perhaps|not sure)\b"
)
_PASTED = re.compile(r"^\s*[>|#].*$", re.MULTILINE)  # also rows of tables, and headings
_QUOTATION = re.compile(r"""(?<!\w)["“«„'‘][^"“”«»]* [^"“”«»]*["”»“'’](?!\w)""")
_REASON = re.compile(
    r"because\b|since\b|otherwise\b|use \S+|(?:it|that|they|we) (?:\w+ )?(?:broke|breaks?|can't|cannot)\b"
)
_BARE_REJECTION = re.compile(r"no \S+(?: \S+)?\.")  # "No Redis." means nothing without the next sentence
_ALTERNATIVE = re.compile(r"(?:always|only|just) use\b")


def statements(text: str) -> Iterator[tuple[StatementKind, str]]:
    """Yield the kind and the verbatim quote of each statement, with the sentences that give its reason."""
    if len(text) > _LONGEST_TURN:
        return
    own = _PASTED.sub("\n", own_words(text))
    rest = [sentence.removeprefix(LEFT_OUT).strip(" -*•\t") for sentence in sentences(own)]
    while rest:
        quote = rest.pop(0)
        if rest and _BARE_REJECTION.fullmatch(quote.lower()) and _REASON.match(rest[0].lower()):
            quote += f" {rest.pop(0)}"
        if kind := _kind_of(quote):
            while rest and len(quote) + len(rest[0]) <= _LONGEST_SENTENCE and _continues(quote, rest[0]):
                quote += f" {rest.pop(0)}"
            yield kind, quote


def _continues(quote: str, sentence: str) -> bool:
    """Return whether the next sentence gives the reason for a statement, or the alternative to what it rejects."""
    gives_alternative = _ALTERNATIVE.match(sentence.lower()) and Phrase(quote.replace("`", "")).rejected
    return bool(_REASON.match(sentence.lower()) or gives_alternative)


def _kind_of(sentence: str) -> StatementKind | None:
    words = _QUOTATION.sub("quotation", sentence[:_LONGEST_SENTENCE].lower())
    words = words.replace("’", "'").replace("dont ", "don't ").replace("lets ", "let's ")
    if len(sentence) > _LONGEST_SENTENCE or LEFT_OUT in sentence or NOT_LASTING.search(words):
        return None
    return next((kind for kind, pattern in _COMPILED if pattern.search(words)), None)
