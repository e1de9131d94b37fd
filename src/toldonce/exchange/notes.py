"""Other tools' notes: one fact a file with front matter, as Claude Code keeps them, and Basic Memory's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.exchange.documents import Document
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.page_text import SCALARS, split_body
from toldonce.exchange.rules import cues_of
from toldonce.exchange.subjects import Fact, NoteSubject, SubjectRelation, distinct_names, drafts_of, kind_for, link_for
from toldonce.model.entry import LIST_FIELDS, Content
from toldonce.text.display import clip, slug

_WIKI_LINK = re.compile(r"(?<!!)\[\[([^\[\]|#\n]{1,200})[^\[\]\n]{0,200}\]\]")
_OBSERVATION = re.compile(r"[ \t]*[-*+] +\[(?![ xX-]\])([^\[\]()]{1,40})\] +(?!\()(.+)")
_RELATION = re.compile(
    r"[ \t]*[-*+] +([\w -]{1,40}?):? +\[\[([^\[\]|#]{1,200})[^\[\]]{0,200}\]\](?:.*?\((0?\.\d+|1|1\.0)\))?"
)
_HASHTAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_LABEL = re.compile(r"^(?:#{1,3} *|\*\*)?(rule|why|how to apply)(?::\*\*|\*\*:|:|[ \t]*$)[ \t]*", re.I | re.MULTILINE)
_WEIGHTS = {"low": 0.3, "medium": 0.5, "normal": 0.5, "high": 0.8, "critical": 1.0}


def is_note(document: Document) -> bool:
    if document.header.keys() & {"type", "kind", "permalink"} or {"name", "description"} <= document.header.keys():
        return True
    return _is_basic_memory(document)


def notes_in(documents: Sequence[Document]) -> Iterator[Draft]:
    names = distinct_names(_aliases(document)[-1] for document in documents)
    targets = {slug(each): name for document, name in zip(documents, names, strict=True) for each in _aliases(document)}
    for document, name in zip(documents, names, strict=True):
        relations = [each._replace(to=targets.get(slug(each.to), slug(each.to))) for each in _relations(document.prose)]
        if _is_basic_memory(document):
            yield from drafts_of(_subject(document, name, relations), document.file)
        else:
            links = list(map(link_for, relations))
            yield draft(_one_fact(document, name), document.file, document.place("name"), "wished", links)


def _is_basic_memory(document: Document) -> bool:
    if "permalink" in document.header:
        return True
    has_its_sections = re.search(r"^#+ (?:Observations|Relations)[ \t]*$", document.prose, re.I | re.MULTILINE)
    return bool(has_its_sections) or ("title" in document.header and bool(_OBSERVATION.search(document.prose)))


def _aliases(document: Document) -> list[str]:
    """What other notes may call it, the best name last."""
    stem = PurePosixPath(document.file).stem
    given = [document.text("permalink"), stem, document.text("title"), document.text("name")]
    return [each for each in given if slug(each)] or ["note"]


def _relations(body: str) -> list[SubjectRelation]:
    relations = {}
    for line in _CODE.sub("", body).split("\n"):
        if typed := _RELATION.match(line):
            relations[typed[2]] = SubjectRelation(typed[1], typed[2], float(typed[3]) if typed[3] else None)
        for target in _WIKI_LINK.findall(line):
            relations.setdefault(target, SubjectRelation("", target))
    return list(relations.values())[: limits.LIST_ITEMS]


def _one_fact(document: Document, name: str) -> Content:
    description, sort = document.text("description"), (document.text("kind") or document.text("type")).lower()
    body = re.sub(r"\A\s*# [^\n]*\n(?=\s*\S)", "", document.prose) if _repeats_its_name(document) else document.prose
    parts = split_body(body, _LABEL)
    text = "\n\n".join(filter(None, [parts.get(""), parts.get("rule")])) or description
    if not text:
        raise BadInput(f"{document.place()}: the note is empty. Write the fact below the front matter.")
    kind = "document" if len(text) > limits.TEXT_CHARACTERS else kind_for(sort)
    how = parts.get("how to apply")
    fields: dict[str, Any] = cues_of(f"{text}\n\n{how or ''}", is_rule=kind in ("rule", "gotcha"))._asdict()
    fields |= {"why": parts.get("why"), "how": how, "when": [clip(description, limits.ITEM_CHARACTERS)]}
    fields |= {key: document.text(key) for key in ("why", "how", *SCALARS) if document.text(key)}
    fields |= {key: document.items(key) for key in LIST_FIELDS if key in document.header and key != "when"}
    fields["when"] += document.items("when")
    fields["tags"] = [tag.lstrip("#") for tag in fields.get("tags", [])] + ([sort] if sort != kind else [])
    scope = "global" if document.text("scope").lower() == "global" else "project"
    days = document.whole_number("remind_days")
    fields |= {"scope": scope, "remind_days": days, "weight": _weight(document), "pinned": document.flag("pinned")}
    return Content(kind=kind, name=name, text=text, **fields)


def _repeats_its_name(document: Document) -> bool:
    title = re.match(r"\s*# ([^\n]*)", document.prose)
    return bool(title and slug(title[1]) in map(slug, _aliases(document)))


def _weight(document: Document) -> float:
    weight = _WEIGHTS.get(document.text("weight").lower()) or document.number("weight")
    if weight is not None and not 0 <= weight <= 1:
        raise BadInput(f"{document.place('weight')}: weight cannot be {weight:g}. Give a number from 0 to 1.")
    return 0.5 if weight is None else weight


def _subject(document: Document, name: str, relations: list[SubjectRelation]) -> NoteSubject:
    facts, prose, in_code = [], [], False
    for number, line in enumerate(document.prose.split("\n")):
        in_code ^= line.lstrip().startswith("```")
        if not in_code and (found := _OBSERVATION.fullmatch(line)):
            said = re.sub(r"(?: +#[^\W\d][\w/-]*){1,20}(?= \(|\s*$)", "", found[2]).strip()
            facts.append(Fact(said, document.at(number), found[1].strip().lower(), _HASHTAG.findall(found[2])))
        elif in_code or not re.fullmatch(r"#+ (?:Observations|Relations)\s*", line, re.IGNORECASE):
            prose.append(line)
    title = document.text("title") or PurePosixPath(document.file).stem
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip()
    text = text.partition("\n")[2].strip() if _repeats_its_name(document) else text
    about = Content(
        kind=kind_for(document.text("type")),
        name=name,
        text=f"{title}\n\n{text}",
        tags=[tag.lstrip("#") for tag in document.items("tags")],
        when=[clip(document.text("description"), limits.ITEM_CHARACTERS)],
    )
    about = replace(about, kind="document") if len(about.text) > limits.TEXT_CHARACTERS else about
    return NoteSubject(title, about, document.place("title"), facts, relations)
