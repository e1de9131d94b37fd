"""An agent's instruction file (AGENTS.md, CLAUDE.md, GEMINI.md, a Cursor rule) as one entry for each rule.

The Markdown is first cut into passages that each say one thing and can be understood alone.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from toldonce import limits
from toldonce.clients.registry import is_rules_file
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.cues import Cues, infer_cues
from toldonce.exchange.documents import Document
from toldonce.exchange.drafts import Draft, draft
from toldonce.model.entry import Content
from toldonce.store.matchable import require_matchable
from toldonce.store.validate import with_its_flag
from toldonce.text import wordlists
from toldonce.text.display import clip, kebab_case, slug
from toldonce.text.sentences import sentence_spans, sentences

MOST_CHARACTERS = 1_000_000
INCLUDE = re.compile(r"^@(\S+\.md)[ \t]*$", re.MULTILINE)
_GENERIC_HEADING = re.compile(
    r"(?i)(?:key |general |other |important )?(?:rules|guidelines|notes|instructions|overview)"
)
_ABOUT_THE_FILE = re.compile(r"This (?:file|document|guide) (?:provides|gives|contains) (?:guidance|context)[^\n]*")
_INDEX_LINE = re.compile(r"\[[^\]]+\]\([^):]+\.md\)|`?[\w./-]+\.md`?\s*[-—–:]")
_NEGATIVE = re.compile(r"(?i)\b(?:never|not|don['’]ts?|avoid|forbidden)(?: (?:to )?(?:do|use))?\W*$")
_LEFT_OUT_OF_NAMES = frozenset(wordlists.LEFT_OUT_OF_IMPORTED_NAMES.split())
_CLAUSE_END = re.compile(r"[;:](?:\*\*)?\s|\s(?:[—–(]|-+\s)\s?|(?<=`),? or ")
_MOST_CUES_OF_A_DESCRIPTION = 3

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")
_MOST_KEPT_TOGETHER = 900  # characters of a list that belongs to its lead-in
_LONGEST_CONTEXT = 100
_LONGEST_PASSAGE = 4000
_VERBS = (
    "add|aim|apply|ask|assume|be|bump|call|catch|check|choose|commit|consider|create|declare|define|delete|describe"
    "|document|edit|ensure|explain|favou?r|fix|follow|format|give|handle|implement|import|include|install|keep|leave"
    "|limit|log|look|maintain|make|mark|mock|name|note|open|pass|pin|place|preserve|prefix|put|raise|read|regenerate"
    "|remove|return|reuse|review|run|set|skip|start|store|test|throw|treat|try|update|use|validate|verify|work|wrap|write"
)
_STRONG = re.compile(
    r"\b(?:must|never|always|should|do not|don['’]t|avoid|prefer|forbidden|make sure|need to|instead|required?)\b", re.I
)
_IMPERATIVE = re.compile(rf"(?:^|[.:;,—] |\n)[\W\d]{{0,6}}(?:please |only )?(?:no|{_VERBS}) ", re.IGNORECASE)
_MARKER = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\] )?")
_LABELLED = re.compile(r"(?:\*\*)?`[^`]+`(?:\*\*)? ?(?:[-—–:(]|$)|\*\*[^*]+\*\* ?[-—–(]|\*\*[^*]+\*\*:? ?[`h]")
_ONLY_A_POINTER = re.compile(r"\[[^\]]+\]\((?:#[^)]*|[^):]+\.md)\)(?:\s*[-—–:].*)?|\[\[[^\]]+\]\].*", re.DOTALL)
_PROCEDURE = re.compile(r"^(?!coding|testing)\w+ing[ /]|\b(?:steps|workflow|how to|process|setup)\b", re.IGNORECASE)
_BOLD_TITLE = re.compile(r"\*\*([^*\n.]{1,60}?):?\*\*:?")


class _Passage(NamedTuple):
    headings: tuple[str, ...]  # below the document's title
    lead: str  # the words that introduce its list
    text: str
    line: int  # from 0
    is_rule: bool  # as against a description


class _Block(NamedTuple):
    type: str
    text: str
    line: int
    items: list[tuple[str, int]]


def rules_in(document: Document, notes: list[str]) -> Iterator[Draft]:
    """Yield a draft for each passage. A glob that can never match is left out, and listed in `notes`."""
    if len(document.body) > MOST_CHARACTERS:
        raise TooLarge(f"{document.shown} has more than {MOST_CHARACTERS:,} characters, too many for a file of rules.")
    always = document.flag("alwaysapply")
    globs = [] if always else [glob for key in ("globs", "paths", "applyto") for glob in document.items(key)]
    globs = _matchable([glob for glob in globs if glob.strip("*/")], document, notes)
    when = [clip(description, limits.ITEM_CHARACTERS)] if (description := document.text("description")) else []
    folder = _folder_of(document.file)
    is_index = PurePosixPath(document.file).name.lower() == "memory.md"
    for passage in _passages(INCLUDE.sub("", document.prose)):
        if _ABOUT_THE_FILE.fullmatch(passage.text) or (is_index and _INDEX_LINE.match(passage.text)):
            continue
        text = _in_context(passage)
        cues = _scoped(cues_of(text, is_rule=passage.is_rule), folder, globs)
        content = Content(
            kind="rule" if passage.is_rule else "observation",
            name=short_name(_title(passage)),
            text=text,
            tags=[tag for heading in passage.headings[-2:] if (tag := kebab_case(heading))],
            when=when,
            pinned=always and passage.is_rule and not folder,
            weight=0.5 if passage.is_rule else 0.3,
            **cues._asdict(),
        )
        yield draft(content, document.file, document.at(passage.line), "made")


def _matchable(globs: list[str], document: Document, notes: list[str]) -> list[str]:
    kept: list[str] = []
    for glob in globs:
        try:
            require_matchable({"paths": ["**", glob]})
            kept.append(glob)
        except BadInput as error:
            notes.append(f"{document.shown}: a glob was left out. {error}")
    return kept


def cues_of(text: str, *, is_rule: bool) -> Cues:
    """Return the text's cues. A description keeps them only if they are few, or it would come up at every step."""
    cues = infer_cues(text)
    if is_rule:
        return cues
    paths, commands = (found if len(found) <= _MOST_CUES_OF_A_DESCRIPTION else [] for found in cues[:2])
    return Cues(paths, commands, cues.forbids)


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


def _title(passage: _Passage) -> str:
    context = passage.lead.strip() or "".join(passage.headings[-1:])
    if _NEGATIVE.search(context) and not re.match(r"(?i)\W*(?:never|do not|don['’]t|no|avoid)\b", passage.text):
        return f"never {passage.text}"
    return passage.text if passage.is_rule else f"{''.join(passage.headings[-1:])}: {passage.text}"


def _in_context(passage: _Passage) -> str:
    meaningful = [heading for heading in passage.headings if heading and not _GENERIC_HEADING.fullmatch(heading)]
    context = " ".join(filter(None, [f"{meaningful[-1]}:" if meaningful else "", passage.lead]))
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


def _scoped(cues: Cues, folder: str, globs: list[str]) -> Cues:
    paths = globs or cues.paths
    if folder:
        paths = [_below(folder, path) for path in paths] or [f"/{folder}"]
    # A hold knows no folder, so a rule for one part of the project only comes as context.
    if folder or any("/" in glob.removeprefix("**/") for glob in globs):
        return Cues(paths, cues.commands + cues.forbids, [])
    return Cues(paths, cues.commands, cues.forbids)


def _below(folder: str, glob: str) -> str:
    if glob.lstrip("/").startswith(folder):
        return glob
    return folder + (glob.lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}")


def _is_directive(text: str) -> bool:
    prose = re.sub(r"`[^`]*`", "code", text.partition("```")[0].replace("**", ""))
    return bool(_STRONG.search(prose) or _IMPERATIVE.search(prose))


def _passages(body: str) -> Iterator[_Passage]:
    for headings, blocks in _sections(body):
        for lead, text, line, is_rule in _cut(blocks, "".join(headings[-1:])):
            if re.search(r"\w", text):
                yield from (_Passage(headings, lead, part, line, is_rule) for part in _within_length(text))


def _sections(body: str) -> Iterator[tuple[tuple[str, ...], list[_Block]]]:
    """Yield the headings above each section, and its blocks. A short bold line counts as a heading."""
    body = re.sub(r"^( *)• ?", r"\1- ", body, flags=re.MULTILINE)
    lines, nodes = body.split("\n"), SyntaxTreeNode(_MARKDOWN.parse(body)).children
    has_title = sum(node.tag == "h1" for node in nodes) == 1
    above: dict[int, str] = {}
    blocks: list[_Block] = []
    for node in nodes:
        block = _block(node, lines)
        bold = _BOLD_TITLE.fullmatch(block.text) if node.type == "paragraph" else None
        if node.type != "heading" and not (bold and len(bold[1].split()) <= 4):
            blocks += [block] if node.type != "hr" and block.text else []
            continue
        yield tuple(above.values()), blocks
        level, title = (7, bold[1]) if bold else (int(node.tag[1]), node.children[0].content)
        above, blocks = {depth: heading for depth, heading in above.items() if depth < level}, []
        if not (level == 1 and has_title):
            above[level] = " ".join(title.replace("**", "").split()).rstrip(":")[:_LONGEST_CONTEXT]
    yield tuple(above.values()), blocks


def _block(node: SyntaxTreeNode, lines: list[str]) -> _Block:
    start, end = node.map or (0, 0)
    text = "\n".join(line.rstrip() for line in lines[start:end])
    if node.type == "html_block":
        text = re.sub(r"<!--.*?(?:-->|\Z)|^\s*</?[\w-]+[^<>\n]*>$", "", text, flags=re.DOTALL | re.MULTILINE)
    if node.type == "table":
        text = re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", text))
    items = []
    for item in node.children if node.type.endswith("_list") else ():
        first, *rest = _block(item, lines).text.split("\n")
        item_text = "\n".join([_MARKER.sub("", f"{first} ", count=1).rstrip(), textwrap.dedent("\n".join(rest))])
        items.append((item_text.strip(), item.map[0] if item.map else start))
    return _Block("paragraph" if node.type == "html_block" else node.type, text.strip(), start, items)


def _cut(blocks: list[_Block], heading: str) -> Iterator[tuple[str, str, int, bool]]:
    """Yield the lead, text, line and whether it is a rule, for each passage of one section."""
    pending = blocks[::-1]
    while pending:
        block = pending.pop()
        if block.items and not _is_a_procedure(block, heading):
            yield from _from_list("", block)
            continue
        text, lead = block.text, ""
        while pending and not lead and _continues(pending[-1], text):
            if pending[-1].items and not _keeps_list_whole(pending[-1], text):
                text, lead = _split_off_lead(text)
            else:
                text += f"\n\n{pending.pop().text}"
        lines = text.split("\n")
        if block.type == "paragraph" and len(lines) > 1 and all(map(_is_a_rule_by_itself, lines)):
            yield from (("", rule, block.line + offset, True) for offset, rule in enumerate(lines))
        else:
            yield "", text, block.line, block.type != "table" and _is_directive(text)
        if lead:
            yield from _from_list(" ".join(lead.split()), pending.pop())


def _split_off_lead(text: str) -> tuple[str, str]:
    """Return the text without its last sentence, and that sentence. A long one stays, and the lead is then a space."""
    *_, (start, _) = sentence_spans(text.replace("\n", " "))
    if len(text) - start > _LONGEST_CONTEXT:
        return text, " "
    return text[:start].rstrip(), text[start:]


def _continues(block: _Block, text: str) -> bool:
    """Return whether a block continues the text before it."""
    if block.type in ("fence", "code_block"):
        return len(text) < _MOST_KEPT_TOGETHER
    is_a_reason = re.match(r"\W*(?:why|because|reason|instead|otherwise|example|for example)\b", block.text, re.I)
    return text.rstrip("*").endswith(":") or bool(block.type == "paragraph" and is_a_reason)


def _is_a_procedure(block: _Block, heading: str) -> bool:
    are_steps = block.type == "ordered_list" and _PROCEDURE.search(heading) and not _STRONG.search(block.text)
    return bool(are_steps) and len(block.text) <= _MOST_KEPT_TOGETHER


def _keeps_list_whole(block: _Block, lead: str) -> bool:
    """Return whether a list stays with its lead-in. Steps and fragments mean nothing apart; rules do."""
    if len(block.text) > _MOST_KEPT_TOGETHER or re.search(r"(?i)\b(?:never|not|n't|avoid|forbidden)\W*:\W*$", lead):
        return False
    are_steps = block.type == "ordered_list" and not re.search(r"(?i)rules|guidelines|conventions|principles", lead)
    return are_steps or 2 * sum(_is_directive(text) for text, _ in block.items) < len(block.items)


def _from_list(lead: str, block: _Block) -> Iterator[tuple[str, str, int, bool]]:
    items = [(text, line) for text, line in block.items if not _is_a_pointer(text)]
    listed = [(text, line) for text, line in items if _LABELLED.match(text) and not _STRONG.search(text)]
    if len(listed) < max(3, 0.6 * len(items)):
        listed = []
    if listed:
        yield lead, "\n".join(f"- {text}" for text, _ in listed), listed[0][1], False
    described = set(listed)
    for text, line in (item for item in items if item not in described):
        label, *below = re.split(r"\n(?=[-*+] )", text)
        if (
            len(below) > 1
            and len(label) <= _LONGEST_CONTEXT
            and not _is_directive(label)
            and all(map(_is_directive, below))
        ):
            yield from ((f"{label.replace('**', '').rstrip(':')}:", rule[2:], line, True) for rule in below)
        else:
            yield lead, text, line, True


def _is_a_pointer(text: str) -> bool:
    """Return whether it is an item of a table of contents, or of an index of other files."""
    return bool(_ONLY_A_POINTER.fullmatch(text))


def _is_a_rule_by_itself(line: str) -> bool:
    refers_back = re.match(r"(?:This|That|These|It|They|Instead|Otherwise|Then|If so)\b", line)
    return line[:1].isupper() and not refers_back and not line.endswith(",") and _is_directive(line)


def _within_length(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_PASSAGE:
        limit = start + _LONGEST_PASSAGE
        end = next((at for gap in "\n " if (at := text.rfind(gap, start + 1, limit)) > 0), limit)
        yield text[start:end]
        start = end
    yield text[start:]
