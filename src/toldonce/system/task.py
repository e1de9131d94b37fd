"""Something that the system runs for us."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toldonce.home import Home
from toldonce.system.programs import command_of

HOUR, MINUTE = 3, 17
# A service gets none of the shell's variables, and these say where the model is and which port to take.
_CARRIED = ("TOLDONCE_PORT", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class Task:
    name: str
    description: str
    arguments: tuple[str, ...]
    nightly: bool  # else it runs from login on

    def command(self, home: Home) -> list[str]:
        return [*command_of("toldonce"), "--home", str(home.root), *self.arguments]

    @property
    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}


DAEMON = Task("toldonce", "toldonce daemon", ("daemon", "run"), nightly=False)
SLEEP = Task("toldonce-sleep", "toldonce nightly upkeep", ("sleep", "--all", "--quiet"), nightly=True)


class Manager(Protocol):
    """A module for one of the system's ways to run tasks. Its functions raise `Unavailable`."""

    TITLE: str

    def probe(self) -> None:
        """Raises unless it can be used."""

    def files(self, task: Task, home: Home) -> dict[Path, bytes]:
        """What must be on the disk before `enable`."""

    def enable(self, task: Task, home: Home, *, changed: bool) -> None: ...

    def disable(self, task: Task) -> bool:
        """Returns whether it took away an entry that is none of `files`."""
