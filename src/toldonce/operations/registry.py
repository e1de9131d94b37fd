"""Finding and running operations by name."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import apsw

import toldonce.operations
from toldonce.errors import BadInput, NotFound, Unavailable
from toldonce.model.text import clip
from toldonce.operations.declare import DECLARED, Caller, Operation, Reach, Result
from toldonce.store.database import DAMAGE

PUBLIC: tuple[Reach, ...] = ("tool", "http", "local")
REMOTE: tuple[Reach, ...] = ("tool", "http")
_MOST_USED = ("recalling", "writing", "reading")


def find(name: str, reach: tuple[Reach, ...] = PUBLIC) -> Operation:
    name = name.replace("-", "_")
    modules = _modules()
    while name not in DECLARED and (module := next(modules, None)):
        import_module(module)
    if name in DECLARED and DECLARED[name].reach in reach:
        return DECLARED[name]
    known = ", ".join(each.name for each in every(reach))
    raise NotFound(f"There is no operation {clip(name, 60)!r} here. There are: {known}.")


def every(reach: tuple[Reach, ...] = PUBLIC) -> list[Operation]:
    for module in _modules():
        import_module(module)
    return sorted((each for each in DECLARED.values() if each.reach in reach), key=lambda each: each.name)


def invoke(caller: Caller, operation: Operation, arguments: object) -> Result:
    """Run with arguments from outside. Any operation takes `project`: a name or a folder."""
    from toldonce.operations.arguments import validated

    if not isinstance(arguments, Mapping):
        raise BadInput(f"{operation.name}: the arguments must be a JSON object.")
    arguments = dict(arguments)
    if all(parameter.name != "project" for parameter in operation.parameters) and (
        project := arguments.pop("project", None)
    ):
        caller.point_at(str(project))
    return run(caller, operation, validated(operation, arguments))


def run(caller: Caller, operation: Operation, arguments: Mapping[str, Any]) -> Result:
    """Run with arguments that already have the right types."""
    try:
        return operation.function(caller, **arguments)
    except (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.BusyError, *DAMAGE) as error:
        raise Unavailable(f"The store in {caller.runtime.home.root} failed: {error}. Run `toldonce doctor`.") from error


def _modules() -> Iterator[str]:
    yield from (f"toldonce.operations.{name}" for name in _MOST_USED)
    from pkgutil import iter_modules

    yield from (module.name for module in iter_modules(toldonce.operations.__path__, "toldonce.operations."))
