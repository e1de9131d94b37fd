from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Import and export",
    50,
    [
        Command("import", "bring in rules files, notes, JSON Lines or an export", "operations.exchanging:import_"),
        Command("export", "write the memory out as Markdown pages or an archive", "operations.exchanging:export"),
    ],
)
