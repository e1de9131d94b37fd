"""A code pattern as people write it, turned into a rule that ast-grep reads as they mean it. For the worker alone.

ast-grep parses a pattern as a whole file, where `fmt.Println(x)` is a conversion and `catch (e) {}` an error. So the
pattern is tried in each of its language's contexts, and counts as the node that it makes in the first that it fits.
"""

import re
from collections.abc import Iterator
from typing import Any

from ast_grep_py import SgNode, SgRoot

from toldonce.checks.languages import contexts

_BESIDE_THE_RULE = ("constraints", "utils", "transform")
_SCRIPTS = ("javascript", "typescript", "tsx")
# In these languages (in all, if none is named), what is found is replaced.
_Rewrites = tuple[tuple[tuple[str, ...], str, Any], ...]
_COMPLETIONS: _Rewrites = (
    ((), r"^(?=\.\w+\()", "$_"),  # .unwrap()
    ((), r"^(?=as[!?]? )", "$_ "),  # as any
    ((), r"\(\.\.\.\)(?!\s*\{)", "($$$)"),
    (("python",), r":$", ": $$$"),  # except:
    (_SCRIPTS, r"^(export .* from )(\$\w+)", r'\1"\2"'),
)
_VARIANTS: _Rewrites = (
    ((), r"(?<=[(\[{])\s*\$\$\$\w*,", ""),  # ast-grep wants the comma even where $$$A stands for nothing
    ((), r",\s*\$\$\$\w*\s*(?=[)\]}])", ""),
    (
        ("ruby",),
        r"^([\w$.:]+[?!]?)(?:\(([^()]+)\)| ([^()]+))$",
        lambda call: call.expand(r"\1 \2" if call[2] else r"\1(\3)"),
    ),
)
_EITHER_QUOTE = {*_SCRIPTS, "python", "ruby", "php", "lua", "dart", "css", "html", "yaml"}
# What reads as one of these may as well be meant as a field, a method, a property or an object.
_AMBIGUOUS_KINDS = (
    "declaration",
    "declaration_statement",
    "function_statement",
    "labeled_statement",
    "statement_block",
)
# So may these: an argument (`shell=True`), a name or a type (`List<$T>`), and a clause that also reads as a call.
_AMBIGUOUS_TEXT = re.compile(
    r"[\w$-]+=[^=\s]|[\w$.:]+(<.*>|\[.*\])?$|\[[A-Z].*\]$|(catch|rescue|ensure|except|finally|else|case)\b"
)
_VARIABLE = re.compile(r"\$+(?=[A-Z_])|\$\$\$")
_PHP_GLOBAL = re.compile(r"\$(_(?:GET|POST|REQUEST|SERVER|SESSION|COOKIE|FILES|ENV)|GLOBALS)\b")


def config_for(pattern: str | dict[str, Any], language: str) -> Any:
    given = {"pattern": pattern} if isinstance(pattern, str) else pattern
    config: dict[str, Any] = {key: given[key] for key in _BESIDE_THE_RULE if key in given}
    config["rule"] = given.get("rule", {key: value for key, value in given.items() if key not in config})
    constraints: dict[str, Any] = {}
    for key in ("constraints", "utils"):
        if isinstance(config.get(key), dict):
            config[key] = {name: _rule(rule, language, constraints) for name, rule in config[key].items()}
    config["rule"] = _rule(config["rule"], language, constraints)
    return config | {"constraints": constraints | config.get("constraints", {})}


def _rule(rule: Any, language: str, constraints: dict[str, Any]) -> Any:
    if isinstance(rule, list):
        return [_rule(part, language, constraints) for part in rule]
    if not isinstance(rule, dict):
        return rule
    rule = {key: value if key == "pattern" else _rule(value, language, constraints) for key, value in rule.items()}
    if not isinstance(pattern := rule.get("pattern"), str):
        return rule
    if language == "php":  # these are spelled like ast-grep's variables, and would match anything
        constraints |= {f"PHP{name}": {"regex": rf"^\${name}$"} for name in _PHP_GLOBAL.findall(pattern)}
        pattern = _PHP_GLOBAL.sub(r"$PHP\1", pattern)
    readings = [reading for text in _spellings(pattern.strip(), language) for reading in _readings(text, language)]
    if len(readings) <= 1:
        return rule | {"pattern": readings[0] if readings else pattern}
    del rule["pattern"]
    return rule | {"all": [{"any": [{"pattern": reading} for reading in readings]}, *rule.get("all", [])]}


def _spellings(pattern: str, language: str) -> list[str]:
    """Return the pattern made whole, and the other ways to write the same code."""
    for languages, part, whole in _COMPLETIONS:
        if not languages or language in languages:
            pattern = re.sub(part, whole, pattern)
    spellings = [pattern]
    for languages, one, other in _VARIANTS:
        if not languages or language in languages:
            spellings += [re.sub(one, other, text) for text in spellings]
    if language in _EITHER_QUOTE and ("'" in pattern) != ('"' in pattern):
        spellings += [text.translate(str.maketrans("'\"", "\"'")) for text in spellings]
    return list(dict.fromkeys(spellings))


def _readings(pattern: str, language: str) -> Iterator[str | dict[str, str]]:
    code = _VARIABLE.sub(lambda variable: "z" * len(variable[0]), pattern)
    shapes = []
    if re.fullmatch(r"\$+[A-Z_0-9]*", pattern):
        yield pattern
        return
    for before, after in contexts(language):
        node = _node_of(code, before, after, language)
        if node is None or (shape := _shape(node)) in shapes:
            continue
        shapes.append(shape)
        text = pattern.removesuffix(";") if language in _SCRIPTS else pattern  # there it may be left out
        yield {"context": before + text + after, "selector": node.kind()}
        if not (_AMBIGUOUS_TEXT.match(pattern) or shapes[0][0].endswith(_AMBIGUOUS_KINDS)):
            return


def _node_of(code: str, before: str, after: str, language: str) -> SgNode | None:
    """Return the innermost node that is the code, if it parses there and a selector of its kind would pick it."""
    root = SgRoot(before + code + after, language).root()
    if any(not re.fullmatch(r"z+[A-Z_0-9]*", error.text()) for error in root.find_all(kind="ERROR")):
        return None
    start, end = len(before), len(before) + len(code)
    node, found = root, None
    while inner := [child for child in node.named_children() if _span(child)[0] <= start and end <= _span(child)[1]]:
        node = inner[0]
        if _span(node)[0] == start and node.text().rstrip() in (code, code + ";"):
            found = node
    if found is None or found.kind() == "ERROR":
        return None
    first = root.find(kind=found.kind())
    return found if first and _span(first) == _span(found) else None


def _shape(node: SgNode) -> tuple[str, list[Any]]:
    return node.kind(), [_shape(child) for child in node.named_children()]


def _span(node: SgNode) -> tuple[int, int]:
    place = node.range()
    return place.start.index, place.end.index
