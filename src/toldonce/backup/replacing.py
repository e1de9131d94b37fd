"""What surrounds replacing the home's files: keeping other processes out, and having all follow afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from toldonce.ipc import control
from toldonce.lessons.client_files import refresh
from toldonce.runtime import Runtime
from toldonce.store.sqlite import lock

_LOCK_ATTEMPTS = 4
_SECONDS_AN_ATTEMPT = 1.5


@contextmanager
def daemon_restarted(runtime: Runtime) -> Iterator[None]:
    """Restart a running daemon afterwards, so that it has nothing cached of the old files."""
    was_running = control.daemon_state(runtime.home).condition != "stopped"
    try:
        yield
    except BaseException:
        if was_running:
            control.spawn(runtime.home)
        raise
    if was_running:
        control.stop(runtime.home)
        control.start(runtime.home)


@contextmanager
def exclusive(runtime: Runtime) -> Iterator[None]:
    """Close the runtime, stop the daemon, and keep every other process out of the home."""
    runtime.close()
    with ExitStack() as stack:
        for attempts_left in reversed(range(_LOCK_ATTEMPTS)):
            control.stop(runtime.home)  # a hook may have started it again
            try:
                stack.enter_context(lock.exclusive(runtime.home, _SECONDS_AN_ATTEMPT))
                break
            except lock.InUse:
                if not attempts_left:
                    raise
        yield


def refresh_client_files(runtime: Runtime) -> None:
    """Bring the lessons in the clients' own files into line with the store. While encryption is on, there are none."""
    refresh(runtime)
    runtime.close()
