"""`config.toml`. A feature declares its section as a dataclass of defaults, beside the code that uses it."""

import os
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

from toldonce.errors import BadInput

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# What kind of process this is. "cli": a command or a program, for which a fault in the file is an error. "daemon": one
# that stays, and may keep threads and caches. "fallback": a hook with no daemon, which must not wait, load the
# embedding model or import numpy.
Mode = Literal["cli", "daemon", "fallback"]
_RETIRED = {"hand_back"}  # keys at the top of a file that an earlier version read
Section = TypeVar("Section", bound="DataclassInstance")


@dataclass(frozen=True)
class General:
    """The keys at the top of the file."""

    hold: Literal["once", "never"] = "once"  # "never" turns a hold into plain context
    pinned_cap: int = 15  # pinned entries in a project, global ones included
    port: int = 7411  # of MCP, /memory and the web UI; if it is taken, a free one is used


class Settings:
    """Follows edits of the file. Unless `strict`, a fault in it yields the defaults: hooks must carry on."""

    def __init__(self, path: Path, *, strict: bool = True) -> None:
        self.path = path
        self.strict = strict
        self._cache: dict[str, tuple[tuple[int, int] | None, Any]] = {}
        self._shapes: dict[str, Any] = {"": General}  # of the sections that were read
        self._faults: dict[str, str] = {}  # those that were passed over, by section
        self._tables: set[str] = set()  # in the file, when it was last read

    @property
    def general(self) -> General:
        return self.section("", General)

    def section(self, name: str, shape: type[Section]) -> Section:
        """Return the table `[name]`. A field is a str, int, float, bool, Literal or list[str], perhaps optional."""
        try:
            status = os.stat(self.path)
            file_state = (status.st_mtime_ns, status.st_size)
        except OSError:
            file_state = None
        if name not in self._cache or self._cache[name][0] != file_state:
            self._shapes[name] = shape
            try:
                self._cache[name] = (file_state, self._read(name, shape) if file_state else shape())
                self._faults.pop(name, None)
            except BadInput as error:
                if self.strict:
                    raise
                self._faults[name] = str(error)
                self._cache[name] = (file_state, shape())
        section: Section = self._cache[name][1]
        return section

    def fault(self) -> str | None:
        """Return a fault that is being passed over, at the top of the file or in a section that was read."""
        if self.strict:
            return None
        for name, shape in self._shapes.copy().items():
            self.section(name, shape)
        return next(iter(self._faults.copy().values()), None)

    def unread_tables(self) -> set[str]:
        """Return the file's tables that nothing has asked for, and whose faults are therefore unknown."""
        _ = self.general
        return self._tables.difference(self._shapes.copy())

    def _read(self, name: str, shape: type[Section]) -> Section:
        import tomllib

        try:
            document = tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise BadInput(f"{self.path} cannot be read: {error}") from None
        tables = {key.lower(): value for key, value in document.items() if isinstance(value, dict)}
        self._tables = set(tables)
        table = tables.get(name, {}) if name else {k: v for k, v in document.items() if not isinstance(v, dict)}
        types = {field.name: field.type for field in fields(shape)}
        values = {}
        for key, value in table.items():
            where = f"{self.path}: {name + '.' if name else ''}{key}"
            if not name and key.lower() in _RETIRED:
                continue
            if key.lower() not in types:
                raise BadInput(f"{where} is no setting. Known here: {', '.join(types)}.")
            values[key.lower()] = _converted(value, types[key.lower()])
            if values[key.lower()] is MISSING:
                raise BadInput(f"{where} cannot be {value!r}. It takes {_described(types[key.lower()])}.")
        return shape(**values)


def _converted(value: object, wanted: Any) -> object:
    if get_origin(wanted) is Literal:
        return str(value).lower() if str(value).lower() in get_args(wanted) else MISSING
    if get_origin(wanted) is list:
        return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else MISSING
    if get_args(wanted):
        return _converted(value, get_args(wanted)[0])
    return value if type(value) is wanted or (wanted is float and type(value) is int) else MISSING


def _described(wanted: Any) -> str:
    if get_origin(wanted) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(wanted))
    if get_origin(wanted) is list:
        return "a list of strings"
    if get_args(wanted):
        return _described(get_args(wanted)[0])
    return {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}[wanted]
