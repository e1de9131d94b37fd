import pytest

from tests.share.people import alice, bob, person  # noqa: F401


@pytest.fixture
def no_model(home):
    home.mkdir(mode=0o700)
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
