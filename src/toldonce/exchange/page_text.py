"""One entry as a Markdown page, and back. By the field table, notes are sections and lists are front matter."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

from toldonce import limits
from toldonce.calls.new_checks import with_flags
from toldonce.errors import BadInput
from toldonce.exchange.documents import Document, front_matter
from toldonce.exchange.files import is_searched, located
from toldonce.model import times
from toldonce.model.entry import (
    CHECK_FIELDS,
    FIELDS,
    LIST_FIELDS,
    NOTE_FIELDS,
    Actor,
    Content,
    Entry,
    Kind,
    check_fields,
    from_stored,
    to_stored,
)
from toldonce.model.graph import derived_id
from toldonce.model.link import LinkType, NewLink
from toldonce.store.changes.redaction_notes import redaction_notes
from toldonce.store.validate import checked, checked_weight
from toldonce.text.display import clip, slug

FORMAT = 1
SCALARS = ("verdict", "progress", "due", "happened", "remind_from")
_TEXT_KEYS = (*SCALARS, "taken_by", "commit", "branch")
_JSON_KEYS = ("source", "details", "step_ids")
# With `CHECK_FIELDS`, the fields that stand plainly in a page. A page announces any later field in its front matter, so
# that an older reader can keep it.
_ORIGINAL_FIELDS = frozenset(
    """kind text name status why how tags weight pinned scope happened remind_from remind_days when paths commands
    forbids verdict evidence progress due taken_by answer steps step_ids source commit branch details""".split()  # noqa: SIM905
)
_PLAIN_FIELDS = _ORIGINAL_FIELDS.union(CHECK_FIELDS)
_SECTIONS = {name: FIELDS[name].label for name in NOTE_FIELDS} | {"how": "How to apply"}
_OWN_TITLES = (*get_args(Kind), *_SECTIONS.values(), "Steps", "Links")
_SPACE = r"[ \xa0]"  # some editors write no-break spaces


def _heading_pattern(titles: Iterable[str]) -> str:
    """Return the pattern of a line that starts a section. Its one group is the title."""
    choices = "|".join(_SPACE.join(map(re.escape, title.split())) for title in titles)
    return rf"##{_SPACE}+({choices}):?[ \t\xa0]*$"


# Character references keep what editors and our own reading would change, and Markdown shows them as they were.
_FRAGILE = re.compile(rf"&(?=#)|[\r\0]|\A\s|\s\Z|^(?={_heading_pattern(_OWN_TITLES)})#", re.IGNORECASE | re.MULTILINE)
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
    linked: str  # the time of its newest link, which separates a link that was deleted from one made since
    author: Actor
    origin: str | None
    accepted: bool
    updated: str
    description: str
    place: str
    notes: list[str]  # on what redaction changed
    written_checks: list[dict[str, Any]]  # before redaction, to judge the new ones by; never stored


def file_stem(name: str) -> str:
    """Return a name as a file's stem, changed only if it is too long or reserved on Windows."""
    if len(name.encode()) > 200:
        return f"{name[:40]}_{derived_id(name)[:8]}"
    return f"{name}_" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def folder_name(project: str) -> str:
    """Return the folder of a project's pages, which must not be one that an import passes over, such as `vendor`."""
    return file_stem(project) if is_searched(project) else f"{project}_"


def render(entry: Entry, project: str, links: Sequence[NewLink], linked: str) -> str:
    """Return the entry's page. `linked` is the time of its newest link."""
    sections = {entry.kind.capitalize(): _escaped(entry.text)}
    sections |= {_SECTIONS[name]: _escaped(note) for name, note in entry.notes.items()}
    sections["Steps"] = "\n".join(f"{number}. {wiki_link(step)}" for number, step in enumerate(entry.steps, 1))
    sections["Links"] = "\n".join(f"- {link.type} [[{link.to}]] ({link.weight!r})" for link in links)
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items() if text)
    return front_matter(_header(entry, project, linked)) + body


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
    """Return what an exported page says, or raise `BadInput` that names the line."""
    require_known_format(document)
    for key in ("id", "revision"):
        if not _ID.fullmatch(document.text(key)):
            raise BadInput(f"{document.place(key)}: {key} must stay as it was exported.")
    newer = _newer_fields(document)
    sections = _SECTIONS | {name: title for name, title in newer.items() if title}
    heading = _heading_pattern([*_OWN_TITLES, *sections.values()])
    parts = split_body(document.body, re.compile(f"^{heading}", re.IGNORECASE | re.MULTILINE))
    links = [_link(document, line) for line in _lines(parts.pop("links", ""))]
    steps = [_step(document, line) for line in _lines(parts.pop("steps", ""))]
    shown: dict[str, Any] = {name: _unescaped(parts.pop(title.lower(), "")) for name, title in sections.items()}
    shown |= {name: document.items(name) for name in (*LIST_FIELDS, *newer) if name not in sections}
    fields = _added_fields(document, "other_fields") | {name: value for name, value in shown.items() if value}
    fields |= _scalar_fields(document) | check_fields_of(document)
    fields |= {"steps": steps, "text": _unescaped("\n\n".join(filter(None, parts.values())))}
    linked, updated = document.text("linked"), document.text("updated")
    author, origin = document.text("author"), document.text("origin")
    with located(document.place("name")):
        content = checked(Content(**from_stored(fields)))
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
        written_checks=fields["checks"],
        notes=redaction_notes(fields)
        if any(value != getattr(content, key, value) for key, value in fields.items())
        else [],
    )


def split_body(body: str, heading: re.Pattern[str]) -> dict[str, str]:
    """Return the text under each heading, by its title in lower case. What comes before the first is under ""."""
    pieces = ["", *heading.split(body)]
    parts: dict[str, list[str]] = {}
    for title, text in zip(pieces[::2], pieces[1::2], strict=True):
        parts.setdefault(" ".join(title.lower().split()), []).append(text.strip())
    return {title: "\n\n".join(filter(None, texts)) for title, texts in parts.items()}


def _header(entry: Entry, project: str, linked: str) -> dict[str, Any]:
    added = {name: value for name, value in to_stored(entry).items() if name not in _PLAIN_FIELDS}
    objects = {key: getattr(entry, key) for key in _JSON_KEYS}
    objects["new_fields"] = {name: _SECTIONS.get(name, "") for name in added if name in FIELDS}
    objects["other_fields"] = {name: value for name, value in added.items() if name not in FIELDS}
    optional = {key: getattr(entry, key) for key in (*LIST_FIELDS, "pinned", *_TEXT_KEYS, "remind_days", "origin")}
    optional |= check_fields(entry) | {"checks": list(map(_shown_check, entry.checks))}
    optional |= {key: json.dumps(value, ensure_ascii=False) for key, value in objects.items() if value}

    header: dict[str, Any] = {"name": entry.name, "description": description_of(entry), "type": entry.kind}
    header |= {"weight": entry.weight, "tags": entry.tags, "status": entry.status}
    header |= {key: value for key, value in optional.items() if value}
    if not entry.accepted:
        header["accepted"] = False
    header |= {"scope": entry.scope, "project": project, "author": entry.author, "updated": entry.updated}
    if linked:
        header["linked"] = linked
    return header | {"id": entry.id, "revision": entry.version_id, "toldonce": FORMAT}


def _shown_check(check: dict[str, Any]) -> dict[str, Any] | str:
    """Return a check as YAML would give it back, or else as JSON: a page's values are all read as text."""
    return check if with_flags(_as_text(check)) == check else json.dumps(check, ensure_ascii=False)


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(member) for key, member in value.items()}
    return list(map(_as_text, value)) if isinstance(value, list) else str(value)


def check_fields_of(document: Document) -> dict[str, Any]:
    """Return the `CHECK_FIELDS` of a front matter. The checks are as they were written, and not yet redacted."""
    given, checks = document.unmasked().header.get("checks") or [], []
    for item in given if isinstance(given, list) else [given]:
        try:
            parsed = json.loads(item) if isinstance(item, str) else with_flags(item)
        except (ValueError, RecursionError):
            raise BadInput(f"{document.place('checks')}: write a check as `- never_edit: [db/migrations/]`.") from None
        checks += parsed if isinstance(parsed, list) else [] if parsed is None else [parsed]
    enforce, until = document.text("enforce").lower() or "hold", document.text("until") or None
    return {"checks": checks, "enforce": enforce, "until": until, "branches": document.items("branches")}


def _scalar_fields(document: Document) -> dict[str, Any]:
    """Return the front matter's fields that are not lists."""
    fields: dict[str, Any] = {key: document.text(key) or None for key in _TEXT_KEYS}
    fields |= {key: _json(document, key) for key in _JSON_KEYS if key in document.header}
    for key in ("status", "scope", "verdict", "progress"):
        if choice := document.text(key):
            fields[key] = choice.lower()
    if (weight := document.number("weight")) is not None:
        fields["weight"] = weight
    fields |= {"kind": document.text("type").lower(), "name": document.text("name"), "pinned": document.flag("pinned")}
    return fields | {"remind_days": document.whole_number("remind_days")}


def _newer_fields(document: Document) -> dict[str, str]:
    """Return the fields that the page shows and we do not know: a note with its title, a list with none."""
    announced = _added_fields(document, "new_fields")
    if not all(isinstance(title, str) for title in announced.values()):
        raise BadInput(f"{document.place('new_fields')}: new_fields must stay as it was exported.")
    return {name: title for name, title in announced.items() if name not in FIELDS}


def _added_fields(document: Document, key: str) -> dict[str, Any]:
    """Return a JSON object of the front matter, without any original field: a pin or a hold must be in plain view."""
    added = _json(document, key) if key in document.header else {}
    if not isinstance(added, dict):
        raise BadInput(f"{document.place(key)}: {key} must stay as it was exported.")
    return {name: value for name, value in added.items() if name not in _PLAIN_FIELDS}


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
        found = _LINK.fullmatch(line[: limits.ITEM_CHARACTERS].replace("\xa0", " "))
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
    if found := _STEP.fullmatch(line[: limits.ITEM_CHARACTERS].replace("\xa0", " ")):
        return found[1].strip()
    raise BadInput(f"{_place_of(document, line)}: write a step as `1. [[name]]`.")


def _json(document: Document, key: str) -> Any:
    try:
        return json.loads(document.text(key))
    except (ValueError, RecursionError):
        raise BadInput(f"{document.place(key)}: {key} must stay as it was exported.") from None
