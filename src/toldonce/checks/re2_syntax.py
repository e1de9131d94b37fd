"""RE2's spelling of a regex, turned into that of Rust's engine.

Rust refuses a bare `{`, `\\Q..\\E` and octal escapes. It reads more into `\\<`, and into `[`, `&&` and `--` in a class.
"""

import re

MOST_REPEATS = 1000

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP]\w|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|0[0-7]{0,2}|[1-3][0-7]{2}|.|\Z)"
_MEMBER = rf"\[:\^?[a-z]+:\]|{_ESCAPE}|[^\]]"
_TOKEN = (
    rf"(?s)\\Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<escape>{_ESCAPE})|\[(?P<negated>\^?+)(?P<members>\]?+(?:{_MEMBER})*+)\]"
    r"|\{(?P<count>[0-9]+(?:,[0-9]*)?|,[0-9]+)\}|(?P<around>\(\?<?[=!])|(?P<named>\(\?P?<\w+>)|\(\?P=|[{}]"
)
_ASCII = {"d": "[0-9]", "w": "[0-9A-Za-z_]", "s": r"[\t\n\f\r\x20]", "b": r"(?-u:\b)", "B": r"(?-u:\B)"}
_ASCII |= {name.upper(): "[^" + _ASCII[name][1:] for name in "dws"}
_BACKREFERENCE = "RE2's syntax has no backreferences. Spell out each case, as in \"a\"|'a'"


def in_rust_syntax(pattern: str) -> str:
    """Raise `ValueError`, with what to write instead, for what no linear-time engine can do."""
    pattern = pattern.encode(errors="replace").decode()
    # As in RE2, \w and \b know ASCII alone, which compiles far sooner. Beside other letters that would never match.
    classes = {} if any(letter.isalpha() and not letter.isascii() for letter in pattern) else _ASCII
    return re.sub(_TOKEN, lambda token: _translated(token, classes), pattern)


def _translated(token: re.Match[str], classes: dict[str, str]) -> str:
    if token["quoted"] is not None:
        return "".join(map(_literal, token["quoted"]))
    if token["escape"]:
        return _escape(token["escape"], classes)
    if token["members"] is not None:
        return f"[{token['negated']}{_members(token['members'], classes)}]"
    if count := token["count"]:
        if any(int(number[:9]) > MOST_REPEATS for number in count.split(",") if number):
            raise ValueError(f"a count may be {MOST_REPEATS} at most. Write + or * in its place")
        return f"{{0{count}}}" if count[0] == "," else token[0]
    if around := token["around"]:
        instead = "must not be there in `unless`" if "!" in around else "must also be there in `matching`"
        raise ValueError(f"RE2's syntax has no lookahead or lookbehind, such as {around}...). Put what {instead}")
    if token[0] == "(?P=":
        raise ValueError(_BACKREFERENCE)
    return "(?:" if token["named"] else "\\" + token[0]


def _escape(escape: str, classes: dict[str, str]) -> str:
    name = escape[1:]
    if not name:
        raise ValueError("it ends in a backslash. To match one, write two")
    if name[0] == "0" or (name[0] in "123" and len(name) == 3):
        return _literal(chr(int(name, 8)))
    if name in "123456789k":
        raise ValueError(_BACKREFERENCE)
    if name[:3] in ("p{^", "P{^"):
        return f"\\{name[0].swapcase()}{{{name[3:]}"
    if not (name[0].isascii() and name[0].isalpha()):
        return _literal(name)
    return classes.get(name) or {"Z": r"\z", "C": "(?s:.)"}.get(name, escape)


def _members(members: str, classes: dict[str, str]) -> str:
    parts = re.findall(rf"(?s){_MEMBER}|\]", members)
    translated = []
    while parts:
        first = parts.pop(0)
        translated.append(_member(first, classes))
        if len(parts) > 1 and parts[0] == "-" and not _is_class(first) and not _is_class(parts[1]):
            translated.append("-" + _member(parts[1], classes))
            del parts[:2]
    return "".join(translated)


def _member(member: str, classes: dict[str, str]) -> str:
    if member in (r"\b", r"\B", r"\C"):
        raise ValueError(f"{member} means nothing between [ and ]. Write (?:{member}|[...])")
    return _escape(member, classes) if member[0] == "\\" else member if len(member) > 1 else _literal(member)


def _is_class(member: str) -> bool:
    return member[:2] == "[:" or (member[0] == "\\" and member[1:2] in tuple("dDsSwWpP"))


def _literal(character: str) -> str:
    return character if character.isalnum() else f"\\x{{{ord(character):x}}}"
