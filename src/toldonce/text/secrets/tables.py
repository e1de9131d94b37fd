"""Secrets that the title of their column gives away: in Markdown, CSV, a database's output or an INSERT."""

import re
from collections.abc import Iterator

from toldonce.text.secrets.spans import Span
from toldonce.text.secrets.telling_words import names_a_secret
from toldonce.text.secrets.values import Look, compiled, has_look

KEYWORDS = ("pass", "pw", "secret", "token", "key")
_TITLES = r"(?im)^(?=[^\n]{0,200}?(?:pass|pw|secret|token|key))[\w .*`\"|,;\t-]{4,300}+\r?$"
_INSERT = r"(?i)\((?P<titles>[\w ,`\"]{2,300})\)\s{1,8}values\s{0,8}\((?P<row>[^\n]{1,600}?)\)(?=\s{0,8}(?:[;,\"]|$))"
_CELL = r"""[\s`"'*]*+(?P<value>[^\s`"']{5,200}+)[\s`"']*+"""


def column_secrets(text: str) -> Iterator[Span]:
    """Yield the place of each cell that looks like a secret, in a column whose title names one."""
    position, has_rows = 0, "\n" in text
    while has_rows and (titles := compiled(_TITLES).search(text, position)):
        position, separator = titles.end(), max("|\t,;", key=titles[0].count)
        count = titles[0].count(separator)
        columns = _secret_columns(titles[0], separator) if count else []
        while columns and (row := compiled(r"\n([^\n]{1,2000})").match(text, position)):
            if row[1].count(separator) != count and row[1].strip("-+=|: \r"):
                break
            yield from _cells(row, 1, separator, columns)
            position = row.end()
    for insert in compiled(_INSERT).finditer(text) if "values" in text.lower() else ():
        yield from _cells(insert, "row", ",", _secret_columns(insert["titles"], ","))


def _secret_columns(titles: str, separator: str) -> list[int]:
    names = [title.strip(' \r*`"') for title in titles.split(separator)]
    if sum(map(bool, names)) < 2:
        return []  # an item of a list
    return [number for number, name in enumerate(names) if name.count(" ") < 3 and names_a_secret(name)]


def _cells(row: re.Match[str], group: int | str, separator: str, columns: list[int]) -> Iterator[Span]:
    start = row.start(group)
    for number, cell in enumerate(row[group].split(separator)):
        value = compiled(_CELL).fullmatch(row.string, start, start + len(cell)) if number in columns else None
        if value and has_look(value["value"], Look.MIXED):
            yield value.span("value")
        start += len(cell) + 1
