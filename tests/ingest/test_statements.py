import pytest

from tests.ingest.transcripts import chat, ingest_chats
from toldonce.lessons.wording.statements import statements


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("no Redis, use Postgres", "rejection"),
        ("No Redis. Use Postgres.", "rejection"),
        ("We're not going to use GraphQL.", "rejection"),
        ("We ruled out Kafka because nobody can run it.", "rejection"),
        ("Use pnpm, not npm.", "decision"),
        ("We decided to keep the monolith.", "decision"),
        ("Let’s go with SQLite for the cache.", "decision"),
        ("Never force-push to main. It broke the release.", "rule"),
        ("From now on, write commit messages in English.", "rule"),
        ("Always use the short names, e.g. `cart.Total`, in docs.", "rule"),
        ("We must support Python 3.9.", "rule"),
        ("No, don't call python directly in this repo. Always use make test.", "rule"),
    ],
)
def test_a_plain_statement_is_quoted_whole(text, kind):
    assert list(statements(text)) == [(kind, text)]


@pytest.mark.parametrize(
    "text",
    [
        "Never mind, carry on.",
        "It always fails on the second run.",
        "Should we use pnpm, not npm?",
        "Let's go with option 2.",
        "Don't use that.",
        "Use the stub instead of the server for now.",
        "No thanks, use your judgement.",
        "The README says:\n> Always run the installer as root.",
        "```\n# Never edit this file\nalways use tabs\n```",
    ],
)
def test_what_does_not_last_or_is_only_quoted_is_left_alone(text):
    assert list(statements(text)) == []


def test_a_statement_becomes_a_candidate_that_is_delivered_only_once_promoted(memory, agent, tmp_path):
    ingest_chats(
        memory, tmp_path, chat("Add a job queue.", "Always use Redis for queues.", "no Redis, use Postgres", id="c")
    )
    (candidate,) = [entry for entry in memory.list().entries if entry.status == "candidate"]
    assert (candidate.text, candidate.author) == ('"no Redis, use Postgres"', "toldonce")
    assert candidate.source == {"conversation": "c", "turn": 2}
    assert "Redis" not in agent.start()
    assert f"[{candidate.name}]" not in agent.prompt("Use Redis or Postgres for the queue")
    assert memory.accept(name=candidate.name).entry.status == "active"


def test_what_is_recorded_or_was_thrown_out_is_not_proposed(memory, tmp_path):
    memory.remember(kind="rejection", text="We do not use Redis; the queue lives in Postgres.")
    log = chat("no Redis, use Postgres", "Yes.", "Always use port 8080.", id="c")
    assert ingest_chats(memory, tmp_path, log).new["candidate"] == 1
    memory.forget(name="always-use-port-8080", reason="a one-off")
    assert "candidate" not in ingest_chats(memory, tmp_path, log, again=True).new


@pytest.mark.parametrize(
    ("recorded", "stated"),
    [
        ("Always use port 8080 locally.", "Always use port 8081 locally."),
        ("Use npm, not pnpm.", "Use pnpm, not npm."),
        ("Use `npm`, not `pnpm`.", "Use `pnpm`, not `npm`."),
        ("Never use Redis for queues.", "Always use Redis for queues."),
    ],
)
def test_a_like_entry_that_says_otherwise_is_no_record(memory, tmp_path, recorded, stated):
    memory.remember(kind="rule", text=recorded)
    assert ingest_chats(memory, tmp_path, chat(stated)).new["candidate"] == 1
