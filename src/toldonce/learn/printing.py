"""Whose history `learn --print` hands out. Whoever reads a job sends it to their own vendor."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from toldonce.clients.registry import CLIENTS, clients_around, find_client
from toldonce.clients.transcripts.exports import CHATGPT, CLAUDE_AI
from toldonce.errors import BadInput, NotFound
from toldonce.learn import jobs
from toldonce.learn.schemas import Schema
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.text.display import clip, counted

_EXPORTS = (CHATGPT, CLAUDE_AI)


@dataclass(frozen=True, kw_only=True)
class Printed:
    job: str | None = None
    prompt: str | None = None
    schema: Schema | None = None
    project: str | None = None
    client: str | None = None  # that made the transcripts in it
    notes: list[str] = field(default_factory=list)  # whose history it holds, and whose stays here

    def render(self) -> str:
        return self.prompt or f"Nothing {'else ' * bool(self.notes)}waits to be learned here."


def printed(runtime: Runtime, projects: Sequence[Project], also: Sequence[str]) -> Printed:
    """Return the next job. Exports, and in an agent's shell other clients' sessions, stay unless `also` names them."""
    around = clients_around(os.environ)

    def may_go(client: str) -> bool:
        is_anothers = bool(around) and client in CLIENTS and around != [client]
        return client in also or not (client in _EXPORTS or is_anothers)

    job, stays = jobs.next_job(runtime, projects, may_go)
    counts = Counter[str | None]()
    for each in stays:
        counts[each.client] += each.items
    notes = [
        f"Not printed: {counted(number, 'message')} from {client}, which would go to the vendor of whichever model "
        f"reads this. If the user wants that, add --include {client}."
        for client, number in counts.items()
    ]
    if not job:
        return Printed(notes=notes)
    held = f"your messages from {job.client}" if job.client else "saved entries, and no messages"
    return Printed(
        job=job.id,
        prompt=job.prompt,
        schema=job.schema,
        project=job.project.name,
        client=job.client,
        notes=[f"This job holds {held}, of the project {job.project.name}.", *notes],
    )


def source_named(given: str) -> str:
    if (name := given.strip().lower()) in _EXPORTS:
        return name
    try:
        return find_client(given).name
    except NotFound:
        known = ", ".join([*_EXPORTS, *(name for name, row in CLIENTS.items() if row.transcripts)])
        raise BadInput(f"--include knows no {clip(given, 60)!r}. It takes: {known}.") from None
