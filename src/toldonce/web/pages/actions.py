"""The buttons that change one entry, and the notice after any change. Forms that write text are in `forms`."""

from dataclasses import replace

from toldonce.api import dispatch
from toldonce.api.operation import AnyOperation
from toldonce.api.registry import Operations
from toldonce.entries.write_replies import Written
from toldonce.errors import Conflict, NotFound
from toldonce.history import replay, replay_wording
from toldonce.model.entry import GLOBAL
from toldonce.web.request import Done, PageRequest, Undo

_PAGES_WITH_UNDO = ("board", "review")
_REPLAY_SECONDS = 0.2


def written(request: PageRequest, result: Written, message: str, page: str = "") -> Done:
    """Return the notice of a write, with its Undo. It is shown on `page`, or else on the entry's own."""
    path = f"entry/{result.entry.id}"
    undo = Undo(f"{path}/undo", {"change": result.change, "back": page}) if result.change else None
    dependents = [entry.id for entry in result.dependents]
    return Done(
        request.url(page or path), "\n".join([message, *_replayed(request, result), *result.notes]), undo, dependents
    )


def _replayed(request: PageRequest, result: Written) -> list[str]:
    """Return what its new checks would have stopped. A global entry has no sessions, so it borrows a project's."""
    project = request.default_project
    if not (result.replayed and result.entry.project == GLOBAL != project.id):
        return result.replayed
    entry = request.store.entries.get(result.entry.id)
    first, *rest = replay_wording.lines(replay.replay(request.store, project, [entry], _REPLAY_SECONDS))
    return [f"{project.name}: {first}", *rest]


def change_entry(request: PageRequest) -> Done:
    entry, action = request.entry, request["action"]
    if action == "undo":
        return _undo(request)
    if action == "restore":
        return _restore(request)
    if action == "lift":
        lifted = dispatch.invoke(
            request.entry_caller, Operations.not_here, {"name": entry.id, "lift": request.number("lift")}
        )
        return written(request, lifted, lifted.understood())
    if action in ("share", "unshare", "veto"):
        return _beyond_the_store(request, action)
    if action == "unlink":
        return _unlink(request)
    name, reason = {"name": entry.id}, request["reason"] or None
    actions: dict[str, tuple[AnyOperation, dict[str, object], str]] = {
        "pin": (Operations.revise, {**name, "pinned": True}, "Pinned"),
        "unpin": (Operations.revise, {**name, "pinned": False}, "Unpinned"),
        "confirm": (Operations.resolve, {**name, "outcome": "still_true"}, "Confirmed"),
        "finish": (Operations.resolve, {**name, "outcome": "done"}, "Finished"),
        "reopen": (Operations.resolve, {**name, "outcome": "open"}, "Reopened"),
        "judge": (
            Operations.resolve,
            {**name, "outcome": request["verdict"], "note": request["note"] or None},
            "Judged",
        ),
        "extend": (Operations.chain, {**name, "steps": [request["step"]]}, "Extended"),
        "accept": (Operations.accept, {**name}, "Accepted"),
        "forget": (Operations.forget, {**name, "reason": reason}, "Archived"),
        "replace": (Operations.replace, {"old": entry.id, "new": request["by"], "reason": reason}, "This replaces"),
    }
    if action not in actions:
        raise NotFound("There is no such action.")
    operation, arguments, verb = actions[action]
    result = dispatch.invoke(request.entry_caller, operation, arguments)
    if action == "accept":
        result = Written(result.entry, change=result.change, notes=result.notes)
    return written(request, result, f"{verb} [{entry.name}].")


def _unlink(request: PageRequest) -> Done:
    entry = request.entry
    direction, link_type, other, *_ = *request["link"].split(), "", "", ""
    source, target = (entry.id, other) if direction == "out" else (other, entry.id)
    arguments = {"name": source, "type": link_type, "to": target, "remove": True}
    result = dispatch.invoke(request.entry_caller, Operations.link, arguments)
    return written(request, replace(result, entry=entry), f"Removed the link {result.removed}.")


def _undo(request: PageRequest) -> Done:
    """Take back the change that the form names, or else the latest one that the entry's page showed."""
    entry, change = request.entry, request.number("change") or None
    if not change and request["version"] != entry.version_id:
        raise Conflict(f"[{entry.name}] has changed since its page was shown, so nothing was undone.")
    undone = dispatch.invoke(request.entry_caller, Operations.undo, {"name": entry.id, "change": change})
    page = request["back"] if request["back"] in _PAGES_WITH_UNDO else f"entry/{entry.id}"
    if request["back"] == "session":
        return Done(request.url("session", key=request["key"]), undone.summary)
    if not undone.way_back:
        return Done(request.url(page, into=request["into"]), undone.render())
    way_back = Undo(f"entry/{entry.id}/restore", {"to": undone.way_back}, "Bring it back")
    return Done(request.url(page, into=request["into"]), replace(undone, way_back=None).render(), way_back)


def _restore(request: PageRequest) -> Done:
    arguments = {"name": request.entry.id, "to": request.number("to")}
    restored = dispatch.invoke(request.entry_caller, Operations.undo, arguments)
    path = f"entry/{restored.entry.id}"
    undo = Undo(f"{path}/undo", {"version": restored.entry.version_id})
    return Done(request.url(path), replace(restored, way_back=None).render(), undo)


def _beyond_the_store(request: PageRequest, action: str) -> Done:
    """Share an entry, stop sharing it, or veto a lesson, which is for good."""
    entry, caller, path = request.entry, request.entry_caller, f"entry/{request.entry.id}"
    if action == "veto":
        return Done(request.url(path), dispatch.invoke(caller, Operations.veto, {"name": entry.id}).render())
    if action == "unshare":
        revoked = dispatch.invoke(caller, Operations.share_revoke, {"name": [entry.id]})
        return Done(request.url(path), revoked.render(), Undo(f"{path}/share", {}))
    if request["allow"]:
        dispatch.invoke(caller, Operations.share_allow, {})  # `caller` goes on knowing the project as private
    shared = dispatch.invoke(request.entry_caller, Operations.share_add, {"name": [entry.id]})
    return Done(request.url(path), shared.render(), Undo(f"{path}/unshare", {}))
