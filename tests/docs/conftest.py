"""Readers of the docs, each with a scratch HOME, and a scripted model for the examples that need one."""

from contextlib import ExitStack, closing

import pytest

from tests.docs.reader import Reader
from tests.docs.record import Record
from tests.scripted import Scripted

_RECORD = pytest.StashKey[Record]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Finish the record of a test that passed. One that stopped early has not run all of its examples."""
    result = yield
    if _RECORD in item.stash:
        item.stash[_RECORD].finish()
    return result


@pytest.fixture
def record(request):
    return request.node.stash.setdefault(_RECORD, Record(request.node.name.removeprefix("test_")))


@pytest.fixture
def new_reader(tmp_path, record):
    with ExitStack() as readers:
        yield lambda name: readers.enter_context(Reader(tmp_path / "readers" / name, record))


@pytest.fixture
def reader(new_reader):
    return new_reader("reader")


@pytest.fixture
def model():
    with closing(Scripted()) as server:
        yield server
