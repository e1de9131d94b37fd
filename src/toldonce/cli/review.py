"""`toldonce review`: on a terminal, one question for each proposal."""

import sys
from typing import Annotated

from toldonce.api import dispatch
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.text.display import printable
from toldonce.upkeep.operations import Review

_ANSWERS = {"a": Operations.accept_proposal, "r": Operations.reject_proposal}


def review(caller: Caller, all: Annotated[bool, "only list, with the decided ones"] = False) -> Review | None:
    """Go through the proposals that sleep has made. Away from a terminal, list them."""
    listed = dispatch.run(caller, Operations.review, {"all": all})
    if all or not (listed.proposals and sys.stdin.isatty() and sys.stdout.isatty()) or "--json" in sys.argv:
        return listed
    for proposal in listed.proposals:
        print(f"\n{printable(proposal.render())}")
        if (answer := _ask()) == "q":
            break
        if answer in _ANSWERS:
            try:
                print(printable(dispatch.run(caller, _ANSWERS[answer], {"number": proposal.number}).render()))
            except BadInput as error:
                print(printable(str(error)))
    print("\n`toldonce review undo N` takes a decision back.")
    return None


def _ask() -> str:
    while True:
        try:
            answer = input("[a]ccept, [r]eject, [s]kip or [q]uit? [s] ").strip().lower() or "s"
        except EOFError:
            return "q"
        if any(word.startswith(answer) for word in ("accept", "reject", "skip", "quit")):
            return answer[0]
