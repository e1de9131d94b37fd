"""Parsing bash, with tree-sitter."""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from toldonce.text.shell.heredocs import Heredoc, without_heredocs
from toldonce.text.shell.syntax import (
    DEEPEST_BLOCK,
    MOST_COMMANDS,
    Block,
    Parts,
    Redirect,
    Script,
    ShellStatement,
    Simple,
    TooDeep,
    WordPart,
    join,
)

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_ALWAYS_QUICK_BYTES, _CHUNK_BYTES, _MOST_READINGS = 8192, 512, 32
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_BLOCKS = {"subshell", "compound_statement", "function_definition", "if_statement", "while_statement", "case_statement"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?:\[[@*]\]|:?\?[^}]*)?\}")
_ESCAPED_IN_QUOTES = re.compile(r'\\(?:([$`"\\])|\n)')
_IN_HEREDOC = re.compile(r"\\([$`\\\n])|\$\{(\w+)\}|\$(\w+)|`([^`]*+)`|\$\(((?:[^()]|\([^()]*+\))*+)\)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


@lru_cache(maxsize=8)  # a line is followed both with and without its folder
def parse_bash(line: str, depth: int = 0) -> Script:
    return _BashParser(line).parse(depth)


def unescaped(text: str) -> str:
    """Return the text as `printf` and `$'…'` read it."""
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text)


@cache
def _grammar() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _tree(source: bytes) -> "Node":
    """Return the root, unless the grammar goes over the source more than a few times."""
    from tree_sitter import Parser

    if source.count(b"|") > MOST_COMMANDS:  # a pipeline can take the square of its length
        raise TooDeep
    if len(source) <= _ALWAYS_QUICK_BYTES:
        return Parser(_grammar()).parse(source).root_node
    left = _MOST_READINGS * len(source)

    def read(offset: int, _: object) -> bytes:
        nonlocal left
        left -= _CHUNK_BYTES
        return source[offset : offset + _CHUNK_BYTES] if left > 0 else b""

    root = Parser(_grammar()).parse(read).root_node
    if left <= 0:
        raise TooDeep
    return root


class _BashParser:
    def __init__(self, line: str) -> None:
        self._typed = line.encode(errors="replace")
        self._source, self._heredocs = without_heredocs(self._typed)
        self._openings = list(self._heredocs)

    def parse(self, depth: int) -> Script:
        # The grammar takes an escaped space for a gap between words. Texts are read from the typed line.
        source = re.sub(rb"\\[\\ ]", rb"\\_", self._source)
        return self._script([_tree(source + b"\n")], depth)

    def _text(self, start: int, end: int) -> str:
        return self._typed[start:end].decode(errors="replace")

    def _script(self, nodes: list["Node"], depth: int) -> Script:
        """Return the statements in a flat list. The grammar nests a chain as deep as it is long."""
        if depth > DEEPEST_BLOCK:
            raise TooDeep
        script: Script = []
        # The grammar hangs the redirections of a chain's last command on the chain, so they are handed down.
        pending: list[tuple[Node, list[Node]]] = [(node, []) for node in reversed(nodes)]
        while pending:
            node, redirects = pending.pop()
            kind = node.type
            if len(script) > MOST_COMMANDS:
                raise TooDeep
            if kind in _OPERATORS:
                join(script, _OPERATORS[kind])
            elif kind in _SIMPLE:
                script.append(ShellStatement(self._simple(node, redirects, depth)))
            elif kind in _BLOCKS or kind in _SUBSTITUTIONS or kind == "for_statement":
                script.append(ShellStatement(self._block(node, redirects, depth + 1)))
            elif kind == "test_command":
                inside = [(self._unknown(node, depth),)]
                script.append(ShellStatement(Simple([(WordPart("test"),), *inside], [], [], inside[0][0].text)))
            elif kind == "redirected_statement":
                own = [child for child in node.children if child.type in _REDIRECTS] + redirects
                if body := node.child_by_field_name("body"):
                    pending.append((body, own))
                elif own:
                    script.append(ShellStatement(self._simple(own[0], own, depth)))
            elif children := node.children:
                pending.append((children[-1], redirects))
                pending += [(child, []) for child in reversed(children[:-1])]
        return script

    def _block(self, node: "Node", redirects: list["Node"], depth: int) -> Block:
        redirected = [found for redirect in redirects for found in self._redirect(redirect, [], depth)]
        if node.type != "for_statement":
            is_subshell = node.type in ("subshell", "function_definition") or node.type in _SUBSTITUTIONS
            return Block(self._script(node.children, depth), redirected, is_subshell)
        names = [self._text(*name.byte_range) for name in node.children_by_field_name("variable")]
        values = self._words(node.children_by_field_name("value"), depth)
        body = self._script(node.children_by_field_name("body"), depth)
        return Block(body, redirected, False, "".join(names), values)

    def _simple(self, node: "Node", outer_redirects: list["Node"], depth: int) -> Simple:
        words: list[Node] = []
        assignments, redirects = [], []
        children = [node] if node.type == "variable_assignment" else [] if node.type in _REDIRECTS else node.children
        for child in (*children, *outer_redirects):
            if child.type == "variable_assignment":
                assignments.append(self._assignment(child, depth))
            elif child.type in _REDIRECTS:
                redirects += self._redirect(child, words, depth)
            elif child.type != "comment":
                words.append(child)
        start, end = node.start_byte, (outer_redirects[-1] if outer_redirects else node).end_byte
        text = self._text(start, end)
        for opening in self._openings[bisect_left(self._openings, start) : bisect_left(self._openings, end)]:
            if (heredoc := self._heredocs[opening]).start >= end:
                text += "\n" + self._text(heredoc.start, heredoc.end)
        return Simple(self._words(words, depth), assignments, redirects, text)

    def _assignment(self, node: "Node", depth: int) -> tuple[str, list[Parts]]:
        name = self._text(*node.children[0].byte_range)
        values = node.children_by_field_name("value")
        if values and values[0].type == "array":
            return name, self._words([item for item in values[0].named_children if item.type != "comment"], depth)
        parts = [part for value in values for part in self._parts(value, depth)]
        appends = any(child.type == "+=" for child in node.children)
        return name, [[WordPart("$" + name, variable=name), *parts] if appends else parts]

    def _redirect(self, node: "Node", words: list["Node"], depth: int) -> list[Redirect]:
        """Return the redirection, if it is of a file or text. The grammar files the words after it under it."""
        stream, children = "", node.children
        if children and children[0].type == "file_descriptor":
            stream, children = self._text(*children[0].byte_range), children[1:]
        if len(children) < 2 or node.type == "heredoc_redirect":
            return []
        operator, *rest = children
        end = next((at for at in range(1, len(rest)) if rest[at].start_byte > rest[at - 1].end_byte), len(rest))
        words += rest[end:]
        if heredoc := self._heredocs.get(operator.start_byte):
            return [Redirect("<<", _heredoc_parts(heredoc, depth))]
        target = self._words(rest[:end], depth)[0]
        if operator.type == "<<<":
            return [Redirect("<<", [*target, WordPart("\n", True)])]
        if operator.type == "<":
            return [Redirect("<", target)]
        if ">" not in operator.type or (operator.type == ">&" and rest[0].type == "number"):
            return [Redirect(">", [WordPart("/dev/stderr")])] if stream in ("", "1") and ">" in operator.type else []
        return [Redirect(("" if stream in ("", "1") else "2") + (">>" if ">>" in operator.type else ">"), target)]

    def _words(self, nodes: list["Node"], depth: int) -> list[Parts]:
        words: list[list[WordPart]] = []
        end = -1
        for node in nodes:
            if node.start_byte != end:
                words.append([])
            words[-1] += self._parts(node, depth)
            end = node.end_byte
        return [*words]

    def _parts(self, node: "Node", depth: int, quoted: bool = False) -> list[WordPart]:
        kind = node.type
        if kind in ("command_name", "concatenation", "translated_string"):
            return [part for child in node.children for part in self._parts(child, depth)]
        if kind == "string":
            return self._string(node, depth)
        text = self._text(node.start_byte, node.end_byte)
        if kind == "raw_string":
            return [WordPart(text[1:-1], True)]
        if kind == "ansi_c_string":
            return [WordPart(unescaped(text[2:-1]), True)]
        if kind == "command_substitution":
            return [WordPart(text, quoted, script=self._script(node.children, depth + 1))]
        if kind in ("simple_expansion", "expansion") and (found := _VARIABLE.fullmatch(text.strip())):
            return [WordPart(found[0], quoted, found[1] or found[2])]
        if node.child_count and kind != "brace_expression":
            return [self._unknown(node, depth)]
        if "\\" not in text:
            return [WordPart(text)]
        pieces = re.split(r"\\(.)", text.replace("\\\n", ""))
        return [WordPart(piece, at % 2 == 1) for at, piece in enumerate(pieces) if piece]

    def _unknown(self, node: "Node", depth: int) -> WordPart:
        return WordPart(self._text(*node.byte_range), variable="", script=self._script(node.children, depth + 1))

    def _string(self, node: "Node", depth: int) -> list[WordPart]:
        parts, at = [], node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the spaces before an expansion as its own.
                typed = self._source[child.start_byte : child.end_byte]
                parts += [self._quoted(at, child.end_byte - len(typed.lstrip())), *self._parts(child, depth, True)]
                at = child.end_byte
        parts.append(self._quoted(at, node.end_byte - 1))
        return [part for part in parts if part.text] or [WordPart("", True)]

    def _quoted(self, start: int, end: int) -> WordPart:
        text = self._text(start, end)
        return WordPart(_ESCAPED_IN_QUOTES.sub(r"\1", text) if "\\" in text else text, True)


def _heredoc_parts(heredoc: Heredoc, depth: int) -> list[WordPart]:
    parts, at = [], 0
    for found in _IN_HEREDOC.finditer(heredoc.body) if heredoc.expands else ():
        parts.append(WordPart(heredoc.body[at : found.start()], True))
        if found[1]:
            parts.append(WordPart(found[1].strip("\n"), True))
        elif name := found[2] or found[3]:
            parts.append(WordPart(found[0], True, name))
        else:
            parts.append(WordPart(found[0], True, script=parse_bash(found[4] or found[5] or "", depth + 1)))
        at = found.end()
    return [*parts, WordPart(heredoc.body[at:], True)]
