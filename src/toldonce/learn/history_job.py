"""The job of reading a user's messages for what lasts."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput
from toldonce.history.turns import Turns
from toldonce.learn import known, prompts, scenery
from toldonce.learn.arming import EntryDraft, drafted
from toldonce.learn.messages import UserMessage, Witness
from toldonce.model.project import Project
from toldonce.store.store import Store


def size_of(message: UserMessage) -> int:
    """Return about how many characters it takes in a prompt, with what the agent had done."""
    return len(message.shown) + scenery.LEAD_CHARACTERS * 2 // 3


def sections(store: Store, project: Project, messages: Sequence[UserMessage]) -> dict[str, list[str]]:
    material = list(_lines(store, messages))
    return {
        "What the agent usually runs and edits here": [prompts.line(scenery.overview(store, project))],
        "Known entries": list(map(prompts.line, known.listed(store, project, "\n".join(material)))),
        "Messages": material,
    }


def _lines(store: Store, messages: Sequence[UserMessage]) -> Iterator[str]:
    for number, group in groupby(messages, key=lambda message: message.typed.conversation_number):
        session, leads = list(group), scenery.leads(Turns(store.db).by_time(number))
        yield f"Session of {session[0].typed.turn.at[:10]}"
        for message in session:
            if lead := leads.get((message.typed.turn.at, message.typed.turn.index)):
                yield f"A {prompts.line(lead)}"
            yield f"U {prompts.line(message.shown)}"


def verified(number: int, given: dict[str, Any], witness: Witness, root: str | None) -> EntryDraft:
    """Return the entry as a draft, or raise `BadInput` unless all its quotes are the user's own words."""
    fields = dict(given)
    quotes, replaces = fields.pop("quotes", []), fields.pop("replaces", None)
    quotes = quotes if isinstance(quotes, list) else [quotes]
    if not quotes or not all(isinstance(quote, str) for quote in quotes):
        raise BadInput("It needs `quotes`: a list of the user's own words.")
    if len(quotes) > limits.LIST_ITEMS:
        raise BadInput(f"It has {len(quotes):,} quotes, and the limit is {limits.LIST_ITEMS}.")
    found = [saying for quote in quotes for saying in witness.find(quote)]
    draft = drafted(number, fields, root)
    draft.quotes = sorted({quote.turn: quote for quote in reversed(found)}.values(), key=lambda quote: quote.at)
    draft.replaces = str(replaces) if replaces else None
    return draft
