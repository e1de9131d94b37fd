"""An archive carries the recorded conversations, and brings back none that was purged or paused."""

import json

import cbor2
import pytest

from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.model import times

QUESTION, ANSWER, OTHER = "Which mailer sends the invoices?", "Quillmail sends them.", "Rename the heron server."


@pytest.fixture
def say(project, tmp_path):
    """Adds turns to a transcript, the user's and the agent's in turn, and has a memory read it."""

    def say(memory, session, *texts):
        path = tmp_path / f"{session}.jsonl"
        with path.open("a") as transcript:
            for place, text in enumerate(texts):
                role = "assistant" if place % 2 else "user"
                record = {"type": role, "uuid": text, "sessionId": session, "cwd": str(project)}
                message = {"role": role, "content": [{"type": "text", "text": text}]}
                print(json.dumps(record | {"timestamp": times.now(), "message": message}), file=transcript)
        memory.ingest(paths=[path])
        return path

    return say


@pytest.fixture
def elsewhere(project, tmp_path):
    with Memory(tmp_path / "elsewhere", project) as opened:
        yield opened


@pytest.fixture
def archive(memory, say, tmp_path):
    say(memory, "mail", QUESTION, ANSWER)
    say(memory, "server", OTHER)
    assert "and 2 conversations" in memory.export(path=tmp_path / "all.cbor", all=True).render()
    return tmp_path / "all.cbor"


def said(memory):
    return {hit.text for hit in memory.recall(kind="turn").hits}


def is_on_disk(text, home):
    return any(text.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_conversations_move_to_a_new_home_and_are_found_there(archive, elsewhere):
    assert "3 turns of 2 conversations" in elsewhere.import_(path=archive).render()
    assert said(elsewhere) == {QUESTION, ANSWER, OTHER}
    assert elsewhere.recall("Quillmail").hits[0].text == ANSWER


def test_neither_the_archive_nor_the_transcript_adds_them_again(archive, elsewhere, say):
    elsewhere.import_(path=archive)
    assert elsewhere.import_(path=archive).turns == 0
    say(elsewhere, "mail", "And the reminders?")
    assert len(elsewhere.recall(kind="turn").hits) == 4


def test_a_dry_run_stores_none(archive, elsewhere):
    elsewhere.remember(kind="observation", text="The project exists.")
    assert elsewhere.import_(path=archive, dry_run=True).turns == 3
    assert said(elsewhere) == set()


@pytest.mark.parametrize(
    ("purged", "left"),
    [
        ({"conversation": "mail"}, {OTHER}),
        ({"name": "turn-2"}, {QUESTION, OTHER}),
        ({"project": "shop"}, set()),
    ],
    ids=["conversation", "turn", "project"],
)
def test_what_was_purged_does_not_come_back(memory, home, archive, purged, left):
    memory.purge(**purged, yes=True)
    report = memory.import_(path=archive)
    assert (report.turns, said(memory)) == (0, left)
    assert "Left out of the conversations" in report.render()
    assert not is_on_disk("Quillmail", home)


def test_what_was_said_during_a_pause_here_does_not_come_in(memory, home, elsewhere, say, tmp_path):
    say(elsewhere, "mail", OTHER)
    memory.pause()
    say(elsewhere, "mail", QUESTION, ANSWER)
    memory.resume()
    elsewhere.export(path=tmp_path / "all.cbor", all=True)
    assert memory.import_(path=tmp_path / "all.cbor", accept=True).turns == 1
    assert said(memory) == {OTHER}
    assert not is_on_disk("Quillmail", home)


def test_what_was_purged_or_paused_is_not_in_the_archive(memory, say, tmp_path):
    say(memory, "server", OTHER)
    say(memory, "mail", QUESTION)
    memory.purge(conversation="mail", yes=True)
    memory.pause()
    say(memory, "server", ANSWER)
    memory.resume()
    memory.export(path=tmp_path / "all.cbor", all=True)
    assert [text for text in (QUESTION, ANSWER, OTHER) if text.encode() in (tmp_path / "all.cbor").read_bytes()] == [
        OTHER
    ]


def test_another_persons_turns_name_their_origin(archive, elsewhere):
    elsewhere.remember(kind="observation", text="This memory is in use.")
    elsewhere.import_(path=archive)
    assert "the export all.cbor" in elsewhere.recall("Quillmail", kind="turn").render()


@pytest.mark.parametrize(("name", "options"), [("m.zip", {}), ("m.cbor", {"conversations": False})])
def test_an_export_without_them_says_so(memory, archive, elsewhere, tmp_path, name, options):
    memory.remember(kind="observation", text="One entry.")
    assert "Left out: 2 conversations" in memory.export(path=tmp_path / name, **options).render()
    assert elsewhere.import_(path=tmp_path / name).turns == 0


def edit_first_step(archive, **changes):
    plain = cbor2.loads(archive.read_bytes())
    plain["conversations"][0]["steps"][0] |= changes
    archive.write_bytes(cbor2.dumps(plain))


def test_the_archive_says_that_it_has_the_format_with_conversations(archive):
    assert cbor2.loads(archive.read_bytes())["version"] == 2


def test_a_secret_in_an_archived_turn_is_masked(archive, elsewhere):
    edit_first_step(archive, text="the password is Plum7Kettle")
    elsewhere.import_(path=archive)
    assert "the password is [REDACTED:secret]" in said(elsewhere)


@pytest.mark.parametrize("damage", [{"text": 7}, {"role": "king"}, {"at": "today"}, {"shape": "dream"}, {"hash": -1}])
def test_one_bad_step_keeps_the_whole_archive_out(memory, archive, elsewhere, damage):
    edit_first_step(archive, **damage)
    with pytest.raises(BadInput, match=f"all.cbor: .*{next(iter(damage))}"):
        elsewhere.import_(path=archive)
    assert said(elsewhere) == set()
