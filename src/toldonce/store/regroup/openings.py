"""Which projects the person has opened to which agents."""

from collections.abc import Sequence

from toldonce.store.sqlite.database import Database, placeholders

APPS = None  # in place of a reader: apps that have no folder, which may then also write


class Openings:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[tuple[str, str | None]]:
        """Return each opened project with its reader."""
        return self._db.rows("SELECT DISTINCT project, reader FROM openings")

    def to(self, readers: Sequence[str]) -> list[str]:
        return self._db.column(f"SELECT project FROM openings WHERE reader IN ({placeholders(readers)})", *readers)

    def assigned(self) -> list[str]:
        return self._db.column("SELECT project FROM openings WHERE reader IS NULL")

    def add(self, project: str, reader: str | None) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM openings WHERE project = ? AND reader IS ?", project, reader)
            self._db.run("INSERT INTO openings VALUES (?, ?)", project, reader)

    def close(self, project: str, reader: str | None = None) -> int:
        """Close a project to one reader, or to all and to apps. Return how many openings that ended."""
        return self._db.run("DELETE FROM openings WHERE project = ?1 AND (?2 IS NULL OR reader = ?2)", project, reader)
