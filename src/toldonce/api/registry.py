"""Every operation and background job. To add one, write its function in its feature and a row here."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from toldonce.api.operation import AnyOperation, Operation, Reach
from toldonce.errors import BadInput, NotFound
from toldonce.lazy import LazyPackage

if TYPE_CHECKING:
    import toldonce.api.tool_schemas
    import toldonce.audit.operations
    import toldonce.backup.encryption
    import toldonce.backup.operations
    import toldonce.backup.restore
    import toldonce.delivery.journal
    import toldonce.delivery.operations
    import toldonce.entries.not_here
    import toldonce.entries.projects
    import toldonce.entries.read
    import toldonce.entries.recall
    import toldonce.entries.regroup
    import toldonce.entries.why
    import toldonce.entries.write
    import toldonce.entries.write_faults
    import toldonce.entries.write_links
    import toldonce.entries.write_undo
    import toldonce.exchange.operations
    import toldonce.handoff.operations
    import toldonce.holds.operations
    import toldonce.hooks.prime
    import toldonce.ingest.operations
    import toldonce.install.doctor.operations
    import toldonce.install.setup
    import toldonce.install.status
    import toldonce.learn.operations
    import toldonce.lessons.operations
    import toldonce.machines.operations
    import toldonce.measure.operations
    import toldonce.privacy.end_users
    import toldonce.privacy.pause
    import toldonce.privacy.purge
    import toldonce.repository.operations
    import toldonce.share.consent.operations
    import toldonce.share.folders.watching
    import toldonce.share.identity
    import toldonce.share.operations
    import toldonce.share.peer_operations
    import toldonce.share.rollout.views
    import toldonce.share.team_operations
    import toldonce.share.team_recall
    import toldonce.sleep.morning
    import toldonce.sleep.operations
    import toldonce.sleep.review
    import toldonce.upkeep.operations
else:
    toldonce = LazyPackage("toldonce")

PUBLIC: tuple[Reach, ...] = ("tool", "http", "local")
REMOTE: tuple[Reach, ...] = ("tool", "http")


def all_faults() -> Callable[..., BadInput]:
    """Return what words a refusal of one of the agent's writes."""
    return toldonce.entries.write_faults.all_faults


class Operations:
    """The public operations. `Memory` inherits each as a method."""

    board = Operation(lambda: toldonce.entries.read.board, "http", reads_only=True, traits=["for_agents"])
    projects = Operation(lambda: toldonce.entries.projects.projects, "http", reads_only=True, traits=["for_agents"])
    rename_project = Operation(lambda: toldonce.entries.projects.rename_project)
    merge_projects = Operation(lambda: toldonce.entries.regroup.merge_projects, traits=["reads_lessons"])
    split_project = Operation(lambda: toldonce.entries.regroup.split_project, traits=["reads_lessons"])
    open_project = Operation(lambda: toldonce.entries.projects.open_project)
    assign_project = Operation(lambda: toldonce.entries.projects.assign_project)
    close_project = Operation(lambda: toldonce.entries.projects.close_project)
    read = Operation(lambda: toldonce.entries.read.read, "tool", reads_only=True, traits=["needs_repository"])
    why = Operation(lambda: toldonce.entries.why.why, "http", reads_only=True, traits=["needs_repository"])
    list = Operation(
        lambda: toldonce.entries.read.list_, "http", reads_only=True, traits=["shows_entries", "for_agents"]
    )
    recall = Operation(lambda: toldonce.entries.recall.recall, "tool", reads_only=True, traits=["shows_entries"])
    remember = Operation(lambda: toldonce.entries.write.remember, "tool", traits=["adds_entries", "tells_team"])
    revise = Operation(
        lambda: toldonce.entries.write.revise, "tool", traits=["needs_repository", "may_propose", "tells_team"]
    )
    replace = Operation(
        lambda: toldonce.entries.write.replace, "tool", traits=["needs_repository", "may_propose", "tells_team"]
    )
    link = Operation(lambda: toldonce.entries.write_links.link, "tool")
    chain = Operation(lambda: toldonce.entries.write_links.chain, "tool", traits=["adds_entries"])
    resolve = Operation(lambda: toldonce.entries.write.resolve, "tool")
    forget = Operation(
        lambda: toldonce.entries.write.forget, "tool", traits=["needs_repository", "may_propose", "tells_team"]
    )
    not_here = Operation(lambda: toldonce.entries.not_here.not_here, "http")
    undo = Operation(
        lambda: toldonce.entries.write_undo.undo, "http", traits=["needs_repository", "tells_team", "for_agents"]
    )
    accept = Operation(
        lambda: toldonce.share.consent.operations.accept, traits=["edits_entries", "tells_team", "for_end_users"]
    )
    decline = Operation(lambda: toldonce.share.consent.operations.decline, traits=["tells_team"])

    context = Operation(
        lambda: toldonce.delivery.operations.context, "tool", reads_only=True, traits=["shows_entries", "in_a_pause"]
    )
    journal = Operation(lambda: toldonce.delivery.journal.journal, reads_only=True, traits=["for_end_users"])
    log = Operation(lambda: toldonce.delivery.operations.log, "http", reads_only=True, traits=["for_agents"])

    prime = Operation(lambda: toldonce.hooks.prime.prime, "http", reads_only=True, traits=["shows_entries"])
    try_ = Operation(lambda: toldonce.holds.operations.try_, reads_only=True, traits=["shows_entries", "for_end_users"])

    pause = Operation(lambda: toldonce.privacy.pause.pause, "http")
    resume = Operation(lambda: toldonce.privacy.pause.resume, "http")
    purge = Operation(lambda: toldonce.privacy.purge.purge, traits=["reads_lessons", "for_end_users"])
    export_user = Operation(lambda: toldonce.privacy.end_users.export_user, "http", reads_only=True)
    erase_user = Operation(lambda: toldonce.privacy.end_users.erase_user, "http")

    doctor = Operation(lambda: toldonce.install.doctor.operations.doctor)
    service_install = Operation(lambda: toldonce.install.setup.service_install)
    service_remove = Operation(lambda: toldonce.install.setup.service_remove)
    setup = Operation(lambda: toldonce.install.setup.setup)
    uninstall = Operation(lambda: toldonce.install.setup.uninstall)
    status = Operation(lambda: toldonce.install.status.status, reads_only=True, traits=["needs_repository"])
    paths = Operation(lambda: toldonce.install.status.paths, reads_only=True)

    ingest = Operation(lambda: toldonce.ingest.operations.ingest)
    record = Operation(lambda: toldonce.ingest.operations.record, "http")
    rejected = Operation(lambda: toldonce.ingest.operations.rejected, reads_only=True)

    learn = Operation(lambda: toldonce.learn.operations.learn)
    veto = Operation(lambda: toldonce.lessons.operations.veto, "http", traits=["for_agents"])

    sleep = Operation(lambda: toldonce.sleep.operations.sleep, traits=["reads_lessons", "for_end_users"])
    morning = Operation(lambda: toldonce.sleep.morning.morning, traits=["reads_lessons"])

    measure = Operation(lambda: toldonce.measure.operations.measure)
    audit = Operation(lambda: toldonce.audit.operations.audit, traits=["needs_repository"])
    trial = Operation(lambda: toldonce.measure.operations.trial)
    compare = Operation(lambda: toldonce.measure.operations.compare)
    goals = Operation(lambda: toldonce.measure.operations.goals)

    review = Operation(lambda: toldonce.sleep.review.review, "http", reads_only=True, traits=["for_agents"])
    accept_proposal = Operation(lambda: toldonce.upkeep.operations.accept_proposal, "http")
    reject_proposal = Operation(lambda: toldonce.upkeep.operations.reject_proposal, "http")
    undo_proposal = Operation(lambda: toldonce.upkeep.operations.undo_proposal, "http")
    edit_proposal = Operation(lambda: toldonce.upkeep.operations.edit_proposal, "http")
    accept_all = Operation(lambda: toldonce.upkeep.operations.accept_all, "http")
    undo_all = Operation(lambda: toldonce.upkeep.operations.undo_all, "http")

    backup = Operation(lambda: toldonce.backup.operations.backup)
    restore = Operation(lambda: toldonce.backup.restore.restore)
    encryption = Operation(lambda: toldonce.backup.encryption.encryption)

    import_ = Operation(
        lambda: toldonce.exchange.operations.import_, traits=["adds_entries", "brings_lessons", "for_end_users"]
    )
    export = Operation(lambda: toldonce.exchange.operations.export, traits=["reads_lessons", "for_end_users"])

    publish = Operation(lambda: toldonce.repository.operations.publish, traits=["needs_repository"])
    mute = Operation(lambda: toldonce.repository.operations.mute, traits=["needs_repository"])
    unmute = Operation(lambda: toldonce.repository.operations.unmute, traits=["needs_repository"])
    trust_repository = Operation(lambda: toldonce.repository.operations.trust_repository, traits=["needs_repository"])
    untrust_repository = Operation(
        lambda: toldonce.repository.operations.untrust_repository, traits=["needs_repository"]
    )

    share_allow = Operation(lambda: toldonce.share.operations.share_allow)
    share_deny = Operation(lambda: toldonce.share.operations.share_deny)
    share_add = Operation(lambda: toldonce.share.operations.share_add)
    share_revoke = Operation(lambda: toldonce.share.operations.share_revoke, traits=["tells_team"])
    share_list = Operation(lambda: toldonce.share.operations.share_list, reads_only=True)
    share_waiting = Operation(lambda: toldonce.share.consent.operations.share_waiting)
    share_own = Operation(lambda: toldonce.share.consent.operations.share_own, traits=["tells_team"])
    share_sync = Operation(lambda: toldonce.share.operations.share_sync, traits=["pulls"])
    share_export = Operation(lambda: toldonce.share.operations.share_export)
    share_import = Operation(lambda: toldonce.share.operations.share_import, traits=["pulls"])
    whoami = Operation(lambda: toldonce.share.identity.whoami)
    peer_card = Operation(lambda: toldonce.share.peer_operations.peer_card)
    peer_list = Operation(lambda: toldonce.share.peer_operations.peer_list, reads_only=True)
    trust = Operation(lambda: toldonce.share.peer_operations.trust)
    untrust = Operation(lambda: toldonce.share.peer_operations.untrust)
    team_recall = Operation(lambda: toldonce.share.team_recall.team_recall, "tool", reads_only=True)
    team_join = Operation(lambda: toldonce.share.team_operations.team_join)
    team_leave = Operation(lambda: toldonce.share.team_operations.team_leave)
    team_sync = Operation(lambda: toldonce.share.team_operations.team_sync, traits=["pulls"])
    team_share = Operation(lambda: toldonce.share.team_operations.team_share)
    team_subscribe = Operation(lambda: toldonce.share.team_operations.team_subscribe)
    team_unsubscribe = Operation(lambda: toldonce.share.team_operations.team_unsubscribe)
    team_status = Operation(lambda: toldonce.share.team_operations.team_status, reads_only=True)
    team_invite = Operation(lambda: toldonce.share.team_operations.team_invite)
    team_members = Operation(lambda: toldonce.share.team_operations.team_members, reads_only=True)
    team_role = Operation(lambda: toldonce.share.team_operations.team_role)
    team_revoke = Operation(lambda: toldonce.share.team_operations.team_revoke)
    team_rollout = Operation(lambda: toldonce.share.rollout.views.team_rollout)
    team_history = Operation(lambda: toldonce.share.rollout.views.team_history, reads_only=True)
    team_audit = Operation(lambda: toldonce.share.team_operations.team_audit, reads_only=True)

    machines = Operation(lambda: toldonce.machines.operations.machines, reads_only=True)
    machines_pair = Operation(lambda: toldonce.machines.operations.machines_pair)
    machines_join = Operation(lambda: toldonce.machines.operations.machines_join)
    machines_sync = Operation(lambda: toldonce.machines.operations.machines_sync)
    machines_remove = Operation(lambda: toldonce.machines.operations.machines_remove)

    peer_send = Operation(lambda: toldonce.handoff.operations.peer_send)
    peer_open = Operation(lambda: toldonce.handoff.operations.peer_open, traits=["adds_entries"])
    peer_apply = Operation(lambda: toldonce.handoff.operations.peer_apply)

    tools = Operation(
        lambda: toldonce.api.tool_schemas.declaring(AGENT_TOOLS),
        "http",
        reads_only=True,
        traits=["for_agents", "in_a_pause"],
    )


class BackgroundJobs:
    """What only the daemon's queue runs. The names are stored in the queue, and listed in `store.jobs.JobName`."""

    close_session = Operation(lambda: toldonce.delivery.operations.close_session, "job")
    ingest_transcript = Operation(lambda: toldonce.ingest.operations.ingest_transcript, "job")
    embed_turns = Operation(lambda: toldonce.ingest.operations.embed_turns, "job")
    learn_noted = Operation(lambda: toldonce.lessons.operations.learn_noted, "job")
    index_backlog = Operation(lambda: toldonce.upkeep.operations.index_backlog, "job")
    ground = Operation(lambda: toldonce.upkeep.operations.ground, "job")
    follow_files = Operation(lambda: toldonce.exchange.operations.follow_files, "job")
    back_up_if_due = Operation(lambda: toldonce.backup.operations.back_up_if_due, "job")
    finish_purge = Operation(lambda: toldonce.privacy.purge.finish_purge, "job")
    sync_folders = Operation(lambda: toldonce.share.folders.watching.sync_folders, "job")
    sync_with_team = Operation(lambda: toldonce.share.team_operations.sync_with_team, "job")


AGENT_TOOLS: tuple[AnyOperation, ...] = (
    Operations.context,
    Operations.recall,
    Operations.read,
    Operations.remember,
    Operations.revise,
    Operations.replace,
    Operations.link,
    Operations.chain,
    Operations.resolve,
    Operations.forget,
)
_BY_NAME: dict[str, AnyOperation] = {
    row.name: row
    for table in (Operations, BackgroundJobs)
    for row in vars(table).values()
    if isinstance(row, Operation)
}


def every(reach: tuple[Reach, ...] = PUBLIC) -> list[AnyOperation]:
    """Return the operations of that reach, sorted by name."""
    return [operation for _, operation in sorted(_BY_NAME.items()) if operation.reach in reach]


def find(name: str, reach: tuple[Reach, ...] = PUBLIC) -> AnyOperation:
    """Return the operation that an outside caller names."""
    operation = _BY_NAME.get(name.replace("-", "_"))
    if operation and operation.reach in reach:
        return operation
    known = ", ".join(operation.name for operation in every(reach))
    raise NotFound(f"There is no operation {name[:60]!r} here. There are: {known}.")
