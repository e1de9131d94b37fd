from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "In the browser",
    80,
    [
        Command("ui", "open the star map, the board and review", "cli.ui:ui"),
        Command("ui password", "set or remove the web UI's password", "cli.ui:password"),
    ],
)
