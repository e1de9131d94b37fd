"""JSON with comments, edited in place. Removing what was just added gives the same text back."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_GAP = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_decode_at = json.JSONDecoder().raw_decode


class _Span(NamedTuple):
    key: str | int
    start: int  # of the key, if it has one
    value: int
    end: int


def without_comments(text: str) -> str:
    """Return the text with spaces for its comments, so that every position stays."""

    def blank(found: re.Match[str]) -> str:
        is_comment = found[0].startswith("//") or (found[0].startswith("/*") and found[0].endswith("*/"))
        return re.sub(r"[^\r\n]", " ", found[0]) if is_comment else found[0]

    return _STRING_OR_COMMENT.sub(blank, text)


class JsonText:
    """A JSON text and its value. Raises `json.JSONDecodeError` if the text is not valid, before or after a change."""

    def __init__(self, text: str, *, trailing_commas: bool = False) -> None:
        self._trailing_commas = trailing_commas
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._load(text)
        indent = _FIRST_INDENT.search(self._code)
        self._step = indent[0] if indent else "  "

    def get(self, keys: Keys, default: Any = None) -> Any:
        value = self.value
        try:
            for key in keys:
                value = value[key]
        except (LookupError, TypeError):
            return default
        return value

    def inside(self, keys: Keys) -> str:
        """Return the text between a container's brackets."""
        span = self._find(keys)
        return self.text[span.value + 1 : span.end - 1]

    def fill(self, keys: Keys, inside: str) -> None:
        """Replace the text between a container's brackets."""
        span = self._find(keys)
        self._splice((span.value + 1, span.end - 1, inside))

    def replace(self, keys: Keys, value: object) -> None:
        span = self._find(keys)
        is_inline = "\n" not in self.text[span.value : span.end]
        self._splice((span.value, span.end, self._written(value, None if is_inline else self._indent_at(span.start))))

    def add(self, keys: Keys, key: str | None, value: object) -> None:
        """Add a member at the end of an object, or with no key, of an array."""
        container = self._find(keys)
        members, close = self._members(container), container.end - 1
        label = "" if key is None else f"{json.dumps(key)}: "
        last_content = len(self.text[:close].rstrip())
        comma = self._comma_after(members[-1].end) if members else None
        if members and "\n" not in self.text[container.value : members[-1].start]:
            item = label + self._written(value, None)
            self._splice(
                (comma + 1, comma + 1, f" {item},") if comma else (members[-1].end, members[-1].end, f", {item}")
            )
            return
        outer = self._indent_at(container.value)
        indent = self._indent_at(members[-1].start) if members else outer + self._step
        line = self._newline + indent + label + self._written(value, indent)
        if not members and last_content == container.value + 1:
            self._splice((last_content, close, line + self._newline + outer))
        elif not members:
            self._splice((last_content, last_content, line))
        elif comma:
            self._splice((last_content, last_content, line + ","))
        else:
            self._splice((members[-1].end, members[-1].end, ","), (last_content, last_content, line))

    def remove(self, keys: Keys) -> None:
        span = self._find(keys)
        start, comma = len(self.text[: span.start].rstrip()), self._comma_after(span.end)
        follows_line_comment = without_comments(self.text[:start] + "}").endswith(" ")
        if follows_line_comment and self._code[span.end :].partition("\n")[0].strip(", \t\r"):
            start = span.start  # the rest of the line would become part of the comment
        if comma is not None:
            space = start == span.start and self.text[comma + 1] == " "
            self._splice((start, span.end, ""), (comma, comma + 1 + space, ""))
        elif (before := self._code[: span.start].rstrip()).endswith(","):
            self._splice((len(before) - 1, len(before), ""), (start, span.end, ""))
        else:
            self._splice((start, span.end, ""))

    def _load(self, text: str) -> None:
        self.text = text
        self._code = self._strict = without_comments(text)
        if self._trailing_commas:
            self._strict = _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[0] == "," else found[0], self._code)
        self.value = json.loads(self._strict)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        """Apply edits, given in the order of the text, each as a start, an end and what goes between."""
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _find(self, keys: Keys) -> _Span:
        start = _after(_SPACE, self._strict, 0)
        span = _Span("", start, start, len(self._strict.rstrip()))
        for key in keys:
            # Of two equal keys the last counts, as in every client.
            span = {member.key: member for member in self._members(span)}[key]
        return span

    def _members(self, container: _Span) -> list[_Span]:
        members: list[_Span] = []
        end = container.value + 1
        while (start := _after(_GAP, self._strict, end)) < container.end - 1:
            key, value = len(members), start
            if self._strict[container.value] == "{":
                key, key_end = _decode_at(self._strict, start)
                value = _after(_GAP, self._strict, key_end)
            end = _decode_at(self._strict, value)[1]
            members.append(_Span(key, start, value, end))
        return members

    def _comma_after(self, position: int) -> int | None:
        position = _after(_SPACE, self._code, position)
        return position if self._code[position] == "," else None

    def _indent_at(self, position: int) -> str:
        line = self.text.rfind("\n", 0, position) + 1
        return self.text[line : _after(_INDENT, self.text, line)]

    def _written(self, value: object, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._step).replace("\n", self._newline + indent)


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
