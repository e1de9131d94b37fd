"""Running an operation: in this process, or in the daemon, where the index is warm. Every surface comes here."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from toldonce import errors, limits
from toldonce.api import registry
from toldonce.api.access import admit
from toldonce.api.operation import AnyOperation, Operation
from toldonce.api.registry import REMOTE
from toldonce.calls.caller import Caller, Result, json_default
from toldonce.errors import BadInput, Unavailable
from toldonce.exchange.following.noticing import follow
from toldonce.faults import log_fault
from toldonce.ipc.client import NoAnswer, NoDaemon, request
from toldonce.lazy import LazyPackage
from toldonce.lessons.maintenance.first_use import upgrade_once
from toldonce.repository.noticing import follow_folder
from toldonce.runtime import Runtime
from toldonce.share.membership import has_folder, has_team
from toldonce.store.sqlite.connections import waiting_at_most
from toldonce.store.sqlite.database import FAILURES

if TYPE_CHECKING:
    import toldonce.share.consent.sending
else:
    toldonce = LazyPackage("toldonce")

Returned = TypeVar("Returned")
Form = Literal["text", "json"]
_CALLER_FIELDS = ("folder", "project_name", "actor", "session")
_SECONDS = 600


def invoke(caller: Caller, operation: Operation[..., Returned], arguments: object) -> Returned:
    """Validate arguments from outside, and run the operation. Any operation takes `project`: a name or a folder."""
    from toldonce.calls.arguments import validated  # pydantic, which a command does without

    if not isinstance(arguments, Mapping):
        raise BadInput(f"{operation.name}: the arguments must be a JSON object.")
    arguments = dict(arguments)
    has_own_project = any(parameter.name == "project" for parameter in operation.parameters)
    project = None if has_own_project else arguments.pop("project", None)
    if project and (caller.actor == "agent" or not caller.runtime.home.outer):  # an end user has no projects
        caller.point_at(str(project))
    with _naming_all_faults(caller, operation, arguments):
        values = validated(operation.name, operation.parameters, arguments)
    return run(caller, operation, values)


def run(caller: Caller, operation: Operation[..., Returned], arguments: Mapping[str, Any]) -> Returned:
    """Run the operation with arguments that already have the right types."""
    try:
        admit(caller, operation)
        if operation.has("needs_repository", "shows_entries") and not caller.visiting:
            folder = None if caller.project_name else caller.folder
            caller.project = follow_folder(caller.runtime, caller.project, folder)
        if operation.has("shows_entries") and not caller.visiting:
            with waiting_at_most(1):
                follow(caller.runtime, caller.project)
        # The others, such as `doctor` and `restore`, must work on a store that is broken or not there.
        writes_remotely = operation.reach in REMOTE and not operation.reads_only
        edits_entries = writes_remotely or operation.has("edits_entries", "adds_entries")
        writes, sequence = caller.store.writes, caller.store.flags.sequence() if edits_entries else None
        if operation.reach in REMOTE or operation.has("reads_lessons"):
            upgrade_once(caller.runtime)
        adds_entries = caller.folder and not caller.project_name and operation.has("adds_entries")
        last = caller.store.entries.last_number() if adds_entries else None
        with _naming_all_faults(caller, operation, arguments):
            result = caller.screened(operation.function(caller, **arguments))
        if operation.has("may_propose") and getattr(result, "change", None):
            _note_proposal(caller, result, arguments.get("old"))
        if last is not None:
            _note_place(caller, result, last)
        if operation.has("brings_lessons"):
            upgrade_once(caller.runtime)
        may_have_written = writes_remotely or (not operation.reads_only and caller.store.writes != writes)
        if may_have_written and not caller.runtime.home.outer:
            from toldonce.lessons.client_files import follow_store

            # Whichever operation ended or moved a lesson, it must also leave the files that clients load by themselves.
            with suppress(*FAILURES, Unavailable):  # it is saved, and the next operation tries again
                follow_store(caller.runtime, sequence)
    except FAILURES as error:
        raise Unavailable(f"The store in {caller.runtime.home.root} failed: {error}. Run `toldonce doctor`.") from error
    return result


@contextmanager
def _naming_all_faults(caller: Caller, operation: AnyOperation, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Have the refusal of a write name all that is wrong with it, since each further try costs an agent a call."""
    try:
        yield
    except BadInput as first:
        if operation.reach != "tool" or operation.reads_only or isinstance(first, errors.Refused):
            raise
        admit(caller, operation)  # the other faults tell what is stored
        raise registry.all_faults()(caller, operation.name, operation.parameters, arguments, first) from None


def _note_proposal(caller: Caller, result: Any, replaced: str | None) -> None:
    if has_team(caller.store) or has_folder(caller.store):
        proposal_note = toldonce.share.consent.sending.proposal_note
        result.notes.extend(
            proposal_note(caller.store, caller.entry(replaced) if replaced else result.entry, caller.actor)
        )


def _note_place(caller: Caller, result: object, last: int) -> None:
    """Keep the folder from which the new entries were written. They are saved, so a failure here is not the call's."""
    entry = getattr(result, "entry", None)
    if caller.folder and caller.project:
        with suppress(*FAILURES, Unavailable):
            is_alone = entry is not None and not entry.step_ids  # a chain may come with new steps
            added = [entry.id] if entry and is_alone else caller.store.entries.added_after(last, caller.project.id)
            if added:
                caller.store.projects.note_written_in(caller.folder, added)


def formatted(result: Result, form: Form) -> str:
    return result.render() if form == "text" else json.dumps(result, default=json_default, ensure_ascii=False)


def ask_daemon(caller: Caller, operation: AnyOperation, arguments: object, form: Form) -> str | None:
    """Have the daemon run the operation, and return its output. Return None if the caller must run it itself."""
    call = {name: getattr(caller, name) for name in _CALLER_FIELDS}
    body = json.dumps({"caller": call, "arguments": arguments, "form": form}, default=json_default).encode()
    if operation.reach not in REMOTE or len(body) > limits.REQUEST_BYTES:
        return None
    try:
        answer = json.loads(request(str(caller.runtime.home.root), "call", body, operation.name, finish=_SECONDS))
    except NoDaemon:
        return None
    except NoAnswer:
        if operation.reads_only:
            return None
        raise errors.Unavailable(
            "The daemon stopped during the call. Check whether it was saved, then retry."
        ) from None
    if "error" in answer:
        raise getattr(errors, answer["error"], errors.ToldonceError)(answer["text"])
    return str(answer["text"])


def answer_call(runtime: Runtime, name: str, body: bytes) -> bytes:
    """Answer a request from `ask_daemon`."""
    answer: Mapping[str, Any]
    try:
        call = json.loads(body)
        caller = Caller(runtime=runtime, **call["caller"])
        result = invoke(caller, registry.find(name, REMOTE), call["arguments"])
        answer = {"text": formatted(result, call["form"])}
    except errors.ToldonceError as error:
        shared = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        answer = {"error": shared.__name__, "text": str(error)}
    except Exception as error:
        answer = {"error": "ToldonceError", "text": unexpected(runtime, name, error)}
    return json.dumps(answer).encode()


def unexpected(runtime: Runtime, doing: str, error: Exception) -> str:
    """Log a fault of ours, and word it for the caller."""
    log_fault(runtime.home, doing)
    return f"{doing} failed unexpectedly ({type(error).__name__}). See {runtime.home.log}, or run `toldonce doctor`."
