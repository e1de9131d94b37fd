"""One file of `.toldonce/`, read. It needs no store, and redacts nothing: whoever stores or shows the content does."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from toldonce.checks.matchable import require_one_command, require_paths
from toldonce.checks.validation import normalised, require_able_to_fire
from toldonce.errors import BadInput
from toldonce.exchange.documents import Document, parse
from toldonce.exchange.files import decoded
from toldonce.lazy import LazyPackage
from toldonce.model import times
from toldonce.model.checks import VERBS, Enforce
from toldonce.model.entry import FIELDS, LIST_FIELDS, NOTE_FIELDS, WRITTEN_KINDS, Content, Verdict
from toldonce.repository.place import name_of
from toldonce.text.display import clip, slug

if TYPE_CHECKING:
    import toldonce.exchange.rules
else:
    toldonce = LazyPackage("toldonce")  # its patterns are slow to compile, and only hand-written files need them

FORMAT = 1
KINDS = tuple(kind for kind in WRITTEN_KINDS if kind not in ("task", "chain"))
SECTIONS = {FIELDS[name].label.lower(): name for name in NOTE_FIELDS} | {"how to apply": "how"}
SECTION = re.compile(rf"^#{{2,3}} +({'|'.join(SECTIONS)}):?[ \t]*$", re.IGNORECASE | re.MULTILINE)

_NARROWING = ("in", "not_in", "matching", "unless", "before", "example")
_KEYS = ("kind", *LIST_FIELDS, *NOTE_FIELDS, "checks", "enforce", "until", "branches", "pinned", "weight", "verdict")
_OF_OTHER_TOOLS = {"type": "kind", "globs": "paths", "applyto": "paths", "description": "when", "alwaysapply": "pinned"}
_ABOVE_FRONT_MATTER = re.compile(r"\s*(?!---)(?:.*\n){1,6}?(?=---[ \t]*\n(?:[\w -]+:.*\n)(?s:.*?)^---)", re.MULTILINE)
_TITLE = re.compile(r"\A\s*#{1,3} +(.+)\n\s*(?=\S)")
_CONFLICT = re.compile(r"^<{7} (?=(?s:.*?)^={7}$)", re.MULTILINE)
_FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
_PLACE = re.compile(r"(?:, line (\d+))?:? ")
_REFERENCE = re.compile(r"&#(35|38|60);")


class FileFault(NamedTuple):
    path: str  # from the repository's root
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.reason}"


@dataclass(frozen=True)
class RuleFile:
    path: str
    content: Content  # named after the file
    skipped: list[FileFault]  # checks and keys that this version does not know, or that a repository cannot set


def read_rule(data: bytes, path: str, *, try_checks: bool = True) -> RuleFile | FileFault:
    """Return what a file says, or why it is broken. `try_checks` also refuses a check that could never fire."""
    try:
        return _read(decoded(data, path).replace("\xa0", " "), path, try_checks)
    except BadInput as error:
        said = str(error).removeprefix(path)
        place = _PLACE.match(said)
        return FileFault(path, int(place[1] or 1) if place else 1, said[place.end() if place else 0 :])


def _read(text: str, path: str, try_checks: bool) -> RuleFile:
    document = _document(text, path)
    if (version := document.text("toldonce")) not in ("", str(FORMAT)):
        raise BadInput(f"{document.place('toldonce')}: format {clip(version, 20)} is a newer toldonce's. Upgrade.")
    if not (name := name_of(path)):
        raise BadInput(f"{path}: its name has no letter or digit.")
    skipped = list(_unknown_keys(document))
    fields = _prose(document, name) | _settings(document)
    fields["checks"] = list(_checks(document, skipped, try_checks))
    with _at(document.place("forbids")):
        for cue in fields["forbids"] if try_checks else ():
            require_one_command(cue)
    with _at(document.place("paths")):
        require_paths(fields["paths"], fields["paths"] if try_checks else ())
    if not version and document.header.keys().isdisjoint(("checks", "forbids", *VERBS)):
        is_rule = fields["kind"] == "rule"
        inferred = toldonce.exchange.rules.cues_of(fields["text"], is_rule=is_rule)
        holds = is_rule and not fields["paths"]  # a command's hold knows no folder
        fields |= {k: v for k, v in inferred.items() if not fields[k] and (holds or k in ("paths", "commands"))}
    return RuleFile(path, Content(name=name, **fields), skipped)


def _document(text: str, path: str) -> Document:
    """Return it with the keys under our names. What stands above the front matter goes to the top of the body."""
    if "<<<<<<< " in text and _CONFLICT.search(_FENCED.sub("", text)):
        line = text.count("\n", 0, text.index("<<<<<<< ")) + 1
        raise BadInput(f"{path}, line {line}: it is in a merge conflict.")
    above = "" if text.lstrip().startswith("---") or not (found := _ABOVE_FRONT_MATTER.match(text)) else found[0]
    document = parse(("\n" * above.count("\n") + text[len(above) :]).encode(), path, path, masks=False)
    if not document.head and re.match(r"\s*---[ \t]*\n", text):
        raise BadInput(f"{path}, line 2: the front matter must be lines of `key: value`.")
    header = {re.sub(r"[ -]", "_", key): value for key, value in document.header.items()}
    header = {_OF_OTHER_TOOLS[key]: header[key] for key in _OF_OTHER_TOOLS if key in header} | header
    return Document(path, path, header, f"{above}\n{document.body}" if above else document.body, document.head)


def _unknown_keys(document: Document) -> Iterator[FileFault]:
    has_verb = not document.header.keys().isdisjoint(VERBS)
    for key in document.header:
        if key in (*_KEYS, *VERBS, *_OF_OTHER_TOOLS, "toldonce", "name", "title") or (has_verb and key in _NARROWING):
            continue
        if key == "scope":
            if document.text(key).lower() != "project":
                yield _fault(document, key, "`scope` is skipped, since a repository's entry holds only there.")
        elif near := get_close_matches(key, (*_KEYS, *VERBS), 1, 0.8):
            yield _fault(document, key, f"the key `{clip(key, 40)}` is skipped. Did you mean `{near[0]}`?")
        elif key.startswith(("never_", "must_")) or key in _NARROWING:
            yield _fault(document, key, f"the key `{clip(key, 40)}` is skipped: it is no verb, and narrows none here.")


def _prose(document: Document, name: str) -> dict[str, Any]:
    text, *pieces = SECTION.split(re.sub(r"\A(?:\s*<!--.*?-->)+", "", document.body, flags=re.DOTALL))
    fields = {note: document.text(note) for note in NOTE_FIELDS}
    for heading, note in zip(pieces[::2], pieces[1::2], strict=True):
        field = SECTIONS[heading.lower()]
        fields[field] = f"{fields[field]}\n\n{note.strip()}".strip()
    if title := _TITLE.match(text):
        text, words = text[title.end() :], set(slug(title[1]).split("-"))
        repeated = {*slug(text).split("-"), *name.split("-"), *KINDS} - {"never", "no", "not", "avoid"}
        if not (words <= repeated or words <= set(slug(text).split("-"))):
            text = f"{title[1].strip().rstrip(':.')}: {text}"
    fields["text"] = re.sub(r"\A#+ +(?=.*\Z)", "", text.strip()) or document.text("title")
    if not fields["text"]:
        raise BadInput(f"{document.at(0)}: it has no text. Say the rule in words, below any front matter.")
    return {field: _REFERENCE.sub(lambda sign: chr(int(sign[1])), said) or None for field, said in fields.items()}


def _settings(document: Document) -> dict[str, Any]:
    fields: dict[str, Any] = {key: document.items(key) for key in (*LIST_FIELDS, "branches")}
    if isinstance(document.header.get("when"), str) and not document.text("when").startswith("["):
        fields["when"] = list(filter(None, [document.text("when")]))  # a sentence, with its commas
    for key, choices in (("kind", KINDS), ("enforce", get_args(Enforce)), ("verdict", get_args(Verdict))):
        if (choice := document.text(key).lower()) and choice not in choices:
            raise BadInput(f"{document.place(key)}: {key} cannot be {clip(choice, 40)!r}. Use {', '.join(choices)}.")
        fields |= {key: choice} if choice else {}
    if (weight := document.number("weight")) is not None and not 0 <= weight <= 1:
        raise BadInput(f"{document.place('weight')}: weight is a number from 0 to 1.")
    if until := document.text("until"):
        with _at(document.place("until")):
            fields["until"] = times.parse_date(until, "until")
    return {"kind": "rule", "pinned": document.flag("pinned"), "weight": 0.5 if weight is None else weight} | fields


def _checks(document: Document, skipped: list[FileFault], try_checks: bool) -> Iterator[dict[str, Any]]:
    header = document.header
    listed = header.get("checks") or []
    given = [
        (check, _line_of_check(document, n)) for n, check in enumerate(listed if type(listed) is list else [listed])
    ]
    narrowing = {key: header[key] for key in _NARROWING if key in header}
    given += [({verb: header[verb], **narrowing}, _fault(document, verb, "").line) for verb in VERBS if verb in header]
    for written, line in given:
        with _at(f"{document.shown}, line {line}"):
            try:
                check = normalised(written)
            except BadInput as error:
                if "no verb or key" not in str(error):
                    raise
                reason = str(error).partition(" The verb is the key")[0]
                skipped.append(FileFault(document.shown, line, f"this check is skipped. {reason}"))
                continue
            if try_checks:
                require_able_to_fire(check)
        yield check


def _line_of_check(document: Document, number: int) -> int:
    first = _fault(document, "checks", "").line
    lines = enumerate(document.head.split("\n")[first:], first + 1)
    items = [(len(dash[1]), line) for line, text in lines if (dash := re.match(r"(\s*)- ", text))]
    own = [line for indent, line in items if indent == items[0][0]]
    return own[number] if number < len(own) else first


def _fault(document: Document, key: str, reason: str) -> FileFault:
    line = document.place(re.escape(key).replace("_", "[ _-]")).rpartition(" ")[2]
    return FileFault(document.shown, int(line), reason)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
