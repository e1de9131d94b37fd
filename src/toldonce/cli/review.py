"""`toldonce review`: on a terminal, one question for each proposal."""

import importlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from rich.console import Console
from rich.text import Text

from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.cli.check_options import parse_checks
from toldonce.errors import BadInput, BlockStands
from toldonce.model.entry import FIELDS
from toldonce.text.display import printable
from toldonce.upkeep.operations import Review
from toldonce.upkeep.review.listing import sections
from toldonce.upkeep.review.proposals import Proposal

# Each answer as it is offered, with its key in brackets.
_USUAL = {"accept": "[a]ccept", "reject": "[r]eject"}
_OF_A_LEARNED = {"accept": "[a]ccept", "edit": "[e]dit", "reject": "[r]eject", "all": "accept a[l]l the rest"}
_OF_A_CHECK = {"keep": "[k]eep the check", "tell": "have the entry only [t]ell", "off": "take the check [o]ff"}
_PARTS = {"text": "[t]ext", "cues": "[c]ues", "checks": "chec[k]s", "back": "go [b]ack"}
_DECISIONS: dict[str, tuple[AnyOperation, dict[str, Any]]] = {
    **dict.fromkeys(("accept", "off"), (Operations.accept_proposal, {})),
    **dict.fromkeys(("reject", "keep"), (Operations.reject_proposal, {})),
    "tell": (Operations.accept_proposal, {"only_tell": True}),
}
_FIELDS = {"text": ("text", "why"), "cues": ("when", "paths", "commands"), "checks": ("forbids", "checks")}
_HOW_TO_TYPE = "Enter keeps a value, the up arrow fetches it, and - empties it. Part a list with semicolons."


def review(caller: Caller, all: Annotated[bool, "only list, with the decided ones"] = False) -> Review | None:
    """Go through the proposals: accept, edit or reject each. Away from a terminal, list them."""
    listed: Review = dispatch.run(caller, Operations.review, {"all": all})
    if all or not (listed.proposals and sys.stdin.isatty() and sys.stdout.isatty()) or "--json" in sys.argv:
        return listed
    with suppress(EOFError):
        _Dialogue(caller, listed.proposals).run()
    print("\n`toldonce review undo N` takes a decision back.")
    if listed.from_others:
        print(f"\n{printable(listed.from_others)}")
    return None


class _Dialogue:
    def __init__(self, caller: Caller, proposals: list[Proposal]) -> None:
        self._caller, self._queue = caller, list(proposals)
        self._titles = {group[0].number: title for title, group in sections(proposals) if title}
        self._steps: list[tuple[list[Proposal], Callable[[], Any]]] = []  # the queue before each, and its undoing

    def run(self) -> None:
        while self._queue:
            proposal = self._queue[0]
            if title := self._titles.pop(proposal.number, None):
                _show_bold(title)
            first, _, rest = printable(proposal.render()).partition("\n")
            _show_bold(first)
            print(rest)
            offered = _OF_A_LEARNED if proposal.learned else _OF_A_CHECK if proposal.kind == "overridden" else _USUAL
            undo = {"undo": "[u]ndo the last"} if self._steps else {}
            if (answer := _ask(offered | undo | {"skip": "[s]kip", "quit": "[q]uit"}, "skip")) == "quit":
                return
            try:
                self._do(answer, proposal)
            except BlockStands:
                print(f"That lifts a block. Run `toldonce review accept {proposal.number}`, which asks for its name.")
                del self._queue[0]
            except BadInput as error:
                print(printable(str(error)))

    def _do(self, answer: str, proposal: Proposal) -> None:
        before, number = list(self._queue), proposal.number
        if answer == "skip":
            del self._queue[0]
        elif answer == "undo":
            queue, undo = self._steps.pop()
            undo()
            self._queue = queue
        elif answer == "edit":
            self._edit(proposal)
        elif answer == "all":
            accepted = self._say(Operations.accept_all, only=[each.number for each in before if each.learned]).proposals
            self._queue = [each for each in before if each.number not in {done.number for done in accepted}]
            numbers = [each.number for each in reversed(accepted)]
            self._steps += [(before, partial(self._say, Operations.undo_all, only=numbers))] * bool(numbers)
        else:
            operation, arguments = _DECISIONS[answer]
            self._say(operation, number=number, **arguments)
            self._steps.append((before, partial(self._say, Operations.undo_proposal, number=number)))
            del self._queue[0]

    def _edit(self, proposal: Proposal) -> None:
        arming = {"arm": "[a]rm what was not armed"} if proposal.left_off else {}
        if (part := _ask(arming | _PARTS, "back")) == "back":
            return
        typed: dict[str, Any] = {"arm": True}
        if part != "arm":
            print(_HOW_TO_TYPE)
            typed = {name: _typed(name, getattr(proposal.proposed, name)) for name in _FIELDS[part]}
        if given := {name: value for name, value in typed.items() if value is not None}:
            edited = dispatch.invoke(self._caller, Operations.edit_proposal, {"number": proposal.number, **given})
            self._queue[0] = edited.proposal
            for note in edited.notes:
                print(printable(note))

    def _say(self, operation: AnyOperation, **arguments: Any) -> Any:
        result = dispatch.run(self._caller, operation, arguments)
        print(printable(result.render()))
        return result


def _show_bold(line: str) -> None:
    Console(soft_wrap=True).print(Text(f"\n{line}", style="bold"))


def _ask(offered: dict[str, str], default: str) -> str:
    """Return the answer whose key or word was typed."""
    keys = {shown.partition("[")[2][0]: answer for answer, shown in offered.items()}
    *first, last = offered.values()
    while True:
        typed = input(f"{', '.join(first)} or {last}? [{default[0]}] ").strip().lower() or default
        if meant := keys.get(typed) or next((word for word in offered if typed[1:] and word.startswith(typed)), None):
            return meant


def _typed(name: str, value: Any) -> Any:
    """Ask for a field's new value. Return None if it stays."""
    is_list = isinstance(value, list)
    shown = json.dumps(value, ensure_ascii=False) if name == "checks" else "; ".join(value) if is_list else value or ""
    shown = printable(shown).replace("\n", " ")
    with suppress(ImportError):  # Windows has none, and its console edits a line by itself
        importlib.import_module("readline").add_history(shown)
    label = FIELDS[name].label if name in FIELDS else name.capitalize()
    typed = input(f"{label}: {shown or 'none'}\n> ").strip()
    if typed in ("", shown):
        return None
    if typed == "-":
        return [] if is_list else ""
    if name == "checks":
        return parse_checks(typed)
    return [item.strip() for item in typed.split(";") if item.strip()] if is_list else typed
