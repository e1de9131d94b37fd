"""Users with a scratch HOME, new or as a release left it."""

from contextlib import ExitStack

import pytest

from tests.compatibility import snapshots
from tests.compatibility.user import User

pytest.register_assert_rewrite("tests.compatibility.checks")


@pytest.fixture(scope="session", params=sorted(path.name for path in snapshots.RELEASES.iterdir()))
def release(request):
    """The folder of one release's snapshots."""
    return snapshots.RELEASES / request.param


@pytest.fixture
def new_user(tmp_path):
    with ExitStack() as users:
        yield lambda name: users.enter_context(User(tmp_path / "users" / name))


@pytest.fixture
def user(new_user):
    return new_user("new")


@pytest.fixture
def user_of(release, new_user):
    """Return a user whose HOME is the named snapshot."""

    def unpacked(snapshot):
        user = new_user(snapshot)
        snapshots.unpack(release / f"{snapshot}.tar.xz", user.root)
        return user

    return unpacked
