"""Parsing the script of `cmd /c`."""

import re

from toldonce.text.shell.syntax import Parts, Redirect, Script, ShellStatement, Simple, WordPart

_TOKEN = re.compile(r"""(&&|\|\||[&|\n()])|(\d?)(>>?|<)(&\d)?|((?:"[^"]*+"?|\^.?|[^\s&|()<>"^])++)""", re.DOTALL)
_PIECE = re.compile(r'%(\w++)%|\^(.)|(")|([^%^"]++|.)', re.DOTALL)


def parse_cmd(line: str) -> Script:
    script: Script = []
    words: list[Parts] = []
    redirects: list[Redirect] = []
    start, redirecting = 0, ""
    for token in _TOKEN.finditer(line + "\n"):
        if token[1]:
            if words:
                simple = Simple(words, [], redirects, line[start : token.start()].strip())
                script.append(ShellStatement(simple, token[1] if token[1] in ("&&", "||", "|") else ";"))
            words, redirects, start, redirecting = [], [], token.end(), ""
        elif token[3]:
            redirecting = "" if token[4] else ("" if token[2] in ("", "0", "1") else "2") + token[3]
        elif redirecting:
            redirects.append(Redirect(redirecting, _parts(token[5])))
            redirecting = ""
        else:
            words.append(_parts(token[5] if words else token[5].removeprefix("@")))
    return script


def _parts(word: str) -> list[WordPart]:
    parts, quoted = [], False
    for piece in _PIECE.finditer(word):
        if piece[3]:
            quoted = not quoted
        elif piece[1]:
            parts.append(WordPart(piece[0], True, "env:" + piece[1].lower()))
        else:
            parts.append(WordPart(piece[2] or piece[4], quoted))
    return parts or [WordPart("", True)]
