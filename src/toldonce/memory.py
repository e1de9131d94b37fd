"""Public: the memory, from Python."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from toldonce.errors import BadInput
from toldonce.operations import (
    board,
    deliveries,
    doctor,
    exchanging,
    ingesting,
    keeping,
    measuring,
    packs,
    peers,
    priming,
    projects,
    purging,
    reading,
    recalling,
    registry,
    reviewing,
    service,
    setup,
    sharing,
    sleeping,
    status,
    teams,
    tool_formats,
    writing,
)
from toldonce.operations.declare import Caller
from toldonce.operations.tools import call_tool
from toldonce.runtime import Runtime

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def _method(
    function: Callable[Concatenate[Caller, Arguments], Returned],
) -> Callable[Concatenate["Memory", Arguments], Returned]:
    operation = registry.find(function.__name__.rstrip("_"))

    @wraps(function)
    def method(memory: "Memory", /, *values: Any, **named: Any) -> Any:
        names = [parameter.name for parameter in operation.parameters]
        if len(values) > len(names) or set(names[: len(values)]) & set(named):
            raise BadInput(f"{operation.name}: an argument is given twice, or there are too many.")
        return memory.call(operation.name, **dict(zip(names, values, strict=False)), **named)

    return cast(Callable[Concatenate["Memory", Arguments], Returned], method)


class Memory:
    """Each operation is a typed method. It works with or without the daemon, and raises `ToldonceError`."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, project: str | os.PathLike[str] | None = None
    ) -> None:
        """`home` defaults to `TOLDONCE_HOME`, and `project`, a folder, to the working directory."""
        self._folder = os.path.abspath(os.path.expanduser(project or "."))
        if not os.path.isdir(self._folder):
            raise BadInput(f"The project folder {self._folder} does not exist.")
        self._runtime = Runtime(home)

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation by its name."""
        return registry.invoke(Caller(runtime=self._runtime, folder=self._folder), registry.find(operation), arguments)

    def tool(self, name: str, arguments: object) -> str:
        """Run a tool call that a model made, given as a dict or its JSON text, under the rules for agents.

        Returns the text for the model, also when the call was wrong.
        """
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments or "{}")
        return call_tool(Caller(runtime=self._runtime, folder=self._folder, actor="agent"), name, arguments)[0]

    def close(self) -> None:
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    context = _method(reading.context)
    read = _method(reading.read)
    list = _method(reading.list_)
    recall = _method(recalling.recall)
    remember = _method(writing.remember)
    revise = _method(writing.revise)
    replace = _method(writing.replace)
    link = _method(writing.link)
    chain = _method(writing.chain)
    resolve = _method(writing.resolve)
    forget = _method(writing.forget)
    undo = _method(writing.undo)
    accept = _method(writing.accept)
    prime = _method(priming.prime)
    board = _method(board.board)
    log = _method(deliveries.log)
    rename_project = _method(projects.rename_project)
    merge_projects = _method(projects.merge_projects)
    pause = _method(projects.pause)
    resume = _method(projects.resume)
    projects = _method(projects.projects)
    purge = _method(purging.purge)
    paths = _method(status.paths)
    status = _method(status.status)
    uninstall = _method(setup.uninstall)
    setup = _method(setup.setup)
    service_install = _method(service.service_install)
    service_remove = _method(service.service_remove)
    doctor = _method(doctor.doctor)
    ingest = _method(ingesting.ingest)
    sleep = _method(sleeping.sleep)
    morning = _method(sleeping.morning)
    veto = _method(sleeping.veto)
    measure = _method(measuring.measure)
    trial = _method(measuring.trial)
    compare = _method(measuring.compare)
    goals = _method(measuring.goals)
    review = _method(reviewing.review)
    accept_proposal = _method(reviewing.accept_proposal)
    reject_proposal = _method(reviewing.reject_proposal)
    undo_proposal = _method(reviewing.undo_proposal)
    backup = _method(keeping.backup)
    restore = _method(keeping.restore)
    encryption = _method(keeping.encryption)
    import_ = _method(exchanging.import_)
    export = _method(exchanging.export)
    whoami = _method(peers.whoami)
    peer_card = _method(peers.peer_card)
    peer_list = _method(peers.peer_list)
    trust = _method(peers.trust)
    untrust = _method(peers.untrust)
    peer_send = _method(packs.peer_send)
    peer_open = _method(packs.peer_open)
    share_allow = _method(sharing.share_allow)
    share_deny = _method(sharing.share_deny)
    share_add = _method(sharing.share_add)
    share_revoke = _method(sharing.share_revoke)
    share_list = _method(sharing.share_list)
    share_sync = _method(sharing.share_sync)
    share_export = _method(sharing.share_export)
    share_import = _method(sharing.share_import)
    team_recall = _method(teams.team_recall)
    team_join = _method(teams.team_join)
    team_leave = _method(teams.team_leave)
    team_sync = _method(teams.team_sync)
    team_subscribe = _method(teams.team_subscribe)
    team_unsubscribe = _method(teams.team_unsubscribe)
    team_status = _method(teams.team_status)
    team_invite = _method(teams.team_invite)
    team_members = _method(teams.team_members)
    team_revoke = _method(teams.team_revoke)
    team_audit = _method(teams.team_audit)
    tools = _method(tool_formats.tools)
