"""What is stored and running, and where."""

from dataclasses import dataclass

from toldonce import __version__
from toldonce.model.project import Project
from toldonce.model.text import counted
from toldonce.operations.declare import Caller, operation
from toldonce.store.database import marks
from toldonce.wire.control import DaemonState, daemon_state


@dataclass(frozen=True, kw_only=True)
class Status:
    version: str
    home: str
    project: Project | None
    paused: bool
    entries: dict[str, int]  # active ones, by kind
    model: str | None
    unembedded: int
    daemon: DaemonState
    next: str | None

    def render(self) -> str:
        kinds = ", ".join(
            counted(number, kind, "hypotheses" if kind == "hypothesis" else None)
            for kind, number in self.entries.items()
        )
        backlog = f"; {counted(self.unembedded, 'entry', 'entries')} still to embed" if self.unembedded else ""
        daemon = {
            "running": f"running at {self.daemon.url} (pid {self.daemon.pid})",
            "stopped": "not running; the next hook starts it",
            "unresponsive": f"not answering (pid {self.daemon.pid})",
        }
        rows = {
            "project": f"{self.project.name} ({self.project.root})" if self.project else "none for this folder yet",
            "entries": (kinds or "none") + ("; PAUSED" if self.paused else ""),
            "search": f"words, cues and {self.model}{backlog}"
            if self.model
            else "words and cues only: no embedding model",
            "daemon": daemon[self.daemon.condition],
            "next": self.next,
        }
        return "\n".join([f"toldonce {self.version}", *(f"{name:<8} {text}" for name, text in rows.items() if text)])


@dataclass(frozen=True)
class Paths:
    paths: dict[str, str]

    def render(self) -> str:
        width = max(map(len, self.paths))
        return "\n".join(f"{name:<{width}}  {path}" for name, path in self.paths.items())


@operation(reads_only=True)
def status(caller: Caller) -> Status:
    """What is stored and running, and what to do next."""
    _ = caller.runtime.settings.general
    count = f"""SELECT kind, count(*) FROM entries
                WHERE project IN ({marks(caller.visible)}) AND status = 'active' GROUP BY kind"""
    entries: dict[str, int] = dict(caller.store.db.rows(count, *caller.visible))
    search, daemon = caller.runtime.index.state(), daemon_state(caller.runtime.home)
    paused = caller.store.is_paused(caller.project)
    steps = (
        (daemon.condition == "unresponsive", "`toldonce daemon start` replaces the daemon that hangs"),
        (paused, "`toldonce resume`"),
        (not entries, "`toldonce import AGENTS.md`, or tell your agent something to remember"),
    )
    return Status(
        version=__version__,
        home=str(caller.runtime.home.root),
        project=caller.project,
        paused=paused,
        entries=entries,
        model=search.model,
        unembedded=search.unembedded,
        daemon=daemon,
        next=next((step for applies, step in steps if applies), None),
    )


@operation(reads_only=True)
def paths(caller: Caller) -> Paths:
    """Where everything lives."""
    home = caller.runtime.home
    found = {
        "home": home.root,
        "settings": home.config,
        "memory": home.memory_db,
        "sessions": home.sessions_db,
        "backups": home.root / "backups",
        "token": home.token,
        "log": home.log,
    }
    return Paths({name: str(path) for name, path in found.items()})
