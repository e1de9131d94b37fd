"""A shared folder inside a git working tree shows one branch. Only the default branch's records have been reviewed."""

import subprocess

from toldonce.store.checkout import find_checkout

_GIT_SECONDS = 5


def is_carried_by_git(place: str) -> bool:
    if (checkout := find_checkout(place)) is None:
        return False
    try:
        ask = ["git", "-C", checkout.root, "check-ignore", "-q", f"{place}/toldonce/any.json"]
        return subprocess.run(ask, capture_output=True, check=False, timeout=_GIT_SECONDS).returncode != 0
    except (OSError, subprocess.TimeoutExpired):
        return True


def is_off_the_default_branch(place: str) -> bool:
    checkout = find_checkout(place)
    return checkout is not None and not checkout.is_on_default_branch and is_carried_by_git(place)
