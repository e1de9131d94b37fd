"""Other tools' notes: one fact a file, as Claude Code keeps them, Basic Memory's, and the MCP memory server's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple, get_args

from toldonce import limits
from toldonce.calls.new_checks import with_valid_checks
from toldonce.errors import BadInput
from toldonce.exchange.documents import Document
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.files import located
from toldonce.exchange.json_lines import JsonLine
from toldonce.exchange.page_text import SCALARS, check_fields_of, split_body
from toldonce.exchange.records import properties_of
from toldonce.exchange.rules import cues_of, short_name, subject_of
from toldonce.model.entry import LIST_FIELDS, NOTE_FIELDS, WRITTEN_KINDS, Content, WrittenKind
from toldonce.model.link import LinkType, NewLink
from toldonce.text.display import clip, kebab_case, slug

_WIKI_LINK = re.compile(r"(?<!!)\[\[([^\[\]|#\n]{1,200})[^\[\]\n]{0,200}\]\]")
_OBSERVATION = re.compile(r"[ \t]*[-*+] +\[(?![ xX-]\])([^\[\]()]{1,40})\] +(?!\()(.+)")
_RELATION = re.compile(
    r"[ \t]*[-*+] +([\w -]{1,40}?):? +\[\[([^\[\]|#]{1,200})[^\[\]]{0,200}\]\](?:.*?\((0?\.\d+|1|1\.0)\))?"
)
_HASHTAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_LABEL = re.compile(r"^(?:#{1,3} *|\*\*)?(rule|why|how to apply)(?::\*\*|\*\*:|:|[ \t]*$)[ \t]*", re.I | re.MULTILINE)
_WEIGHTS = {"low": 0.3, "medium": 0.5, "normal": 0.5, "high": 0.8, "critical": 1.0}

_KINDS: dict[str, WrittenKind] = {
    **{kind: kind for kind in WRITTEN_KINDS if kind != "chain"},
    **dict.fromkeys(("feedback", "preference", "convention", "constraint", "requirement"), "rule"),
    **dict.fromkeys(("learning", "lesson", "pitfall", "warning"), "gotcha"),
    "todo": "task",
}
_LINK_TYPES: dict[str, LinkType] = {
    **{slug(link_type): link_type for link_type in get_args(LinkType)},
    **dict.fromkeys(("depends-on", "requires", "implements", "extends", "based-on", "derived-from"), "grew_from"),
    "supersedes": "replaces",
    "supports": "confirms",
    "conflicts-with": "contradicts",
    "belongs-to": "part_of",
}


class _Fact(NamedTuple):
    text: str
    place: str
    category: str = ""
    tags: Sequence[str] = ()


class _Relation(NamedTuple):
    words: str
    to: str
    weight: float | None = None


class _Subject(NamedTuple):
    """A topic with facts about it and relations to others."""

    title: str
    about: Content
    place: str
    facts: list[_Fact]
    relations: list[_Relation]


def is_note(document: Document) -> bool:
    if document.header.keys() & {"type", "kind", "permalink"} or {"name", "description"} <= document.header.keys():
        return True
    return _is_basic_memory(document)


def notes_in(documents: Sequence[Document]) -> Iterator[Draft]:
    names = _distinct_names(_aliases(document)[-1] for document in documents)
    targets = {
        slug(alias): name for document, name in zip(documents, names, strict=True) for alias in _aliases(document)
    }
    for document, name in zip(documents, names, strict=True):
        relations = [
            relation._replace(to=targets.get(slug(relation.to), slug(relation.to)))
            for relation in _relations(document.prose)
        ]
        if _is_basic_memory(document):
            yield from _subject_drafts(_basic_memory_subject(document, name, relations), document.file)
        else:
            links = list(map(_link_for, relations))
            content = _one_fact(document, name)
            plainer = [replace(content, checks=[], text=text) for text in (content.text, document.prose.strip())]
            yield replace(
                draft(content, document.file, document.place("name"), "wished", links), earlier_forms=plainer.copy
            )


def _is_basic_memory(document: Document) -> bool:
    if "permalink" in document.header:
        return True
    has_its_sections = re.search(r"^#+ (?:Observations|Relations)[ \t]*$", document.prose, re.I | re.MULTILINE)
    return bool(has_its_sections) or ("title" in document.header and bool(_OBSERVATION.search(document.prose)))


def _aliases(document: Document) -> list[str]:
    """Return what other notes may call it, the best name last."""
    stem = PurePosixPath(document.file).stem
    given = [document.text("permalink"), stem, document.first("title"), document.first("name")]
    return [alias for alias in given if slug(alias)] or ["note"]


def _relations(body: str) -> list[_Relation]:
    relations = {}
    for line in _CODE.sub("", body).split("\n"):
        if typed := _RELATION.match(line):
            relations[typed[2]] = _Relation(typed[1], typed[2], float(typed[3]) if typed[3] else None)
        for target in _WIKI_LINK.findall(line):
            relations.setdefault(target, _Relation("", target))
    return list(relations.values())[: limits.LIST_ITEMS]


def _one_fact(document: Document, name: str) -> Content:
    description, note_type = document.first("description"), (document.first("kind") or document.first("type")).lower()
    body = re.sub(r"\A\s*# [^\n]*\n(?=\s*\S)", "", document.prose) if _repeats_its_name(document) else document.prose
    parts = split_body(body, _LABEL)
    text = "\n\n".join(filter(None, [parts.get(""), parts.get("rule")])) or description
    if not (document.header.keys() & {"name", "description"} or note_type in _KINDS):  # a vault's note
        text = ": ".join(filter(None, [subject_of(document), f"{text}\n\n{properties_of(document)}".strip()]))
    if not text:
        raise BadInput(f"{document.place()}: the note is empty. Write the fact below the front matter.")
    kind = "document" if len(text) > limits.TEXT_CHARACTERS else _kind_for(note_type)
    how = parts.get("how to apply")
    fields = cues_of(f"{text}\n\n{how or ''}", is_rule=kind in ("rule", "gotcha"))
    if document.header.keys() & {"checks", "forbids"}:  # its writer has said what holds
        fields |= {"forbids": [], "checks": []}
    fields |= {"why": parts.get("why"), "how": how, "when": [clip(description, limits.ITEM_CHARACTERS)]}
    fields |= {key: document.text(key) for key in (*NOTE_FIELDS, *SCALARS) if document.text(key)}
    fields |= {key: document.items(key) for key in LIST_FIELDS if key in document.header and key != "when"}
    fields["when"] += document.items("when")
    fields["tags"] = [tag.lstrip("#") for tag in fields.get("tags", [])] + ([note_type] if note_type != kind else [])
    scope = "global" if document.text("scope").lower() == "global" else "project"
    days = document.whole_number("remind_days")
    fields |= {"scope": scope, "remind_days": days, "weight": _weight(document), "pinned": document.flag("pinned")}
    checking = check_fields_of(document)
    with located(document.place("checks")):
        given = {key: value for key, value in with_valid_checks(checking).items() if value}
        return Content(kind=kind, name=name, text=text, **fields | given)


def _repeats_its_name(document: Document) -> bool:
    title = re.match(r"\s*# ([^\n]*)", document.prose)
    return bool(title and slug(title[1]) in map(slug, _aliases(document)))


def _weight(document: Document) -> float:
    weight = _WEIGHTS.get(document.text("weight").lower()) or document.number("weight")
    if weight is not None and not 0 <= weight <= 1:
        raise BadInput(f"{document.place('weight')}: weight cannot be {weight:g}. Give a number from 0 to 1.")
    return 0.5 if weight is None else weight


def _basic_memory_subject(document: Document, name: str, relations: list[_Relation]) -> _Subject:
    facts, prose, in_code = [], [], False
    for number, line in enumerate(document.prose.split("\n")):
        in_code ^= line.lstrip().startswith("```")
        if not in_code and (found := _OBSERVATION.fullmatch(line)):
            statement = re.sub(r"(?: +#[^\W\d][\w/-]*){1,20}(?= \(|\s*$)", "", found[2]).strip()
            facts.append(_Fact(statement, document.at(number), found[1].strip().lower(), _HASHTAG.findall(found[2])))
        elif in_code or not re.fullmatch(r"#+ (?:Observations|Relations)\s*", line, re.IGNORECASE):
            prose.append(line)
    title = document.first("title") or PurePosixPath(document.file).stem
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip()
    text = text.partition("\n")[2].strip() if _repeats_its_name(document) else text
    about = Content(
        kind=_kind_for(document.first("type")),
        name=name,
        text=f"{title}\n\n{text}",
        tags=[tag.lstrip("#") for tag in document.items("tags")],
        when=[clip(document.first("description"), limits.ITEM_CHARACTERS)],
    )
    about = replace(about, kind="document") if len(about.text) > limits.TEXT_CHARACTERS else about
    return _Subject(title, about, document.place("title"), facts, relations)


def _kind_for(note_type: str) -> WrittenKind:
    return _KINDS.get(note_type.lower(), "observation")


def _link_for(relation: _Relation) -> NewLink:
    """Return a relation as a link. One with no type here is a weak `part_of`, from which nothing follows."""
    link_type = _LINK_TYPES.get(slug(relation.words))
    return NewLink(link_type or "part_of", relation.to, relation.weight or (0.7 if link_type else 0.3))


def _subject_drafts(subject: _Subject, file: str) -> Iterator[Draft]:
    """Yield a draft for the subject and one for each fact, so that a fact is delivered by itself."""
    yield draft(subject.about, file, subject.place, "wished", list(map(_link_for, subject.relations)))
    for fact in subject.facts:
        kind = _kind_for(fact.category)
        content = Content(
            kind=kind,
            name=short_name(fact.text),
            text=f"{clip(subject.title, 100)}: {fact.text}",
            tags=[*subject.about.tags, fact.category, *fact.tags],
            **cues_of(fact.text, is_rule=kind == "rule"),
        )
        yield draft(content, file, fact.place, "made", [NewLink("part_of", subject.about.name, 1.0)])


def is_knowledge_graph(record: JsonLine) -> bool:
    return "kind" not in record[1] and bool(record[1].keys() & {"entityType", "observations", "relationType"})


def knowledge_graph(records: Iterable[JsonLine], file: str) -> Iterator[Draft]:
    """Yield the drafts for the JSON Lines of the reference MCP memory server."""
    entities: dict[str, tuple[str, str]] = {}
    facts: dict[str, list[_Fact]] = {}
    relations: dict[str, list[_Relation]] = {}
    for place, record in records:
        record_type = slug(_required_text(record, "type", place))
        if record_type == "entity":
            title, observations = _required_text(record, "name", place), record.get("observations") or []
            if not isinstance(observations, list) or not all(
                isinstance(observation, str) for observation in observations
            ):
                raise BadInput(f"{place}: observations must be a list of strings.")
            entities[title] = _required_text(record, "entityType", place) if record.get("entityType") else "", place
            facts.setdefault(title, []).extend(
                _Fact(observation, place) for observation in observations if observation.strip()
            )
        elif record_type == "relation":
            source, words, target = (_required_text(record, key, place) for key in ("from", "relationType", "to"))
            relations.setdefault(source, []).append(_Relation(words, target))
            entities.setdefault(source, ("", place))
        else:
            raise BadInput(f'{place}: type must be "entity" or "relation".')
    names = dict(zip(entities, _distinct_names(entities), strict=True))
    for title, (note_type, place) in entities.items():
        related = relations.get(title, [])
        lines = [
            f"{title} ({note_type})" if note_type else title,
            *(f"- {relation.words} {relation.to}" for relation in related),
        ]
        about = Content(kind="observation", name=names[title], text="\n".join(lines), tags=[slug(note_type)])
        links = [
            relation._replace(to=names.get(relation.to, slug(relation.to))) for relation in related[: limits.LIST_ITEMS]
        ]
        yield from _subject_drafts(_Subject(title, about, place, facts.get(title, []), links), file)


def _distinct_names(titles: Iterable[str]) -> list[str]:
    """Return a name for each title, with a suffix where two such as `C` and `C++` would share one."""
    used: dict[str, int] = {}
    for title in titles:
        name = stem = kebab_case(title) if slug(title) else "note"
        while name in used:
            used[stem] += 1
            name = f"{stem[: limits.NAME_CHARACTERS - 8].rstrip('-')}-{used[stem]}"
        used[name] = 1
    return list(used)


def _required_text(record: dict[str, Any], key: str, place: str) -> str:
    value = record.get(key)
    if not isinstance(value, str) or not value.strip():
        raise BadInput(f"{place}: {key} is required, as text.")
    return value
