import pytest

from tests.search.helpers import configure


@pytest.fixture(params=["with the model", "without a model"])
def either_way(request, home):
    """Runs a test twice: search must be complete without a model."""
    if request.param == "without a model":
        configure(home, model="none")
