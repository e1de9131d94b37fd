"""What word rules guess reaches no agent until it has recurred, and ends with what it came from."""

import pytest

from tests.lessons.history import (
    CLAIM,
    CORRECTION,
    REQUEST,
    SIMILAR_REQUEST,
    chat,
    claude_memory_folder,
    correct,
    entries,
    teach,
)
from tests.support import UV_RULE, Agent, files_holding, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.lessons.wording.claims import UserClaim
from toldonce.lessons.wording.retractions import split_retractions
from toldonce.store.flags import LESSONS_TO_UPGRADE
from toldonce.text.similarity import phrase_of

pytestmark = pytest.mark.reads_out

NO_YARN = ("Never use yarn in this repo.", "Stop using yarn, this project is on pnpm.")
FACT = "No, that's wrong, the staging database listens on port 5433."


@pytest.fixture
def told(runtime, project, memory, user_home):
    """Returns all that a new session is told unasked, by every route."""
    folder = claude_memory_folder(user_home, project)

    def told(*, sleep=True):
        if sleep:
            memory.call("sleep")
        agent = Agent(runtime, project)
        heard = [agent.start(), agent.prompt(SIMILAR_REQUEST), agent.prompt("connect to the staging database")]
        heard += [agent.propose("pip install requests"), agent.propose("yarn add left-pad")]
        files = [path.read_text() for path in folder.glob("*.md")]
        return "\n".join([*heard, *files, memory.call("context").render()])

    return told


def candidates(memory):
    return [entry for entry in memory.list().entries if entry.status == "candidate"]


def test_what_was_said_in_one_session_reaches_no_agent_and_in_two_it_does(runtime, project, memory, told):
    chat(memory, project, REQUEST, CLAIM, CORRECTION, "Done.", "I told you: never use pip.")
    assert candidates(memory) and "pip" not in told()
    assert "lesson" not in [hit.kind for hit in memory.recall("pip uv").hits]

    correct(runtime, project, correction="Stop installing with pip, I told you: uv.")

    assert "Stop installing with pip" in Agent(runtime, project).start()
    assert "Stop installing with pip" in memory.call("context").render()


def test_in_recall_a_guess_follows_every_saved_entry(runtime, project, memory):
    memory.remember(
        kind="observation", name="mirror", text="The office mirror serves dependencies to pip, uv and conda."
    )
    for _ in range(2):
        chat(memory, project, REQUEST, CLAIM, CORRECTION)

    order = [hit.name for hit in memory.recall(CORRECTION, k=20).hits if hit.kind != "turn"]
    assert order[0] == "mirror" and any(name.startswith("lesson-") for name in order)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (*NO_YARN, True),
        ("Use pnpm, not yarn.", "we don't use `yarn` here", True),
        ("not main", "put it on a branch. not on main directly", True),
        ("not sure about the cache", "not sure the cache is it", False),
        ("Don't add comments.", "please stop writing comments", True),
        ("Always write commit messages in English.", "Commit messages must be in English", True),
        ("Always use pnpm.", "We use pnpm in this repo, never yarn.", True),
        ("Don't touch the snapshot files.", "Don't touch the lock files.", False),
        ("Never commit secrets.", "Never commit generated files.", False),
        ("Always use tabs.", "Always use spaces.", False),
        ("no, the tests are still failing", "no, the tests are still failing", False),
        ("but is the cart cached per user?", "but is the cart cached per user or not?", False),
        ("No, that's wrong. Revert that.", "No, that's wrong. Revert that.", False),
        ("Check the cart. Don't change anything.", "Is the total right? Don't change anything.", False),
        ("Don't push yet.", "Don't push yet.", False),
        ("No, look: [pasted text]", "But see [pasted text]", False),
    ],
)
def test_which_remarks_are_the_same(runtime, one, other, is_same):
    first, second = (UserClaim.of(phrase_of(text, runtime.index.embedder)) for text in (one, other))
    assert bool(first.sameness(second)) == bool(second.sameness(first)) == is_same


def test_a_template_does_not_recur_by_being_sent_again(project, memory, told):
    template = "Review the open pull request. Never use yarn in this repo. " + "List each finding with its line. " * 9
    for _ in range(3):
        chat(memory, project, template, "Done.")

    assert "yarn" not in told()


def test_a_chore_that_had_to_be_asked_for_in_three_sessions_is_a_habit(project, memory, told):
    chat(memory, project, "Add a test for the totals", "Done.")
    for follow_up in ("can you add a test for this?", "Also write unit tests"):
        chat(memory, project, "fix the rounding", "Fixed.", follow_up)
    assert "unit tests" not in told()

    chat(memory, project, "fix the discount", "Fixed.", "ok, now add a regression test")

    assert "unit tests" in told()


@pytest.mark.parametrize(
    "retraction",
    [
        "Actually yarn is fine now.",
        "Forget what I said about never using yarn.",
        "No, forget that, you can use `yarn` again.",
        "I told you to never use yarn, but I changed my mind.",
        "The rule about yarn no longer applies.",
        "From now on always use yarn.",
    ],
)
def test_a_retraction_ends_the_lesson_and_the_candidate(project, memory, told, retraction):
    for text in NO_YARN:
        chat(memory, project, text, "Understood.")
    assert "yarn" in told()

    chat(memory, project, REQUEST, "I added it with pnpm.", retraction)

    assert "yarn" not in told(sleep=False)
    memory.call("ingest", again=True)
    assert [entry.text for entry in candidates(memory)] == [f'"{retraction}"'] * retraction.startswith("From")


def test_after_a_retraction_a_rule_must_recur_anew(runtime, project, told):
    agent = teach(runtime, project)
    agent.stop("Understood.")
    agent.prompt("Oh, forget that.")
    run_due_jobs(runtime)
    assert "pip" not in told(sleep=False)

    correct(runtime, project)
    assert "pip" not in told()
    correct(runtime, project)
    assert "pip" in told()


def test_a_retraction_holds_for_older_conversations_that_are_read_later(project, memory, told):
    chat(memory, project, "Actually yarn is fine now.", "Understood.", started="2025-03-09T12:00:00Z")
    for day, text in enumerate(NO_YARN, 1):
        chat(memory, project, text, "Understood.", started=f"2025-03-0{day}T12:00:00Z")

    assert "yarn" not in told() and candidates(memory) == []


@pytest.mark.parametrize(
    "text",
    ["Don't forget that yarn is banned.", "Is yarn fine now?", "You can use yarn this once, actually.", *NO_YARN],
)
def test_what_takes_nothing_back(text):
    assert split_retractions(text) == ([], text)


def test_allowing_what_a_rule_asks_for_does_not_end_it(project, memory, told):
    for text in (*NO_YARN, "pnpm is fine now"):
        chat(memory, project, text, "Understood.")

    assert "yarn" in told()


@pytest.mark.parametrize("then", ["nothing", "accept", "revise", "forget"])
def test_one_preference_is_one_candidate(project, memory, then):
    for text in NO_YARN:
        chat(memory, project, text, "Understood.")
    (candidate,) = candidates(memory)
    assert candidate.name == "stop-using-yarn-project-pnpm"
    if then != "nothing":
        changes = {"text": "One lock file: packages come through pnpm."} if then == "revise" else {}
        memory.call(then, name=candidate.name, **changes)
        assert "lesson" not in memory.call("context").render()

    chat(memory, project, "Don't use yarn, it breaks the lock file.", "Understood.")

    assert len(candidates(memory)) == (then == "nothing")
    assert ("lesson" in memory.call("context").render()) == (then == "nothing")


@pytest.mark.parametrize("change", ["replace", "forget", "revise"])
@pytest.mark.parametrize("saved", ["between", "afterwards"])
def test_no_lesson_outlives_the_entry_for_its_fact(runtime, project, memory, user_home, told, change, saved):
    def save():
        memory.remember(kind="observation", name="port", text="Staging's Postgres database is on port 5433.")

    correct(runtime, project, "connect to the staging database", "I tried port 5432.", FACT)
    if saved == "between":
        save()
    correct(runtime, project, "dump the staging database", "I tried port 5432.", FACT)
    assert "5433" in told()
    if saved == "afterwards":
        save()

    if change == "replace":
        memory.remember(kind="observation", name="moved", text="Staging's Postgres moved to port 6000.")
        memory.replace(old="port", new="moved")
    else:
        memory.call(change, name="port", **({"text": "Staging is on port 6000."} if change == "revise" else {}))

    assert "the user said" not in told(sleep=False) and files_holding(user_home / ".claude", "5433") == []
    hits = memory.recall("which port does the staging database listen on").hits
    assert "lesson" not in [hit.kind for hit in hits] and (change == "forget" or "6000" in hits[0].text)


def test_a_saved_rule_that_the_user_had_to_repeat_opens_the_session(runtime, project, memory):
    for number in range(25):
        memory.remember(kind="observation", text=f"Warehouse {number} ships on day {number}.")
    memory.remember(**UV_RULE | {"commands": ["pip"]})
    assert names_in(Agent(runtime, project).start()) == []

    teach(runtime, project)

    assert names_in(Agent(runtime, project).start()) == ["uv-not-pip"]


def test_an_older_store_loses_its_joined_remedies_and_its_one_off_files(runtime, project, memory, user_home, told):
    teach(runtime, project)
    assert "pip" in told()
    (lesson,) = entries(runtime, "lesson")
    once = {"learning": lesson.details["learning"] | {"sessions": 1}}
    runtime.store.write.revise(lesson.id, {"details": once}, author="toldonce")
    for _ in range(2):
        Agent(runtime, project).ran("pytest", error="E   ImportError: no schema was built")
    memory.call("morning")
    for failure in entries(runtime, "failure"):
        joined = failure.details["learning"] | {"worked": "git add -A && pytest"}
        changes = {"text": "Then this worked: git add -A && pytest", "details": {"learning": joined}}
        runtime.store.write.revise(failure.id, changes, author="toldonce")
    runtime.store.flags.set(LESSONS_TO_UPGRADE, True)

    Agent(runtime, project).start()

    assert files_holding(user_home / ".claude", "pip") == []
    assert ["git add" in str(entry) for entry in entries(runtime, "failure")] == [False, False]


def test_the_briefing_leaves_a_lesson_to_the_clients_own_file(runtime, project, memory, user_home):
    folder = claude_memory_folder(user_home, project)
    teach(runtime, project)
    memory.call("sleep")

    assert files_holding(folder, CORRECTION) and CORRECTION not in Agent(runtime, project).start()
    assert CORRECTION in memory.call("context").render()
