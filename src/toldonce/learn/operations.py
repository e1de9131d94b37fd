"""The command `toldonce learn`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from toldonce import limits
from toldonce.calls.caller import AllProjects, Caller, selected_projects
from toldonce.errors import BadInput, TooLarge
from toldonce.ingest.reading import catch_up
from toldonce.learn import jobs
from toldonce.learn.answers import Applied
from toldonce.learn.loop import USUAL_CALLS, LearnRun, learn_with, say
from toldonce.learn.printing import Printed, printed, source_named
from toldonce.learn.routes import Routes
from toldonce.model.project import Project
from toldonce.store.checkout import find_checkout


def learn(
    caller: Caller,
    with_: Annotated[
        str | None,
        "send everything to claude-code, codex, copilot-cli, gemini-cli, opencode, qwen-code, or llm for [llm]",
    ] = None,
    model: Annotated[str | None, "another model than that client's own"] = None,
    max_calls: Annotated[int, "the most calls of this run"] = USUAL_CALLS,
    timeout: Annotated[int | None, "seconds for a call"] = None,
    print: Annotated[bool, "print the next job, for any model to answer"] = False,
    apply: Annotated[Path | None, "a file with a model's answer, or - for standard input"] = None,
    yes: Annotated[bool, "send without asking, and put what passes in force instead of leaving it in Review"] = False,
    all: AllProjects = False,
    include: Annotated[
        list[str] | None, "with --print, also this history: chatgpt, claude.ai, or another client"
    ] = None,
) -> LearnRun | Printed | Applied:
    """Have a model draw rules from your past sessions. To be that model: answer what --print gives, pass the answer to
    --apply, and repeat until nothing waits."""
    if print + bool(apply) + (with_ is not None) > 1:
        raise BadInput("Give only one of --with, --print and --apply.")
    if include and not print:
        raise BadInput("--include goes with --print.")
    if apply:
        return jobs.apply_answer(caller, _text_of(apply, caller.folder), yes=yes)
    if print:
        also = list(map(source_named, include or ()))
        warnings = _read_new_transcripts(caller, all)
        job = printed(caller.runtime, projects_for(caller, all), also)
        for line in (*warnings, *job.notes):
            say(line)
        return job
    if max_calls < 1 or (timeout is not None and timeout < 1):
        raise BadInput("--max-calls and --timeout must be 1 or more.")
    routes = Routes(caller.runtime, with_, model, timeout)
    warnings = _read_new_transcripts(caller, all)
    run = learn_with(caller, projects_for(caller, all), routes, max_calls, yes=yes)
    run.notes[:0] = warnings
    return run


def _read_new_transcripts(caller: Caller, every: bool) -> list[str]:
    checkout = find_checkout(caller.folder) if caller.folder and not every else None
    return catch_up(caller, checkout.root if checkout else None)


def projects_for(caller: Caller, every: bool) -> list[Project]:
    """Return the projects to learn in. An agent in a new repository is not handed the history of the others."""
    is_new_repository = not caller.project and caller.folder and find_checkout(caller.folder)
    return [] if is_new_repository and not every else selected_projects(caller, every)


def _text_of(path: Path, folder: str | None) -> str:
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(limits.REQUEST_BYTES + 1)
        else:
            with Path(folder or "", path.expanduser()).open("rb") as file:
                data = file.read(limits.REQUEST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"The answer in {path} cannot be read: {error.strerror}.") from None
    if len(data) > limits.REQUEST_BYTES:
        raise TooLarge(f"The answer is larger than {limits.REQUEST_BYTES:,} bytes.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise BadInput(f"The answer in {path} is not text in UTF-8 or UTF-16.") from None
