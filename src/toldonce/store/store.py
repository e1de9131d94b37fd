"""The store of one home. A package runs SQL through `store.db` only on the tables that it owns; see `tables`."""

from contextlib import AbstractContextManager
from pathlib import Path

from toldonce.home import Home
from toldonce.model.entry import GLOBAL
from toldonce.model.project import Project
from toldonce.settings import Settings
from toldonce.store.changes.exceptions import Exceptions
from toldonce.store.changes.followed import Followed
from toldonce.store.changes.repository import RepositoryRules
from toldonce.store.entries import Entries
from toldonce.store.flags import Flags
from toldonce.store.gate import Gate
from toldonce.store.jobs import Jobs
from toldonce.store.lifecycle import Lifecycle
from toldonce.store.links import Links
from toldonce.store.projects import Projects
from toldonce.store.sessions import Sessions
from toldonce.store.sqlite.database import Database
from toldonce.store.writes import Writer


class Store:
    """`memory.db` and `sessions.db`. Safe to share between threads; the files open on first use."""

    def __init__(self, home: Home, settings: Settings, *, busy_timeout: float = 60, copy: Path | None = None) -> None:
        """Open the home's store, or that `copy` of it in place of `memory.db`."""
        self.db = Database(home, copy or home.memory_db, "memory", durable=not copy, busy_timeout=busy_timeout)
        self.flags = Flags(self.db)
        self.sessions = Sessions(
            Database(
                home, home.sessions_db, "sessions", durable=False, disposable=True, busy_timeout=min(busy_timeout, 5)
            )
        )
        self.projects = Projects(self.db, self.sessions)
        self.gate = Gate(self.db, self.projects)
        self.entries = Entries(self.db)
        self.write = Writer(self.db, self.entries, self.flags, settings)
        self.followed = Followed(self.db)
        self.repository = RepositoryRules(self.db)
        self.links = Links(self.db)
        self.exceptions = Exceptions(self.db)
        self.lifecycle = Lifecycle(self.db, self.entries, self.write, self.links)
        self.jobs = Jobs(self.sessions.db)

    def transaction(self) -> AbstractContextManager[None]:
        return self.db.transaction()

    @property
    def writes(self) -> int:
        """How many transactions this process has begun."""
        return self.db.writes

    def is_paused(self, project: Project | None) -> bool:
        """Return whether the project, or everything, is paused. Nothing is then recorded or delivered."""
        above = [GLOBAL, *filter(None, (project.parent, *project.grandparents))] if project else [GLOBAL]
        return bool(project and project.paused) or self.projects.any_paused(above)

    def close(self) -> None:
        self.db.close()
        self.sessions.db.close()
