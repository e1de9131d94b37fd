"""A form's cues and tags. Several that are typed on one line must not become one that never fits."""

import re
from collections.abc import Collection

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.model.entry import FIELDS
from toldonce.text.display import clip, printable

# An item runs up to a separator that is neither escaped nor inside a glob's braces or brackets, or a command's quotes.
_PATH_OR_TAG = re.compile(r"(?:\\.|\{[^{}]*+\}|\[[^\[\]]*+\]|[^,;])+")
_COMMAND = re.compile(r"""(?:\\.|"[^"]*+"|'[^']*+'|\s-\w,|,(?!\s+[\w./])|[^,;])+""")
_BETWEEN_WORDS = re.compile(r"(?<!\\)\s+")
_OF_A_PATH = re.compile(r"[/*]|\.\w")


def items_of(name: str, typed: str, known: Collection[str] = ()) -> list[str]:
    """Return the items of a list field. A line that is `known` as an item of the entry stays as it is."""
    spec, items = FIELDS["tags" if name == "branches" else name], []
    for line in filter(None, map(str.strip, typed.splitlines())):
        if spec.matches == "prompt" or line in known or len(line) > limits.ITEM_CHARACTERS:
            items.append(line)
            continue
        found = [item.strip() for item in (_COMMAND if spec.matches == "command" else _PATH_OR_TAG).findall(line)]
        for path in found if spec.matches == "path" else ():
            _require_one_path(spec.label, path)
        items += filter(None, found)
    return items


def is_same_text(typed: str, shown: str, *, spaces_count: bool = False) -> bool:
    """A page leaves out control characters and a browser changes line ends, and neither is the person's change."""
    ends = "\n" if spaces_count else None
    return printable(typed).strip(ends) == printable(shown).strip(ends)


def _require_one_path(label: str, typed: str) -> None:
    if sum(bool(_OF_A_PATH.search(word)) for word in _BETWEEN_WORDS.split(re.sub(r"\{[^{}]*\}", "_", typed))) > 1:
        raise BadInput(
            f"{label}: `{clip(typed, 100)}` looks like several paths. Put each on a line of its own, "
            "or if it is one, put a backslash before each space."
        )
