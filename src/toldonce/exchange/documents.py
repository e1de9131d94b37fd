"""A Markdown file as its front matter and its body."""

import io
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from toldonce import limits
from toldonce.errors import BadInput, TooLarge
from toldonce.exchange.files import decoded
from toldonce.store.redact import redact, redact_value
from toldonce.text.display import comma_separated, encodable

MOST_FRONT_MATTER_CHARACTERS = 2_000_000
_OPENING = re.compile(
    r"\s*(?:<!--(?:[^-]|-(?!->)){0,2000}+-->\s*){0,5}---[ \t]*\n"
    r"(?=(?:[ \t]*(?:#.*)?\n){0,20}(?:[\"']?[\w-]+[\"']? ?:|[\w-]+(?: [\w-]+){1,2}:.*\n(?:[\w -]+:|[ \t]*-)|---))"
)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
# Tools and people write these unquoted, with colons, hashes and stars that YAML reads as something else.
_FREE_TEXT = re.compile(
    r"^(description|name|title|globs|applyTo|paths):[ \t]+(?![\"'|>\s]|\[ *(?:[\"'\]]|$))(.+(?:\n[ \t]+\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)
_GLOB_LIST = re.compile(r"^(?:globs|applyTo|paths):[ \t]*\n(?:[ \t]*(?:[-#].*)?\n)+", re.MULTILINE | re.IGNORECASE)
_UNQUOTED_ITEM = re.compile(r"^([ \t]*- +)([^\"'\s].*?)(?: +#.*)?$", re.MULTILINE)
_ONE_VALUE = re.compile(r"^( *(?:- +(?:(?:never|must)_\w+: +)?|[\w -]+: +))(\S.*)$", re.MULTILINE)
_SINGLE_QUOTED = r"'(?:[^']|'')*+'"
_DOUBLE_QUOTED = r'"(?:[^"\\]|\\["\\nt])*+"'  # with the escapes that JSON and YAML share
# A glob that YAML takes for an alias, as in `[*.sql, db/]`.
_STARRED = re.compile(rf"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}|([\[,:] *)(\*(?:{{[^{{}}]*}}|[^,\]\s{{}}])*+)")
_QUOTED_LIST = rf"\[{_SINGLE_QUOTED}(?:, {_SINGLE_QUOTED})*+\]"
_PLAIN_LINE = re.compile(rf"(  - |    |)([a-z_]+): (\w[\w.-]*|{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}|{_QUOTED_LIST})")
_MOST_CHARACTERS_MENDED = 20_000
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Document:
    file: str  # as entries remember it
    shown: str  # as messages name it
    header: dict[str, Any]  # keys in lower case; every value is text, or a list or map of it
    body: str
    head: str = ""  # all that comes before the body
    unmasked_header: dict[str, Any] | None = None
    masks: bool = True
    included_by: str = ""  # the rules file that names it as `@path`

    def unmasked(self) -> Self:
        """Return the document as it is written, to tell what redaction changes. Nothing of it may be stored."""
        return replace(self, header=self.unmasked_header or self.header, masks=False)

    @cached_property
    def prose(self) -> str:
        """The body without what copying from a web page or a terminal leaves in it.

        It is redacted here, because a secret in a name or a cue made from it is no longer recognised.
        """
        plain = _COLOUR_CODE.sub("", self.body).replace("\xa0", " ")
        return "\n".join(line.rstrip() for line in (redact(plain) if self.masks else plain).split("\n"))

    def place(self, key: str = "") -> str:
        """Return the file and the line of a key of the front matter, for messages."""
        found = re.search(rf"^[ \t]*{key} ?:", self.head, re.MULTILINE | re.IGNORECASE) if key else None
        return self.at(self.head.count("\n", 0, found.start()) - self.head.count("\n") if found else 0)

    def at(self, body_line: int) -> str:
        """Return the file and a line of the body, counted from 0, for messages."""
        line = self.head.count("\n") + body_line + 1
        return f"{self.shown}, line {line}"

    def text(self, key: str) -> str:
        value = self.header.get(key, "")
        if not isinstance(value, str):
            raise BadInput(f"{self.place(key)}: {key} must be text, not a list. Put it in quotes.")
        return "" if value in ("~", "null") else value.strip()

    def first(self, key: str) -> str:
        """Return a key's text, or the first item where another tool keeps a list."""
        value = self.header.get(key, "")
        value = value[0] if value and isinstance(value, list) else value
        return value.strip() if isinstance(value, str) and value not in ("~", "null") else ""

    def items(self, key: str) -> list[str]:
        value = self.header.get(key, [])
        if isinstance(value, str):
            listed = re.sub(r"^\[(.*)\]$", r"\1", self.text(key))
            value = [item.strip("\"'") for item in comma_separated(listed)]
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise BadInput(f"{self.place(key)}: {key} must be a list of texts. Put an item with a colon in quotes.")
        return [item for item in value if item]

    def flag(self, key: str, default: bool = False) -> bool:
        if (text := self.text(key).lower()) and text not in _FLAGS:
            raise BadInput(f"{self.place(key)}: {key} must be true or false.")
        return _FLAGS.get(text, default)

    def number(self, key: str) -> float | None:
        try:
            return float(text) if (text := self.text(key)) else None
        except ValueError:
            raise BadInput(f"{self.place(key)}: {key} must be a number, written like 0.5 or 7.") from None

    def whole_number(self, key: str) -> int | None:
        if (number := self.number(key)) is not None and not number.is_integer():
            raise BadInput(f"{self.place(key)}: {key} must be a whole number.")
        return None if number is None else int(number)


def parse(data: bytes, file: str, shown: str, *, masks: bool = True) -> Document:
    file, shown = redact(file) if masks else file, encodable(shown)
    text = decoded(data, shown)
    if not (opening := _OPENING.match(text)):
        return Document(file, shown, {}, text)
    first_line = text.count("\n", 0, opening.end())
    if not (closing := _CLOSING.search(text, opening.end())):
        raise BadInput(f"{shown}, line {first_line}: the front matter is never closed. End it with a line of ---.")
    header = _loaded(text[opening.end() : closing.start()], shown, first_line)
    if isinstance(nested := header.get("metadata"), dict):
        header = _lowered(nested) | header
    # An exported page's fields are redacted as they are stored. Here, its ids could be taken for secrets.
    is_ours = "toldonce" in header and not header.keys().isdisjoint(("revision", "export"))
    masked = header if is_ours or not masks else redact_value(header)
    return Document(file, shown, masked, text[closing.end() :], text[: closing.end()], header, masks)


def front_matter(header: dict[str, Any]) -> str:
    from ruamel.yaml import YAML

    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.sort_base_mapping_type_on_output = False, 2**30, False  # type: ignore[assignment]
    yaml.representer.add_representer(str, _represent_text)
    yaml.dump(header, written)
    escaped = written.getvalue().replace("\xa0", r"\_")  # it only occurs within double quotes
    return f"---\n{escaped}---\n"


def _represent_text(representer: Any, text: str) -> Any:
    # Obsidian and older readers take `no` for false, and only double quotes keep every kind of line break.
    is_plain = text.isprintable() and text.lower() not in _FLAGS
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


def _loaded(source: str, shown: str, first_line: int) -> dict[str, Any]:
    if len(source) > MOST_FRONT_MATTER_CHARACTERS:
        raise TooLarge(f"{shown}: the front matter has more than {MOST_FRONT_MATTER_CHARACTERS:,} characters.")
    if re.search(rf"^[\w-]+: *(?:[\[{{] *){{{limits.NESTING}}}", source, re.MULTILINE):
        raise TooLarge(f"{shown}: the front matter is nested too deeply.")
    source = source.replace("\xa0", " ")  # we write a no-break space as an escape
    if (plain := _plainly_written(source)) is not None:
        return plain
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    source = re.sub(r"(?im)^(globs|applyTo|paths|alwaysApply|description):(?=\S)", r"\1: ", source)
    source = _FREE_TEXT.sub(lambda pair: f"{pair[1]}: {_quoted(pair[2])}", source)
    source = _GLOB_LIST.sub(lambda globs: _UNQUOTED_ITEM.sub(lambda item: item[1] + _quoted(item[2]), globs[0]), source)
    try:
        header = _yaml_of(source) or {}
    except RecursionError:
        raise TooLarge(f"{shown}: the front matter is nested too deeply.") from None
    except (YAMLError, ValueError, TypeError, OverflowError) as error:
        mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
        problem = getattr(error, "problem", None) or "it holds something that YAML does not allow"
        line = first_line + 1 + (mark.line if mark else 0)
        raise BadInput(f"{shown}, line {line}: the front matter is not YAML: {str(problem)[:100]}.") from None
    if not isinstance(header, dict):
        raise BadInput(f"{shown}, line {first_line + 1}: the front matter must be lines of `key: value`.")
    return _lowered(header)


def _plainly_written(source: str) -> dict[str, Any] | None:
    """Read the few forms that `publish` writes, or return None. `check` reads hundreds, and YAML is slow."""
    header: dict[str, Any] = {}
    target = header
    for line in source.split("\n")[:-1]:
        if line == "checks:" and "checks" not in header:
            header["checks"], target = [], header
            continue
        if not (found := _PLAIN_LINE.fullmatch(line)) or not line.isprintable():
            return None
        indent, key, value = found.groups()
        if indent == "  - " and list(header)[-1:] == ["checks"] and isinstance(header["checks"], list):
            header["checks"].append(target := {})
        elif not indent:
            target = header
        elif indent == "  - " or target is header:
            return None
        if key in target or (key == "checks" and not indent):
            return None
        texts = [text[1:-1].replace("''", "'") for text in re.findall(_SINGLE_QUOTED, value)]
        texts = [json.loads(value)] if value[0] == '"' else texts
        target[key] = texts if value[0] == "[" else texts[0] if texts else value
    return None if header.get("checks") == [] else header


def _yaml_of(source: str) -> Any:
    """Read YAML. Where that fails, a value that is no YAML, such as `{{date}}` or `Re: plans`, is taken as text."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="base", pure=True).load(source)
    except (YAMLError, TypeError):
        if len(source) > _MOST_CHARACTERS_MENDED:
            raise
    spaced = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), source)
    return YAML(typ="base", pure=True).load(_ONE_VALUE.sub(_mended, spaced))


def _mended(line: re.Match[str]) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    value = line[2].rstrip()
    is_open = value.count("[") + value.count("{") > value.count("]") + value.count("}")
    if is_open or (value[0] in "\"'" and value.count(value[0]) % 2):  # it goes on, or it is cut off
        return line[0]
    with_globs = _STARRED.sub(lambda found: found[1] + _quoted(found[2]) if found[2] else found[0], line[0])
    for attempt in (line[0], with_globs):
        with suppress(YAMLError, TypeError):
            YAML(typ="base", pure=True).load(attempt)
            return attempt
    return line[1] + _quoted(value)


def _quoted(text: str) -> str:
    return "'" + text.strip().replace("'", "''") + "'"


def _lowered(header: dict[Any, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in header.items() if isinstance(key, str)}
