"""Cutting Markdown into passages that each say one thing and can be understood alone."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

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


class Passage(NamedTuple):
    headings: tuple[str, ...]  # below the document's title
    lead: str  # the words that introduce its list
    text: str
    line: int  # from 0
    is_rule: bool  # as against a description


class _Block(NamedTuple):
    sort: str
    text: str
    line: int
    items: list[tuple[str, int]]


def is_directive(text: str) -> bool:
    prose = re.sub(r"`[^`]*`", "code", text.partition("```")[0].replace("**", ""))
    return bool(_STRONG.search(prose) or _IMPERATIVE.search(prose))


def passages(body: str) -> Iterator[Passage]:
    for headings, blocks in _sections(body):
        for lead, text, line, is_rule in _cut(blocks, "".join(headings[-1:])):
            if re.search(r"\w", text):
                yield from (Passage(headings, lead, part, line, is_rule) for part in _within_length(text))


def _sections(body: str) -> Iterator[tuple[tuple[str, ...], list[_Block]]]:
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
        above, blocks = {depth: each for depth, each in above.items() if depth < level}, []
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
        said = "\n".join([_MARKER.sub("", f"{first} ", count=1).rstrip(), textwrap.dedent("\n".join(rest))])
        items.append((said.strip(), item.map[0] if item.map else start))
    return _Block("paragraph" if node.type == "html_block" else node.type, text.strip(), start, items)


def _cut(blocks: list[_Block], heading: str) -> Iterator[tuple[str, str, int, bool]]:
    pending = blocks[::-1]
    while pending:
        block = pending.pop()
        if block.items and not _is_a_procedure(block, heading):
            yield from _from_list("", block)
            continue
        text, lead = block.text, ""
        while pending and not lead and _belongs(pending[-1], text):
            if pending[-1].items and not _stays_whole(pending[-1], text):
                *earlier, lead = re.split(r"(?<=[.!?])\s+", text)
                text, lead = (" ".join(earlier), lead) if len(lead) <= _LONGEST_CONTEXT else (text, " ")
            else:
                text += f"\n\n{pending.pop().text}"
        lines = text.split("\n")
        if block.sort == "paragraph" and len(lines) > 1 and all(map(_is_a_rule_by_itself, lines)):
            yield from (("", each, block.line + offset, True) for offset, each in enumerate(lines))
        else:
            yield "", text, block.line, block.sort != "table" and is_directive(text)
        if lead:
            yield from _from_list(" ".join(lead.split()), pending.pop())


def _belongs(block: _Block, text: str) -> bool:
    """Whether a block continues the text before it."""
    if block.sort in ("fence", "code_block"):
        return len(text) < _MOST_KEPT_TOGETHER
    is_a_reason = re.match(r"\W*(?:why|because|reason|instead|otherwise|example|for example)\b", block.text, re.I)
    return text.rstrip("*").endswith(":") or bool(block.sort == "paragraph" and is_a_reason)


def _is_a_procedure(block: _Block, heading: str) -> bool:
    are_steps = block.sort == "ordered_list" and _PROCEDURE.search(heading) and not _STRONG.search(block.text)
    return bool(are_steps) and len(block.text) <= _MOST_KEPT_TOGETHER


def _stays_whole(block: _Block, lead: str) -> bool:
    """Steps and fragments mean nothing apart; rules do."""
    if len(block.text) > _MOST_KEPT_TOGETHER or re.search(r"(?i)\b(?:never|not|n't|avoid|forbidden)\W*:\W*$", lead):
        return False
    are_steps = block.sort == "ordered_list" and not re.search(r"(?i)rules|guidelines|conventions|principles", lead)
    return are_steps or 2 * sum(is_directive(text) for text, _ in block.items) < len(block.items)


def _from_list(lead: str, block: _Block) -> Iterator[tuple[str, str, int, bool]]:
    items = [(text, line) for text, line in block.items if not _is_a_pointer(text)]
    listed = [(text, line) for text, line in items if _LABELLED.match(text) and not _STRONG.search(text)]
    if len(listed) < max(3, 0.6 * len(items)):
        listed = []
    if listed:
        yield lead, "\n".join(f"- {text}" for text, _ in listed), listed[0][1], False
    catalogued = set(listed)
    for text, line in (item for item in items if item not in catalogued):
        label, *below = re.split(r"\n(?=[-*+] )", text)
        if (
            len(below) > 1
            and len(label) <= _LONGEST_CONTEXT
            and not is_directive(label)
            and all(map(is_directive, below))
        ):
            yield from ((f"{label.replace('**', '').rstrip(':')}:", each[2:], line, True) for each in below)
        else:
            yield lead, text, line, True


def _is_a_pointer(text: str) -> bool:
    """An item of a table of contents, or of an index of other files."""
    return bool(_ONLY_A_POINTER.fullmatch(text))


def _is_a_rule_by_itself(line: str) -> bool:
    refers_back = re.match(r"(?:This|That|These|It|They|Instead|Otherwise|Then|If so)\b", line)
    return line[:1].isupper() and not refers_back and not line.endswith(",") and is_directive(line)


def _within_length(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_PASSAGE:
        limit = start + _LONGEST_PASSAGE
        end = next((at for gap in "\n " if (at := text.rfind(gap, start + 1, limit)) > 0), limit)
        yield text[start:end]
        start = end
    yield text[start:]
