"""Home-wide values: the pause, a trial, the last sleep, the change sequence."""

import json
from typing import Any

from toldonce.store.sqlite.database import Database

# True after a migration, or the import of an archive of format 1; "traces" until the old words are off the disk.
LESSONS_TO_UPGRADE = "lessons_to_upgrade"
MACHINES = "machines"  # the pairing with the user's other machines; see `machines.circle`
MADE_IN = "made_in"  # a mark of the home's folder, by which a restore knows a backup from elsewhere
BORROWED_TOKEN = "borrowed_token"  # a hash of the team's token, while that is the one that came with such a backup


class Flags:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, name: str) -> Any:
        return json.loads(self._db.value("SELECT value FROM flags WHERE name = ?", name) or "null")

    def set(self, name: str, value: object) -> None:
        self._db.run("INSERT OR REPLACE INTO flags VALUES (?, ?)", name, json.dumps(value))

    def sequence(self) -> int:
        """Return the number that grows with every change to an entry, from any process."""
        return int(self.get("sequence"))

    def position(self) -> tuple[str, int]:
        """Return the store's id, as stored, and its sequence number, in one read."""
        sequence, store = self._db.column("SELECT value FROM flags WHERE name IN ('sequence', 'store') ORDER BY name")
        return store, int(sequence)

    def next_sequence(self) -> int:
        return int(self._db.value("UPDATE flags SET value = value + 1 WHERE name = 'sequence' RETURNING value"))
