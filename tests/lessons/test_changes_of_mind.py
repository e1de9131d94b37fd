"""A saying joins a lesson only if it agrees with it, and ends one that it goes against."""

import pytest

from tests.lessons.history import chat, entries

JEST = ("Always write tests with jest in this repo.", "Always use jest for the tests here.")
SQUASH = ("Always squash commits before merging.", "Always squash your commits before you merge.")
TABS = ("Always use tabs for indentation.", "Use tabs for indentation, always.")
MAIN = ("Never push directly to main.", "Don't push to main, ever.")
AXIOS = ("Always use axios for HTTP calls.", "Always use axios for HTTP requests here.")
PRETTIER = ("Always run prettier before committing.", "Always run prettier before you commit.")
LODASH = ("Never use lodash in this project.", "Stop using lodash here.")
ENDING = {
    JEST: [
        "Don't use jest any more.",
        "We're done with jest.",
        "jest is banned from now on.",
        "We switched from jest to vitest.",
        "From now on write tests with vitest.",
        "Never write tests with jest again.",
        "We no longer use jest.",
    ],
    SQUASH: [
        "I changed my mind, stop squashing commits.",
        "Never squash commits.",
        "Squashing commits before merging is optional.",
        "Please quit squashing my commits from now on.",
        "No more squashing.",
        "From now on merge without squashing.",
    ],
    TABS: [
        "From now on use spaces for indentation, not tabs.",
        "Use spaces instead of tabs.",
        "Tabs were a mistake.",
        "Indent with spaces going forward.",
    ],
    MAIN: ["From now on push directly to main.", "Pushing to main is allowed now.", "Always push straight to main."],
    AXIOS: [
        "We moved to ky, don't use axios any more.",
        "From now on use ky for HTTP calls.",
        "We dropped axios.",
        "axios is deprecated here.",
    ],
    PRETTIER: [
        "You no longer need to run prettier before committing.",
        "Don't run prettier before committing.",
        "Stop running prettier.",
        "Don't bother with prettier anymore.",
    ],
    LODASH: ["I take that back about lodash, go ahead and use it.", "On second thought, use lodash."],
}
LEAVING = {
    JEST: ["Don't mock the database in jest tests.", "Never use mocha, always jest.", "We switched to jest."],
    SQUASH: [
        "Never commit secrets.",
        "Don't forget to squash commits before merging.",
        "Never merge without squashing.",
    ],
    MAIN: ["Always rebase on main.", "Always push to a branch, not main."],
    PRETTIER: ["Always run eslint before committing.", "Don't commit generated files any more."],
    LODASH: ["We dropped lodash.", "Always check that lodash stays out of the bundle report."],
}


@pytest.mark.parametrize(
    ("rule", "later", "ends"),
    [(rule, later, cases is ENDING) for cases in (ENDING, LEAVING) for rule in cases for later in cases[rule]],
)
def test_a_later_saying(runtime, memory, project, rule, later, ends):
    for text in rule:
        chat(memory, project, "Work on the cart", "Done.", text)
    assert any(all(text in lesson.text for text in rule) for lesson in entries(runtime, "lesson"))

    chat(memory, project, "Work on the invoices", "Done.", later)

    standing = [entry for entry in memory.list().entries if entry.status == "candidate"] + entries(runtime, "lesson")
    assert any(text in entry.text for entry in standing for text in rule) != ends
