"""The nightly run: each feature's upkeep, step by step. A step that fails is reported and stops no other."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

from filelock import FileLock, Timeout

from toldonce.backup.operations import back_up_if_changed
from toldonce.calls.caller import AllProjects, Caller, selected_projects
from toldonce.calls.end_users import EndUsers
from toldonce.clients.config.install_state import wired_variables
from toldonce.clients.wired_places import going_by, wired_places
from toldonce.delivery.episodes import close_idle_sessions
from toldonce.errors import ToldonceError, Unavailable
from toldonce.faults import log_fault
from toldonce.holds import ledger
from toldonce.ingest.reading import Ingest, first_warnings, ingest_all
from toldonce.lessons.client_files import render
from toldonce.lessons.maintenance.consolidate import consolidate
from toldonce.lessons.pending import learn_pending
from toldonce.lessons.rendering import take_vetoes
from toldonce.model import times
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.privacy.purge import finish_purge
from toldonce.share.nightly import sync_all
from toldonce.sleep.morning import keep_notes, labelled_notes
from toldonce.text.display import counted, name_or_count, printable
from toldonce.upkeep.nightly import run_upkeep

_SECONDS_TO_WAIT_FOR_ANOTHER = 600


class Night:
    """One run. Afterwards it holds the projects that it covered, their notes, and the problems."""

    def __init__(self, caller: Caller, *, use_model: bool) -> None:
        self._caller = caller
        self._use_model = use_model
        self.projects: list[Project] = []
        self.notes: defaultdict[str, list[str]] = defaultdict(list)  # lines for the morning report, by project id
        self.warnings: list[str] = []  # about what was read
        self.problems: list[str] = []

    def run(self, *, every_project: bool, unasked: bool) -> None:
        runtime, store, progress = self._caller.runtime, self._caller.store, self._caller.progress
        with self._step("Learning from hooks"):
            learn_pending(runtime)
        with self._step("Reading transcripts"):
            if runtime.home.outer:  # an end user has none, but their turns expire and are embedded
                Ingest(runtime, progress).finish()
            else:
                # A sleep that nobody asked for keeps to the places that the person has wired.
                only = wired_places(runtime.home) if unasked else None
                self.warnings = ingest_all(runtime, progress, only).warnings()
        with self._step("Closing sessions"):
            close_idle_sessions(runtime)
        with self._step("Expiring sessions"):
            store.sessions.expire()
            ledger.expire(store.sessions)
        with self._step("Indexing"):
            runtime.index.catch_up(progress)

        # Only now, because the steps above may have made projects.
        self.projects = selected_projects(self._caller, every_project)
        with_global = [*self.projects, store.projects.get(GLOBAL)]
        with self._step("Reading vetoes"):
            self._take_vetoes()
        for project in with_global:
            if not store.is_paused(project):
                self._run_project_steps(project)

        with self._step("Sharing"):
            self.notes[GLOBAL] += sync_all(runtime)
        with self._step("Rendering lessons"):
            self.problems += render(runtime, with_global, wired_places(runtime.home), asked=not unasked)
        with self._step("Indexing"):
            if unembedded := runtime.index.catch_up(progress):
                self.problems.append(unembedded)
        with self._step("Finishing a purge"):
            self.problems += finish_purge(self._caller).text.splitlines()
        if not runtime.home.outer:
            with self._step("Backing up"):
                self.problems += back_up_if_changed(runtime)
        if every_project:
            self._run_for_end_users()
        self._save_report()

    def _run_for_end_users(self) -> None:
        users = self._caller.runtime.shared(EndUsers)
        for home in users.homes():
            with self._step(f"Upkeep of {home.root}"), users.caller(home, create=False) as caller:
                night = Night(caller, use_model=False)
                night.run(every_project=False, unasked=True)
                self.problems += night.problems

    def _run_project_steps(self, project: Project) -> None:
        runtime, notes = self._caller.runtime, self.notes[project.id]
        with self._step("Consolidating lessons"):
            notes += consolidate(runtime, project.id)
        with self._step("Upkeep"):
            notes += run_upkeep(runtime, project)

    def _take_vetoes(self) -> None:
        covered = {project.id for project in self.projects}
        for entry in take_vetoes(self._caller.store):
            report = entry.project if entry.project in covered else GLOBAL
            self.notes[report].append(f"[{entry.name}] has ended: its file was deleted.")

    def _save_report(self) -> None:
        store = self._caller.store
        self.problems = list(dict.fromkeys(self.problems))
        for project in self.projects:
            keep_notes(store, project.id, self.notes[project.id])
        keep_notes(store, GLOBAL, self.notes[GLOBAL] + first_warnings(self.warnings) + self.problems)
        if len(self.projects) == len(store.projects.all()):
            store.flags.set("last_sleep", times.now())
            store.flags.set("last_sleep_problems", len(self.problems))

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """Turn any error in the block into a problem of this night."""
        home = self._caller.runtime.home
        try:
            yield
        except ToldonceError as error:
            self.problems.append(f"{name} failed. {error}")
        except Exception as error:
            log_fault(home, f"sleep: {name}")
            self.problems.append(f"{name} failed with {type(error).__name__}. See {home.log}.")


@dataclass(frozen=True)
class Slept:
    projects: list[str]
    lessons: int  # how many are new
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # steps that failed; the next sleep tries them again
    warnings: list[str] = field(default_factory=list)  # about what was read
    quiet: bool = False

    def render(self) -> str:
        troubles = [*first_warnings(self.warnings), *self.problems]
        if self.quiet:
            return printable("\n".join(troubles))
        where = name_or_count(self.projects, "project")
        head = f"Slept on {where}" + (f": {counted(self.lessons, 'new lesson')}." if self.lessons else ".")
        return printable("\n".join([head, *self.notes, *troubles, "For the report: toldonce morning"]))


def sleep(
    caller: Caller,
    all: AllProjects = False,
    quiet: Annotated[bool, "print only warnings and problems"] = False,
    llm: Annotated[bool, "use the optional model, if one is set"] = True,
    wired: Annotated[bool, "keep to the clients and repositories that are set up, as the timer does"] = False,
) -> Slept:
    """Read new transcripts, tidy the memory and render lessons. It runs nightly."""
    if quiet:
        caller.progress = lambda doing, done, total: None
    night = Night(caller, use_model=llm)
    try:
        with FileLock(caller.runtime.home.folder() / "sleep.lock", timeout=_SECONDS_TO_WAIT_FOR_ANOTHER):
            started = times.now()
            unasked = wired or caller.actor == "toldonce"
            # A timer has none of the variables of the person's shell.
            with going_by(wired_variables(caller.runtime.home) if unasked else {}):
                night.run(every_project=all, unasked=unasked)
    except Timeout:
        raise Unavailable("Another sleep is still running. Try again when it has ended.") from None
    lessons = caller.store.entries.heads(None, kinds=["lesson"], statuses=None)
    return Slept(
        projects=[project.name for project in night.projects],
        lessons=sum(lesson.created >= started for lesson in lessons),
        notes=labelled_notes(night.projects, night.notes),
        problems=night.problems,
        warnings=night.warnings,
        quiet=quiet,
    )
