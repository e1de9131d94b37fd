"""`setup.json`: what `uninstall` cannot tell from a config alone. It holds no copy, since configs hold keys."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from toldonce.errors import Unavailable
from toldonce.home import Home, write_whole

FORMAT = 1


@dataclass
class ConfigState:
    """How one file was before we came."""

    client: str
    project: str | None = None
    existed: bool = True
    made_folders: list[str] = field(default_factory=list)
    seed: str = ""  # the empty object that we gave to a file without one
    empty: dict[str, str] = field(default_factory=dict)  # containers that held only this white space, by their keys
    required: list[str] = field(default_factory=list)  # top-level keys that we had to add


def read_ledger(home: Home) -> dict[Path, ConfigState]:
    """Without a readable one, our entries are still found by their content."""
    try:
        ledger = json.loads(_path(home).read_bytes())
        if ledger["format"] > FORMAT:
            raise Unavailable(f"{_path(home)} was written by a newer toldonce. Upgrade toldonce.")
        return {Path(path): ConfigState(**record) for path, record in ledger["files"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def write_ledger(home: Home, records: dict[Path, ConfigState]) -> None:
    if not records:
        _path(home).unlink(missing_ok=True)
    elif records != read_ledger(home):
        home.folder()
        files = {str(path): asdict(record) for path, record in records.items()}
        write_whole(_path(home), json.dumps({"format": FORMAT, "files": files}, indent=2).encode())


def _path(home: Home) -> Path:
    return home.root / "setup.json"
