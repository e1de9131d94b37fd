from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Learning",
    30,
    [Command("ingest", "read transcripts and chat logs, and learn from them", "operations.ingesting:ingest")],
)
