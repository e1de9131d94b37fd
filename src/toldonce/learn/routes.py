"""Which model gets which job, and the plan that the person sees before anything is sent.

A transcript goes back only to the client that made it, unless the person has named another model.
"""

from collections import defaultdict
from collections.abc import Sequence

from toldonce.clients.registry import CLIENTS, find_client
from toldonce.errors import BadInput, NotFound
from toldonce.history.turns import Turns
from toldonce.learn.jobs import Waiting
from toldonce.llm import configured_model
from toldonce.model.entry import GLOBAL
from toldonce.model.plain_model import ModelFailure, PlainModel
from toldonce.runtime import Runtime
from toldonce.system.paths import CALL_FOLDER
from toldonce.text.display import clip, counted

ENDPOINT = "llm"
DRIVEN = [name for name, row in CLIENTS.items() if row.driver]
_NOUNS = {"history": "message", "rules": "rule", "pairs": "pair"}
_CHARACTERS_A_TOKEN = 4


class Routes:
    def __init__(self, runtime: Runtime, named: str | None, model: str | None, seconds: float | None) -> None:
        """`named` gets every job. Raises if it cannot be used."""
        self._runtime, self._model, self._seconds = runtime, model, seconds
        self._models: dict[str, PlainModel] = {}
        self._unusable: dict[str, str] = {}
        self._named = _name_of(named) if named is not None else ENDPOINT if configured_model(runtime) else None
        if model and not self._named:
            raise BadInput("--model needs --with, since each client has its own names for models.")
        if self._named:
            self._models[self._named] = self._open(self._named)

    def of(self, waiting: Waiting) -> str | None:
        """Return the name of the model that may have these jobs, if there is one."""
        if self._named:
            return self._named
        if waiting.client:
            return waiting.client if self._is_usable(waiting.client) else None
        # Entries are delivered to every client that works in their project.
        projects = None if waiting.project.id == GLOBAL else [waiting.project.id]
        used = (each.client for each in Turns(self._runtime.store.db).conversations(projects))
        return next(filter(self._is_usable, used), None)

    def model(self, name: str) -> PlainModel:
        return self._models[name]

    def describe(self, waiting: Sequence[Waiting], most_calls: int) -> str:
        """Say what would be sent to whom, and at whose cost."""
        routed: defaultdict[str, list[Waiting]] = defaultdict(list)
        for each in waiting:
            routed[self.of(each) or ""].append(each)
        lines = []
        for name, group in routed.items():
            to, tokens = self.model(name).destination(), sum(each.characters for each in group) / _CHARACTERS_A_TOKEN
            calls = counted(sum(each.jobs for each in group), "call")
            lines.append(f"To {to.vendor}, through {to.title} with {to.model or 'its default model'}:")
            lines += [f"  {line}" for line in _contents(group)]
            lines.append(f"  That is {calls} and about {round(tokens, -2):,.0f} tokens, paid by {to.payer}.")
        if sum(each.jobs for each in waiting) > most_calls:
            lines.append(f"This run stops after {counted(most_calls, 'call')}; --max-calls changes that.")
        around = "With your messages go short excerpts of the agent's work, and the project's entries."
        return "\n".join([*lines, f"{around} Secrets are masked, and nothing private, paused or purged is sent."])

    def left_behind(self, waiting: Sequence[Waiting]) -> list[str]:
        """Say what has no model to go to, and how to name one."""
        if not (left := [each for each in waiting if not self.of(each)]):
            return []
        reasons = [self._unusable[name] for name in self._unusable if name in {each.client for each in left}]
        return [
            "Not sent, since a job goes by itself only to the client in which you did that work:",
            *(f"  {line}" for line in [*_contents(left), *reasons]),
            f"To name a model for these, add --with and one of: {', '.join(DRIVEN)}, {ENDPOINT}.",
        ]

    def _is_usable(self, name: str) -> bool:
        if name in DRIVEN and name not in self._models and name not in self._unusable:
            try:
                self._models[name] = self._open(name)
            except ModelFailure as failure:
                self._unusable[name] = str(failure)
        return name in self._models

    def _open(self, name: str) -> PlainModel:
        if name in CLIENTS and (load := CLIENTS[name].driver):
            driver = load()(self._runtime.home.root / CALL_FOLDER, self._model, self._seconds)
            driver.executable()
            driver.destination()
            return driver
        if not (endpoint := configured_model(self._runtime, self._model, self._seconds)):
            raise BadInput(f"{self._runtime.home.config} names no endpoint. Add [llm] there, with `url` and `model`.")
        return endpoint


def _name_of(given: str) -> str:
    try:
        name = ENDPOINT if given.strip(" []").lower() == ENDPOINT else find_client(given).name
    except NotFound:
        name = ""
    if name not in (*DRIVEN, ENDPOINT):
        raise BadInput(f"{clip(given, 60)!r} cannot be run as a model. These can: {', '.join(DRIVEN)}, {ENDPOINT}.")
    return name


def _contents(waiting: Sequence[Waiting]) -> list[str]:
    """Return a line for each project, such as `shop: 12 messages from codex, 3 rules`."""
    counts: defaultdict[str, defaultdict[tuple[str, str], int]] = defaultdict(lambda: defaultdict(int))
    for each in waiting:
        counts[each.project.name][_NOUNS[each.kind], f" from {each.client}" if each.client else ""] += each.items
    return [
        f"{project}: {', '.join(counted(number, noun) + source for (noun, source), number in kinds.items())}"
        for project, kinds in counts.items()
    ]
