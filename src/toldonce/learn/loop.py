"""Having a model answer every job: say what will be sent, ask, then call and apply one job at a time.

Each answer is stored before the next call, so a run may be stopped anywhere, and the next goes on from there.
"""

import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, Conflict, Refused, TooLarge
from toldonce.learn import jobs, retries
from toldonce.learn.answers import Applied, Unreadable
from toldonce.learn.jobs import Waiting
from toldonce.learn.routes import Routes
from toldonce.model.plain_model import Cause, ModelFailure
from toldonce.model.project import Project
from toldonce.text.display import counted, printable

USUAL_CALLS = 50
FAILURES_IN_A_ROW = 3  # after which a model is not called again in this run
_ENDS_A_MODEL: tuple[Cause, ...] = ("missing client", "logout")
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class FailedJob:
    job: str
    cause: Cause
    message: str


@dataclass(kw_only=True)
class LearnRun:
    calls: int = 0
    answered: int = 0
    waiting: int = 0  # jobs, afterwards
    applied: Applied | None = None
    failures: list[FailedJob] = field(default_factory=list)
    is_interrupted: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 130 if self.is_interrupted else 1 if self.failures or (self.waiting and not self.calls) else 0

    def render(self) -> str:
        failed = Counter(f"Failed ({failure.cause}): {failure.message}" for failure in self.failures)
        lines = [f"{message} ({number} jobs)" if number > 1 else message for message, number in failed.items()]
        parts = ["\n".join([*lines, *self.notes]), self.applied.render() if self.applied else ""]
        return "\n\n".join(filter(None, parts)) or "Nothing waits to be learned here."


def learn_with(caller: Caller, projects: Sequence[Project], routes: Routes, most_calls: int, *, yes: bool) -> LearnRun:
    """Send the jobs that the person agrees to. No more calls are made than they were told of."""
    run, waiting = LearnRun(), retries.in_order(caller.runtime, projects)
    if routed := list(filter(routes.of, waiting)):
        calls = min(most_calls, sum(each.jobs for each in routed))
        with _alone(caller):
            if _agrees(caller, routes.describe(routed, most_calls), yes=yes):
                _Loop(caller, projects, routes, run, routed).make(calls, yes=yes)
            else:
                run.notes.append("Nothing was sent.")
        waiting = retries.in_order(caller.runtime, projects)
        if left := sum(each.jobs for each in filter(routes.of, waiting)):
            run.notes.append(f"{counted(left, 'job waits', 'jobs wait')}. Run `toldonce learn` again to go on.")
    run.waiting = sum(each.jobs for each in waiting)
    run.notes += routes.left_behind(waiting)
    return run


class _Loop:
    def __init__(
        self, caller: Caller, projects: Sequence[Project], routes: Routes, run: LearnRun, agreed: Sequence[Waiting]
    ) -> None:
        self._caller, self._projects, self._routes, self._run = caller, projects, routes, run
        self._agreed = {self._route(each) for each in agreed}
        self._tried: set[int] = set()  # the items of the jobs that have failed in this run
        self._failures_in_a_row: Counter[str | None] = Counter()
        self._is_storing = False

    def make(self, calls: int, *, yes: bool) -> None:
        run = self._run
        try:
            with self._stopping_at_signals():
                while run.calls < calls and not run.is_interrupted and (waiting := self._next()):
                    self._caller.progress("Learning", run.calls, calls)
                    run.calls += 1
                    outcome = self._do(waiting, yes=yes)
                    say(f"Job {run.calls} of {calls} ({waiting.project.name}): {outcome}.")
                    if outcome == "rate limit":
                        break
        except KeyboardInterrupt:
            run.is_interrupted = True
        if run.is_interrupted:
            run.notes.append("Stopped. Every answer that had come is saved.")

    def _route(self, waiting: Waiting) -> tuple[str, str | None, str | None]:
        return waiting.project.id, waiting.client, self._routes.of(waiting)

    def _next(self) -> Waiting | None:
        """Look afresh each time: a pause or a purge since the last call counts."""
        for each in retries.in_order(self._caller.runtime, self._projects):
            is_given_up = self._failures_in_a_row[self._routes.of(each)] >= FAILURES_IN_A_ROW
            if self._route(each) in self._agreed and self._tried.isdisjoint(each.keys) and not is_given_up:
                return each
        return None

    def _do(self, waiting: Waiting, *, yes: bool) -> str:
        """Have its first job answered, and return what came of it."""
        run, name = self._run, self._routes.of(waiting) or ""
        job, model = jobs.job_of(self._caller.runtime, waiting), self._routes.model(name)
        try:
            answer = model.answer(job.prompt)
            self._is_storing = True
            applied = jobs.apply_answer(self._caller, answer, yes=yes, job=job.id)
        except ModelFailure as failure:
            return self._fail(waiting, name, FailedJob(job.id, failure.cause, str(failure)))
        except (Unreadable, TooLarge) as error:
            message = f"{model.destination().title} gave an unusable answer. {str(error).partition(' Give ')[0]}"
            return self._fail(waiting, name, FailedJob(job.id, "unusable answer", message))
        except (Conflict, Refused):
            return "dropped, as its messages were paused or purged meanwhile"
        else:
            run.answered, self._failures_in_a_row[name] = run.answered + 1, 0
            run.applied = run.applied or Applied(job=job.id)
            run.applied.add(applied)
            return counted(len(applied.entries), "entry", "entries")
        finally:
            self._is_storing = False

    def _fail(self, waiting: Waiting, name: str, failure: FailedJob) -> Cause:
        self._run.failures.append(failure)
        if failure.cause in _ENDS_A_MODEL:
            self._failures_in_a_row[name] = FAILURES_IN_A_ROW
        elif failure.cause != "rate limit":
            self._failures_in_a_row[name] += 1
            self._tried.update(item.key for item in waiting.batches[0])
            retries.put_off(self._caller.store, waiting)
        return failure.cause

    @contextmanager
    def _stopping_at_signals(self) -> Iterator[None]:
        """Have each end the call as Ctrl-C does, which kills the client. An answer that has come is stored first."""

        def stop(*_: object) -> None:
            is_first, self._run.is_interrupted = not self._run.is_interrupted, True
            if is_first and not self._is_storing:
                raise KeyboardInterrupt

        is_main = threading.current_thread() is threading.main_thread()
        heeded = [number for number in _SIGNALS if is_main and signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, stop) for number in heeded}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _agrees(caller: Caller, plan: str, *, yes: bool) -> bool:
    if yes:
        say(plan)
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput(
            f"Nothing was sent, as there is no terminal to ask on. This would go:\n{plan}\n"
            "To send it, run this in a terminal, or add --yes, which also puts what passes in force. "
            "An agent can instead answer the jobs itself: see `toldonce learn --help`."
        )
    return caller.confirm(plan, "Send it?")


@contextmanager
def _alone(caller: Caller) -> Iterator[None]:
    """Two runs would pay twice for each job."""
    lock = FileLock(caller.runtime.home.folder("run") / "learn.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Conflict("Another `toldonce learn` is running. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
