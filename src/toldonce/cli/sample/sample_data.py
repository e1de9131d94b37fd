"""Half a year of work on four projects, lived through day by day by the real tools, hooks and nightly steps.

A project's story is the TOML file of its name. In it a `day` counts back from today, and so does `due`.
"""

import os
import random
import subprocess
import tomllib
import uuid
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, get_args
from unittest import mock

from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.delivery.episodes import close_session
from toldonce.hooks.pipeline import handle_call
from toldonce.lessons.maintenance.consolidate import consolidate
from toldonce.lessons.pending import learn_pending
from toldonce.model import events, times
from toldonce.model.link import LinkType
from toldonce.runtime import Runtime
from toldonce.sleep.morning import keep_notes
from toldonce.upkeep.nightly import run_upkeep

_PROJECTS = ("shop", "platform", "mobile", "analytics")
_CLIENTS = ("claude-code", "claude-code", "codex", "cursor")
_DAYS = 172
_SESSIONS_A_DAY = 0.035  # for each piece of work in a story
_CONFIG = "port = 0\n\n[sleep]\nrender = false\n"  # beside your own daemon, and into no agent's files


def grow(folder: Path, progress: Callable[[str, int, int], None]) -> Path:
    """Make the projects and a home in `folder`, and return the home."""
    home = folder / "home"
    home.mkdir(mode=0o700)
    (home / "config.toml").write_text(_CONFIG)
    with Runtime(home) as runtime, _Clock().in_force() as clock:
        runtime.store.flags.set("sample", True)
        stories = [_Story(runtime, clock, folder, name) for name in ("global", *_PROJECTS)]
        for day in range(_DAYS, 0, -1):
            progress("Growing a memory", _DAYS - day, _DAYS)
            clock.turn_to(day)
            for story in stories:
                story.live(day)
            if day % 14 == 1:
                _sleep(runtime, reports=day == 1)
        runtime.store.jobs.clear()
        runtime.store.flags.set("last_sleep", times.now())
        runtime.index.catch_up(progress)
    return home


def _sleep(runtime: Runtime, *, reports: bool) -> None:
    """Run the steps of a night that touch nothing outside the home."""
    for project in runtime.store.projects.all():
        notes = consolidate(runtime, project.id)
        if reports:
            keep_notes(runtime.store, project.id, notes + run_upkeep(runtime, project))


def _events(step: dict[str, Any], files: Container[str]) -> list[events.Event]:
    if "write" in step:
        path = step["write"]
        edit = events.FileTouched(path, edits=True, added=1, added_lines=(step["line"],), is_new=path not in files)
        return [edit, edit] if step.get("insists") else [edit]
    if "run" in step:
        return [events.CommandProposed(step["run"]), events.CommandRan(step["run"])]
    return [events.HandingBack(step["say"])]


class _Clock:
    def __init__(self) -> None:
        self._morning = datetime.now().replace(hour=9, minute=0)
        self.turn_to(_DAYS)

    def turn_to(self, day: int) -> None:
        self.moment = self._morning - timedelta(days=day)

    def date_of(self, day: int) -> str:
        return str((self._morning - timedelta(days=day)).date())

    def wait(self, seconds: float) -> None:
        self.moment += timedelta(seconds=seconds)

    @contextmanager
    def in_force(self) -> Iterator["_Clock"]:
        def now() -> str:
            self.wait(0.001)
            return times.stamp(self.moment)

        with mock.patch.multiple(times, now=now, today=lambda: str(self.moment.date())):
            yield self


class _Story:
    def __init__(self, runtime: Runtime, clock: _Clock, parent: Path, name: str) -> None:
        self._runtime, self._clock, self._random = runtime, clock, random.Random(name)
        self._told = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
        self._folder = parent / name if name in _PROJECTS else None
        if self._folder:
            self._folder.mkdir()
            for path, text in self._told.get("files", {}).items():
                (self._folder / path).parent.mkdir(exist_ok=True)
                (self._folder / path).write_text(text, encoding="utf-8")
            self._git("init")
            self._commit(f"Start {name}")

    def live(self, day: int) -> None:
        for entry in self._on(day, "entries"):
            self._write(entry)
        for change in self._on(day, "changes"):
            self._call(change.pop("operation"), change)
        for removed in self._on(day, "removed"):
            self._git("rm", removed["path"])
            self._commit(removed["message"])
        for fix in self._on(day, "corrections"):
            self._session(
                events.Prompted(fix["request"]), events.HandingBack(fix["claim"]), events.Prompted(fix["said"])
            )
        for failure in self._on(day, "failures"):
            self._session(
                events.CommandRan(failure["command"], failure["error"], True), events.CommandRan(failure["worked"])
            )
        for breach in self._on(day, "breaches"):
            steps = [event for step in breach["steps"] for event in _events(step, self._told["files"])]
            self._session(events.Prompted(breach["request"]), *steps)
        for request, path, command in self._told.get("work", ()) if day < self._told["entries"][2]["day"] else ():
            if self._random.random() < (_SESSIONS_A_DAY if day > 2 else 0.25):
                edit = events.FileTouched(path, edits=True, added=self._random.randint(4, 60), done=True)
                self._session(events.Prompted(request), edit, events.CommandProposed(command), stays_open=day < 3)

    def _on(self, day: int, part: str) -> Iterator[dict[str, Any]]:
        for event in self._told.get(part, ()):
            if day in event.get("days", [event.get("day")]):
                yield {key: value for key, value in event.items() if key != "day"}

    def _write(self, entry: dict[str, Any]) -> None:
        if entry["kind"] == "chain":
            self._call("chain", {"name": entry["name"], "summary": entry["text"], "steps": entry["steps"]})
            return
        links = [{"type": type, "to": to, "weight": 0.8} for type in get_args(LinkType) for to in entry.pop(type, ())]
        if entry["kind"] == "task":
            entry["due"] = self._clock.date_of(entry["due"]) if "due" in entry else "none"
        self._call("remember", entry | {"links": links})

    def _call(self, operation: str, arguments: dict[str, Any]) -> None:
        self._clock.wait(600)
        names = [*arguments.get("steps", ()), *(link["to"] for link in arguments.get("links", ()))]
        crosses = any("/" in name for name in names)  # which only the person may
        caller = Caller(runtime=self._runtime, actor="person" if arguments.get("pinned") or crosses else "agent")
        caller.place_in(str(self._folder or "global"))
        dispatch.invoke(caller, registry.find(operation), arguments)

    def _session(self, *happenings: events.Event, stays_open: bool = False) -> None:
        self._clock.wait(self._random.randint(900, 3000))
        key = str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        session = events.Session(client=self._random.choice(_CLIENTS), id=key, folder=str(self._folder))
        for event in (events.Started(), *happenings, *([] if stays_open else [events.Ended()])):
            self._clock.wait(self._random.randint(5, 90))
            reply = handle_call(self._runtime, events.HookCall(session=session, events=[event]))
            if isinstance(event, events.FileTouched) and not (event.done or reply.hold):
                handle_call(self._runtime, events.HookCall(session=session, events=[replace(event, done=True)]))
        learn_pending(self._runtime)
        if not stays_open and (state := self._runtime.store.sessions.find(session.key)):
            close_session(self._runtime, state)

    def _commit(self, message: str) -> None:
        self._git("add", ".")
        self._git("commit", "--allow-empty", "-m", message)

    def _git(self, *arguments: str) -> None:
        """Run git, if it is there. Without it the projects are plain folders, and no entry goes stale."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": "demo", f"GIT_{role}_EMAIL": "demo@example.invalid"}
            environment[f"GIT_{role}_DATE"] = self._clock.moment.isoformat(timespec="seconds")
        with suppress(FileNotFoundError):
            subprocess.run(["git", *arguments], cwd=self._folder, env=environment, capture_output=True, check=True)
