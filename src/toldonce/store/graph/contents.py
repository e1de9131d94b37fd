"""Every word of what travels, for a person to read before it leaves or is accepted."""

import re
from collections.abc import Iterator, Mapping
from typing import get_args

from toldonce.model import wording
from toldonce.model.entry import FIELDS, Content, to_stored
from toldonce.model.graph import History
from toldonce.model.reconcile import Lineage
from toldonce.text.closing import Role
from toldonce.text.display import printable

# What an entry's first lines say, and what holds no words. Any other field is shown, also one added later.
_NOT_LISTED = (
    "name",
    "kind",
    "text",
    "status",
    "scope",
    "pinned",
    "progress",
    "weight",
    "step_ids",
    "forbids",
    "checks",
    "enforce",
    "details",
)
_DETAIL_LABELS = {"goal": "request", "latest": "later request", "replies": "the agent said", "failing": "still failing"}
_TIME = re.compile(r"[\d-]{10}T[\d:.]+Z")


def entry_lines(history: History) -> Iterator[str]:
    """Yield all that an entry's versions say. Two that were never merged both travel."""
    head = Lineage(history.versions, history.stamps).reconcile().head
    yield from _content_lines(head.content)
    for version in history.versions:
        if version.content != head.content:
            yield from _content_lines(version.content, "another version")
        yield from field_lines({"note": version.note, "origin": version.origin})


def field_lines(fields: Mapping[str, object], within: str = "") -> Iterator[str]:
    """Yield each filled value of JSON data under its name."""
    for name, value in fields.items():
        title = f"{within}{FIELDS[name].label if name in FIELDS else name}"
        if isinstance(value, dict):
            yield from field_lines(value, f"{title} ")
        elif isinstance(value, list | tuple):
            for item in value:
                yield from field_lines({name: item}, within)
        elif value is not None and value != "":
            yield indented(f"{title}: {value}", 6)


def indented(text: str, spaces: int) -> str:
    """Return the whole text, with its further lines set in so that none passes for another entry."""
    return " " * spaces + f"\n{' ' * (spaces + 4)}| ".join(printable(text).splitlines())


def _content_lines(content: Content, remark: str | None = None) -> Iterator[str]:
    facts = [
        "work in flight" if content.kind == "episode" else content.kind,
        remark,
        content.progress,
        content.status if content.status != "active" else None,
        "global" if content.scope == "global" else None,
        "pinned" if content.pinned else None,
        *(f"holds `{cue}`" for cue in content.forbids),
    ]
    yield indented(f"[{content.name}] ({', '.join(filter(None, facts))}) {content.text}", 2)
    yield from (indented(line, 6) for line in wording.check_lines(content))
    yield from field_lines({"example": [check.get("example") for check in content.checks]})
    fields = {name: value for name, value in to_stored(content).items() if name not in _NOT_LISTED}
    if content.kind == "episode":
        fields["paths"] = ", ".join(path for path in content.paths if path not in content.text)
    yield from field_lines(fields)
    yield from _detail_lines(content)


def _detail_lines(content: Content) -> Iterator[str]:
    """Yield the words in its details that were not shown above. Flags, counts and times are no words."""
    shown = "\n".join([content.text, content.branch or "", *content.paths])
    for section, details in content.details.items():
        for name, value in details.items() if isinstance(details, dict) else [(section, details)]:
            marks = get_args(Role) if name == "replies" else ()
            words = [text for text in _texts_in(value) if not (text in shown or text in marks or _TIME.fullmatch(text))]
            if words:
                yield indented(f"{_DETAIL_LABELS.get(name, name)}: {'; '.join(dict.fromkeys(words))}", 6)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts_in(item)
