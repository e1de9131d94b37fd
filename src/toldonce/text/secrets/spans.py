"""Where a value begins and ends: inside its quotes, or bare and without the punctuation around it."""

import re
from itertools import takewhile

from toldonce.text.secrets.values import Look, compiled, has_look

Span = tuple[int, int]

_START_CHARACTERS = 200
_BARE = r"""[^\s"'`]"""
# Only the start of a value is matched, which keeps a long run of near misses quick. `value_span` finds the rest.
VALUE = (
    r"""(?:[bruNL@]?(?P<quote>\\?["'`]|“|‘|«|「))?"""
    rf"(?P<secret>(?(quote)(?:(?!(?P=quote)|”|’|»|」).){{1,{_START_CHARACTERS}}}+"
    rf"|{_BARE}{{1,{_START_CHARACTERS}}}+))"
)
_NEXT_FIELD = r"(?<=\w)[,;&][A-Za-z_]{3,}=|</[A-Za-z]|\[REDACTED|\\n"


def value_span(match: re.Match[str], least: Look) -> Span | None:
    """Return the whole of the value whose start `VALUE` matched, if it has the least look."""
    text, (start, end) = match.string, match.span("secret")
    quote, value = match["quote"], match["secret"]
    is_cut = len(value) == _START_CHARACTERS
    if not quote:
        if not value.isascii():
            # Chinese, Japanese and Korean run on after a value without a space.
            value = "".join(takewhile(lambda character: character < "\u3000", value))
        if not value.isalnum():
            value = _trimmed(compiled(_NEXT_FIELD).split(value, 1)[0])
        is_cut, end = is_cut and len(value) > _START_CHARACTERS - 10, start + len(value)
    if not has_look(value, least):
        return None
    if is_cut and (rest := compiled(rf"(?:(?!{re.escape(quote)}).)*+" if quote else rf"{_BARE}*+").match(text, start)):
        end = rest.end()
    return start, end


def _trimmed(value: str) -> str:
    """Return a bare value without the punctuation of the sentence or the code around it."""
    while True:
        value = value.rstrip(".,;:\\") if not value.endswith("...") else value
        opener = {")": "(", "]": "[", "}": "{", ">": "<"}.get(value[-1:])
        if value.endswith("**") and not value.endswith("***"):
            value = value[:-2]
        elif opener and value.count(opener) < value.count(value[-1]):
            value = value[:-1]
        else:
            return value
