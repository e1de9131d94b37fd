"""How a command is listed. Its options and its help come from the function that it names."""

from typing import NamedTuple


class Command(NamedTuple):
    words: str  # "peer card"
    summary: str  # empty for an internal command, which the help leaves out
    target: str  # "operations.peers:peer_card": an operation, or a function of the same form that may return None
    positional: tuple[str, ...] = ()  # only for a function that is no operation


class Menu(NamedTuple):
    heading: str
    order: int
    commands: list[Command]
