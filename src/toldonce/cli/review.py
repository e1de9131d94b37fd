"""`toldonce review`: on a terminal, one question for each proposal."""

import sys
from typing import Annotated

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.text.display import printable
from toldonce.upkeep import operations as reviewing

_ANSWERS = {"a": reviewing.accept_proposal, "r": reviewing.reject_proposal}


def review(caller: Caller, all: Annotated[bool, "only list, with the decided ones"] = False) -> reviewing.Review | None:
    """Go through the proposals that sleep has made. Away from a terminal, list them."""
    listed = reviewing.review(caller, all)
    if all or not (listed.proposals and sys.stdin.isatty() and sys.stdout.isatty()) or "--json" in sys.argv:
        return listed
    for proposal in listed.proposals:
        print(f"\n{printable(proposal.render())}")
        if (answer := _ask()) == "q":
            break
        if answer in _ANSWERS:
            try:
                print(printable(_ANSWERS[answer](caller, proposal.number).render()))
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
