"""Having the system keep the daemon running. It is optional: a hook starts the daemon on demand."""

from toldonce.calls.caller import Caller, Message
from toldonce.errors import Unavailable
from toldonce.ipc import control
from toldonce.system import scheduling
from toldonce.system.paths import display_path
from toldonce.system.scheduling import DAEMON


def service_install(caller: Caller) -> Message:
    """Start the daemon at login, as a systemd user unit, a launchd agent or a Windows task."""
    home = caller.runtime.home
    _ = caller.runtime.settings.general  # the daemon would pass over a faulty config.toml in silence
    manager = scheduling.managers_for(DAEMON)[0]
    files = ", ".join(map(display_path, manager.files(DAEMON, home)))
    try:
        manager.probe()
    except Unavailable as error:
        scheduling.write_files(manager, DAEMON, home)
        return Message(
            f"Wrote {files}, but it is not enabled: {error}.\n"
            f"Run this again where {manager.title} can be reached. Until then hooks start the daemon on demand."
        )
    # One that a hook has started would keep the service's own from taking the lock.
    control.stop(home)
    scheduling.install(manager, DAEMON, home)
    return Message(f"The daemon now runs from login on, through {manager.title} ({files}).")


def service_remove(caller: Caller) -> Message:
    """Remove the service. Hooks start the daemon on demand again."""
    was_there = scheduling.remove(DAEMON, caller.runtime.home)
    return Message(
        "Removed the service. Hooks start the daemon on demand." if was_there else "No service was installed."
    )
