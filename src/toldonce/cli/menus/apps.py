from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Other models and your own code",
    70,
    [
        Command("proxy", "memory for any chat app or SDK, in front of its model server", "proxy.serve:proxy"),
        Command("tools", "the agent's tools as function schemas for an API", "operations.tool_formats:tools"),
        Command("experiment behaviour", "does memory stop needless hand-backs?", "experiments.commands:behaviour"),
        Command("experiment mechanism", "which part of an entry does it?", "experiments.commands:mechanism"),
        Command("experiment loop", "does an agent repeat a forbidden action?", "experiments.commands:loop"),
        Command("experiment boundary", "where asking is right, does it still ask?", "experiments.commands:boundary"),
        Command("experiment pairs", "write preference pairs from the kept runs", "experiments.commands:pairs"),
        Command("experiment runs", "the figures of the kept runs", "experiments.commands:runs"),
    ],
)
