"""Stored text as HTML. Markdown is highlighted and not rendered, so a person reads the characters that an agent gets.

Nothing is added or left out, nothing becomes a request, and the time taken is in proportion to the text.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup, escape

# No span may hold its own opening, so a failed match ends where the next one begins.
_CODE = r"`(?P<code>[^`\n]++)`"
_STRONG = r"(?<![\w*/])\*\*(?P<strong>\w[^*`\n]*+)(?<!\s)\*\*(?![\w*/])"
_ADDRESS = r"\b(?P<address>https?://[^\s<>\"`]+)"
_NAME = r"(?<![\w/\]])(?P<name>\[\w[\w-]{0,80}\])(?![\w/(\[])"
_IN_PROSE = re.compile(f"{_CODE}|{_STRONG}|{_ADDRESS}")
_IN_A_SENTENCE = re.compile(f"{_CODE}|{_NAME}")
_FENCE = re.compile(r" {0,3}(```+|~~~+)")
_HEADING = re.compile(r"#{1,6} ")


def prose(text: str) -> Markup:
    """Return an entry's text or note, with its headings, code, tables, bold words and web addresses marked."""
    blocks = []
    for role, lines in groupby(_lines_with_roles(text), key=lambda pair: pair[0]):
        block = "".join(line for _, line in lines)
        marked = _marked(block, _IN_PROSE) if role in ("plain", "title") else escape(block)
        blocks.append(f'<div class="{role}">{marked}</div>')
    return Markup("".join(blocks))


def sentence(text: str) -> Markup:
    """Return a message or the start of a text, with its `code` and its [names] marked."""
    return Markup(_marked(text, _IN_A_SENTENCE))


def _lines_with_roles(text: str) -> Iterator[tuple[str, str]]:
    fence = ""
    for line in re.findall(r".*\n|.+", text):
        found = _FENCE.match(line)
        if fence:
            yield "listing", line
            fence = "" if found and found[1].startswith(fence) else fence
        elif found and "`" not in line[found.end() :]:
            yield "listing", line
            fence = found[1]
        else:
            yield "title" if _HEADING.match(line) else "grid" if line.startswith("|") else "plain", line


def _marked(text: str, spans: re.Pattern[str]) -> str:
    pieces, position = [], 0
    for span in spans.finditer(text):
        pieces += [escape(text[position : span.start()]), _span(span)]
        position = span.end()
    return "".join([*pieces, escape(text[position:])])


def _span(span: re.Match[str]) -> str:
    match span.lastgroup:
        case "code":
            return f"<code><small>`</small>{escape(span['code'])}<small>`</small></code>"
        case "strong":
            return f"<small>**</small><strong>{escape(span['strong'])}</strong><small>**</small>"
        case "name":
            return f'<b class="name">{escape(span[0])}</b>'
        case _:
            address = span[0].rstrip(".,;:!?'*)]}")
            address += ")" * (address.count("(") > address.count(")") and span[0].startswith(")", len(address)))
            return f'<a href="{escape(address)}">{escape(address)}</a>{escape(span[0][len(address) :])}'
