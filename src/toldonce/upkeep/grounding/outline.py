"""What a file declares: names, scripts and settings. It reads lines and indentation, so any language will do."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

FileType = Literal["code", "config", "prose"]

_LINE_CHARACTERS = 300
_UNREAD = re.compile(
    r"(^|/)(node_modules|vendor|third_party|dist|__snapshots__)/|[.-]lock(\.json|\.yaml|b)?$|\.min\.\w+$"
    r"|\.(map|svg|csv|tsv|jsonl|ipynb|sum|snap|[pm]o|log|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|zip|gz|jar|mp[34])$"
)
_CONFIG = re.compile(
    r"\.(ya?ml|toml|ini|cfg|conf|config|json[c5]?|env|properties|tf|tfvars|hcl|xml|mk|mod|service|sh|bash|txt)$"
    r"|(^|/)(\.[^/.]+|\.env[^/]*|[^/.]+|Dockerfile[^/]*)$"
)
_PROSE = re.compile(r"\.(mdx?|rst|adoc)$|(^|/)(README|LICENSE|CHANGELOG|NOTICE)(\.txt)?$|(^|/)docs?/.*\.txt$")
_EXAMPLE = re.compile(r"(^|/)(tests?|__tests__|spec|fixtures|testdata|examples?)/|(^|/)test_|[._](test|spec)\.\w+$")
_RUNNERS = {
    r"(GNU)?[Mm]akefile|.*\.mk": "make",
    r"\.?[Jj]ustfile": "just",
    r"package\.json|deno\.jsonc?": "npm",
    r"composer\.json": "composer",
    r"Taskfile\.ya?ml": "task",
    r"Rakefile|.*\.rake": "rake",
    r"pyproject\.toml|setup\.cfg|tox\.ini|Pipfile": "python",
}
_TARGET = re.compile(r"""^@?(\w[\w./-]*)(?: [^:\n]*)?:(?!:?=)|^\s*task :?["']?([\w:-]*\w)""", re.MULTILINE)
_SCRIPT_TABLE = re.compile(r"(scripts|tasks)$")
_COMMENT = re.compile(r"""^(#(?!define)|//|/\*|\* |-- |;|<!--|\"\"\").*|\s(#|//)\s.*""")
_SECTION = re.compile(r"\[+([\w.:\"' -]+)\]+$")
_CONFIG_KEY = re.compile(
    r"""(?:- +|export |ENV |ARG )?(?:"([^"]+)"|'([^']+)'|([A-Za-z_@][\w.@/-]*))"""
    r"""\s*(?:[:?+]?=+|:(?!\S)|(?<=["']):)\s*(.*)"""
)
_DIRECTIVE = re.compile(r"""(?:- +)?["'<]?([A-Za-z_][\w.-]*)[\s=><~@:]+(.+)""")
_MODIFIERS = (
    r"(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|override"
    r"|readonly|declare|data|unsafe|const|let|var|val|mut|int|long|bool|boolean|double|String|#define)\s+)*"
)
_DEFINITION = re.compile(
    rf"{_MODIFIERS}(def|function\*?|func|fn|fun|sub|class|interface|type|struct|enum|trait|module|record|object"
    r"|(?i:create (?:table|view)(?: if not exists)?))\s+(?:\([^)]*\)\s*|self\.)?([\w$]+)"
)
_METHOD = re.compile(
    r"(?!(?:if|else|for|while|switch|catch|return|new|await|with|match)\b)(?:[\w<>\[\],*&:]+ ){0,6}\*?([\w$]+)"
    r"\([^\"'=]*\)[\w\s:<>\[\],|]*\{"
)
_VARIABLE = re.compile(rf"""{_MODIFIERS}["']?([A-Za-z_$][\w$]*)["']?\s*(?::|=(?!=)|\s\d)""")
_OUTSIDE_NAME = re.compile(r"""["']([A-Z][A-Z\d]*_\w+|--[a-z][\w-]+)["']|\benv\.([A-Z]\w+)|\bimport\b.* as (\w+)""")
_PIECE = re.compile(r""""([^"]*)"|'([^']*)'|(\d[\w.]*|[Tt]rue\b|[Ff]alse\b)|([A-Za-z_$][\w$]*)""")
_KEYWORDS = frozenset({"self", "this", "const", "let", "var", "return", "await", "export", "int", "str", "float"})
_STRING_WORDS = 4  # a longer string is a message


class Slot(NamedTuple):
    """Where in a file a setting is."""

    scope: str  # the keys, sections or definitions around it
    key: str


@dataclass
class Outline:
    names: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)  # those of the names that are only keys or fields
    scripts: set[str] = field(default_factory=set)
    settings: dict[Slot, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Line(NamedTuple):
    label: str = ""  # the scope that it gives to the lines indented under it
    names: tuple[str, ...] = ()
    variable: str = ""  # a name only outside functions
    is_function: bool = False
    settings: tuple[tuple[str, str], ...] = ()


def file_type_of(path: str) -> FileType | None:
    """Return what type of file it is, or None for what is generated, vendored or data."""
    if _UNREAD.search(path):
        return None
    if _PROSE.search(path):
        return "prose"
    return "config" if _CONFIG.search(path) else "code"


def is_doc_or_test(path: str) -> bool:
    """Return whether the file is a doc, test or example. Those repeat values, and lag behind them."""
    return file_type_of(path) == "prose" or bool(_EXAMPLE.search(path))


def runner_of(path: str) -> str | None:
    """Return the program that runs the scripts which the file defines, if it is such a file."""
    name = path.rpartition("/")[2]
    return next((runner for pattern, runner in _RUNNERS.items() if re.fullmatch(pattern, name)), None)


def outline(path: str, text: str) -> Outline:
    """Return what the file declares."""
    file_type, runner, found = file_type_of(path), runner_of(path), Outline()
    if path.endswith(".json"):
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=1, ensure_ascii=False)
    if runner in ("make", "just", "rake"):
        found.scripts.update(target or task for target, task in _TARGET.findall(text))
    defined: set[str] = set()
    blocks = [(-2, "", False)]  # the indentation and scope of each open block, and whether it is in a function
    for raw in text.splitlines():
        if not (content := raw.lstrip()) or len(content) > _LINE_CHARACTERS:
            continue
        if file_type == "config" and (section := _SECTION.match(raw.rstrip())):
            blocks[1:] = [(-1, section[1], False)]
            if runner and (task := re.search(r"(?:testenv:|tasks\.|scripts\.)([\w-]+)$", section[1])):
                found.scripts.add(task[1])
            continue
        if (line := _config_line(content) if file_type == "config" else _code_line(content)) is None:
            continue
        # A YAML list may be at its key's own indentation.
        depth = 2 * (len(raw) - len(content)) + content.startswith("- ")
        while blocks[-1][0] >= depth:
            blocks.pop()
        _, scope, in_function = blocks[-1]
        if file_type != "prose":
            is_script = runner and (_SCRIPT_TABLE.search(scope) or (not scope and line.label in found.scripts))
            (found.scripts if is_script else found.names).update(line.names)
            if line.variable and (not in_function or line.variable.isupper()):
                found.names.add(line.variable)
            if file_type == "code":
                defined.update(line.names, [] if scope else [line.variable])
        for key, value in line.settings:
            found.settings[Slot(scope, key)].append(value)
        blocks.append((depth, f"{scope} {line.label}".strip(), in_function or line.is_function))
    found.members = found.names - defined
    return found


def _bare(value: str) -> str:
    """Return the value without the quotes, semicolon or closing tag around it."""
    value = re.sub(r";$|</[\w.-]+>$", "", value)
    return value.strip("\"'") if value.count('"') + value.count("'") == 1 or value[:1] == value[-1:] else value


@lru_cache(maxsize=50_000)
def _config_line(line: str) -> _Line | None:
    if not (line := _COMMENT.sub("", line).rstrip(" ,\\\t")):
        return None
    if pair := _CONFIG_KEY.match(line):
        key, value = pair[1] or pair[2] or pair[3], _bare(pair[4].strip("{[ "))
        # The first member of a list item, such as `- name: staging`, tells the items apart.
        label = f"{key} {value}" if line.startswith("- ") else key
        return _Line(label, (key,), settings=((key, value),) if value else ())
    if directive := _DIRECTIVE.match(line):
        label = line if line.endswith("{") else directive[1]
        names = tuple(re.findall(r"^(?:function )?(\w+) ?\(\)", line))
        return _Line(label, names, settings=((directive[1], _bare(directive[2])),))
    value = line.strip("-\"'{}[] ")
    return _Line(names=tuple(re.findall(r"^(\w+)\(\)", line)), settings=(("", value),) if value else ())


@lru_cache(maxsize=50_000)
def _code_line(line: str) -> _Line | None:
    if not (line := _COMMENT.sub("", line)) or line.startswith(")"):
        return None
    names = ["".join(groups) for groups in _OUTSIDE_NAME.findall(line)]
    definition = _DEFINITION.match(line)
    method = None if definition else _METHOD.match(line)
    variable = None if definition or method else _VARIABLE.match(line)
    defined = definition[2] if definition else method[1] if method else ""
    lead, nearest, settings = variable[1] if variable else "", "", []
    for piece in _PIECE.finditer(line):
        double, single, plain, word = piece.groups()
        value = double or single or plain
        if word and word not in _KEYWORDS:
            nearest = word
        elif value and value.count(" ") < _STRING_WORDS:
            if not plain and (line[piece.end() : piece.end() + 1] == ":" or value in names or value == lead):
                nearest = value  # a key, or an environment variable before its default
            else:
                settings.append((" ".join(dict.fromkeys(filter(None, (lead, nearest)))), value))
    is_function = bool(method or "=>" in line or (definition and re.match("def|f|sub", definition[1])))
    declared = tuple(filter(None, (defined, *names)))
    return _Line(defined or lead, declared, variable[1] if variable else "", is_function, tuple(settings))
