"""Users' regexes: RE2's syntax, on the linear-time engine that pydantic-core holds (Rust's), so that none can hang."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import compress
from typing import Any

from toldonce.checks.re2_syntax import in_rust_syntax
from toldonce.errors import BadInput


def search(pattern: str, text: str) -> bool:
    """Return whether the pattern is found anywhere in the text. Raise `BadInput` with the reason for a bad pattern."""
    return _compiled(pattern, "")(_plain(text, keeps_cr="\\r" in pattern))


def matching_lines(pattern: str, lines: Sequence[str]) -> list[str]:
    is_found = _for_lines(pattern)
    plain, whole = _prepared(tuple(lines), "\\r" in pattern)
    # Most patterns are in no line, which one search of them all shows.
    if not _sees_the_ends_of_the_text(pattern) and not is_found(whole):
        return []
    return list(compress(lines, map(is_found, plain)))


def finder(lines: Sequence[str]) -> Callable[[str], bool]:
    """Return a quick test of many patterns on the same lines. It is false only for one that is in none of them."""
    whole = _prepared(tuple(lines), False)[1]
    return lambda pattern: "\\r" in pattern or _sees_the_ends_of_the_text(pattern) or _for_lines(pattern)(whole)


def _for_lines(pattern: str) -> Callable[[str], bool]:
    # Without an anchor the flag means nothing, and `search` may have compiled the pattern already.
    return _compiled(pattern, "(?m)" if "^" in pattern or "$" in pattern else "")


@lru_cache(maxsize=2)  # an edit's lines meet one pattern after another
def _prepared(lines: tuple[str, ...], keeps_cr: bool) -> tuple[list[str], str]:
    plain = [_plain(line if keeps_cr else line.removesuffix("\r"), keeps_cr) for line in lines]
    return plain, "\n".join(plain)


def _plain(text: str, keeps_cr: bool) -> str:
    """Return it without lone surrogates, in which the engine finds nothing, and without CRLF, unless that is sought."""
    if "\r" in text and not keeps_cr:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else text.encode(errors="replace").decode()


@lru_cache(maxsize=4096)
def _sees_the_ends_of_the_text(pattern: str) -> bool:
    return bool(re.search(r"\\[AzZ]|\(\?\w*-\w*m", pattern))


@lru_cache(maxsize=4096)
def _compiled(pattern: str, flags: str) -> Callable[[str], bool]:
    engine = _engine()
    try:
        schema = {"type": "str", "pattern": flags + in_rust_syntax(pattern), "regex_engine": "rust-regex"}
        is_found: Callable[[str], bool] = engine.SchemaValidator(schema).isinstance_python
    except (ValueError, engine.SchemaError) as error:
        reason = str(error).splitlines()[-1].split("rror: ", 1)[-1].rstrip(".")
        if "size limit" in reason:
            reason = "it repeats too much. Write + or * in place of a large count"
        elif "unclosed" in reason or "unopened" in reason or "missing expression" in reason:
            reason += ". To match one of ( ) [ * + ? itself, put a backslash before it"
        raise BadInput(f"The regex `{_plain(pattern[:80], False)}` cannot be used: {reason}.") from None
    return is_found


@cache
def _engine() -> Any:
    """Return the extension module alone. Its package takes twenty times as long to import, which a hook would pay."""
    from importlib.machinery import PathFinder
    from importlib.util import find_spec, module_from_spec

    name = "pydantic_core._pydantic_core"
    if "pydantic_core" in sys.modules:
        return __import__("pydantic_core")
    package = find_spec("pydantic_core")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
