"""Whoever writes is told what redaction changed."""

import pytest

from toldonce.store.changes.redaction_notes import redaction_notes

TOLD = 'was masked and not stored: why reads "the password is [REDACTED:secret]"'


@pytest.mark.parametrize("operation", ["remember", "revise"])
def test_a_person_and_an_agent_are_told_where(memory, agent, operation):
    memory.remember(kind="observation", name="first", text="Staging is shared.")
    arguments = (
        {"kind": "observation", "text": "Staging has a login."} if operation == "remember" else {"name": "first"}
    )
    assert TOLD in memory.call(operation, **arguments, why="the password is Plum7Kettle").render()
    arguments = {"name": "second"} | arguments | {"text": "The mailer needs an account."}
    assert TOLD in str(agent.tool(operation, **arguments, why="the password is Otter8Maple"))


@pytest.mark.parametrize("text", ["The API key is SHA-256 hashed.", "the password is [REDACTED:secret]"])
def test_nothing_is_said_of_a_text_that_is_stored_as_given(text):
    assert redaction_notes({"text": text}) == []


def test_many_masks_are_counted_and_no_secret_is_repeated():
    (note,) = redaction_notes({"when": [f"the password is Plum{number}Kettle" for number in range(5)]})
    assert "and 2 more" in note
    assert "Kettle" not in note
