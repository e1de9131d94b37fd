"""Following a transcript from project to project, by the rule of `history.places`."""

from functools import cache, partial

from toldonce.clients.transcripts.withheld import is_prompt
from toldonce.history.places import moved_to, place_of
from toldonce.ingest.admission import ReadStep
from toldonce.model.conversation import Action, ToolCall
from toldonce.store.projects import Projects


class Route:
    def __init__(self, projects: Projects, start: str, *, may_move: bool) -> None:
        self._start = start
        self._places: tuple[str, ...] = (start,) if may_move else ()
        self._find = cache(partial(place_of, projects))

    def place_of(self, read: ReadStep) -> str:
        """Return the place of the next step. The agent's message is where the prompt was that it answers."""
        step, folder = read.hashed.given, read.folder or self._start
        if not self._places:
            return self._start
        if isinstance(step, ToolCall | Action):
            return self._find(folder, self._places, is_prompt=False)
        if is_prompt(step):
            self._places = tuple(moved_to(self._places, self._find(folder, self._places, is_prompt=True)))
        return self._places[-1]
