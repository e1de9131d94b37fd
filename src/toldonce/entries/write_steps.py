"""Reading the arguments of `chain`: which steps are new, and what changes about the others."""

from collections.abc import Mapping
from typing import Any

from toldonce import limits
from toldonce.calls.caller import Caller
from toldonce.calls.ended import require_current
from toldonce.entries.write_rules import require_evidence, require_of_agents
from toldonce.errors import BadInput, Conflict, NotFound
from toldonce.model import wording
from toldonce.model.chain import NewStep
from toldonce.model.entry import RECORDED_KINDS, Entry


def fields_of(step: NewStep) -> dict[str, Any]:
    return {name: value for name, value in vars(step).items() if value is not None and name != "links"}


def saved_chain(caller: Caller, name: str) -> Entry | None:
    entry = _saved(caller, name)
    return entry if entry and entry.kind == "chain" and entry.status in ("active", "candidate") else None


def require_outline(caller: Caller, chain: Entry | None, summary: str | None, steps: int) -> None:
    if not (summary or chain):
        raise BadInput("A new chain needs a summary.")
    if steps > limits.LIST_ITEMS or not (steps or (chain and summary)):
        raise BadInput(f"A chain has 1 to {limits.LIST_ITEMS} steps.")
    if chain and summary and " " not in summary and _saved(caller, summary):
        raise BadInput(
            f'The summary is the name of an entry. To keep that of [{chain.name}], give "" before the steps.'
        )


def saved_step(caller: Caller, chain: Entry | None, given: Mapping[str, Any]) -> tuple[Entry | None, dict[str, Any]]:
    """Return the entry that a step names, with the fields that it changes; or None, with all fields."""
    is_written = "text" in given or "kind" in given
    entry = _saved(caller, given["name"]) if is_written else caller.entry(given["name"])
    if entry is None:
        return None, dict(given)
    changes = {name: value for name, value in given.items() if name != "name" and value != getattr(entry, name)}
    # Another's entry that happens to have this name must not be overwritten.
    if "kind" in changes or ("text" in changes and not (chain and entry.id in chain.step_ids)):
        raise Conflict(f"The name {entry.name} is taken by another {entry.kind}. Choose another name.")
    if changes:
        require_current(caller, entry)
        if wording.is_binding(entry) or entry.kind in RECORDED_KINDS or entry.kind == "gotcha":
            raise BadInput(f"Change [{entry.name}] with revise, and give only its name here.")
        _require_question(entry.kind, changes)
        if entry.verdict and "verdict" in given:
            require_evidence(caller, entry, given["verdict"], given.get("evidence"), "evidence")
            changes["verdict"] = given["verdict"]
    return entry, changes


def new_step(caller: Caller, given: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a new step. It is open and has no due date unless it says so."""
    if missing := [name for name in ("kind", "text") if name not in given]:
        raise BadInput(f"No entry has this name, and a new step needs {' and '.join(missing)}.")
    if given["kind"] == "chain":
        raise BadInput("A new step cannot be a chain. Save that first.")
    _require_question(given["kind"], given)
    require_of_agents(caller, given["kind"], {"verdict": "open", "due": "none"} | given)
    return given


def _require_question(kind: str, given: Mapping[str, Any]) -> None:
    if "answer" in given and kind != "question":
        raise BadInput(f"Only a question has an answer, and this is a {kind}.")


def _saved(caller: Caller, name: str) -> Entry | None:
    try:
        return caller.entry(name)
    except NotFound:
        return None
