"""An operation: one typed function, from which its command, tool, HTTP route and method of `Memory` derive.

    def undo(caller: Caller, name: Annotated[str, "the entry"]) -> Changed:
        '''The docstring is its description.'''

A parameter is a str, int, float, bool, Literal, Path or list of those, and its annotation describes it. A result is a
dataclass of plain data with a `render()` for people and models.
"""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, Protocol, Self, TypeVar, overload

from toldonce.errors import BadInput

if TYPE_CHECKING:
    from toldonce.calls.caller import Caller
    from toldonce.calls.parameters import Parameter

# tool: agents too. http: any caller with the token. local: the CLI and Python, as it touches files or the machine.
# job: only the daemon's queue; no part of the public surface.
Reach = Literal["tool", "http", "local", "job"]
# What the surfaces do around an operation, and who may run it besides.
Trait = Literal[
    "needs_repository",  # `.toldonce/` is read first, if it has changed
    "shows_entries",  # so are the imported files, as well as `.toldonce/`
    "reads_lessons",  # lessons of an older version are upgraded first, as for every operation of HTTP
    "brings_lessons",  # they are upgraded afterwards
    "edits_entries",  # guessed lessons give way to what it changed, as for every write of HTTP
    "adds_entries",  # the same, and the folder from which they were written is kept
    "may_propose",  # its result says so if the change is only a proposal to the entry's owner
    "tells_team",  # the command then syncs, if no daemon runs
    "pulls",  # it passes over what a block refuses, so the command asks to lift those afterwards
    "for_agents",  # an agent may run it, though it is no tool
    "in_a_pause",  # an agent may run it in a paused project
    "for_end_users",  # it is local, and yet brings none of this machine's sessions into an end user's store
]
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned", covariant=True)


class _Runner(Protocol):
    def call(self, operation: str, /, **arguments: Any) -> Any: ...


class _AsyncRunner(_Runner, Protocol):
    async def aclose(self) -> None: ...


class Operation(Generic[Arguments, Returned]):
    """A row of the registry. Its module is imported at first use, so that a command loads only what it runs."""

    name = ""

    def __init__(
        self,
        load: "Callable[[], Callable[Concatenate[Caller, Arguments], Returned]]",
        reach: Reach = "local",
        *,
        reads_only: bool = False,
        traits: Sequence[Trait] = (),
    ) -> None:
        self._load = load
        self.reach = reach
        self.reads_only = reads_only
        self._traits = frozenset(traits)

    def has(self, *traits: Trait) -> bool:
        """Return whether it has any of these traits."""
        return not self._traits.isdisjoint(traits)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name.rstrip("_")  # the underscore only avoids a Python keyword

    @cached_property
    def function(self) -> "Callable[Concatenate[Caller, Arguments], Returned]":
        return self._load()

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def parameters(self) -> "list[Parameter]":
        from toldonce.calls.parameters import parameters_of

        return parameters_of(self.function)

    def named(self, values: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """Return a method's arguments, all by name."""
        names = [parameter.name for parameter in self.parameters]
        if len(values) > len(names) or set(names[: len(values)]) & set(named):
            raise BadInput(f"{self.name}: an argument is given twice, or there are too many.")
        return {**dict(zip(names, values, strict=False)), **named}

    @overload
    def __get__(self, memory: _AsyncRunner, owner: type) -> Callable[Arguments, Coroutine[Any, Any, Returned]]: ...
    @overload
    def __get__(self, memory: _Runner, owner: type) -> Callable[Arguments, Returned]: ...
    @overload
    def __get__(self, memory: tuple[object, ...] | None, owner: type) -> Self: ...
    def __get__(self, memory: Any, owner: type) -> Any:
        """Return a method that runs the operation on a `Memory`, and elsewhere the operation itself."""
        if not hasattr(owner, "call"):
            return self
        if hasattr(owner, "aclose"):  # even the import of the operation must stay off the event loop
            return self if memory is None else partial(memory.call, self.name)

        @wraps(self.function)
        def method(memory: _Runner, /, *values: Any, **named: Any) -> Any:
            return memory.call(self.name, **self.named(values, named))

        return method.__get__(memory, owner)


AnyOperation = Operation[..., Any]
