"""How a command is listed. Its options and their help come from its operation."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toldonce.api.operation import AnyOperation


class CliCommand(NamedTuple):
    # Its words, then in capitals the parameters that it takes without a flag. One that ends in … needs no quotes.
    usage: str
    summary: str  # empty for an internal command, which the help leaves out
    operation: AnyOperation  # of the registry, or one that exists only on the command line
    # For a parameter that a person may leave out and a program may not: its value, from the other arguments.
    inferred: Mapping[str, Callable[[dict[str, Any]], Any]] = {}

    @property
    def words(self) -> str:
        return " ".join(word for word in self.usage.split() if word.islower())

    @property
    def positional(self) -> list[str]:
        return [word.lower().rstrip("…") for word in self.usage.split() if word.isupper()]

    @property
    def unquoted(self) -> str | None:
        return self.positional[-1] if self.usage.endswith("…") else None
