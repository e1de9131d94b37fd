"""Cutting Markdown into passages that each say one thing and can be understood alone."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from toldonce import limits
from toldonce.errors import TooLarge
from toldonce.exchange import labels
from toldonce.exchange.cues import FENCE
from toldonce.text.sentences import sentence_spans, sentences

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")
_MOST_KEPT_TOGETHER = 900  # characters of a list that belongs to its lead-in
_LONGEST_CONTEXT = 100
_LONGEST_LEAD = 600  # characters of one that its items cannot do without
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
_ONLY_A_POINTER = re.compile(r"\[[^\]]+\]\((?:#[^)]*|[^):]+\.md)\)(?:\s*[-—–:].*)?|\[\[[^\]]+\]\]", re.DOTALL)
_PROCEDURE = re.compile(r"^(?!coding|testing)\w+ing[ /]|\b(?:steps|workflow|how to|process|setup)\b", re.IGNORECASE)
_BOLD_TITLE = re.compile(r"\*\*([^*\n.]{1,60}?):?\*\*:?")
_POINTS_AHEAD = re.compile(r"(?i)\b(?:the following|these|below)\b[^.]*\W*$")
_BANNER = re.compile(r"(={3,}|-{3,}) *(\w[^\n=]{0,60}?) *\1[=-]*")
_IMAGES = re.compile(r"(?:\[?!\[\[?[^\]]*\]\]?(?:\([^)]*\))?(?:\]\([^)]*\))?\s*)+")
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)((?: [^<>]*)?)>")
_HTML = re.compile(r"details|summary|div|p|a|span|center|picture|table|t[rdh]|thead|tbody|[uo]l|li|pre|code|h\d|su[bp]")
_TAG_MARK = "\ue000"  # starts the heading that stands for a tag
_FACT = re.compile(r"\W{0,3}(?:\*\*[^*]{1,40}(?::\*\*|\*\*:)|[\w /&-]{1,30}:) +\S+(?: +\S+){0,7}")
_MAY_BE_A_RULE = re.compile(r"(?is)\b(?:when|if|before|after|only|not?|every|each|mandatory)\b|```|^.{240}")
_OF_FACTS = re.compile(
    r"(?i)\b(?:stack|technolog\w+|overview|about|architecture|structure|layout|features|components|modules|glossary"
    r"|services|resources|references|links|versions|context|background|status)\b"
)
_OF_RULES = re.compile(
    r"(?i)\b(?:rules?|guidelines?|conventions?|style|standards?|principles?|practices?|requirements?|constraints?"
    r"|naming|formatting|polic\w+|instructions?|checklist|preferences?|do['’]?s?|always|must)\b"
)
_OF_THE_LAST = re.compile(r"(?i)\W*(?:(?:note|update|edit)\W+)?(?:this|that|but|however|except\w*|unless)\b")
_OF_THE_SECTION = re.compile(
    r"(?i)\b(?:(?:these|those) (?:rules|bans)|(?:the|rules?) (?:above|below|following)|this (?:section|list)"
    r"|(?:all|none) of (?:these|this|them))\b|^\W*(?:these|those) (?:are|were|do|only|no)"
)


class Passage(NamedTuple):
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


def _is_directive(text: str) -> bool:
    prose = re.sub(r"`[^`]*`", "code", text.partition("```")[0].replace("**", ""))
    return bool(_STRONG.search(prose) or _IMPERATIVE.search(prose))


def title_of(body: str) -> str:
    """Return the document's only heading of the first level, if it has just one."""
    tokens = _MARKDOWN.parse(body)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.tag == "h1" and token.nesting == 1]
    return _as_label(titles[0]) if len(titles) == 1 else ""


def passages_in(body: str, *, is_a_note: bool = False) -> Iterator[Passage]:
    """Yield the passages. In a note, as against a file of rules, an item is a rule only if it reads like one."""
    for headings, blocks in _sections(body):
        for lead, text, line, is_rule in _cut(blocks, headings, is_a_note):
            if re.search(r"\w", text) and not _IMAGES.fullmatch(text):
                yield from (Passage(headings, lead, part, line, is_rule) for part in _within_length(text))


def qualified_by_others(passages: Sequence[Passage]) -> set[Passage]:
    """Return the passages that the next one qualifies, or a remark about their whole section."""
    qualified, sections = set(), set()
    for at, passage in enumerate(passages):
        said = sentences(" ".join(FENCE.sub("", passage.text).split()))
        if labels.is_qualified([sentence for sentence in said if _OF_THE_SECTION.search(sentence)]):
            sections.add(passage.headings)
        is_next = at and passages[at - 1].headings == passage.headings
        if is_next and _OF_THE_LAST.match(passage.text[:100]) and labels.is_qualified(said[:1]):
            qualified.add(passages[at - 1])
    return qualified | {passage for passage in passages if passage.headings in sections}


def _sections(body: str) -> Iterator[tuple[tuple[str, ...], list[_Block]]]:
    """Yield the headings above each section, and its blocks."""
    lines = _with_tags_as_headings(re.sub(r"^( *)• ?", r"\1- ", body, flags=re.MULTILINE).split("\n"))
    nodes = SyntaxTreeNode(_MARKDOWN.parse("\n".join(lines))).children
    has_title = sum(node.tag == "h1" for node in nodes) == 1
    parts = [(_heading(node, block := _block(node, lines)), block) for node in nodes if node.type != "hr"]
    above: list[tuple[int, str]] = []  # a tag has the level 0, and only its closing ends it
    blocks: list[_Block] = []
    for at, (heading, block) in enumerate(parts):
        if not heading:
            # A bold "Don't" is about its list, not about the paragraphs after that.
            is_past = block.type == "paragraph" and blocks and blocks[-1].type != "paragraph"
            if is_past and above and above[-1][0] == 7 and labels.is_negative(above[-1][1]):
                yield tuple(label for _, label in above if label), blocks
                above, blocks = above[:-1], []
            blocks += [block] if block.text else []
            continue
        yield tuple(label for _, label in above if label), blocks
        (level, title), blocks = heading, []
        while above and above[-1][0] >= max(level, 1) and (level or title == "/"):
            above.pop()
        if (level, title) == (0, "/"):
            del above[-1:]
            continue
        following = parts[at + 1][0] if parts[at + 1 :] else (0, "/")
        if (
            level
            and following
            and following[0] <= level
            and (following[0] or following[1] == "/")
            and labels.is_an_order(title)
        ):
            blocks.append(block._replace(type="paragraph", text=title))  # there is nothing below it
        elif (
            not (level == 1 and has_title and block.type == "heading")
            or labels.is_negative(title)
            or labels.cancels(title)
        ):
            above.append((level, title[: _LONGEST_LEAD if labels.changes_meaning(title) else _LONGEST_CONTEXT]))
    yield tuple(label for _, label in above if label), blocks


def _heading(node: SyntaxTreeNode, block: _Block) -> tuple[int, str] | None:
    """Return the level and the words of a heading. A short bold line and a banner count as one."""
    if node.type == "heading":
        title = node.children[0].content
        return (0, title[1:]) if title.startswith(_TAG_MARK) else (int(node.tag[1]), _as_label(title))
    if node.type != "paragraph":
        return None
    if banner := _BANNER.fullmatch(block.text):
        return 1, _as_label(banner[2])
    bold = _BOLD_TITLE.fullmatch(block.text)
    if bold and len(bold[1].split()) <= 4 and (":" in block.text[-3:] or not labels.is_an_order(bold[1])):
        return 7, _as_label(bold[1])
    leads_a_list = node.next_sibling and node.next_sibling.type.endswith("_list") and not re.search(":|\n", block.text)
    return (7, _as_label(block.text).rstrip(".")) if leads_a_list and labels.as_ban(block.text) else None


def _as_label(title: str) -> str:
    return " ".join(title.replace("**", "").split()).rstrip(":")


def _with_tags_as_headings(lines: list[str]) -> list[str]:
    """Return the lines with a heading in place of each XML tag that stands alone, such as `<never>`."""
    tags, indents, result = _paired_tags(lines), [0], []
    for number, line in enumerate(lines):
        if number not in tags:
            indent = len(line) - len(line.lstrip())
            indents[-1] = indent if line and indents[-1] < 0 else indents[-1]  # that of the tag's first line
            result.append(line[min(indent, max(indents[-1], 0)) :])
            continue
        indents = indents[:-1] if tags[number] == "/" else [*indents, -1]
        if len(indents) > limits.NESTING:
            raise TooLarge(f"its tags are nested more than {limits.NESTING} deep.")
        result.append(f"###### {_TAG_MARK}{tags[number]}")
    return result


def _paired_tags(lines: list[str]) -> dict[int, str]:
    """Return by line the words of each opening tag, and a slash for its closing one."""
    opened: dict[str, list[tuple[int, str]]] = {}
    tags: dict[int, str] = {}
    in_code = False
    for number, line in enumerate(lines):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if in_code or not (tag := _TAG.fullmatch(line.lstrip())) or _HTML.fullmatch(tag[2]):
            continue
        if not tag[1]:
            values = re.findall(r'"([^"]*)"', tag[3].replace(' if="', ' "if '))
            opened.setdefault(tag[2], []).append((number, " ".join([re.sub(r"[_-]", " ", tag[2]), *values])))
        elif opened.get(tag[2]):
            start, words = opened[tag[2]].pop()
            tags |= {start: words, number: "/"}
    return tags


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


def _cut(blocks: list[_Block], headings: tuple[str, ...], is_a_note: bool) -> Iterator[tuple[str, str, int, bool]]:
    """Yield the lead, text, line and whether it is a rule, for each passage of one section."""
    pending = blocks[::-1]
    while pending:
        block = pending.pop()
        if block.items and not _is_a_procedure(block, "".join(headings[-1:])):
            yield from _from_list("", block, headings, is_a_note)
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
            is_rule = _is_directive(text) or bool(labels.ban_over(headings))
            is_rule = labels.banned_column(text) is not None if block.type == "table" else is_rule
            yield "", text, block.line, is_rule
        if lead:
            yield from _from_list(" ".join(lead.split()), pending.pop(), headings, is_a_note)


def _split_off_lead(text: str) -> tuple[str, str]:
    """Return the text without its last sentence, and that sentence.

    A long one stays, unless the items need it, and the lead is then a space.
    """
    *_, (start, _) = sentence_spans(text.replace("\n", " "))
    if len(text) - start <= (_LONGEST_LEAD if labels.changes_meaning(text[start:]) else _LONGEST_CONTEXT):
        return text[:start].rstrip(), text[start:]
    return text, f"… {text[-_LONGEST_LEAD:].partition(' ')[2]}" if labels.changes_meaning(text[start:]) else " "


def _continues(block: _Block, text: str) -> bool:
    """Return whether a block continues the text before it."""
    if block.type in ("fence", "code_block"):
        return len(text) < _MOST_KEPT_TOGETHER
    is_a_reason = re.match(r"\W*(?:why|because|reason|instead|otherwise|example|for example)\b", block.text, re.I)
    if block.items and labels.changes_meaning(text[-200:]) and _POINTS_AHEAD.search(text[-200:]):
        return True
    return text.rstrip("*").endswith((":", " because")) or bool(block.type == "paragraph" and is_a_reason)


def _is_a_procedure(block: _Block, heading: str) -> bool:
    are_steps = block.type == "ordered_list" and _PROCEDURE.search(heading) and not _STRONG.search(block.text)
    return bool(are_steps) and len(block.text) <= _MOST_KEPT_TOGETHER


def _keeps_list_whole(block: _Block, lead: str) -> bool:
    """Return whether a list stays with its lead-in. Steps and fragments mean nothing apart; rules do."""
    if len(block.text) > _MOST_KEPT_TOGETHER or re.search(r"(?i)\b(?:never|not|n't|avoid|forbidden)\W*:\W*$", lead):
        return False
    are_steps = block.type == "ordered_list" and not re.search(r"(?i)rules|guidelines|conventions|principles", lead)
    return are_steps or 2 * sum(_is_directive(text) for text, _ in block.items) < len(block.items)


def _from_list(
    lead: str, block: _Block, headings: tuple[str, ...], is_a_note: bool
) -> Iterator[tuple[str, str, int, bool]]:
    items = [(text, line) for text, line in block.items if not _is_a_pointer(text)]
    if listed := _descriptions(items, [*headings, lead], is_a_note):
        yield lead, "\n".join("- " + text.replace("\n", "\n  ") for text, _ in listed), listed[0][1], False
    described = set(listed)
    for text, line in (item for item in items if item not in described):
        label, *below = re.split(r"\n(?=[-*+] )", text)
        if (
            len(below) > 1
            and len(label) <= _LONGEST_CONTEXT
            and not _is_directive(label)
            and all(map(_is_directive, below))
        ):
            label = f"{lead} {label.replace('**', '').rstrip(':')}:".lstrip()
            yield from ((label, rule[2:], line, True) for rule in below)
        else:
            yield lead, text, line, True


def _descriptions(items: list[tuple[str, int]], context: list[str], is_a_note: bool) -> list[tuple[str, int]]:
    """Return the items that state facts, which stay together."""
    if labels.ban_over(context):
        return []
    topic = context[-1].strip() or "".join(context[-2:-1])
    if not (_OF_RULES.search(" ".join(context[-3:])) or any(map(labels.is_negative, context))):
        plain = [item for item in items if not (_is_directive(item[0]) or _MAY_BE_A_RULE.search(item[0]))]
        facts = {item for item in plain if is_a_note or _OF_FACTS.search(topic) or _FACT.fullmatch(item[0])}
        if is_a_note or len(facts) >= max(0.6 * len(items), 1 if _OF_FACTS.search(topic) else 2):
            return [item for item in plain if item in facts or _LABELLED.match(item[0])]
    listed = [(text, line) for text, line in items if _LABELLED.match(text) and not _STRONG.search(text)]
    return listed if len(listed) >= max(3, 0.6 * len(items)) else []


def _is_a_pointer(text: str) -> bool:
    """Return whether it is an item of a table of contents, or of an index of other files."""
    return bool(_ONLY_A_POINTER.fullmatch(text)) and not _STRONG.search(text.partition(")")[2])


def _is_a_rule_by_itself(line: str) -> bool:
    refers_back = re.match(r"(?:This|That|These|It|They|Instead|Otherwise|Then|If so)\b", line)
    return (
        line[:1].isupper()
        and not (refers_back or labels.as_ban(line))
        and not line.endswith((",", ":"))
        and _is_directive(line)
    )


def _within_length(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_PASSAGE:
        limit = start + _LONGEST_PASSAGE
        end = next((at for gap in "\n " if (at := text.rfind(gap, start + 1, limit)) > 0), limit)
        yield text[start:end]
        start = end
    yield text[start:]
