"""Showing results, progress and questions to a person."""

import sys
from typing import TYPE_CHECKING

from toldonce.errors import BadInput
from toldonce.text.display import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Terminal:
    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def progress(self, doing: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bars.start()
        if doing not in self._tasks:
            self._tasks[doing] = self._bars.add_task(escape(printable(doing)))
        self._bars.update(self._tasks[doing], completed=done, total=total or None)

    def confirm(self, preview: str, question: str) -> bool:
        self.close()
        if preview:
            print(printable(preview), file=sys.stderr)
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            print(file=sys.stderr)
            raise BadInput("Nothing was changed. To go ahead without being asked, add --yes.")
        return answer.strip().lower() in ("y", "yes")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}
