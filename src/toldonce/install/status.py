"""What is stored and running, and where."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import apsw

from toldonce import __version__
from toldonce.backup import automatic
from toldonce.calls.caller import Caller
from toldonce.calls.lost_folders import ways_back
from toldonce.clients.config.plugins import bootstrap_problem, is_attached
from toldonce.clients.registry import RULES_FILES
from toldonce.clients.wiring import ClientState, installed_clients, launch_for, stranded_clients, wired_clients
from toldonce.errors import ToldonceError, Unavailable
from toldonce.faults import recent_faults
from toldonce.history.turns import Turns
from toldonce.home import Home
from toldonce.hooks import troubles
from toldonce.install import history
from toldonce.install.settings_check import read_every_section
from toldonce.ipc.control import DaemonState, daemon_state
from toldonce.machines.circle import circle_of, describe_circle
from toldonce.model import times
from toldonce.model.entry import WRITTEN_KINDS, is_learned
from toldonce.model.project import Project
from toldonce.repository.summary import FolderState, folder_state
from toldonce.runtime import Runtime
from toldonce.search.models import find_model
from toldonce.share.consent.waiting import waiting_line
from toldonce.share.membership import has_team, membership
from toldonce.share.team.health import team_trouble
from toldonce.store.sqlite.cipher import describe
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES
from toldonce.system.disks import shared_disk, write_obstacle
from toldonce.system.paths import DROP_FOLDER, EVENTS_FILE, display_path
from toldonce.text.display import counted
from toldonce.upkeep.review.overridden import propose_overridden
from toldonce.upkeep.review.proposals import Proposals

_CHECKED_BYTES = 16_000_000

_OUTDATED = "wired by an earlier version"
_STRANDED = "MEMORY IS OFF"
THROUGH_CLAUDE_CODE = "through Claude Code's hooks"


@dataclass(frozen=True, kw_only=True)
class Status:
    version: str
    home: str
    project: Project | None
    paused: bool
    pauses: list[str]  # the names of the paused projects, or "everything"
    trial: str | None  # when the running one began
    entries: dict[str, int]  # active ones, by kind
    repository: FolderState | None  # its `.toldonce/`
    model: str | None
    model_problem: str | None
    unembedded: int
    clients: dict[str, str]  # the installed ones, and the state of each
    encryption: str
    daemon: DaemonState
    backup: str
    machines: str | None  # how the pairing stands, if there is one
    unread: dict[str, int]  # past sessions on this machine whose transcripts were never read, by client
    unlearned: int  # recorded sessions of this project that wait for `learn`
    proposals: int  # that wait in Review
    waiting: str | None  # others' rules and changes
    problems: list[str]  # what needs the person
    notices: list[str]  # what agents changed, and no client has shown
    next: str | None

    def render(self) -> str:
        kinds = (counted(n, kind, "hypotheses" if kind == "hypothesis" else None) for kind, n in self.entries.items())
        backlog = f"; {counted(self.unembedded, 'entry', 'entries')} still to embed" if self.unembedded else ""
        without_model = f"words and cues only. {self.model_problem or 'The embedding model is switched off.'}"
        search = f"words, cues and {self.model}{backlog}" if self.model else without_model
        daemon = {
            "running": f"running at {self.daemon.url} (pid {self.daemon.pid})",
            "stopped": "not running; the next hook starts it",
            "unresponsive": f"not answering (pid {self.daemon.pid or 'unknown'})",
        }
        trial = "so half of all sessions get only pinned entries. `toldonce trial off` ends it"
        waiting = (
            self.unlearned and f"{counted(self.unlearned, 'session waits', 'sessions wait')} here for `toldonce learn`",
            self.unread and f"not yet read on this machine: {history.describe(self.unread)}",
        )
        rows = {
            "home": f"{self.home} (encryption {self.encryption})",
            "project": f"{self.project.name} ({self.project.root})" if self.project else "none for this folder yet",
            "entries": (", ".join(kinds) or "none") + ("; PAUSED" if self.paused else ""),
            "repo": self.repository,
            "paused": self.pauses and f"{', '.join(self.pauses)}: nothing is recorded or delivered there",
            "trial": self.trial and f"begun {times.age(self.trial)}, {trial}",
            "history": "; ".join(str(part) for part in waiting if part),
            "review": self.proposals and f"{counted(self.proposals, 'proposal waits', 'proposals wait')} for you",
            "shared": self.waiting,
            "search": search,
            "agents": "; ".join(f"{name}: {state}" for name, state in self.clients.items()) or "none found",
            "daemon": daemon[self.daemon.condition],
            "backup": self.backup,
            "machines": self.machines,
        }
        lines = [
            *rows.items(),
            *(("PROBLEM", problem) for problem in self.problems),
            *(("PROBLEM", fault) for fault in (self.repository.faults[:5] if self.repository else ())),
            *(("notice", notice) for notice in self.notices),
            ("next", self.next),
        ]
        return "\n".join([f"toldonce {self.version}", *(f"{name:<8} {text}" for name, text in lines if text)])


@dataclass(frozen=True)
class Paths:
    paths: dict[str, str]

    def render(self) -> str:
        width = max(map(len, self.paths))
        return "\n".join(f"{name:<{width}}  {path}" for name, path in self.paths.items())


def status(caller: Caller) -> Status:
    """What is stored and running, and what to do next."""
    _ = caller.runtime.settings.general  # raises for a faulty config.toml
    home, store, problems = caller.runtime.home, caller.store, _problems(caller.runtime)
    circle = circle_of(store)
    problems += circle.problems if circle else []
    entries = store.entries.count_active_by("kind", caller.visible)
    if turns := Turns(store.db).counts(caller.visible)[1]:
        entries["turn"] = turns
    root = Path((caller.project and caller.project.root) or caller.folder or ".")
    wired = wired_clients(home, root)
    search, daemon, clients = caller.runtime.index.state(), daemon_state(home), _client_states(caller, wired)
    if stranded := [client for client in wired if client.is_stranded]:
        problems.append(memory_is_off([client.title for client in stranded], stranded[0].upgrade))
    read_every_section(caller.runtime.settings)
    paused = store.is_paused(caller.project)
    rules_file = next((name.rstrip("/") for name in RULES_FILES if (root / name).exists()), None)
    propose_overridden(store)
    proposals = len(Proposals(store).select(caller.visible))
    unread, unlearned = history.past_sessions(store), history.unlearned_sessions(store, caller.project)
    # Once `learn` has been used, new sessions always wait for it, and that is no longer the next thing to do.
    has_history = unlearned or (unread and not turns)
    has_learned = has_history and any(map(is_learned, store.entries.select(caller.visible, kinds=["rule"])))
    upgrade = next((state.partition(", run ")[2] for state in clients.values() if state.startswith(_OUTDATED)), None)
    steps = (
        (stranded, f"`{stranded and stranded[0].upgrade}`"),
        (problems, "`toldonce doctor`"),
        (daemon.condition == "unresponsive", "`toldonce daemon start` replaces the daemon that hangs"),
        (paused, "`toldonce resume`"),
        ("broken" in clients.values(), "`toldonce doctor`"),
        (upgrade, f"{upgrade}, so that edits and tool calls are checked before they happen"),
        (not clients or "not set up" in clients.values(), "`toldonce setup` wires your agents"),
        (proposals, f"`toldonce review` has {counted(proposals, 'proposal')}"),
        (has_history and not has_learned, "`toldonce learn` draws rules from your past sessions"),
        (not entries and rules_file, f"`toldonce import {rules_file}`"),
        (not entries, 'tell your agent something that lasts, or `toldonce remember rule "TEXT"`'),
        (True, '`toldonce prime "A PROMPT"` shows what an agent would be told'),
    )
    return Status(
        version=__version__,
        home=str(home.root),
        project=caller.project,
        paused=paused,
        pauses=_pauses(caller),
        trial=store.flags.get("trial"),
        entries=entries,
        repository=folder_state(caller.runtime, caller.project, str(root)),
        model=search.model,
        model_problem=search.problem,
        unembedded=search.unembedded,
        clients=clients,
        encryption=describe(home),
        daemon=daemon,
        backup=describe_backups(home),
        machines=describe_circle(circle) if circle else None,
        unread=unread,
        unlearned=unlearned,
        proposals=proposals,
        waiting=waiting_line(store, caller.visible),
        problems=problems,
        notices=[*_take_notices(caller), *_ways_back(caller)],
        next=next(step for applies, step in steps if applies),
    )


def paths(caller: Caller) -> Paths:
    """Where everything lives."""
    home, model = caller.runtime.home, find_model(caller.runtime.settings)
    found = {
        "home": home.root,
        "settings": home.config,
        "memory": home.memory_db,
        "sessions": home.sessions_db,
        "index": home.root / "index.db",
        "backups": home.root / "backups",
        "events inbox": home.root / EVENTS_FILE,
        "chat drop": home.root / DROP_FOLDER,
        "token": home.token,
        "log": home.log,
        "model": model.weights if model else "none",
    }
    for client in installed_clients():
        found[client.name] = ", ".join(str(config.path) for config in client.configs(launch_for(home), None))
    return Paths({name: str(path) for name, path in found.items()})


def last_event(runtime: Runtime, client: str) -> str | None:
    """Return when a hook of the client last ran."""
    if not runtime.home.sessions_db.exists():
        return None
    try:
        sessions = runtime.store.sessions.select(client=client, limit=1)
    except (ToldonceError, apsw.Error, OSError):  # `doctor` reports what is wrong with the file
        return None
    return sessions[0].active if sessions else None


def memory_is_off(titles: list[str], command: str | None) -> str:
    return (
        f"Memory is off in {', '.join(titles)} until you run `{command}`: nothing is held, delivered or recorded. "
        "An older installation is wired there, which cannot open the upgraded store."
    )


def after_migration(home: Home) -> str | None:
    """Return the line that a command owes the person if it has upgraded the store."""
    titles = [client.title for client in stranded_clients(home)]
    return memory_is_off(titles, "toldonce setup") if titles else None


def describe_backups(home: Home) -> str:
    if not (newest := automatic.newest(home)):
        return "none yet"
    made = datetime.fromtimestamp(newest.stat().st_mtime, UTC).isoformat()
    return f"{times.age(made)} ({display_path(newest)})"


def _problems(runtime: Runtime) -> list[str]:
    """Return what needs the person. A store that cannot be used is an error, as nothing else could be shown."""
    home = runtime.home
    obstacle = write_obstacle(home)
    # Reading all of a large store takes seconds, so that waits until something has met damage.
    is_small = not home.memory_db.exists() or home.memory_db.stat().st_size < _CHECKED_BYTES
    is_suspect = any("CorruptError" in fault or "NotADBError" in fault for fault in recent_faults(home))
    if trouble := troubles.store_trouble(runtime, thorough=is_small or is_suspect):
        raise Unavailable(" ".join(obstacle) if obstacle and not home.memory_db.exists() else trouble.text)
    obstacles = [" ".join(found) for found in (obstacle, shared_disk(home)) if found]
    team = team_trouble(membership(runtime.store)) if has_team(runtime.store) else None
    return [*obstacles, *(trouble.text for trouble in troubles.standing(runtime)), *([team.text] if team else [])]


def _pauses(caller: Caller) -> list[str]:
    if caller.store.is_paused(None):
        return ["everything"]
    return [project.name for project in caller.store.projects.all() if project.paused and caller.may_read(project.id)]


def _take_notices(caller: Caller) -> list[str]:
    """Return the waiting notices, once. Some clients can show none, and an agent must not use them up."""
    if caller.actor != "person":
        return []
    notices = caller.store.lifecycle.notices
    if waiting := notices.waiting(None):
        with suppress(Unavailable, *FAILURES), waiting_at_most(1):
            notices.mark_told(waiting)
    return [notice.line for notice in waiting]


def _ways_back(caller: Caller) -> list[str]:
    if caller.actor != "person" or not caller.folder or caller.project_name:
        return []
    has_notes = caller.project and caller.store.entries.count([caller.project.id], kinds=WRITTEN_KINDS)
    return [] if has_notes else ways_back(caller.store, caller.folder, namesakes_only=False)


def _client_states(caller: Caller, wired: list[ClientState]) -> dict[str, str]:
    states = {}
    for client in wired:
        if client.is_stranded:
            states[client.name] = _STRANDED
        elif client.through_claude_code and not client.problem and (at := last_event(caller.runtime, client.name)):
            states[client.name] = f"{THROUGH_CLAUDE_CODE}, last heard {times.age(at)}"
        elif client.problem or not client.wired:
            states[client.name] = "broken" if client.problem else "not set up"
        elif client.by_plugin:
            at = last_event(caller.runtime, client.name)
            state = f"last heard {times.age(at)}" if at else "unverified until its first hook"
            state = state if is_attached() else "which installs itself at the next session"
            states[client.name] = "broken" if bootstrap_problem() and not is_attached() else f"plugin, {state}"
        elif client.upgrade:
            states[client.name] = f"{_OUTDATED}, run `{client.upgrade}`"
        elif at := last_event(caller.runtime, client.name):
            states[client.name] = f"last heard {times.age(at)}"
        else:
            states[client.name] = "set up, unverified until its first hook" if client.hooks else "set up"
    return states
