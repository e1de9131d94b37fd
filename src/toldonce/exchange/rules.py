"""An agent's instruction file, a decision record or a plain note, as one entry for each rule or fact."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import PurePosixPath
from typing import Any

from toldonce import limits
from toldonce.clients.registry import is_rules_file
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange import labels, records
from toldonce.exchange.bans import Bans, bans_in, prescribed_in
from toldonce.exchange.cues import infer_cues, spans_in
from toldonce.exchange.documents import Document
from toldonce.exchange.drafts import Draft, draft
from toldonce.exchange.files import located
from toldonce.exchange.passages import Passage, passages_in, qualified_by_others, title_of
from toldonce.model.entry import Content, WrittenKind
from toldonce.store.matchable import require_matchable
from toldonce.store.validate import with_its_flag
from toldonce.text import wordlists
from toldonce.text.display import clip, kebab_case, slug
from toldonce.text.sentences import sentences

MOST_CHARACTERS = 1_000_000
_ONLY_AN_INCLUDE = re.compile(r"^@\S+\.md[ \t]*$", re.MULTILINE)
_GENERIC_HEADING = re.compile(
    r"(?i)(?:key |general |other |important )?(?:rules|guidelines|notes|instructions|overview)"
)
_ABOUT_THE_FILE = re.compile(r"This (?:file|document|guide) (?:provides|gives|contains) (?:guidance|context)[^\n]*")
_INDEX_LINE = re.compile(r"\[[^\]]+\]\([^):]+\.md\)|`?[\w./-]+\.md`?\s*[-—–:]")
_NEGATIVE = re.compile(r"(?i)\b(?:never|not|don['’]ts?|avoid|forbidden)(?: (?:to )?(?:do|use))?\W*$")
_LEFT_OUT_OF_NAMES = frozenset(wordlists.LEFT_OUT_OF_IMPORTED_NAMES.split())
_CLAUSE_END = re.compile(r"[;:](?:\*\*)?\s|\s(?:[—–(]|-+\s)\s?|(?<=`),? or ")
_MOST_CUES_OF_A_DESCRIPTION = 3
_MOST_PRESCRIBED = 300  # commands of a file that each of its bans is compared with
_GENERIC_TITLE = re.compile(
    r"(?i)(?:agents?|claude|gemini|memory|readme|index|notes?|rules|conventions|guidelines)\b.*"
)
_OF_RULES = re.compile(
    r"(?i)rules|agents|claude|gemini|memory|convention|guid(?:e|ance)|instruction|standard|style|contributing"
)


def rules_in(document: Document, notes: list[str]) -> Iterator[Draft]:
    """Yield a draft for each passage. A glob that can never match is left out, and listed in `notes`."""
    if len(document.body) > MOST_CHARACTERS:
        raise TooLarge(f"{document.shown} has more than {MOST_CHARACTERS:,} characters, too many for a file of rules.")
    always = document.flag("alwaysapply") or document.first("trigger") == "always_on"
    keys = ("globs", "paths", "applyto", "filematchpattern")
    globs = [] if always else [glob for key in keys for glob in document.items(key)]
    globs = _matchable([glob for glob in globs if glob.strip("*/")], document, notes)
    when = [clip(description, limits.ITEM_CHARACTERS)] if (description := document.first("description")) else []
    folder = _folder_of(document.included_by or document.file)
    with located(document.shown):
        subject, passages = _subject_and_passages(document)
    prescribed = [
        line
        for passage in passages
        if not any(map(labels.is_negative, (*passage.headings, passage.lead)))
        for line in prescribed_in(passage.text)
    ]
    prescribed = list(dict.fromkeys(prescribed))[:_MOST_PRESCRIBED]
    is_a_record, previous = records.is_a_decision_record(document), None
    qualified = qualified_by_others(passages)
    for passage in passages:
        text, above = _in_context(passage, subject), [*passage.headings, passage.lead]
        # A ban in a heading holds once, not with every entry below it.
        first_heading = passage.headings[-1:] if passage.headings != previous else ()
        said = "\n\n".join([*filter(labels.is_an_order, first_heading), passage.lead, passage.text])
        holds = passage not in qualified and (passage.is_rule or not (is_a_record or subject))
        cues = cues_of(text, is_rule=passage.is_rule, bans=bans_in(said if holds else "", above, prescribed))
        previous = passage.headings
        content = Content(
            kind="rule" if passage.is_rule else "observation",
            name=short_name(_title(passage, subject)),
            text=text,
            tags=[tag for heading in passage.headings[-2:] if (tag := kebab_case(heading))],
            when=when,
            pinned=always and passage.is_rule and not folder,
            weight=0.5 if passage.is_rule else 0.3,
            **_scoped(cues, folder, globs),
        )
        made = draft(content, document.file, document.at(passage.line), "made")
        yield replace(made, earlier_forms=partial(_plainer_forms, content, passage, folder, globs))


def _plainer_forms(content: Content, passage: Passage, folder: str, globs: list[str]) -> Iterator[Content]:
    """Yield the entry, and each item of its list, with only the nearest heading and with other holds or none."""
    items = (
        [] if passage.is_rule else [item.replace("\n  ", "\n") for item in re.split(r"(?:^|\n)- ", passage.text)[1:]]
    )
    headings = tuple(heading for heading in passage.headings if not _GENERIC_HEADING.fullmatch(heading))[-1:]
    for part, is_rule in product([passage.text, passage.text.replace("\n  ", "\n"), *items], (True, False)):
        text = _in_context(passage._replace(headings=headings, text=part), "")
        for forbids in ([], content.forbids, spans_in(text)[:1]):
            cues = _scoped(cues_of(text, is_rule=is_rule, bans=Bans(forbids, [])), folder, globs)
            kind: WrittenKind = "rule" if is_rule else "observation"
            yield replace(content, kind=kind, text=text, weight=0.5 if is_rule else 0.3, **{"forbids": [], **cues})


def _subject_and_passages(document: Document) -> tuple[str, list[Passage]]:
    """Return the passages, and for a note what it is about: often only its title says so."""
    body, stem = _ONLY_AN_INCLUDE.sub("", document.prose), PurePosixPath(document.file).stem
    is_a_note = not is_rules_file(document.file)
    subject = subject_of(document) if is_a_note else ""
    if _OF_RULES.search(f"{stem} {title_of(body)}" if is_a_note else "") and not records.is_a_decision_record(document):
        is_a_note, subject = False, ""  # rules under another name
    passages = [
        passage
        for passage in passages_in(body, is_a_note=is_a_note)
        if not (
            _ABOUT_THE_FILE.fullmatch(passage.text) or (stem.lower() == "memory" and _INDEX_LINE.match(passage.text))
        )
    ]
    if records.is_a_decision_record(document):
        return subject, list(records.decided(passages))
    if is_a_note and (properties := records.properties_of(document)):
        passages.insert(0, Passage((), "", properties, 0, False))
    return subject, passages


def subject_of(document: Document) -> str:
    """Return a note's title. In Obsidian that is the file's name."""
    stem = re.sub(r"^(?:adr-?)?\d{3,5}-(?=\D)", "", PurePosixPath(document.file).stem, flags=re.IGNORECASE)
    title = re.sub(r"^\d+\. ", "", document.first("title") or title_of(document.prose))
    is_said = set(slug(stem).split("-")) <= set(slug(title).split("-")) or (
        title and re.fullmatch(r"\S*[-_]\S*|[a-z]+", stem)
    )
    names = [name for name in ("" if is_said else stem, title) if name and not _GENERIC_TITLE.fullmatch(name)]
    return clip(": ".join(names), 100)


def _matchable(globs: list[str], document: Document, notes: list[str]) -> list[str]:
    kept: list[str] = []
    for glob in globs:
        try:
            require_matchable({"paths": ["**", glob]})
            kept.append(glob)
        except BadInput as error:
            notes.append(f"{document.shown}: a glob was left out. {error}")
    return kept


def cues_of(text: str, *, is_rule: bool, bans: Bans | None = None) -> dict[str, Any]:
    """Return the text's cues and holds. A description keeps only few cues, or it would come up at every step."""
    bans = bans or bans_in(text)
    cues = infer_cues(text, bans.forbids)._asdict()
    few: dict[str, Any] = {
        name: found if is_rule or len(found) <= _MOST_CUES_OF_A_DESCRIPTION else [] for name, found in cues.items()
    }
    return few | bans._asdict()


def short_name(text: str) -> str:
    """Return a name made of the text's first meaningful words, or an empty one."""
    text = re.sub(r"(?i)\b(?:do not|don['’]t|must not)\b", "never", re.sub(r"\]\([^)]*\)|https?://\S+", "", text[:400]))
    text = re.sub(r"`[^`\s]*/([^`\s/*]+)[/*]*`", r"\1", text.partition("```")[0])
    words: list[str] = []
    clause = ""
    for clause in (part for sentence in sentences(text.replace("\n", " ")) for part in _CLAUSE_END.split(sentence)):
        words += [word for word in slug(re.sub(r"['’]", "", clause)).split("-") if word not in _LEFT_OUT_OF_NAMES]
        words = list(dict.fromkeys(filter(None, words)))
        if len(words) >= 3:
            break
    words = words[:5]
    while len(words) > 1 and (
        len("-".join(words)) > 40 or words[-1] in ("not", "never", "instead", "rather", "before")
    ):
        words.pop()
    return with_its_flag("-".join(words)[:40], clause)


def _title(passage: Passage, subject: str) -> str:
    context = passage.lead.strip() or "".join(passage.headings[-1:])
    is_reversed = _NEGATIVE.search(context) or labels.ban_over([*passage.headings, passage.lead])
    if is_reversed and not re.match(r"(?i)\W*(?:never|do not|don['’]t|no|avoid)\b", passage.text):
        return f"never {passage.text}"
    return passage.text if passage.is_rule else f"{subject} {''.join(passage.headings[-1:])}: {passage.text}"


def _in_context(passage: Passage, subject: str) -> str:
    """Return the text behind its nearest heading, and behind each one further up that changes its meaning."""
    headings = [heading for heading in passage.headings if not _GENERIC_HEADING.fullmatch(heading)]
    shown = [subject, *filter(labels.changes_meaning, headings[:-1]), *headings[-1:]]
    context = " ".join(filter(None, [*(f"{label}:" for label in dict.fromkeys(shown) if label), passage.lead]))
    starts_a_line = passage.text.startswith(("```", "~~~", "|", "- ", ">"))
    separator = "\n" if starts_a_line else " "
    return f"{context}{separator}{passage.text}" if context else passage.text


def _folder_of(file: str) -> str:
    """Return the folder of the project to which a nested rules file applies."""
    if file.startswith(("/", "~")) or not is_rules_file(file):
        return ""
    folders = PurePosixPath(file).parts[:-1]
    visible = next((position for position, name in enumerate(folders) if name.startswith(".")), len(folders))
    return "".join(re.sub(r"([\[\]{}*?!#])", r"\\\1", name) + "/" for name in folders[:visible])


def _scoped(cues: dict[str, Any], folder: str, globs: list[str]) -> dict[str, Any]:
    paths = globs or cues["paths"]
    if folder:
        paths = [_below(folder, path) for path in paths] or [f"/{folder}"]
    if not (folder or any("/" in glob.removeprefix("**/") for glob in globs)):
        return cues | {"paths": paths}
    # A command's hold knows no folder, so for one part of the project it only comes as context.
    checks = [
        {verb: [_below(folder, glob) if folder else glob for glob in protected]}
        for check in cues["checks"]
        if "never_run" not in check
        for verb, protected in check.items()
        if folder or all("/" in glob.rstrip("/") for glob in protected)
    ]
    return {"paths": paths, "commands": cues["commands"] + cues["forbids"], "checks": checks}


def _below(folder: str, glob: str) -> str:
    if glob.lstrip("/").startswith(folder):
        return glob
    return folder + (glob.lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}")
