"""The commands, under the headings of `toldonce --help`. Options and their help derive from each operation."""

from typing import TYPE_CHECKING

from toldonce.api.operation import Operation
from toldonce.api.registry import Operations
from toldonce.cli.command import CliCommand
from toldonce.lazy import LazyPackage

if TYPE_CHECKING:
    import toldonce.ci.operations
    import toldonce.cli.completion
    import toldonce.cli.demo
    import toldonce.cli.kinds
    import toldonce.cli.plumbing
    import toldonce.cli.review
    import toldonce.cli.ui
    import toldonce.daemon.jobs
    import toldonce.daemon.main
    import toldonce.experiments.commands
    import toldonce.install.plugin
    import toldonce.mcp_stdio
    import toldonce.proxy.serve
    import toldonce.team.commands
else:
    toldonce = LazyPackage("toldonce")


MENUS: dict[str, tuple[CliCommand, ...]] = {
    "Setting up": (
        CliCommand(
            "demo", "see a rule told once and held later; needs no agent", Operation(lambda: toldonce.cli.demo.demo)
        ),
        CliCommand("setup", "connect your agents to the memory", Operations.setup),
        CliCommand("status", "what is stored and running, and what to do next", Operations.status),
        CliCommand("doctor", "check everything, and say how to mend it", Operations.doctor),
        CliCommand("uninstall", "disconnect your agents; the memory is kept", Operations.uninstall),
        CliCommand(
            "completion SHELL",
            "a completion script for your shell",
            Operation(lambda: toldonce.cli.completion.completing(COMMANDS)),
        ),
    ),
    "Saving and changing entries": (
        CliCommand(
            "remember KIND TEXT",
            "save a rule, decision, task or other entry",
            Operations.remember,
            {"kind": lambda given: toldonce.cli.kinds.kind_of(given)},
        ),
        CliCommand("revise NAME", "change an entry", Operations.revise),
        CliCommand("replace OLD NEW", "retire an entry in favour of another", Operations.replace),
        CliCommand("forget NAME", "archive an entry", Operations.forget),
        CliCommand("undo NAME", "take back the latest change to an entry, or restore a version", Operations.undo),
        CliCommand("resolve NAME OUTCOME", "close a task or goal, judge a hypothesis, confirm", Operations.resolve),
        CliCommand("link NAME TYPE TO", "link two entries, or remove a link", Operations.link),
        CliCommand("chain NAME SUMMARY STEPS", "save or extend a line of reasoning", Operations.chain),
    ),
    "Finding things": (
        CliCommand("recall QUERY…", "search entries and past conversations (also: search)", Operations.recall),
        CliCommand("search QUERY…", "", Operations.recall),
        CliCommand("list", "all entries of this project", Operations.list),
        CliCommand("read NAME", "one entry, with its links and history", Operations.read),
        CliCommand("why NAME…", "how an entry came to be, and what was ruled out", Operations.why),
        CliCommand("board", "open, doing and done tasks", Operations.board),
        CliCommand("journal", "what was asked and what came of it, by day", Operations.journal),
        CliCommand("ui", "browse and edit the memory in your browser", Operation(lambda: toldonce.cli.ui.ui)),
        CliCommand("ui password", "set or remove the web UI's password", Operation(lambda: toldonce.cli.ui.password)),
    ),
    "What agents are told": (
        CliCommand("context", "the briefing that a session starts with", Operations.context),
        CliCommand("log", "what was delivered to which session, and why", Operations.log),
        CliCommand("prime TEXT", "try what a prompt, file or command would be told", Operations.prime),
        CliCommand("try NAME", "try checks on a command, file, message or tool", Operations.try_),
        CliCommand("not-here NAME", "stop an entry from arriving at moments like its latest", Operations.not_here),
    ),
    "Rules from your history": (
        CliCommand("learn", "have your agent draw rules from past sessions", Operations.learn),
        CliCommand(
            "review",
            "accept, edit or reject proposed rules and changes",
            Operation(lambda: toldonce.cli.review.review),
        ),
        CliCommand("review list", "list the proposals", Operations.review),
        CliCommand("review accept NUMBER", "make a proposal's change", Operations.accept_proposal),
        CliCommand("review accept all", "accept all that learn proposes", Operations.accept_all),
        CliCommand("review accept --all", "", Operations.accept_all),
        CliCommand("review edit NUMBER", "change a proposal's text, cues or checks", Operations.edit_proposal),
        CliCommand("review reject NUMBER", "turn a proposal down for good", Operations.reject_proposal),
        CliCommand("review undo NUMBER", "take back a decision on a proposal", Operations.undo_proposal),
        CliCommand("review undo all", "take back the latest `accept all`", Operations.undo_all),
        CliCommand("audit NAME", "how often each rule was broken, before and since it was saved", Operations.audit),
    ),
    "Conversations and lessons": (
        CliCommand("ingest PATHS", "read transcripts and chat logs, and learn from them", Operations.ingest),
        CliCommand("record MESSAGES", "store a conversation that is given as JSON", Operations.record),
        CliCommand("rejected", "the lines of the inbox that could not be read", Operations.rejected),
        CliCommand("sleep", "the nightly run: read new transcripts and tidy up", Operations.sleep),
        CliCommand("morning", "what was learned since the last report", Operations.morning),
        CliCommand("veto NAME", "end a lesson for good", Operations.veto),
    ),
    "Privacy": (
        CliCommand("pause", "record and deliver nothing until `resume`", Operations.pause),
        CliCommand("resume", "end a pause", Operations.resume),
        CliCommand("purge NAME", "remove an entry, conversation or project from the disk", Operations.purge),
        CliCommand("encryption STATE", "switch encryption at rest on or off", Operations.encryption),
    ),
    "Backup, import and export": (
        CliCommand("backup PATH", "copy the whole store to one file", Operations.backup),
        CliCommand("restore PATH", "put a backup, or the newest, in place of the store", Operations.restore),
        CliCommand("import PATH", "bring in rules files, notes, JSON Lines or an export", Operations.import_),
        CliCommand("export PATH", "write the memory out as Markdown pages or an archive", Operations.export),
    ),
    "Projects": (
        CliCommand("projects", "list the projects", Operations.projects),
        CliCommand("projects rename NAME TO", "give a project another name", Operations.rename_project),
        CliCommand("projects merge NAME INTO", "move one project's memory into another", Operations.merge_projects),
        CliCommand("projects split PART", "part a folder from its project, or undo a merge", Operations.split_project),
        CliCommand("projects open NAME", "let this project's agents read another", Operations.open_project),
        CliCommand("projects assign NAME", "let apps that have no folder work in a project", Operations.assign_project),
        CliCommand("projects close NAME", "take back `open` and `assign`", Operations.close_project),
    ),
    "Rules in the repository": (
        CliCommand("publish NAMES", "write entries to .toldonce/, for every clone", Operations.publish),
        CliCommand(
            "check",
            "check a change against the repository's rules, as in CI",
            Operation(lambda: toldonce.ci.operations.check),
        ),
        CliCommand("mute NAME", "switch a repository's or teammate's rule off for yourself", Operations.mute),
        CliCommand("unmute NAME", "switch a muted rule on again", Operations.unmute),
        CliCommand("repository trust", "let this repository's rules ask and block", Operations.trust_repository),
        CliCommand("repository untrust", "take back `repository trust`", Operations.untrust_repository),
    ),
    "Your other machines": (
        CliCommand("machines", "list your paired machines", Operations.machines),
        CliCommand("machines pair FOLDER", "print a line that pairs another machine", Operations.machines_pair),
        CliCommand("machines join PLACE CODE", "pair this machine", Operations.machines_join),
        CliCommand("machines sync", "exchange with them now", Operations.machines_sync),
        CliCommand("machines remove MACHINE", "part a lost machine, or this one", Operations.machines_remove),
    ),
    "Sharing with other people": (
        CliCommand("whoami", "this memory's name, id and public keys", Operations.whoami),
        CliCommand("trust PEER", "take in a peer's records, or let their rules hold", Operations.trust),
        CliCommand("untrust PEER", "stop taking in a peer's records", Operations.untrust),
        CliCommand("accept NAME", "adopt a candidate, or others' rules and changes", Operations.accept),
        CliCommand("decline NAME", "turn down another's rule, change or proposal", Operations.decline),
        CliCommand("peer card", "write your public keys, for others", Operations.peer_card),
        CliCommand("peer list", "the peers that you know", Operations.peer_list),
        CliCommand("peer send", "hand the work over in a sealed pack", Operations.peer_send),
        CliCommand("peer open PACK", "verify a pack and accept it into this project", Operations.peer_open),
        CliCommand("peer apply PACK", "apply a pack's patch to the working tree", Operations.peer_apply),
        CliCommand("share allow", "let this project's entries leave the machine", Operations.share_allow),
        CliCommand("share deny", "make this project private again", Operations.share_deny),
        CliCommand("share add NAME", "choose entries for a folder or team", Operations.share_add),
        CliCommand("share revoke NAME", "take entries back", Operations.share_revoke),
        CliCommand("share list", "what is chosen, and what came from others", Operations.share_list),
        CliCommand("share waiting NAME", "others' rules, changes and proposals that wait", Operations.share_waiting),
        CliCommand("share own NAME", "pass rules on to a new owner", Operations.share_own),
        CliCommand("share sync FOLDER", "exchange entries through a shared folder", Operations.share_sync),
        CliCommand("share export PATH", "write the chosen entries as signed records", Operations.share_export),
        CliCommand("share import PATH", "take in a file of signed records", Operations.share_import),
    ),
    "A team server": (
        CliCommand("team serve", "run a team server", Operation(lambda: toldonce.team.commands.serve)),
        CliCommand(
            "team create NAME", "on the server: make an organisation", Operation(lambda: toldonce.team.commands.create)
        ),
        CliCommand("team invite NAME MORE", "print a line that joins each newcomer", Operations.team_invite),
        CliCommand("team join URL CODE", "join a team", Operations.team_join),
        CliCommand("team share NAME", "share this project's rules, now and from now on", Operations.team_share),
        CliCommand("team sync NAME", "send chosen entries to the team", Operations.team_sync),
        CliCommand("team subscribe NAME", "have the team's entries delivered here", Operations.team_subscribe),
        CliCommand("team unsubscribe", "stop delivering the team's entries here", Operations.team_unsubscribe),
        CliCommand("team recall QUERY", "search the team's memory", Operations.team_recall),
        CliCommand("team status", "your team, and what waits to be sent", Operations.team_status),
        CliCommand("team members", "list the members", Operations.team_members),
        CliCommand("team role MEMBER ROLE", "set a member's role", Operations.team_role),
        CliCommand("team revoke MEMBER", "revoke a member's token", Operations.team_revoke),
        CliCommand("team rollout NAME", "who has which rule in force", Operations.team_rollout),
        CliCommand("team history NAME", "who changed which rule", Operations.team_history),
        CliCommand("team audit", "who did what on the server", Operations.team_audit),
        CliCommand("team leave", "leave the team", Operations.team_leave),
    ),
    "Your own apps and models": (
        CliCommand(
            "proxy",
            "memory for any chat app or SDK, in front of its model server",
            Operation(lambda: toldonce.proxy.serve.proxy),
        ),
        CliCommand("mcp", "the MCP server on stdio", Operation(lambda: toldonce.mcp_stdio.mcp)),
        CliCommand("tools", "the agent's tools as function schemas for an API", Operations.tools),
        CliCommand(
            "call OPERATION ARGUMENTS",
            "run any operation with JSON arguments",
            Operation(lambda: toldonce.cli.plumbing.call),
        ),
        CliCommand("users export USER", "all that is stored for an app's end user", Operations.export_user),
        CliCommand("users erase USER", "delete an end user's memory for good", Operations.erase_user),
    ),
    "Measuring whether it helps": (
        CliCommand("measure", "do you repeat yourself less?", Operations.measure),
        CliCommand("trial STATE", "withhold deliveries from half of the sessions, for a fair test", Operations.trial),
        CliCommand("compare", "replay your history against plain similarity search", Operations.compare),
        CliCommand("goals", "check toldonce's goals against this machine's evidence", Operations.goals),
        CliCommand(
            "experiment behaviour",
            "does memory stop needless hand-backs?",
            Operation(lambda: toldonce.experiments.commands.behaviour),
        ),
        CliCommand(
            "experiment mechanism",
            "which part of an entry does it?",
            Operation(lambda: toldonce.experiments.commands.mechanism),
        ),
        CliCommand(
            "experiment loop",
            "does an agent repeat a forbidden action?",
            Operation(lambda: toldonce.experiments.commands.loop),
        ),
        CliCommand(
            "experiment boundary",
            "where asking is right, does it still ask?",
            Operation(lambda: toldonce.experiments.commands.boundary),
        ),
        CliCommand(
            "experiment pairs",
            "write preference pairs from the kept runs",
            Operation(lambda: toldonce.experiments.commands.pairs),
        ),
        CliCommand(
            "experiment runs", "the figures of the kept runs", Operation(lambda: toldonce.experiments.commands.runs)
        ),
    ),
    "The background process": (
        CliCommand(
            "daemon start",
            "start the daemon (hooks do that by themselves)",
            Operation(lambda: toldonce.cli.plumbing.daemon_start),
        ),
        CliCommand("daemon stop", "stop the daemon", Operation(lambda: toldonce.cli.plumbing.daemon_stop)),
        CliCommand("daemon run", "run the daemon in the foreground", Operation(lambda: toldonce.daemon.main.run)),
        CliCommand("plugin attach", "", Operation(lambda: toldonce.install.plugin.attach)),
        CliCommand("daemon work", "", Operation(lambda: toldonce.daemon.jobs.work)),
        CliCommand("service install", "keep the daemon running from login on", Operations.service_install),
        CliCommand("service remove", "leave starting the daemon to the hooks", Operations.service_remove),
        CliCommand("paths", "where everything lives", Operations.paths),
    ),
}
COMMANDS: dict[str, CliCommand] = {command.words: command for menu in MENUS.values() for command in menu}
# What a plain `toldonce --help` lists.
_FIRST_COMMANDS = (
    "setup",
    "status",
    "remember",
    "recall",
    "list",
    "revise",
    "forget",
    "undo",
    "learn",
    "review",
    "pause",
    "ui",
)


def short_help() -> str:
    """Return the help that lists only the commands of daily use."""
    more = "`toldonce --help --all` lists every command, and `toldonce COMMAND --help` a command's options."
    return "\n".join([*_opening(""), "", *(_line(COMMANDS[words]) for words in _FIRST_COMMANDS), "", more])


def full_help(group: str = "") -> str:
    """Return the help for all commands, or for those whose first word is `group`."""
    lines = _opening(group)
    for heading, menu in MENUS.items():
        listed = [command for command in menu if command.summary and group in ("", command.words.split()[0])]
        if listed:
            lines += ["", f"{heading}:", *map(_line, listed)]
    return "\n".join([*lines, "", "`toldonce COMMAND --help` shows a command's options."])


def _opening(group: str) -> list[str]:
    if group:
        return [f"usage: toldonce {group} COMMAND [options]"]
    return [
        "usage: toldonce [--home FOLDER] COMMAND [options]",
        "",
        "Tell a coding agent something once. New here? Run `toldonce demo`, then `toldonce setup`.",
    ]


def _line(command: CliCommand) -> str:
    return f"  {command.words:<20}  {command.summary}"
