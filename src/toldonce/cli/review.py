"""`toldonce review`: on a terminal, one question for each proposal."""

import sys
from typing import Annotated, Any

from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.text.display import printable
from toldonce.upkeep.operations import Review

_Decision = tuple[AnyOperation, dict[str, Any]]  # with the arguments beside the number
_Answers = dict[str, _Decision]
_ACCEPT: _Decision = (Operations.accept_proposal, {})
_REJECT: _Decision = (Operations.reject_proposal, {})
_USUAL: tuple[str, _Answers] = ("[a]ccept, [r]eject", {"accept": _ACCEPT, "reject": _REJECT})
_OF_A_CHECK: tuple[str, _Answers] = (
    "[k]eep the check, have the entry only [t]ell, take the check [o]ff",
    {"keep": _REJECT, "tell": (Operations.accept_proposal, {"only_tell": True}), "off": _ACCEPT},
)


def review(caller: Caller, all: Annotated[bool, "only list, with the decided ones"] = False) -> Review | None:
    """Go through the proposals. Away from a terminal, list them."""
    listed = dispatch.run(caller, Operations.review, {"all": all})
    if all or not (listed.proposals and sys.stdin.isatty() and sys.stdout.isatty()) or "--json" in sys.argv:
        return listed
    for proposal in listed.proposals:
        print(f"\n{printable(proposal.render())}")
        question, answers = _OF_A_CHECK if proposal.kind == "overridden" else _USUAL
        if (answer := _ask(question, answers)) == "quit":
            break
        if answer in answers:
            operation, arguments = answers[answer]
            try:
                print(printable(dispatch.run(caller, operation, {"number": proposal.number, **arguments}).render()))
            except BadInput as error:
                print(printable(str(error)))
    print("\n`toldonce review undo N` takes a decision back.")
    return None


def _ask(question: str, answers: _Answers) -> str:
    while True:
        try:
            answer = input(f"{question}, [s]kip or [q]uit? [s] ").strip().lower() or "s"
        except EOFError:
            return "quit"
        if meant := next((word for word in (*answers, "skip", "quit") if word.startswith(answer)), None):
            return meant
