"""What one version of the redactor let through, the next may hide, and the other way round."""

import pytest

from tests.lessons.history import CLAIM, REQUEST, entries
from toldonce.lessons.failures import Failure
from toldonce.lessons.learning import learn, learn_from
from toldonce.lessons.prompt_log import logged_prompts
from toldonce.lessons.remarks import Remark, differ_only_in_redaction
from toldonce.model import times
from toldonce.model.conversation import Conversation, ToolCall, Turn

AT = "2026-03-01T10:00:00.000000Z"
HIDDEN = "[REDACTED:secret]"
VERSIONS = [("walnut", HIDDEN), (HIDDEN, "walnut"), ("[REDACTED:password]", HIDDEN)]


def correction(secret):
    return f"No, don't use pip here, never. We use uv, and {secret} opens the mirror."


def error(secret):
    return f"error: the mirror refused {secret} for this account"


def steps(secret):
    return [
        Turn(index=0, role="human", text=REQUEST, at=AT),
        ToolCall(tool="Bash", outcome="failed", command="uv sync", output=error(secret), at=AT),
        Turn(index=1, role="agent", text=CLAIM, at=times.shifted(AT, seconds=30)),
        Turn(index=2, role="human", text=correction(secret), at=times.shifted(AT, seconds=60)),
    ]


@pytest.fixture
def shop(runtime, project):
    return runtime.store.projects.ensure(str(project))


@pytest.mark.parametrize(("old", "new"), VERSIONS)
def test_a_conversation_read_again_counts_nothing_twice(runtime, shop, old, new):
    assert learn_from(runtime, shop, Conversation(id="one"), steps(old)) == {"correction": 1, "failure": 1, "lesson": 1}

    assert learn_from(runtime, shop, Conversation(id="one"), steps(new)) == {}
    assert len(logged_prompts(runtime.store, [shop.id])) == 2


@pytest.mark.parametrize(("old", "new"), VERSIONS)
def test_what_a_hook_heard_before_an_upgrade_is_known_in_the_transcript(runtime, shop, old, new):
    heard = Remark(text=correction(old), agent=CLAIM, at=times.shifted(AT, seconds=61), is_heard=True)
    learn(runtime, shop.id, "one", [heard], [Failure(command="uv sync", error=error(old), at=times.now())])

    assert learn_from(runtime, shop, Conversation(id="one"), steps(new)) == {}
    assert len(logged_prompts(runtime.store, [shop.id])) == 2


def test_a_purged_correction_does_not_return_under_another_redactor(runtime, memory, shop):
    learn_from(runtime, shop, Conversation(id="one"), steps("walnut"))
    runtime.store.write.drop(entries(runtime, "correction")[0].id)

    assert learn_from(runtime, shop, Conversation(id="one"), steps(HIDDEN)) == {}


@pytest.mark.parametrize(("old", "new"), VERSIONS)
def test_a_failure_keeps_its_one_lesson(runtime, shop, old, new):
    for number, secret in enumerate([old, old, new, new]):
        learn_from(runtime, shop, Conversation(id=str(number)), steps(secret)[:2])

    (lesson,) = entries(runtime, "lesson")
    assert lesson.text.startswith("In 4 sessions")


def test_other_words_around_a_secret_make_another_text():
    assert differ_only_in_redaction(f"use {HIDDEN} to log in", "use red fox jumps to log in", words_in_a_secret=8)
    assert not differ_only_in_redaction(f"use {HIDDEN} to log in", "never use walnut to log in")
    assert not differ_only_in_redaction(f"use {HIDDEN} to log in", f"use {HIDDEN} to log out")
    assert not differ_only_in_redaction(HIDDEN, "walnut")
