"""Taking heredocs out of a bash line before the grammar sees it.

The grammar misreads `<<END; ls`, two heredocs on a line and a body that starts with a backslash, and it goes back over
a body's line for each `$` in it.
"""

import re
from typing import NamedTuple

_IN_CODE = re.compile(
    rb"""\\.|\$'(?:[^'\\]|\\.)*+'?|'[^']*+'?|(?<![^\s;&|(])#[^\n]*+|<<<|\(\(|["()\n]"""
    rb"""|<<(-?)[ \t]*+((?:'[^'\n]*+'|"[^"\n]*+"|[^\s;&|()<>'"])++)""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(rb'\\.|\$\(\(?|"', re.DOTALL)


class Heredoc(NamedTuple):
    body: str
    expands: bool
    start: int  # of its body, in bytes
    end: int  # of its closing word


def without_heredocs(source: bytes) -> tuple[bytes, dict[int, Heredoc]]:
    """Return the line at the same length with each heredoc as `< END`, and the heredocs by the place of that `<`."""
    if b"<<" not in source:
        return source, {}
    blanked, found, at = bytearray(source), {}, 0
    opened: list[bytes] = []
    waiting: list[re.Match[bytes]] = []
    while token := (_IN_QUOTES if opened[-1:] == [b'"'] else _IN_CODE).search(source, at):
        text, at = token[0].removeprefix(b"$"), token.end()
        if text in (b'"', b")") and opened and (opened[-1] == b'"') == (text == b'"'):
            opened.pop()
        elif text in (b'"', b"("):
            opened.append(text)
        elif text == b"((":
            opened += [b"(", b"(("]
        elif text.startswith(b"<<") and text != b"<<<" and b"((" not in opened[-2:]:  # there it shifts a number
            waiting.append(token)
        elif text == b"\n":
            for opening in waiting:
                heredoc = found[opening.start()] = _read_body(source, at, opening, bool(opened))
                blanked[opening.start() + 1 : opening.start(2)] = b" " * (opening.start(2) - opening.start() - 1)
                blanked[at : heredoc.end] = b" " * (heredoc.end - at)
                at = heredoc.end + (source[heredoc.end : heredoc.end + 1] == b"\n")
            waiting = []
    return bytes(blanked), found


def _read_body(source: bytes, start: int, opening: re.Match[bytes], in_brackets: bool) -> Heredoc:
    closing = opening[2].translate(None, b"'\"\\")
    lines, at = [], start
    while at < len(source):
        end = source.find(b"\n", at) + 1 or len(source)
        line = source[at:end].lstrip(b"\t") if opening[1] else source[at:end]
        if line.rstrip(b"\r\n") == closing or (in_brackets and line.startswith(closing + b")")):
            at = end - len(line) + len(closing)
            break
        lines.append(line)
        at = end
    return Heredoc(b"".join(lines).decode(errors="replace"), closing == opening[2], start, at)
