"""The job of reading a user's messages for what lasts."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from toldonce import limits
from toldonce.errors import BadInput, Conflict
from toldonce.history.turns import Turns
from toldonce.learn import known, prompts, scenery
from toldonce.learn.answers import Taken
from toldonce.learn.arming import EntryDraft, drafted
from toldonce.learn.ledger import JobItem
from toldonce.learn.messages import UserMessage, Witness, is_too_short, messages_of
from toldonce.learn.proposing import Proposer
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.store.store import Store

_LEAD_CHARACTERS = 85  # before a message, on average
_PINS_LEFT_TO_THE_USER = 3
_PINS_OF_A_JOB = 8  # later jobs need some too


def items_by_client(runtime: Runtime, project: Project, read: set[int]) -> dict[str, list[JobItem]]:
    found: dict[str, list[JobItem]] = {}
    for message in messages_of(runtime.store, project):
        if message.key not in read and message.is_worth_reading:
            size = len(message.shown) + _LEAD_CHARACTERS
            found.setdefault(message.typed.conversation.client, []).append(JobItem(message.key, size, message, size))
    return found


def prompt(runtime: Runtime, project: Project, messages: Sequence[UserMessage], job: str) -> str:
    store = runtime.store
    material = list(_lines(store, messages))
    entries = map(prompts.line, known.listed(store, project, "\n".join(material)))
    sections = scenery.overview(store, project) | {"Known entries": entries, "Messages": material}
    return prompts.assemble(prompts.HISTORY.replace("PINS", str(_pins_left(runtime, project))), sections, job)


def _lines(store: Store, messages: Sequence[UserMessage]) -> Iterator[str]:
    for number, group in groupby(messages, key=lambda message: message.typed.conversation_number):
        session, leads = list(group), scenery.leads(Turns(store.db).by_time(number))
        yield f"Session of {session[0].typed.turn.at[:10]}"
        for message in session:
            if lead := leads.get((message.typed.turn.at, message.typed.turn.index)):
                yield f"A {prompts.line(lead)}"
            yield f"U {prompts.line(message.shown)}"


def _pins_left(runtime: Runtime, project: Project) -> int:
    entries, projects = runtime.store.entries, visible_from(project)
    waiting = sum(entry.pinned for entry in entries.select(projects, statuses=["candidate"]))
    room = runtime.settings.general.pinned_cap - _PINS_LEFT_TO_THE_USER
    return max(0, min(room - len(entries.pinned(projects)) - waiting, _PINS_OF_A_JOB))


class HistoryAnswer:
    def __init__(self, runtime: Runtime, project: Project, keys: set[int]) -> None:
        every = messages_of(runtime.store, project)
        own = [message for message in every if message.key in keys]
        if {message.key for message in own} != keys:
            # The model has read words that are gone, and may have put them in any entry.
            raise Conflict(
                "Nothing was saved: the job is stale, as some of its messages have since been purged or moved. "
                "`toldonce learn --print` gives the next one."
            )
        self._witness, self._root = Witness(runtime.store, own, every), project.root
        self._proposer = Proposer(runtime.store, project)

    def verified(self, number: int, given: dict[str, Any]) -> EntryDraft:
        """Return the entry as a draft, or raise `BadInput` unless all its quotes are the user's own words."""
        fields = dict(given)
        quotes, replaces = fields.pop("quotes", []), fields.pop("replaces", None)
        quotes = quotes if isinstance(quotes, list) else [quotes]
        if not quotes or not all(isinstance(quote, str) for quote in quotes):
            raise BadInput("It needs `quotes`: a list of the user's own words.")
        if len(quotes) > limits.LIST_ITEMS:
            raise BadInput(f"It has {len(quotes):,} quotes, and the limit is {limits.LIST_ITEMS}.")
        quotes = [quote for quote in quotes if not is_too_short(quote)] or quotes
        text = str(fields.get("text") or self._proposer.text_of(str(fields.get("name", ""))))
        found = [saying for quote in quotes for saying in self._witness.find(quote, text)]
        draft = drafted(number, fields, self._root)
        draft.quotes = sorted({quote.turn: quote for quote in reversed(found)}.values(), key=lambda quote: quote.at)
        draft.replaces = str(replaces) if replaces else None
        return draft

    def store(self, draft: EntryDraft) -> Taken:
        return self._proposer.propose(draft)
