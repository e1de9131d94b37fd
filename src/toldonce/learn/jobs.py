"""What waits for a model, the next job, and applying an answer. Whoever drives a model needs only this module."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound, Refused
from toldonce.learn import history_job, pairs_job, rules_job
from toldonce.learn.answers import Applied, LeftOut, Taken, Unreadable, read_answer
from toldonce.learn.arming import EntryDraft, try_checks
from toldonce.learn.ledger import JobItem, JobKind, JobLedger
from toldonce.learn.schemas import Schema, answer_schema, strict
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.display import clip
from toldonce.upkeep.review import deciding
from toldonce.upkeep.review.proposals import Proposals

JOB_CHARACTERS = 48_000  # of material, which with the rest makes about 15,000 tokens


class _Answering(Protocol):
    """Takes the entries of one answer. Each method raises `BadInput` with the reason to leave one out."""

    def verified(self, number: int, given: dict[str, Any]) -> EntryDraft: ...
    def store(self, draft: EntryDraft) -> Taken: ...


class _Kind(NamedTuple):
    prompt: Callable[[Runtime, Project, list[Any], str], str]
    answering: Callable[[Runtime, Project, set[int]], _Answering]
    characters: int  # that a job takes beside its material, on average


_KINDS: dict[JobKind, _Kind] = {
    "history": _Kind(history_job.prompt, history_job.HistoryAnswer, 9000),
    "rules": _Kind(rules_job.prompt, rules_job.RulesAnswer, 5000),
    "pairs": _Kind(pairs_job.prompt, pairs_job.PairsAnswer, 1500),
}
_OF_ENTRIES: dict[JobKind, Callable[[Runtime, Project], Iterator[JobItem]]] = {
    "rules": rules_job.items,
    "pairs": pairs_job.items,
}


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """The jobs of one kind that wait in one project, and for history those of one client."""

    kind: JobKind
    project: Project
    client: str | None  # that made the transcripts, or `chat`; None for jobs that hold only entries
    batches: list[list[JobItem]] = field(repr=False)

    @property
    def jobs(self) -> int:
        return len(self.batches)

    @property
    def items(self) -> int:
        """How many messages, rules or pairs."""
        return sum(map(len, self.batches))

    @cached_property
    def keys(self) -> set[int]:
        return {item.key for batch in self.batches for item in batch}

    def only(self, keys: set[int]) -> "Waiting":
        return replace(self, batches=_batches([item for batch in self.batches for item in batch if item.key in keys]))

    @property
    def characters(self) -> int:
        """About how many the prompts take. A token is about four."""
        return (
            sum(item.characters for batch in self.batches for item in batch) + self.jobs * _KINDS[self.kind].characters
        )


@dataclass(frozen=True, kw_only=True)
class ModelJob:
    id: str
    kind: JobKind
    project: Project
    client: str | None
    prompt: str  # whole: it needs no system prompt, starts with our own words, and describes the answer
    schema: Schema  # every key is required, as Codex demands


def waiting(runtime: Runtime, projects: Sequence[Project]) -> list[Waiting]:
    """Return all that waits, in the order in which it is handed out. It changes nothing."""
    return list(_waiting(runtime, projects))


def next_job(
    runtime: Runtime, projects: Sequence[Project], may_go: Callable[[str], bool]
) -> tuple[ModelJob | None, list[Waiting]]:
    """Return the first job, which is the same until it is answered or more is recorded; and the history that stays.

    `may_go` says whether a client's history may be handed out.
    """
    history = list(_of_history(runtime, projects))
    stays = [each for each in history if not may_go(each.client or "")]
    going = (each for each in history if may_go(each.client or ""))
    first = next(going, None) or next(_of_entries(runtime, projects), None)
    return job_of(runtime, first) if first else None, stays


def job_of(runtime: Runtime, first: Waiting) -> ModelJob:
    """Return its first job."""
    store, project, batch = runtime.store, first.project, first.batches[0]
    job = JobLedger(store.db).issue(project.id, first.kind, [item.key for item in batch])
    prompt = _KINDS[first.kind].prompt(runtime, project, [item.subject for item in batch], job)
    schema = answer_schema(first.kind)
    return ModelJob(
        id=job,
        kind=first.kind,
        project=project,
        client=first.client,
        prompt=prompt,
        schema=strict(schema),
    )


def apply_answer(caller: Caller, answer: str | dict[str, Any], *, yes: bool = False, job: str | None = None) -> Applied:
    """Verify a model's answer, and store what passes together with the fact that its job is done.

    `job` is for a caller that knows which job was asked, whatever the model says. `Unreadable` leaves the job waiting.
    """
    store, read = caller.store, read_answer(answer)
    if not (job := job or read.job):
        raise Unreadable('The answer names no job. Add "job", as `toldonce learn --print` gave it.')
    if not (issued := JobLedger(store.db).find(job)):
        raise NotFound(f"There is no job {clip(job, 60)!r} here. `toldonce learn --print` gives the next one.")
    project = store.projects.get(issued.project)
    if store.is_paused(project):
        raise Refused(f"Nothing was saved: memory is paused in {project.name}. Apply the answer after `resume`.")
    answering = _KINDS[issued.kind].answering(caller.runtime, project, issued.items)
    result, drafts = Applied(job=job), []
    for number, given in enumerate(read.entries, 1):
        try:
            if not isinstance(given, dict):
                raise BadInput("It is no JSON object.")
            drafts.append(answering.verified(number, given))
        except BadInput as error:
            result.left_out.append(LeftOut.of(given, number, error))
    try_checks(store, (caller.project or project) if project.id == GLOBAL else project, drafts)
    with store.transaction():
        result.is_repeat = issued.items <= JobLedger(store.db).read()
        for draft in drafts:
            try:
                with store.transaction():
                    result.take(answering.store(draft))
            except BadInput as error:
                result.left_out.append(LeftOut.of(draft.fields, draft.number, error))
        JobLedger(store.db).mark_read(issued.items)
        if yes and issued.kind != "pairs":
            result.change = _accept(caller, project, result.entries)
    return result


def _waiting(runtime: Runtime, projects: Sequence[Project]) -> Iterator[Waiting]:
    """History comes first. Pairs come last, as finding them takes the embedding model."""
    yield from _of_history(runtime, projects)
    yield from _of_entries(runtime, projects)


def _of_history(runtime: Runtime, projects: Sequence[Project]) -> Iterator[Waiting]:
    read = JobLedger(runtime.store.db).read()
    for project in projects:
        for client, items in history_job.items_by_client(runtime, project, read).items():
            yield Waiting(kind="history", project=project, client=client, batches=_batches(items))


def _of_entries(runtime: Runtime, projects: Sequence[Project]) -> Iterator[Waiting]:
    store = runtime.store
    read = JobLedger(store.db).read()
    with_global = {project.id: project for project in (*projects, store.projects.get(GLOBAL))}.values()
    for kind, find in _OF_ENTRIES.items():
        for project in (project for project in with_global if not store.is_paused(project)):
            if items := [item for item in find(runtime, project) if item.key not in read]:
                yield Waiting(kind=kind, project=project, client=None, batches=_batches(items))


def _batches(items: list[JobItem]) -> list[list[JobItem]]:
    """Cut the items into as few jobs as hold them, of about equal size."""
    total = sum(item.room for item in items)
    share, done, batches = total / -(-total // JOB_CHARACTERS), 0, dict[int, list[JobItem]]()
    for item in items:
        batches.setdefault(int(done / share), []).append(item)
        done += item.room
    return list(batches.values())


def _accept(caller: Caller, project: Project, entries: list[Taken]) -> int | None:
    """Accept the proposals as one change, the most repeated first, as pins may run out. Return the change's number."""
    store = caller.store
    with store.lifecycle.change("proposal", caller.actor) as change:
        for taken in sorted(entries, key=lambda taken: -len(taken.quotes)):
            if not taken.proposal:
                continue
            proposal, _ = Proposals(store).get(taken.proposal)
            old = proposal.other
            is_guarded = old and old.enforce in ("ask", "block")
            if is_guarded or any(entry and entry.project != project.id for entry in (proposal.entry, old)):
                taken.notes.append("It waits for you, as it changes a global entry, or ends one that asks or blocks.")
                continue
            try:
                deciding.accept(store, taken.proposal, caller.actor)
                taken.status = "active"
            except BadInput as error:
                taken.notes.append(f"It waits for you: {error}")
    return change.number
