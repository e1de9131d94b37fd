from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Keeping it true and safe",
    40,
    [
        Command("review", "go through what sleep proposes to merge, replace or archive", "cli.review:review"),
        Command("review list", "list the proposals", "operations.reviewing:review"),
        Command("review accept", "make a proposal's change", "operations.reviewing:accept_proposal"),
        Command("review reject", "turn a proposal down for good", "operations.reviewing:reject_proposal"),
        Command("review undo", "take back a decision on a proposal", "operations.reviewing:undo_proposal"),
        Command("backup", "copy the whole store to one file", "operations.keeping:backup"),
        Command("restore", "put a backup in place of the store", "operations.keeping:restore"),
        Command("encryption", "switch encryption at rest on or off", "operations.keeping:encryption"),
    ],
)
