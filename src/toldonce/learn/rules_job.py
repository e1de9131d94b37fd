"""The job of giving imported rules their cues and checks."""

from collections.abc import Iterator, Sequence
from typing import Any

from toldonce.errors import BadInput
from toldonce.learn import known, prompts, scenery
from toldonce.learn.answers import Taken
from toldonce.learn.arming import EntryDraft, drafted
from toldonce.learn.ledger import JobItem, key_of
from toldonce.learn.proposing import Proposer
from toldonce.model.entry import CUE_FIELDS, Entry
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.redact import redact
from toldonce.text.display import clip, slug

_TEXT_CHARACTERS = 700
_ANSWER_CHARACTERS = 500  # that a rule's entry takes, by which a job's answer stays short enough too


def _key(entry: Entry) -> int:
    return key_of(entry.id, entry.text)


def _imported(runtime: Runtime, project: Project) -> list[Entry]:
    entries = reversed(runtime.store.entries.select([project.id], kinds=known.KINDS))
    return [entry for entry in entries if entry.accepted and "file" in (entry.source or {})]


def items(runtime: Runtime, project: Project) -> Iterator[JobItem]:
    """Yield the imported rules that nobody has given checks or situations. A file's description is only one."""
    for entry in _imported(runtime, project):
        if not (entry.checks or entry.when[1:]):
            size = len(_row(entry))
            yield JobItem(_key(entry), size, entry, room=size + _ANSWER_CHARACTERS)


def _row(entry: Entry) -> str:
    cues = {name: list(map(redact, getattr(entry, name))) for name in CUE_FIELDS if getattr(entry, name)}
    return prompts.line([entry.name, clip(redact(entry.text), _TEXT_CHARACTERS), *([cues] if cues else [])])


def prompt(runtime: Runtime, project: Project, entries: Sequence[Entry], job: str) -> str:
    sections = scenery.overview(runtime.store, project) | {"Rules, with the cues that they have": map(_row, entries)}
    return prompts.assemble(prompts.RULES, sections, job)


class RulesAnswer:
    def __init__(self, runtime: Runtime, project: Project, keys: set[int]) -> None:
        self._store, self._root, self._proposer = runtime.store, project.root, Proposer(runtime.store, project)
        self._rules = {entry.name: entry for entry in _imported(runtime, project) if _key(entry) in keys}

    def verified(self, number: int, given: dict[str, Any]) -> EntryDraft:
        if (name := slug(str(given.get("name", "")))) not in self._rules:
            raise BadInput("It names no rule of this job, or one that has changed since.")
        fields = {key: given[key] for key in (*CUE_FIELDS, "checks") if key in given}
        return drafted(number, fields | {"name": name}, self._root)

    def store(self, draft: EntryDraft) -> Taken:
        taken = self._proposer.refine(self._store.entries.get(self._rules[draft.fields["name"]].id), draft)
        if not taken.proposal:
            reasons = [*(each.render() for each in taken.tried if not each.is_armed), *taken.notes]
            raise BadInput(" ".join(["It adds nothing to the rule.", *reasons]))
        return taken
