"""The moments of a session at which something is delivered. The names are stored in the log of deliveries."""

from typing import Literal, NamedTuple

MomentName = Literal[
    "briefing", "prompt", "file", "command", "hold", "failure", "hand_back", "nudge", "write", "update"
]


class Moment(NamedTuple):
    title: str  # for people
    # Where entries are ranked: how many one hook call may show, and the line that introduces them to the model.
    most_entries: int = 0
    heading: str = ""


MOMENTS: dict[MomentName, Moment] = {
    "briefing": Moment("Briefing"),
    "prompt": Moment("At a prompt", 3, "Saved notes that bear on this request:"),
    "file": Moment("At a file", 2, "Saved notes that bear on this file:"),
    "command": Moment("At a command", 2, "Saved notes that bear on this command:"),
    "hold": Moment("At a breach"),
    "failure": Moment("After a failure", 2, "Known about this failure:"),
    "update": Moment("After a change", 4, "Changed since you were told:"),
    "hand_back": Moment("At a hand-back"),  # only in the log of an earlier version
    "nudge": Moment("Nudge"),
    "write": Moment("Written by the session"),  # nothing is shown, but the entry counts as seen
}
CHARACTERS_AT_A_MOMENT = 1500
