"""Jobs that failed. Each comes again last and in two halves, so one bad message ends up blocking only itself."""

from collections.abc import Sequence

from toldonce.learn import jobs
from toldonce.learn.jobs import Waiting
from toldonce.learn.ledger import JobLedger
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.store.store import Store

_FLAG = "learn_retries"  # the ids of the halves, in their order


def in_order(runtime: Runtime, projects: Sequence[Project]) -> list[Waiting]:
    """Return all that waits: first what has never failed, then each half by itself."""
    ids = {project.id for project in projects}
    projects = [each for each in runtime.store.projects.all() if each.id in ids]  # one may be paused or gone by now
    waiting, halves = jobs.waiting(runtime, projects), list(_halves(runtime.store).values())
    failed = set[int]().union(*halves)
    fresh = [each.only(each.keys - failed) for each in waiting if each.keys - failed]
    return [*fresh, *(each.only(half) for half in halves for each in waiting if not half.isdisjoint(each.keys))]


def put_off(store: Store, failed: Waiting) -> None:
    """Move its first job to the end."""
    keys = [item.key for item in failed.batches[0]]
    middle, ledger = len(keys) // 2, JobLedger(store.db)
    with store.transaction():
        others = [job for job, items in _halves(store).items() if items.isdisjoint(keys)]
        halves = [ledger.issue(failed.project.id, failed.kind, half) for half in (keys[:middle], keys[middle:]) if half]
        store.flags.set(_FLAG, [*others, *halves])


def _halves(store: Store) -> dict[str, set[int]]:
    ledger = JobLedger(store.db)
    found, read = {job: ledger.find(job) for job in store.flags.get(_FLAG) or ()}, ledger.read()
    return {job: issued.items - read for job, issued in found.items() if issued and issued.items - read}
