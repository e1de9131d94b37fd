"""An entry as the text of its file: the same entry always gives the same bytes, and nothing of this machine."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from toldonce.model.entry import CONTENT_DEFAULTS, LIST_FIELDS, Content
from toldonce.repository.rule_file import FORMAT, SECTIONS
from toldonce.store.validate import redacted_again

_KEYS = ("kind", "verdict", "pinned", "weight", *LIST_FIELDS, "branches", "until", "enforce")
_NOTES = ("why", "how", "answer")  # evidence names entries and days of this memory
# What the reader would take for a title, a section, a comment or a merge conflict.
_FRAGILE = re.compile(rf"&(?=#)|\A[#<]|^<(?=<{{6}})|^#(?=#+ +(?:{'|'.join(SECTIONS)}):?[ \t]*$)", re.I | re.M)
_WORD = re.compile(r"[a-z]+|\d+\.\d+")
_NO_TEXT = ("true", "false", "yes", "no", "on", "off", "null")


def file_text(stored: Content, roots: list[str]) -> str:
    """`roots` are the project's folders on this machine."""
    fields = _portable(vars(redacted_again(stored)), roots)
    defaults = CONTENT_DEFAULTS | {"kind": "rule"}
    lines = [f"{key}: {_yaml(fields[key])}" for key in _KEYS if fields[key] != defaults[key]]
    lines += ["checks:", *(line for check in fields["checks"] for line in _lines_of(check))] if fields["checks"] else []
    parts = ["\n".join(["---", *lines, f"toldonce: {FORMAT}", "---"]), _escaped(fields["text"])]
    parts += [f"## {name.capitalize()}\n\n{_escaped(fields[name])}" for name in _NOTES if fields[name]]
    return "\n\n".join(parts) + "\n"


def _lines_of(check: dict[str, Any]) -> Iterator[str]:
    for number, (key, value) in enumerate(check.items()):
        yield f"{'    ' if number else '  - '}{key if key.isidentifier() else _yaml(key)}: {_yaml(value)}"


def _yaml(value: Any, *, may_be_bare: bool = True) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_yaml(item, may_be_bare=False) for item in value)}]"
    if isinstance(value, str) and value.isprintable():
        is_bare = may_be_bare and _WORD.fullmatch(value) and value not in _NO_TEXT
        return value if is_bare else "'" + value.replace("'", "''") + "'"
    written = json.dumps(value, ensure_ascii=False)  # which is YAML too
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in written)


def _escaped(text: str) -> str:
    return _FRAGILE.sub(lambda sign: f"&#{ord(sign[0])};", text.replace("\r\n", "\n").strip())


def _portable(value: Any, roots: list[str]) -> Any:
    """Return the value with the paths of this machine written from the repository's root, or from `~`."""
    if isinstance(value, dict):
        return {key: _portable(member, roots) for key, member in value.items()}
    if isinstance(value, list):
        return [_portable(item, roots) for item in value]
    if not isinstance(value, str):
        return value
    home = os.path.expanduser("~")
    homes = {home, os.path.realpath(home)} - {os.sep}
    short = [f"~{root[len(each) :]}" for root in roots for each in homes if root.startswith(each + os.sep)]
    for root in sorted({*roots, *short}, key=len, reverse=True):
        value = re.sub(rf"(?<![\w.~-]){re.escape(root)}(?:[/\\](?=[\w.*])|(?![\w-]|\.\w))", _from_root, value)
    for each in sorted(homes, key=len, reverse=True):
        value = re.sub(rf"(?<![\w.~-]){re.escape(each)}(?![\w-]|\.\w)", "~", value)
    return value


def _from_root(found: re.Match[str]) -> str:
    return "" if found[0].endswith(("/", "\\")) else "."
