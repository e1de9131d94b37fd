"""Sleep, which runs every feature's nightly step, and what follows from it: the morning report and vetoes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, TypeVar

from toldonce.calls.caller import AllProjects, Caller, selected_projects
from toldonce.errors import BadInput, ToldonceError, Unavailable
from toldonce.faults import log_fault
from toldonce.lessons import pending
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.sleep.morning import Morning, keep_notes, morning_report
from toldonce.text.display import counted, name_or_count

Outcome = TypeVar("Outcome")

_WAIT_FOR_ANOTHER_SLEEP = 600


@dataclass(frozen=True)
class Slept:
    projects: list[str]
    lessons: int  # how many are new
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # steps that failed; the next sleep tries them again
    quiet: bool = False

    def render(self) -> str:
        if self.quiet:
            return "\n".join(self.problems)
        where = name_or_count(self.projects, "project")
        head = f"Slept on {where}" + (f": {counted(self.lessons, 'new lesson')}." if self.lessons else ".")
        return "\n".join([head, *self.notes, *self.problems, "For the report: toldonce morning"])


def sleep(
    caller: Caller,
    all: AllProjects = False,
    quiet: Annotated[bool, "print only problems"] = False,
    llm: Annotated[bool, "use the optional model, if one is set"] = True,
    rewrite: Annotated[bool, "have the model reword old lessons too; their history is kept"] = False,
) -> Slept:
    """Read new transcripts, tidy the memory, check predictions and render lessons. It runs nightly."""
    from filelock import FileLock, Timeout

    from toldonce.net.llm import configured_model

    if rewrite and not (llm and configured_model(caller.runtime)):
        raise BadInput(f"--rewrite needs a model: set [llm] in {caller.runtime.home.config}, and leave out --no-llm.")
    if quiet:
        caller.progress = lambda doing, done, total: None
    try:
        with FileLock(caller.runtime.home.folder() / "sleep.lock", timeout=_WAIT_FOR_ANOTHER_SLEEP):
            return _Night(caller, llm, rewrite).run(all, quiet)
    except Timeout:
        raise Unavailable("Another sleep is still running. Try again when it has ended.") from None


def morning(caller: Caller, all: AllProjects = False) -> Morning:
    """What was learned since the last report, and how often agents waited for you."""
    pending.learn_pending(caller.runtime)
    return morning_report(caller.store, selected_projects(caller, all))


class _Night:
    """One step's failure stops no other."""

    def __init__(self, caller: Caller, llm: bool, rewrite: bool) -> None:
        self._caller = caller
        self._runtime = caller.runtime
        self._llm = llm
        self._rewrite = rewrite
        self._problems: list[str] = []

    def run(self, every: bool, quiet: bool) -> Slept:
        from toldonce.delivery import episodes
        from toldonce.ingest.reading import ingest_all
        from toldonce.lessons import client_files
        from toldonce.share.nightly import sync_all

        runtime, store, started = self._runtime, self._runtime.store, times.now()
        self._step("Learning from hooks", partial(pending.learn_pending, runtime))
        self._step("Reading transcripts", partial(ingest_all, runtime, self._caller.progress))
        self._step("Closing sessions", partial(episodes.close_idle_sessions, runtime))
        self._step("Expiring sessions", store.sessions.expire)
        self._step("Indexing", partial(runtime.index.catch_up, self._caller.progress))
        vetoed = self._step("Reading vetoes", partial(client_files.take_vetoes, store)) or []
        meant = selected_projects(self._caller, every)
        projects = [*meant, store.projects.get(GLOBAL)]
        notes = {each.id: [] if store.is_paused(each) else self._tend(each) for each in projects}
        for entry in vetoed:
            notes.get(entry.project, notes[GLOBAL]).append(f"[{entry.name}] has ended: its file was deleted.")
        notes[GLOBAL] += self._step("Sharing", partial(sync_all, runtime)) or []
        self._problems += self._step("Rendering lessons", partial(client_files.render, runtime, projects)) or []
        self._step("Indexing", partial(runtime.index.catch_up, self._caller.progress))
        problems = list(dict.fromkeys(self._problems))
        for project, lines in notes.items():
            keep_notes(store, project, lines + (problems if project == GLOBAL else []))
        if len(meant) == len(store.projects.all()):
            store.flags.set("last_sleep", times.now())
        new = store.db.value("SELECT count(*) FROM entries WHERE kind = 'lesson' AND created >= ?", started)
        names = {each.id: f"{each.name}: " for each in meant if len(meant) > 1}
        said = [names.get(project, "") + line for project, lines in notes.items() for line in lines]
        return Slept([each.name for each in meant], new, said, problems, quiet)

    def _tend(self, project: Project) -> list[str]:
        from toldonce.lessons.consolidate import consolidate
        from toldonce.lessons.predictions import check_and_predict
        from toldonce.upkeep.nightly import tend

        lines = self._step("Consolidating lessons", partial(consolidate, self._runtime, project.id)) or []
        if self._llm:
            lines += self._step("Wording lessons", partial(self._reword, project)) or []
        self._step("Checking predictions", partial(check_and_predict, self._runtime.store, project.id))
        return lines + (self._step("Upkeep", partial(tend, self._runtime, project, self._llm)) or [])

    def _reword(self, project: Project) -> list[str]:
        from toldonce.lessons.reword import reword
        from toldonce.net.llm import configured_model

        try:
            model = configured_model(self._runtime)
            return reword(self._runtime, model, project.id, again=self._rewrite) if model else []
        except ToldonceError:
            self._llm = False  # it would fail for each project in turn
            raise

    def _step(self, name: str, work: Callable[[], Outcome]) -> Outcome | None:
        try:
            return work()
        except ToldonceError as error:
            self._problems.append(f"{name} failed. {error}")
        except Exception as error:
            log_fault(self._runtime.home, f"sleep: {name}")
            self._problems.append(f"{name} failed with {type(error).__name__}. See {self._runtime.home.log}.")
        return None
