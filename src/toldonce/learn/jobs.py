"""What waits for a model, the next job, and applying an answer. Whoever drives a model needs only this module."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict, NotFound, Refused
from toldonce.learn import history_job, prompts
from toldonce.learn.answers import Applied, LeftOut, Taken, Unreadable, read_answer
from toldonce.learn.arming import EntryDraft, try_checks
from toldonce.learn.ledger import Issued, JobKind, JobLedger
from toldonce.learn.messages import Witness, messages_of
from toldonce.learn.proposing import Proposer
from toldonce.learn.schemas import Schema, answer_schema, strict
from toldonce.model.project import Project, visible_from
from toldonce.runtime import Runtime
from toldonce.text.display import clip
from toldonce.upkeep.review import deciding
from toldonce.upkeep.review.proposals import Proposals

JOB_CHARACTERS = 48_000  # of material, which with the rest makes about 15,000 tokens
_AROUND_THE_MATERIAL = 9_000  # characters of instructions and known entries, on average
_PINS_LEFT_TO_THE_USER = 3


class JobItem(NamedTuple):
    key: int
    characters: int
    subject: Any  # a message, an entry, or a pair of entries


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
        return sum(item.characters for batch in self.batches for item in batch) + self.jobs * _AROUND_THE_MATERIAL


@dataclass(frozen=True, kw_only=True)
class ModelJob:
    id: str
    kind: JobKind
    project: Project
    client: str | None
    prompt: str  # whole: it needs no system prompt, starts with our own words, and describes the answer
    schema: Schema  # every key is required, as Codex demands
    lenient_schema: Schema  # for a client that checks the answer itself, and would refuse one that leaves keys out


def waiting(runtime: Runtime, projects: Sequence[Project]) -> list[Waiting]:
    """Return all that waits, in the order in which it is handed out. It changes nothing."""
    return list(_waiting(runtime, projects))


def next_job(
    runtime: Runtime, projects: Sequence[Project], wanted: Callable[[Waiting], bool] = lambda _: True
) -> ModelJob | None:
    """Return the first job of those that are `wanted`. It is the same until it is answered or more is recorded."""
    first = next(filter(wanted, _waiting(runtime, projects)), None)
    return job_of(runtime, first) if first else None


def job_of(runtime: Runtime, first: Waiting) -> ModelJob:
    """Return its first job."""
    store, project, batch = runtime.store, first.project, first.batches[0]
    job = JobLedger(store.db).issue(project.id, first.kind, [item.key for item in batch])
    sections = history_job.sections(store, project, [item.subject for item in batch])
    prompt = prompts.assemble(prompts.HISTORY.format(pins=_pins_left(runtime, project)), sections, job)
    schema = answer_schema(first.kind)
    return ModelJob(
        id=job,
        kind=first.kind,
        project=project,
        client=first.client,
        prompt=prompt,
        schema=strict(schema),
        lenient_schema=schema,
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
    verify, store_draft = _steps_for(caller.runtime, project, issued, job)
    result, drafts = Applied(job=job), []
    for number, given in enumerate(read.entries, 1):
        try:
            if not isinstance(given, dict):
                raise BadInput("It is no JSON object.")
            drafts.append(verify(number, given))
        except BadInput as error:
            result.left_out.append(LeftOut.of(given, number, error))
    try_checks(store, project, drafts)
    with store.transaction():
        result.is_repeat = issued.items <= JobLedger(store.db).read()
        for draft in drafts:
            try:
                with store.transaction():
                    result.add(Applied(job=job, entries=[store_draft(draft)]))
            except BadInput as error:
                result.left_out.append(LeftOut.of(draft.fields, draft.number, error))
        JobLedger(store.db).mark_read(issued.items)
        if yes and issued.kind != "pairs":
            result.change = _accept(caller, project, result.entries)
    return result


def _waiting(runtime: Runtime, projects: Sequence[Project]) -> Iterator[Waiting]:
    store = runtime.store
    read = JobLedger(store.db).read()
    for project in projects:
        by_client: dict[str, list[JobItem]] = {}
        for message in messages_of(store, project):
            if message.key not in read and message.is_worth_reading:
                item = JobItem(message.key, history_job.size_of(message), message)
                by_client.setdefault(message.typed.conversation.client, []).append(item)
        for client, items in by_client.items():
            yield Waiting(kind="history", project=project, client=client, batches=_batches(items))


def _batches(items: list[JobItem]) -> list[list[JobItem]]:
    """Cut the items into as few jobs as hold them, of about equal size."""
    total = sum(item.characters for item in items)
    share, done, batches = total / -(-total // JOB_CHARACTERS), 0, dict[int, list[JobItem]]()
    for item in items:
        batches.setdefault(int(done / share), []).append(item)
        done += item.characters
    return list(batches.values())


def _pins_left(runtime: Runtime, project: Project) -> int:
    entries, projects = runtime.store.entries, visible_from(project)
    taken = len(entries.pinned(projects)) + sum(
        each.pinned for each in entries.select(projects, statuses=["candidate"])
    )
    return max(0, runtime.settings.general.pinned_cap - _PINS_LEFT_TO_THE_USER - taken)


def _steps_for(
    runtime: Runtime, project: Project, issued: Issued, job: str
) -> tuple[Callable[[int, dict[str, Any]], EntryDraft], Callable[[EntryDraft], Taken]]:
    """Return how an entry of the answer is verified, and how it is stored."""
    store = runtime.store
    every = messages_of(store, project)
    own = [message for message in every if message.key in issued.items]
    if len({message.key for message in own}) < len(issued.items):
        # The model has read words that are gone, and may have put them in any entry.
        raise Conflict(
            f"Nothing was saved: job {job} is stale, as some of its messages have since been purged or moved. "
            "`toldonce learn --print` gives the next one."
        )
    verify = partial(history_job.verified, witness=Witness(store, own, every), root=project.root)
    return verify, Proposer(store, project).propose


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
