"""Trying checks, saved or still in a form, on what the person has typed beside them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.errors import BadInput
from toldonce.holds.operations import Tried
from toldonce.model.entry import GLOBAL, Entry
from toldonce.web.request import PageRequest

_ACTIONS = ("run", "file", "say", "call")


class Attempt(NamedTuple):
    tried: Tried | None = None
    problem: str = ""


def attempt(
    request: PageRequest, entry: Entry | None, checks: Callable[[], list[dict[str, Any]]] | None = None
) -> Attempt | None:
    """Return what came of it, if the person pressed Try. `checks` gives those of a form, in place of the entry's."""
    if not (request.is_filled and request["try"]):
        return None
    typed = {name: request[f"try_{name}"].replace("\r\n", "\n") for name in (*_ACTIONS, "text", "input")}
    arguments: dict[str, Any] = {name: text if name == "text" else text.strip() for name, text in typed.items()}
    arguments = {name: text for name, text in arguments.items() if text.strip()}
    project = entry.project if entry else request["into"] or GLOBAL
    try:
        if "text" in arguments and "file" not in arguments:
            raise BadInput("Name the file that gets this text. It need not exist.")
        if "input" in arguments and "call" not in arguments:
            raise BadInput("Name the tool that gets this input.")
        if checks:
            arguments["checks"] = checks()
            if not arguments["checks"]:
                raise BadInput("There is no check to try yet. Add one above.")
        caller = request.caller_in(request.default_project.id if project == GLOBAL else project)
        return Attempt(dispatch.invoke(caller, Operations.try_, arguments | {"name": entry and entry.id}))
    except BadInput as error:
        return Attempt(problem=str(error))
