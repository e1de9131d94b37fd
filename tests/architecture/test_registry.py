"""The registry agrees with the functions, commands and jobs that it stands for."""

from typing import get_args

import pytest

from scripts import reference
from toldonce import hook, limits
from toldonce.api import registry
from toldonce.cli.commands import COMMANDS
from toldonce.store.jobs import JobName

OPERATIONS = registry.every((*registry.PUBLIC, "job"))


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_a_row_leads_to_the_function_of_its_name(operation):
    assert operation.function.__name__.rstrip("_") == operation.name
    assert operation.description


def test_every_public_operation_is_a_command():
    assert set(registry.every()) <= {command.operation for command in COMMANDS.values()}


def test_the_queue_takes_exactly_the_jobs_and_sleep():
    assert set(get_args(JobName)) == {"sleep", *(job.name for job in registry.every(("job",)))}


def test_the_generated_pages_are_current():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run `python -m scripts.reference`."


def test_the_hook_repeats_the_limit_that_it_cannot_import():
    assert hook._MOST_BYTES == limits.REQUEST_BYTES
