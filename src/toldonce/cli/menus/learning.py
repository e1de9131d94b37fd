from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Learning",
    30,
    [
        Command("ingest", "read transcripts and chat logs, and learn from them", "operations.ingesting:ingest"),
        Command("sleep", "read new transcripts, tidy up and render lessons", "operations.sleeping:sleep"),
        Command("morning", "what was learned since the last report", "operations.sleeping:morning"),
        Command("veto", "end a lesson for good", "operations.sleeping:veto"),
        Command("measure", "do you repeat yourself less?", "operations.measuring:measure"),
        Command(
            "trial", "withhold deliveries from half of the sessions, for a fair test", "operations.measuring:trial"
        ),
        Command("compare", "replay your history against plain similarity search", "operations.measuring:compare"),
        Command("goals", "check toldonce's goals against this machine's evidence", "operations.measuring:goals"),
    ],
)
