"""The log of faults that nobody was there to see."""

import os
import re
import sys
from contextlib import suppress

from toldonce.errors import ToldonceError
from toldonce.home import Home
from toldonce.model import times

_MOST_BYTES = 1_000_000


def log_fault(home: Home, doing: str) -> None:
    """Log the exception being handled. Its message may quote a user's text, so only its type and place are kept."""
    import logging
    import traceback

    error = sys.exception()
    code = f" ({error.code})" if isinstance(error, ToldonceError) else ""
    frames = traceback.extract_tb(error.__traceback__)[-6:] if error else []
    places = "".join(f"  {frame.filename}:{frame.lineno} in {frame.name}\n" for frame in frames)
    record = f"{doing[:80]}: {type(error).__name__}{code}\n{places}"
    logging.getLogger(__name__).info(record)  # for a program that embeds us, and for when the file cannot be written
    with suppress(OSError):
        home.main.folder()
        if home.log.exists() and home.log.stat().st_size > _MOST_BYTES:
            home.log.replace(home.log.with_suffix(".log.1"))
        with home.log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"{times.now()} {record}")


def recent_faults(home: Home) -> list[str]:
    """Return the first line of each fault that this version logged in the last day."""
    text = home.log.read_text(encoding="utf-8", errors="replace") if home.log.exists() else ""
    since = times.shifted(times.now(), days=-1)
    faults = re.findall(r"(?m)^(\d{4}-\d\d-\d\dT\S+) (.+)((?:\n  .*)*)", text)
    return [what for at, what, places in faults if at >= since and not _is_another_versions(places)]


def _is_another_versions(places: str) -> bool:
    """Return whether a fault was met in a module of ours that this version does not have."""
    modules = re.findall(r"(?:site-packages|src)[/\\]toldonce[/\\]([\w/\\]+\.py):", places)
    return not all(os.path.exists(os.path.join(os.path.dirname(__file__), module)) for module in modules)
