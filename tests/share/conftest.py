from tests.share.people import alice, bob, person  # noqa: F401
