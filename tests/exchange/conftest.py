import pytest

from tests.exchange.copies import Copy


@pytest.fixture
def new_copy(tmp_path):
    """Makes a memory in a home of its own, or another project in the home of the one given."""
    made = []

    def make(beside=None):
        home = beside.runtime.home.root if beside else tmp_path / f"home-{len(made)}"
        made.append(Copy(home))
        return made[-1]

    yield make
    for copy in made:
        copy.runtime.close()


@pytest.fixture
def write(project):
    """Writes a file below the project, and returns its path."""

    def write(path, text):
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_bytes(text.encode())
        return project / path

    return write
