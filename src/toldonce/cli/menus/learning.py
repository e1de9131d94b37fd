from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Learning",
    30,
    [
        Command("sleep", "Read new transcripts, tidy up and render lessons", "operations.sleeping:sleep"),
        Command("morning", "What was learned since the last report", "operations.sleeping:morning"),
        Command("veto", "End a lesson for good", "operations.sleeping:veto"),
        Command("measure", "Do you repeat yourself less?", "operations.measuring:measure"),
        Command(
            "trial", "Withhold deliveries from half of the sessions, for a fair test", "operations.measuring:trial"
        ),
        Command("compare", "Replay your history against plain similarity search", "operations.measuring:compare"),
        Command("goals", "Check toldonce's goals against this machine's evidence", "operations.measuring:goals"),
    ],
)
