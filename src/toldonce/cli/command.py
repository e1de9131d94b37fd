"""How a command is listed. Its options and their help come from its operation."""

from typing import TYPE_CHECKING, NamedTuple

from toldonce.api.operation import AnyOperation
from toldonce.lazy import LazyPackage

if TYPE_CHECKING:
    import toldonce.cli.demo
    import toldonce.cli.plumbing
    import toldonce.cli.review
    import toldonce.cli.ui
    import toldonce.daemon.jobs
    import toldonce.daemon.main
    import toldonce.experiments.commands
    import toldonce.mcp_stdio
    import toldonce.proxy.serve
    import toldonce.team.commands
else:
    toldonce = LazyPackage("toldonce")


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
