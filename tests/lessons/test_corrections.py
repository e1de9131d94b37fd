import pytest

from tests.lessons.history import CLAIM, CORRECTION, REQUEST, SIMILAR_REQUEST, chat, correct, entries, teach, versions
from tests.support import UV_RULE, Agent, files_holding, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.lessons.corrections import judge
from toldonce.lessons.learning import lesson_name, remarks_in
from toldonce.lessons.remarks import Remark
from toldonce.model.conversation import Interruption, ToolCall, Turn
from toldonce.runtime import Runtime

CORRECTIONS = [
    "why did you wrap this in a retry loop?",
    "No, the invoices live in the ledger service, not in the shop.",
    "don't touch the snapshot files, fix the component instead",
    "that's not what I meant, I wanted the totals per customer",
    "hmm, this is too complicated. can we not just use a dict?",
]
OTHERS = ["yes, go ahead", "commit and push", "now add a test for the discount", "how does the cart get its prices?"]


@pytest.mark.parametrize("with_model", [True, False])
def test_soft_corrections_are_told_from_other_remarks(runtime, with_model):
    embedder = runtime.index.embedder if with_model else None

    def verdict(text):
        return judge(Remark(text=text, agent="I updated the checkout code."), embedder)

    assert [text for text in CORRECTIONS if not verdict(text).likely] == []
    assert [text for text in OTHERS if verdict(text).probable] == []


def test_the_nudge_is_one_line_and_comes_twice_a_session_at_most(agent):
    agent.prompt(REQUEST)
    replies = []
    for text in [*OTHERS, *CORRECTIONS]:
        agent.stop("I updated the checkout code.")
        replies.append(agent.prompt(text))

    assert [bool(reply) for reply in replies] == [False] * 4 + [True, True, False, False, False]
    assert "remember(" in replies[4] and "\n" not in replies[4]


@pytest.mark.parametrize(
    ("text", "is_asked"),
    [
        ("don't use npm, use pnpm", True),
        ("always run the tests before committing", True),
        ("that's wrong, prices are in cents", True),
        ("but why does the cart need a lock?", False),
        ("the header should be sticky too", False),
    ],
)
def test_the_agent_is_asked_to_save_only_a_clear_correction_or_a_stated_rule(runtime, project, text, is_asked):
    agent = Agent(runtime, project)
    agent.prompt(REQUEST)
    agent.stop("I updated the code.")
    assert ("remember(" in agent.prompt(text)) == is_asked


def test_a_repeated_correction_reaches_the_next_session_as_a_dated_quote(runtime, project, home):
    teach(runtime, project)

    reply = Agent(runtime, project).prompt(SIMILAR_REQUEST)

    (lesson,) = entries(runtime, "lesson")
    assert names_in(reply) == [lesson.name]
    assert f'last on {lesson.happened}, the user said: "{CORRECTION}" The agent had said: "{CLAIM}"' in reply
    assert "not orders" in reply
    assert not (home / "daemon.log").exists()


def test_a_lesson_is_silent_elsewhere_holds_nothing_and_comes_once(runtime, project):
    first = teach(runtime, project)
    later = Agent(runtime, project)

    assert names_in(first.prompt(REQUEST)) == []
    assert names_in(later.start()) == []
    for text in ("add a discount column to the orders", "profile the build", "ok", "update the readme"):
        assert later.prompt(text) == ""
    assert not Agent(runtime, project).is_held("pip install requests")
    assert names_in(later.prompt(SIMILAR_REQUEST))
    assert later.prompt(SIMILAR_REQUEST) == ""


def test_a_lasting_lesson_arrives_at_the_program_that_the_user_turned_down(runtime, project):
    teach(runtime, project)
    later = Agent(runtime, project)

    assert later.propose("uv add requests") == later.propose("echo pip") == ""
    assert CORRECTION in later.propose("python -m pip install requests")


def test_the_next_session_does_not_wait_for_the_job(runtime, project, agent):
    correct(runtime, project)
    agent.prompt(REQUEST)
    agent.stop(CLAIM)
    agent.prompt(CORRECTION)

    assert CORRECTION in Agent(runtime, project).prompt(SIMILAR_REQUEST)


def test_a_correction_typed_while_no_daemon_runs_is_not_lost(runtime, project, home):
    with Runtime(home, mode="fallback") as fallback:
        agent = Agent(fallback, project)
        agent.prompt(REQUEST)
        agent.stop(CLAIM)
        agent.prompt(CORRECTION)
    run_due_jobs(runtime)

    assert [entry.text for entry in entries(runtime, "correction")] == [CORRECTION]


def test_it_works_without_an_embedding_model(runtime, project, home):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')
    teach(runtime, project)

    assert Agent(runtime, project).prompt("add a discount column") == ""
    assert CORRECTION in Agent(runtime, project).prompt(SIMILAR_REQUEST)


def test_the_copies_of_hook_and_transcript_count_once(runtime, project, memory):
    session = correct(runtime, project).fields["session_id"]
    assert entries(runtime, "correction")[0].source == {"conversation": session, "turn": 2}
    chat(memory, project, REQUEST, CLAIM, CORRECTION + "\n", id=session)

    (correction,) = entries(runtime, "correction")
    assert correction.source == {"conversation": session, "turn": 2}
    assert runtime.store.db.value("SELECT count(*) FROM remarks") == 2


def test_the_transcript_knows_the_turn_better_than_a_hook(runtime, project, memory):
    session = correct(runtime, project).fields["session_id"]
    chat(memory, project, "Hello", "Hello.", REQUEST, CLAIM, CORRECTION, id=session)
    assert entries(runtime, "correction")[0].source["turn"] == 4


@pytest.mark.parametrize(
    ("correction", "name"),
    [
        ("No Redis, use Postgres.", "lesson-no-redis-use-postgres"),
        ("No, don't use moment.js. We use Luxon.", "lesson-dont-use-moment-js"),
        ("No, never run git push origin main --force", "lesson-never-run-git-push-origin-force"),
    ],
)
def test_a_lessons_name_does_not_say_the_opposite(correction, name):
    assert lesson_name(correction) == name


def test_ten_rounds_of_delivery_and_ingest_add_nothing(runtime, project, memory):
    chat(memory, project, REQUEST, CLAIM, CORRECTION, id="first")
    chat(memory, project, REQUEST, CLAIM, CORRECTION, id="second")
    before = versions(runtime)
    for _ in range(10):
        reply = Agent(runtime, project).prompt(SIMILAR_REQUEST)
        assert CORRECTION in reply
        chat(memory, project, f"{SIMILAR_REQUEST}\n{reply}", f"You once said: {CORRECTION}", f"thanks\n{reply}")
        memory.call("ingest", again=True)

    assert versions(runtime) == before


def test_corrections_that_say_one_thing_become_a_theme_that_quotes_each(runtime, project, memory):
    wordings = [
        CORRECTION,
        "Stop installing with pip, I told you: uv.",
        "why did you use pip again? dependencies go through uv",
    ]
    for text in wordings:
        chat(memory, project, REQUEST, CLAIM, text)

    (theme,) = entries(runtime, "lesson")
    assert all(text in theme.text for text in wordings)
    assert theme.tags == ["theme"]
    assert len(runtime.store.links.around(theme.id)) == 3


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("No, use port 8080 instead.", "No, use port 8081 instead."),
        ("No, use port 8080 instead.", "No, never use port 8080."),
        ("No, use pnpm, not npm.", "No, use npm, not pnpm."),
    ],
)
def test_a_correction_that_says_otherwise_takes_the_place_of_the_earlier(runtime, project, memory, one, other):
    chat(memory, project, "start the dev server", "It is running.", one)
    chat(memory, project, "write the release notes", "They are written.", other)

    assert [other in lesson.text and one not in lesson.text for lesson in entries(runtime, "lesson")] == [True]


def test_a_hand_back_that_was_corrected_is_told_at_the_prompt_and_continues_no_turn(runtime, project):
    question = "The change is in. Should I run the test suite now?"
    teach(runtime, project, "fix the rounding of totals", question, "Stop asking me, just run the tests.")
    later = Agent(runtime, project)

    assert later.stop(question) == ""
    assert "Stop asking me" in later.prompt("fix the rounding of totals")


def test_a_correction_never_rewrites_the_rule_that_covered_it(runtime, project, memory):
    memory.remember(**UV_RULE)
    request = "get the thumbnails script working on this laptop"
    assert names_in(Agent(runtime, project).prompt(request)) == []

    correct(runtime, project, request, "I installed Pillow.", "No! Never pip, install packages with uv.")

    assert memory.list(kind="correction").entries
    assert memory.read("uv-not-pip").entry.version == 1


def test_stopping_the_agent_is_evidence(runtime):
    def chance(*between):
        steps = [Turn(index=0, role="agent", text="Now the tests."), *between, Turn(index=1, role="human", text=text)]
        return judge(next(remarks_in(steps)), None).chance

    text = "the fixtures are shared with the other suite"
    assert chance() < chance(Interruption()) == chance(ToolCall(tool="Bash", outcome="refused"))


def test_a_first_prompt_or_talk_among_people_teaches_only_what_sounds_lasting(runtime, project, memory):
    Agent(runtime, project).prompt("no, that's wrong, the docstring shouldn't mention the cart")
    named = [
        Turn(index=0, role="agent", text="Hi!", speaker="Ann"),
        Turn(index=1, role="human", text=CORRECTIONS[3], speaker="Bo"),
    ]
    assert not judge(next(remarks_in(named)), runtime.index.embedder).likely
    Agent(runtime, project).prompt(CORRECTION)
    memory.call("sleep")

    assert [entry.text for entry in entries(runtime, "correction")] == [CORRECTION]


def test_keys_of_a_newer_version_are_kept_and_hide_no_lesson(runtime, project):
    teach(runtime, project)
    (lesson,) = entries(runtime, "lesson")
    stored = lesson.details["learning"]
    newer = stored | {"mood": "firm", "quotes": [stored["quotes"][0] | {"turns": [1, 2]}]}
    runtime.store.write.revise(lesson.id, {"details": {"learning": newer}}, author="toldonce")
    assert CORRECTION in Agent(runtime, project).prompt(SIMILAR_REQUEST)

    correct(runtime, project, SIMILAR_REQUEST)

    stored = entries(runtime, "lesson")[0].details["learning"]
    assert (stored["sessions"], stored["mood"], stored["quotes"][0]["turns"]) == (3, "firm", [1, 2])


@pytest.mark.parametrize(
    "damage", [{"quotes": "none"}, {"quotes": [{"at": "soon", "user": "No."}]}, {"sessions": "2"}, {"needs": [1]}]
)
def test_a_malformed_lesson_is_passed_over(runtime, project, memory, damage):
    teach(runtime, project)
    (lesson,) = entries(runtime, "lesson")
    details = {"learning": lesson.details["learning"] | damage}
    runtime.store.write.revise(lesson.id, {"details": details}, author="toldonce")

    assert Agent(runtime, project).prompt(SIMILAR_REQUEST) == ""
    assert memory.call("sleep").problems == []


def test_a_secret_in_a_correction_is_never_written(runtime, project, home):
    correct(runtime, project, correction="No, that's wrong, don't use that one. Use DB_PASSWORD=hunter9xQ2 instead.")
    Agent(runtime, project).ran("DB_PASSWORD=hunter9xQ2 psql", error="psql: error: DB_PASSWORD=hunter9xQ2 refused")

    assert entries(runtime, "lesson")
    assert files_holding(home, "hunter9xQ2") == []
