"""The job of telling which close entries say the same, and which contradict each other."""

from collections.abc import Iterator, Sequence
from typing import Any

from toldonce.errors import BadInput
from toldonce.learn import prompts
from toldonce.learn.answers import Taken
from toldonce.learn.arming import EntryDraft
from toldonce.learn.ledger import JobItem, key_of
from toldonce.model.entry import Entry, is_learned
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.redact import redact
from toldonce.text.display import clip, slug
from toldonce.upkeep.review import comparing
from toldonce.upkeep.review.proposals import Proposals
from toldonce.upkeep.review.statements import TEXT_CHARACTERS, Statement, have_different_values


def _key(*pair: Entry) -> int:
    return key_of(*sorted((entry.id, entry.text) for entry in pair))


def items(runtime: Runtime, project: Project) -> Iterator[JobItem]:
    """Yield the close pairs, but for long texts, and for a learned entry and one that its writer was told of."""
    for older, newer in comparing.close_pairs(runtime, project.id):
        if max(len(older.text), len(newer.text)) <= TEXT_CHARACTERS and not is_learned(newer):
            size = len(_row(older)) + len(_row(newer))
            yield JobItem(_key(older, newer), size, (older, newer), room=size)


def _row(entry: Entry) -> str:
    paths = [{"paths": list(map(redact, entry.paths))}] if entry.paths else []
    return prompts.line([entry.name, clip(redact(entry.text), TEXT_CHARACTERS), *paths])


def prompt(runtime: Runtime, project: Project, pairs: Sequence[tuple[Entry, Entry]], job: str) -> str:
    entries = dict.fromkeys(_row(entry) for pair in pairs for entry in pair)
    named = (prompts.line([entry.name for entry in pair]) for pair in pairs)
    return prompts.assemble(prompts.PAIRS, {"Entries": entries, "Pairs": named}, job)


class PairsAnswer:
    def __init__(self, runtime: Runtime, project: Project, keys: set[int]) -> None:
        self._store, self._project, self._keys = runtime.store, project, keys

    def verified(self, number: int, given: dict[str, Any]) -> EntryDraft:
        fields = {key: str(given.get(key, "")) for key in ("name", "other", "relation", "reason")}
        if (relation := fields["relation"].strip().lower()) not in ("same", "conflict"):
            raise BadInput('Its relation is neither "same" nor "conflict".')
        return EntryDraft(number=number, fields=fields | {"relation": relation})

    def store(self, draft: EntryDraft) -> Taken:
        given, store = draft.fields, self._store
        one, other = (store.entries.named(self._project.id, slug(given[key])) for key in ("name", "other"))
        if not (one and other and one.status == other.status == "active" and _key(one, other) in self._keys):
            raise BadInput("It names no pair of this job, or one that has changed since.")
        if given["relation"] == "same" and have_different_values(Statement(one.text), Statement(other.text)):
            raise BadInput(f"It gives another value than [{other.name}], so the two are not merged.")
        evidence = f"A model says: {clip(given['reason'], 200) or given['relation']}"
        suggestion, proposals = comparing.suggestion(store, one, other, given["relation"], evidence), Proposals(store)
        if not suggestion:
            raise BadInput(f"It differs from [{other.name}] in kind, in its files, or in how it is enforced.")
        if not (numbers := proposals.add([suggestion])):
            raise BadInput("That is in Review already, or you rejected it there.")
        summary = proposals.get(numbers[0])[0].summary
        name = suggestion.entry.name
        return Taken(name=name, text=summary, is_new=False, status="waiting", proposal=numbers[0], notes=[evidence])
