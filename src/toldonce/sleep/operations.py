"""The operation `sleep`. `night` has its steps."""

from dataclasses import dataclass, field
from typing import Annotated

from filelock import FileLock, Timeout

from toldonce.calls.caller import AllProjects, Caller
from toldonce.errors import BadInput, Unavailable
from toldonce.llm import configured_model
from toldonce.model import times
from toldonce.sleep.morning import labelled_notes
from toldonce.sleep.night import Night
from toldonce.text.display import counted, name_or_count

_SECONDS_TO_WAIT_FOR_ANOTHER = 600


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
    if rewrite and not (llm and configured_model(caller.runtime)):
        raise BadInput(f"--rewrite needs a model: set [llm] in {caller.runtime.home.config}, and leave out --no-llm.")
    if quiet:
        caller.progress = lambda doing, done, total: None
    night = Night(caller, use_model=llm, rewrite=rewrite)
    try:
        with FileLock(caller.runtime.home.folder() / "sleep.lock", timeout=_SECONDS_TO_WAIT_FOR_ANOTHER):
            started = times.now()
            night.run(every_project=all)
    except Timeout:
        raise Unavailable("Another sleep is still running. Try again when it has ended.") from None
    lessons = caller.store.entries.heads(None, kinds=["lesson"], statuses=None)
    return Slept(
        projects=[project.name for project in night.projects],
        lessons=sum(lesson.created >= started for lesson in lessons),
        notes=labelled_notes(night.projects, night.notes),
        problems=night.problems,
        quiet=quiet,
    )
