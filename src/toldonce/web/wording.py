"""Messages name a terminal command as the next step. A page names its own button for that step instead."""

import re

_STEPS = (
    (r"`toldonce undo \S+ --to (\d+)` brings it back", r"Restoring version \1 in its history brings it back"),
    (r"`toldonce undo (\S+) --to VERSION` restores", r"Restore, in the history of [\1], brings back"),
    (r"`toldonce undo ([^\s`]+)`", r"Undo on the page of [\1]"),
    (r"`toldonce review undo \d+`", "Undo on the Review page"),
    (r"`toldonce review list`", "The Review page"),
    (r"run `toldonce review`", "see the Review page"),
)


def for_a_page(message: str) -> str:
    for command, step in _STEPS:
        message = re.sub(command, step, message)
    return message
