"""Adding our server's table to a TOML config, and taking it out.

tomlkit is imported only for a change: it is slow to load, and `toldonce status` only reads.
"""

import re
import tomllib
from typing import Any

from toldonce.clients.config.install_state import ConfigState, UnexpectedShape, updated_server
from toldonce.clients.description import SERVER, Config, Server


def parsed(text: str, config: Config) -> dict[str, Any]:
    return tomllib.loads(text)


def with_ours(text: str, config: Config, record: ConfigState) -> str:
    import tomlkit

    table, wanted = _server(config)
    servers = tomllib.loads(text).get(table, {})
    if not isinstance(servers, dict):
        raise UnexpectedShape(f"{table} should be a table")
    entry = updated_server(servers.get(SERVER), wanted)
    if entry == servers.get(SERVER):
        return text
    values = {key: _inline(value) if isinstance(value, dict) else value for key, value in entry.items()}
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = f"[{table}.{SERVER}]\n{tomlkit.dumps(values)}".replace("\n", newline)
    appended = text + (newline if text else "") + lines
    if _parsed_or_none(appended) is not None:
        return appended
    # It is there already, or the servers are one inline table, which no later header can extend.
    document: Any = tomlkit.parse(text)
    if isinstance(present := servers.get(SERVER), dict):
        for key in present.keys() - entry.keys():
            del document[table][SERVER][key]
        document[table][SERVER].update({key: values[key] for key in entry if entry[key] != present.get(key)})
    else:
        document[table][SERVER] = _inline(entry)
    return _checked(tomlkit.dumps(document), text, table)


def without_ours(text: str, config: Config, record: ConfigState) -> str:
    table, _ = _server(config)
    servers = tomllib.loads(text).get(table)
    if not isinstance(servers, dict) or SERVER not in servers:
        return text
    cut = _without_tables(text, table)
    left = _parsed_or_none(cut)
    if left is not None and SERVER not in left.get(table, {}) and _others(cut, table) == _others(text, table):
        return cut
    import tomlkit

    document: Any = tomlkit.parse(text)
    del document[table][SERVER]
    return _checked(tomlkit.dumps(document), text, table)


def _without_tables(text: str, table: str) -> str:
    """Cut our tables out line by line: a TOML library would take the comments that follow a table along with it."""
    header = rf"""^[ \t]*\[ *{table} *\. *["']?{SERVER}["']? *[.\]].*\n?"""
    while found := re.search(header + r"((?:(?![ \t]*\[).+\n?|\n)*)", text, re.MULTILINE):
        lines = found[1].splitlines(keepends=True)
        is_comment = [line.lstrip().startswith("#") for line in lines]
        values = [index for index, line in enumerate(lines) if line.strip() and not is_comment[index]]
        last = values[-1] if values else -1
        after = "".join(line for index, line in enumerate(lines) if is_comment[index] or index > last)
        before, after = text[: found.start()], after + text[found.end() :]
        # The line break that `with_ours` put in front.
        shorter = re.sub(r"\r?\n\Z", "", before)
        text = (shorter if shorter.endswith("\n") or not after else before) + after
    return text


def _server(config: Config) -> Server:
    (server,) = (part for part in config.parts if isinstance(part, Server))
    return server


def _inline(values: dict[str, Any]) -> Any:
    import tomlkit

    table = tomlkit.inline_table()
    table.update(values)
    return table


def _parsed_or_none(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _others(text: str, table: str) -> dict[str, Any]:
    document = tomllib.loads(text)
    document.setdefault(table, {}).pop(SERVER, None)
    return document


def _checked(changed: str, text: str, table: str) -> str:
    if _others(changed, table) != _others(text, table):
        raise UnexpectedShape(f"{table} is laid out in a way that cannot be edited safely")
    return changed
