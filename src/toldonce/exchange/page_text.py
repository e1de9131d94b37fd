"""One entry as a Markdown page, and back. Whatever the entry's text holds, it stays text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.exchange.documents import Document, front_matter
from toldonce.exchange.files import located
from toldonce.model import times
from toldonce.model.entry import CUE_FIELDS, LIST_FIELDS, Actor, Content, Entry, Kind
from toldonce.model.graph import derived_id
from toldonce.model.link import LinkType, NewLink
from toldonce.store.validate import checked, checked_weight
from toldonce.text.display import clip, slug

FORMAT = 1
SCALARS = ("verdict", "progress", "due", "happened", "remind_from")
_OURS = (*SCALARS, "taken_by", "commit", "branch")
_OBJECTS = ("source", "details", "step_ids")
_SECTIONS = {"why": "Why", "how": "How to apply", "evidence": "Evidence", "answer": "Answer"}
_TITLES = "|".join([*get_args(Kind), *_SECTIONS.values(), "Steps", "Links"])
_HEADING = re.compile(rf"^## +({_TITLES}):?[ \t]*$", re.IGNORECASE | re.MULTILINE)
# Character references keep what editors and our own reading would change, and Markdown shows them as they were.
_FRAGILE = re.compile(rf"&(?=#)|[\r\0]|\A\s|\s\Z|^#(?=# +(?:{_TITLES}):?[ \t]*$)", re.IGNORECASE | re.MULTILINE)
_REFERENCE = re.compile(r"&#(\d{1,5});")
_LINK = re.compile(r"[-*+] +(?P<type>[\w ]+?):* +\[\[(?P<to>[^\[\]|#]+)[^\[\]]*\]\](?: *\((?P<weight>[\d.e-]+)\))?")
_STEP = re.compile(r"(?:\d+[.)]|[-*+]) +(?:\[\[)?(?:[^\[\]|]*\|)?([^\[\]|]+)(?:\]\])?")
_ID = re.compile(r"[0-9a-f]{32}")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")


@dataclass(frozen=True, kw_only=True)
class EntryPage:
    id: str
    revision: str  # the id of the version that was exported
    project: str
    content: Content
    links: list[NewLink]
    linked: str  # the time of its newest link, which tells a link that was taken out from one made since
    author: Actor
    origin: str | None
    accepted: bool
    updated: str
    description: str
    place: str


def file_stem(name: str) -> str:
    """Names are safe as file names, but for their length in bytes and a few that Windows keeps."""
    if len(name.encode()) > 200:
        return f"{name[:40]}_{derived_id(name)[:8]}"
    return f"{name}_" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def render(entry: Entry, project: str, links: Sequence[NewLink], linked: str) -> str:
    header: dict[str, Any] = {"name": entry.name, "description": description_of(entry), "type": entry.kind}
    header |= {"weight": entry.weight, "tags": entry.tags, "status": entry.status}
    optional = {key: getattr(entry, key) for key in (*CUE_FIELDS, "pinned", *_OURS, "remind_days", "origin")}
    optional |= {key: json.dumps(value, ensure_ascii=False) for key in _OBJECTS if (value := getattr(entry, key))}
    header |= {key: value for key, value in optional.items() if value} | ({} if entry.accepted else {"accepted": False})
    header |= {"scope": entry.scope, "project": project, "author": entry.author, "updated": entry.updated}
    header |= ({"linked": linked} if linked else {}) | {
        "id": entry.id,
        "revision": entry.version_id,
        "toldonce": FORMAT,
    }
    sections = {entry.kind.capitalize(): _escaped(entry.text)}
    sections |= {title: _escaped(text) for field, title in _SECTIONS.items() if (text := getattr(entry, field))}
    sections["Steps"] = "\n".join(f"{number}. {wiki_link(step)}" for number, step in enumerate(entry.steps, 1))
    sections["Links"] = "\n".join(f"- {link.type} [[{link.to}]] ({link.weight!r})" for link in links)
    return front_matter(header) + "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items() if text)


def wiki_link(name: str) -> str:
    return f"[[{name}]]" if file_stem(name) == name else f"[[{file_stem(name)}|{name}]]"


def description_of(content: Content) -> str:
    return clip("; ".join(content.when) or content.text, 200)


def is_page(document: Document) -> bool:
    return "toldonce" in document.header and "revision" in document.header


def require_known_format(document: Document) -> None:
    if document.text("toldonce") != str(FORMAT):
        raise BadInput(f"{document.place('toldonce')}: a newer toldonce wrote this page. Upgrade toldonce.")


def read(document: Document) -> EntryPage:
    require_known_format(document)
    for key in ("id", "revision"):
        if not _ID.fullmatch(document.text(key)):
            raise BadInput(f"{document.place(key)}: {key} must stay as it was exported.")
    parts = split_body(document.body, _HEADING)
    links = [_link(document, line) for line in _lines(parts.pop("links", ""))]
    steps = [_step(document, line) for line in _lines(parts.pop("steps", ""))]
    fields: dict[str, Any] = {field: _unescaped(parts.pop(title.lower(), "")) for field, title in _SECTIONS.items()}
    fields |= {key: document.items(key) for key in LIST_FIELDS} | {key: document.text(key) or None for key in _OURS}
    fields |= {key: _json(document, key) for key in _OBJECTS if key in document.header}
    fields |= {
        key: document.text(key).lower() for key in ("status", "scope", "verdict", "progress") if document.text(key)
    }
    fields |= {"kind": document.text("type").lower(), "name": document.text("name"), "pinned": document.flag("pinned")}
    fields |= {} if (weight := document.number("weight")) is None else {"weight": weight}
    fields |= {"remind_days": document.whole_number("remind_days"), "steps": steps}
    linked, updated = (document.text(key) for key in ("linked", "updated"))
    author, origin = document.text("author"), document.text("origin")
    with located(document.place("name")):
        content = checked(Content(text=_unescaped("\n\n".join(filter(None, parts.values()))), **fields))
        if not all(map(_ID.fullmatch, content.step_ids)):
            raise BadInput("step_ids must stay as it was exported.")
        linked = linked and times.parse_time(linked, "linked")
        updated = times.parse_time(updated, "updated") if updated else times.now()
    return EntryPage(
        id=document.text("id"),
        revision=document.text("revision"),
        project=slug(document.text("project")),
        content=content,
        links=links,
        linked=linked,
        author=cast(Actor, author) if author in get_args(Actor) else "person",
        origin=clip(origin, 200) or None,
        accepted=document.flag("accepted", True),
        updated=updated,
        description=document.text("description"),
        place=document.place("name"),
    )


def split_body(body: str, heading: re.Pattern[str]) -> dict[str, str]:
    """The text under each heading, by its title in lower case. What comes before the first is under ""."""
    pieces = ["", *heading.split(body)]
    parts: dict[str, list[str]] = {}
    for title, text in zip(pieces[::2], pieces[1::2], strict=True):
        parts.setdefault(title.lower(), []).append(text.strip())
    return {title: "\n\n".join(filter(None, texts)) for title, texts in parts.items()}


def _escaped(text: str) -> str:
    return _FRAGILE.sub(lambda fragile: f"&#{ord(fragile[0])};", text)


def _unescaped(text: str) -> str:
    def character(reference: re.Match[str]) -> str:
        meant = chr(int(reference[1]))
        return meant if meant.isspace() or meant in "&#\0" else reference[0]

    return _REFERENCE.sub(character, text)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _place_of(document: Document, line: str) -> str:
    return document.at(document.body.count("\n", 0, document.body.rfind(line)))


def _link(document: Document, line: str) -> NewLink:
    with located(_place_of(document, line)):
        found = _LINK.fullmatch(line[: limits.ITEM_CHARACTERS])
        if not found or (link_type := slug(found["type"]).replace("-", "_")) not in get_args(LinkType):
            types = ", ".join(get_args(LinkType))
            raise BadInput(f"write a link as `- grew_from [[name]] (0.8)`, with one of the types {types}.")
        try:
            return NewLink(
                cast(LinkType, link_type), found["to"].strip(), checked_weight(float(found["weight"] or 0.5))
            )
        except ValueError:
            raise BadInput("a link's weight is a number from 0 to 1.") from None


def _step(document: Document, line: str) -> str:
    if found := _STEP.fullmatch(line[: limits.ITEM_CHARACTERS]):
        return found[1].strip()
    raise BadInput(f"{_place_of(document, line)}: write a step as `1. [[name]]`.")


def _json(document: Document, key: str) -> Any:
    try:
        return json.loads(document.text(key))
    except (ValueError, RecursionError):
        raise BadInput(f"{document.place(key)}: {key} must stay as it was exported.") from None
