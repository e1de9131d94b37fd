from toldonce.cli.menu import Command, Menu

MENU = Menu(
    "Setting up",
    20,
    [
        Command("setup", "wire your agents to the memory", "operations.setup:setup"),
        Command("doctor", "check everything, and say how to mend it", "operations.doctor:doctor"),
        Command("service install", "keep the daemon running from login on", "operations.service:service_install"),
        Command("service remove", "leave starting the daemon to the hooks", "operations.service:service_remove"),
        Command("uninstall", "unwire your agents; the memory is kept", "operations.setup:uninstall"),
    ],
)
