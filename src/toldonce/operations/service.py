"""Having the system keep the daemon running. It is optional: a hook starts the daemon on demand."""

from toldonce.errors import Unavailable
from toldonce.machine.paths import shown
from toldonce.operations.declare import Caller, Said, operation


@operation()
def service_install(caller: Caller) -> Said:
    """Start the daemon at login, as a systemd user unit, a launchd agent or a Windows task."""
    from toldonce.machine import scheduling
    from toldonce.machine.task import DAEMON
    from toldonce.wire import control

    home = caller.runtime.home
    _ = caller.runtime.settings.general  # the daemon would pass over a faulty config.toml in silence
    manager = scheduling.managers_for(DAEMON)[0]
    files = ", ".join(map(shown, manager.files(DAEMON, home)))
    try:
        manager.probe()
    except Unavailable as error:
        scheduling.write_files(manager, DAEMON, home)
        return Said(
            f"Wrote {files}, but it is not enabled: {error}.\n"
            f"Run this again where {manager.TITLE} can be reached. Until then hooks start the daemon on demand."
        )
    # One that a hook has started would keep the service's own from taking the lock.
    control.stop(home)
    scheduling.install(manager, DAEMON, home)
    return Said(f"The daemon now runs from login on, through {manager.TITLE} ({files}).")


@operation()
def service_remove(caller: Caller) -> Said:
    """Remove the service. Hooks start the daemon on demand again."""
    from toldonce.machine import scheduling
    from toldonce.machine.task import DAEMON

    was_there = scheduling.remove(DAEMON, caller.runtime.home)
    return Said("Removed the service. Hooks start the daemon on demand." if was_there else "No service was installed.")
