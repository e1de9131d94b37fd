from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Running it",
    25,
    [
        Command("demo", "see a rule told once and held later; needs no agent", "cli.demo:demo"),
        Command("status", "what is stored and running, and what to do next", "operations.status:status"),
        Command("paths", "where everything lives", "operations.status:paths"),
        Command("log", "what was delivered to which session, and why", "operations.deliveries:log"),
        Command("pause", "record and deliver nothing, here or everywhere", "operations.projects:pause"),
        Command("resume", "end a pause", "operations.projects:resume"),
        Command("projects", "list the projects", "operations.projects:projects"),
        Command("projects rename", "give a project another name", "operations.projects:rename_project"),
        Command("projects merge", "move one project's memory into another", "operations.projects:merge_projects"),
        Command("purge", "remove an entry, conversation or project from the disk", "operations.purging:purge"),
        Command("daemon start", "start the daemon (hooks do that by themselves)", "cli.plumbing:daemon_start"),
        Command("daemon stop", "stop the daemon", "cli.plumbing:daemon_stop"),
        Command("daemon run", "run the daemon in the foreground", "server.daemon:run"),
        Command("daemon work", "", "server.background:work"),
        Command("mcp", "the MCP server on stdio", "relay:mcp"),
        Command("call", "run any operation with JSON arguments", "cli.plumbing:call", ("operation", "arguments")),
        Command("completion", "a completion script for your shell", "cli.plumbing:completion", ("shell",)),
    ],
)
