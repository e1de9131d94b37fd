"""An import says what it masked, and a change of redactor neither doubles nor rewrites what came in before."""

import json
import re
from contextlib import contextmanager

import pytest

from toldonce.store import redact

SECRET = "Log in to staging, and use Plum7Kettle as the password."
ORDINARY = "The API key is SHA-256 hashed."
BOTH = "The API key is SHA-256 hashed, so use Otter8Maple as the password."
FILES = {
    "AGENTS.md": lambda text: f"## Access\n\n- {text}\n",
    "notes/access.md": lambda text: f"---\ntype: project\n---\n{text}\n",
    "facts.jsonl": lambda text: json.dumps({"kind": "observation", "text": text}),
    "named.jsonl": lambda text: json.dumps({"kind": "observation", "name": "access", "text": text}),
    "memory.jsonl": lambda text: json.dumps(
        {"type": "entity", "name": "Staging", "entityType": "server", "observations": [text]}
    ),
}


@pytest.fixture
def earlier_redactor(monkeypatch):
    """Within it, whatever follows `key is` is masked, and nothing else."""

    def spans(text):
        return [match.span() for match in re.finditer(r"(?<=key is )\S+", text)]

    @contextmanager
    def within():
        with monkeypatch.context() as patch:
            patch.setattr(redact, "_RULES", [redact._Finder("secret", ("",), spans)])
            patch.setattr("toldonce.exchange.drafts.REDACTOR", 1)
            yield

    return within


def entries(memory):
    return [(entry.name, entry.version_id, entry.status) for entry in memory.list(status="any").entries]


@pytest.mark.parametrize("text", [SECRET, ORDINARY, BOTH], ids=["masks more", "masks less", "masks otherwise"])
@pytest.mark.parametrize("file", FILES)
def test_the_same_file_changes_nothing_under_a_new_redactor(memory, write, earlier_redactor, file, text):
    path = write(file, FILES[file](text))
    with earlier_redactor():
        added = memory.import_(path=path).added
        masked_then = redact.redact(text)
    assert masked_then != redact.redact(text)
    before = entries(memory)
    report = memory.import_(path=path)
    assert (report.added, report.changed, report.archived, report.unchanged) == (0, 0, 0, added)
    assert entries(memory) == before


def test_an_edit_is_still_followed(memory, write, earlier_redactor):
    with earlier_redactor():
        name = memory.import_(path=write("AGENTS.md", f"- {ORDINARY}\n")).changes[0].name
    report = memory.import_(path=write("AGENTS.md", "- The API key is SHA-256 hashed and salted.\n"))
    assert (report.added, report.changed) == (0, 1)
    assert memory.read(name=name).entry.text == "The API key is SHA-256 hashed and salted."


def test_an_entry_that_was_purged_for_its_secret_stays_out(memory, write, earlier_redactor):
    path = write("AGENTS.md", f"- {SECRET}\n")
    with earlier_redactor():
        memory.purge(name=memory.import_(path=path).changes[0].name, yes=True)
    assert (memory.import_(path=path).purged, entries(memory)) == (1, [])


@pytest.mark.parametrize("file", FILES)
def test_the_import_says_what_it_masked_and_stores_it_nowhere(memory, home, write, file):
    path = write(file, FILES[file](SECRET))
    reply = memory.import_(path=path).render()
    assert re.search(r"was masked and not stored: .*use \[REDACTED:\w+\] as the password", reply)
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"plum7kettle" not in (stored + reply.encode()).lower()
    assert "masked" not in memory.import_(path=path).render()


def test_hidden_characters_are_left_out_and_counted(memory, write):
    unseen = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    report = memory.import_(path=write("AGENTS.md", f"- Keep functions short.{unseen}\n"))
    assert "Left out 4 hidden characters." in report.render()
    assert memory.read(name=report.changes[0].name).entry.text == "Keep functions short."


@pytest.mark.parametrize("target", ["out.cbor", "pages"])
def test_a_secret_that_was_missed_does_not_leave_in_the_name(memory, earlier_redactor, tmp_path, target):
    with earlier_redactor():
        entry = memory.remember(kind="observation", text=SECRET).entry
    assert "plum7kettle" in entry.name
    memory.remember(
        kind="observation", text="Staging is shared.", links=[{"type": "grew_from", "to": entry.name, "weight": 1}]
    )
    (tmp_path / "out").mkdir()
    memory.call("export", path=str(tmp_path / "out" / target))
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if "plum7" in path.name or b"plum7" in path.read_bytes().lower()]
