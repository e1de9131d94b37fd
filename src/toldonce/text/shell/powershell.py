"""Parsing PowerShell, as far as its commands go.

Its tree-sitter grammar fails on the arguments of ordinary programs, such as `--format=%h` and `-- --watch`.
"""

import re

from toldonce.text.shell.syntax import (
    DEEPEST_BLOCK,
    Block,
    Parts,
    Redirect,
    Script,
    ShellStatement,
    Simple,
    TooDeep,
    WordPart,
)

_GAP = re.compile(r"(?:[^\S\n]|`\r?\n|<#.*?(?:#>|\Z)|#[^\n]*+)*+", re.DOTALL)
_OPERATOR = re.compile(r"&&|\|\||[|;\n&]")
_REDIRECT = re.compile(r"([\d*]?)(>>?)(&\d)?")
_ASSIGNMENT = re.compile(r"(?:\[[\w.]++(?:\[\])?\])?\$([\w:]++)[ \t]*+=[ \t]*+")
_LOOP = re.compile(r"foreach\s*+\(\s*+\$(\w++)\s++in\s", re.IGNORECASE)
_PIECE = re.compile(
    r"""@'\r?\n(?P<here>.*?)(?:\r?\n'@|\Z)|'(?P<single>(?:[^']|'')*+)'?|(?P<quotes>@"\r?\n|")|(?P<open>[$@]?\()"""
    r"""|\$\{(?P<braced>[\w:]++)\}|\$(?P<name>\w++(?::\w++)?)|`(?P<escaped>[^\r\n])"""
    r"""|(?P<plain>[^\s;|&(){}'"`$>]++|[$`])""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'`(.)|\$\{([\w:]++)\}|\$(\w++(?::\w++)?)|\$\(|""|\r?\n"@|"', re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KEYWORD = re.compile(r"if|else|elseif|try|catch|finally|foreach|for|while|do|until|switch|function|param", re.I)


def parse_powershell(line: str) -> Script:
    return _PowerShellParser(line).script("", 0)


class _PowerShellParser:
    def __init__(self, line: str) -> None:
        self._line, self._at = line, 0

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._line, self._at):
            self._at = found.end()
        return found

    def _next(self) -> str:
        self._take(_GAP)
        return self._line[self._at : self._at + 1]

    def script(self, closing: str, depth: int) -> Script:
        if depth > DEEPEST_BLOCK:
            raise TooDeep
        script: Script = []
        while character := self._next():
            if character in ")};\n|":
                self._at += 1
                if character == closing:
                    break
            else:
                script += self._pipeline(depth)
        return script

    def _pipeline(self, depth: int) -> Script:
        start, assigned = self._at, self._take(_ASSIGNMENT)
        script: Script = []
        while True:
            nodes = self._statement(depth)
            found = self._take(_OPERATOR)
            operator = found[0].replace("\n", ";") if found else ";"
            script += [ShellStatement(node, operator if node is nodes[-1] else ";") for node in nodes]
            if operator != "|":
                break
            while self._next() == "\n":
                self._at += 1
        if not assigned:
            return script
        text = self._line[start : self._at]
        value = WordPart(text[assigned.end() - start :].strip("; \n"), True, script=script)
        return [ShellStatement(Simple([], [(assigned[1].lower(), [[value]])], [], text), operator)]

    def _statement(self, depth: int) -> list[Simple | Block]:
        """Return a command, and then the blocks in braces that it is given."""
        start, is_called = self._at, False
        if loop := self._take(_LOOP):
            return [self._loop(loop[1].lower(), depth)]
        words: list[Parts] = []
        redirects: list[Redirect] = []
        blocks: list[Simple | Block] = []
        while (character := self._next()) and character not in ")};\n|":
            if character == "&" or (not words and self._line.startswith(". ", self._at)):
                if words or blocks or self._line.startswith("&&", self._at):
                    break
                self._at, is_called = self._at + 1, True
            elif character == "{":
                self._at += 1
                blocks.append(Block(self.script("}", depth + 1), []))
            elif redirect := self._take(_REDIRECT):
                if not redirect[3] and self._next():
                    stream = "" if redirect[1] in ("", "1", "*") else "2"
                    redirects.append(Redirect(stream + redirect[2], self._word(depth)))
            else:
                words.append(self._word(depth))
        if not words:
            return blocks
        first = words[0][0]
        if not is_called and (first.quoted or first.variable is not None or first.script is not None):
            # An expression, which prints its value. That of more than one word cannot be told.
            words = [[WordPart("Write-Output")], words[0] if len(words) == 1 else _unknown(words)]
        elif _KEYWORD.fullmatch(first.text):
            conditions = [Block(part.script, []) for word in words for part in word if part.script]
            return [*conditions, *blocks]
        return [Simple(words, [], redirects, self._line[start : self._at].strip()), *blocks]

    def _loop(self, variable: str, depth: int) -> Block:
        inside = self.script(")", depth + 1)
        while self._next() == "\n":
            self._at += 1
        self._at += self._next() == "{"
        return Block(self.script("}", depth + 1), [], False, variable, [[WordPart("", variable="", script=inside)]])

    def _word(self, depth: int) -> list[WordPart]:
        parts = []
        while found := self._take(_PIECE):
            kind = found.lastgroup or ""
            if kind == "quotes":
                parts += self._quoted('"' if found[0] == '"' else '\n"@', depth)
            elif kind == "open":
                parts.append(self._substitution(found.start(), depth))
            elif kind in ("braced", "name"):
                parts.append(WordPart(found[0], True, found[kind].lower()))
            else:
                parts.append(
                    WordPart(found[kind].replace("''", "'") if kind == "single" else found[kind], kind != "plain")
                )
        return parts or [WordPart("")]

    def _substitution(self, start: int, depth: int) -> WordPart:
        script = self.script(")", depth + 1)
        return WordPart("$" + self._line[start : self._at].lstrip("$@"), True, script=script)

    def _quoted(self, closing: str, depth: int) -> list[WordPart]:
        parts = []
        while found := _IN_QUOTES.search(self._line, self._at):
            parts.append(WordPart(self._line[self._at : found.start()], True))
            self._at = found.end()
            if found[0].lstrip("\r") == closing:
                return parts
            if name := found[2] or found[3]:
                parts.append(WordPart(found[0], True, name.lower()))
            elif found[0] == "$(":
                parts.append(self._substitution(found.start(), depth))
            elif found[1]:
                parts.append(WordPart(_ESCAPES.get(found[1], found[1]), True))
            else:
                parts.append(WordPart('"' if found[0] == '""' and closing == '"' else found[0], True))
        parts.append(WordPart(self._line[self._at :], True))
        self._at = len(self._line)
        return parts


def _unknown(words: list[Parts]) -> list[WordPart]:
    return [WordPart("$", variable=""), *(part for word in words for part in word)]
