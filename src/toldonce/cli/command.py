"""How a command is listed. Its options and their help come from its operation."""

from typing import NamedTuple

from toldonce.api.operation import AnyOperation


class CliCommand(NamedTuple):
    usage: str  # its words, then in capitals the parameters that it takes without a flag
    summary: str  # empty for an internal command, which the help leaves out
    operation: AnyOperation  # of the registry, or one that exists only on the command line

    @property
    def words(self) -> str:
        return " ".join(word for word in self.usage.split() if word.islower())

    @property
    def positional(self) -> list[str]:
        return [word.lower() for word in self.usage.split() if word.isupper()]
