"""A subject with facts about it and relations to others, as Basic Memory and the MCP memory server keep them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.json_lines import Record
from toldonce.exchange.rules import cues_of, short_name
from toldonce.model.entry import WRITTEN_KINDS, Content, WrittenKind
from toldonce.model.link import LinkType, NewLink
from toldonce.store.redact import redact_value
from toldonce.text.display import clip, slug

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


class Fact(NamedTuple):
    text: str
    place: str
    category: str = ""
    tags: Sequence[str] = ()


class SubjectRelation(NamedTuple):
    words: str
    to: str
    weight: float | None = None


class NoteSubject(NamedTuple):
    title: str
    about: Content
    place: str
    facts: list[Fact]
    relations: list[SubjectRelation]


def kind_for(sort: str) -> WrittenKind:
    return _KINDS.get(sort.lower(), "observation")


def link_for(relation: SubjectRelation) -> NewLink:
    """A relation that has no type here is a weak `part_of`, the one type from which nothing follows."""
    link_type = _LINK_TYPES.get(slug(relation.words))
    return NewLink(link_type or "part_of", relation.to, relation.weight or (0.7 if link_type else 0.3))


def drafts_of(subject: NoteSubject, file: str) -> Iterator[Draft]:
    """An entry for the subject, and one for each fact, so that a fact is delivered by itself."""
    yield draft(subject.about, file, subject.place, "wished", list(map(link_for, subject.relations)))
    for fact in subject.facts:
        kind = kind_for(fact.category)
        content = Content(
            kind=kind,
            name=short_name(fact.text),
            text=f"{clip(subject.title, 100)}: {fact.text}",
            tags=[*subject.about.tags, fact.category, *fact.tags],
            **cues_of(fact.text, is_rule=kind == "rule")._asdict(),
        )
        yield draft(content, file, fact.place, "made", [NewLink("part_of", subject.about.name, 1.0)])


def is_knowledge_graph(record: Record) -> bool:
    return "kind" not in record[1] and bool(record[1].keys() & {"entityType", "observations", "relationType"})


def knowledge_graph(records: Iterable[Record], file: str) -> Iterator[Draft]:
    """The JSON Lines of the reference MCP memory server."""
    sorts: dict[str, tuple[str, str]] = {}
    facts: dict[str, list[Fact]] = {}
    relations: dict[str, list[SubjectRelation]] = {}
    for place, given in records:
        record = redact_value(given)  # before names and tags are made from it
        is_a = slug(_text(record, "type", place))
        if is_a == "entity":
            title, observations = _text(record, "name", place), record.get("observations") or []
            if not isinstance(observations, list) or not all(isinstance(each, str) for each in observations):
                raise BadInput(f"{place}: observations must be a list of strings.")
            sorts[title] = _text(record, "entityType", place) if record.get("entityType") else "", place
            facts.setdefault(title, []).extend(Fact(each, place) for each in observations if each.strip())
        elif is_a == "relation":
            source, words, target = (_text(record, key, place) for key in ("from", "relationType", "to"))
            relations.setdefault(source, []).append(SubjectRelation(words, target))
            sorts.setdefault(source, ("", place))
        else:
            raise BadInput(f'{place}: type must be "entity" or "relation".')
    names = dict(zip(sorts, distinct_names(sorts), strict=True))
    for title, (sort, place) in sorts.items():
        related = relations.get(title, [])
        lines = [f"{title} ({sort})" if sort else title, *(f"- {each.words} {each.to}" for each in related)]
        about = Content(kind="observation", name=names[title], text="\n".join(lines), tags=[slug(sort)])
        links = [each._replace(to=names.get(each.to, slug(each.to))) for each in related[: limits.LIST_ITEMS]]
        yield from drafts_of(NoteSubject(title, about, place, facts.get(title, []), links), file)


def distinct_names(titles: Iterable[str]) -> list[str]:
    """`C` and `C++` are two subjects."""
    used: dict[str, int] = {}
    for title in titles:
        name = stem = slug(title) or "note"
        while name in used:
            used[stem] += 1
            name = f"{stem[: limits.NAME_CHARACTERS - 8].rstrip('-')}-{used[stem]}"
        used[name] = 1
    return list(used)


def _text(record: dict[str, Any], key: str, place: str) -> str:
    value = record.get(key)
    if not isinstance(value, str) or not value.strip():
        raise BadInput(f"{place}: {key} is required, as text.")
    return value
