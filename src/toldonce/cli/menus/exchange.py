from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Import and export",
    50,
    [
        Command("import", "Bring in rules files, notes, JSON Lines or an export", "operations.exchanging:import_"),
    ],
)
