"""A handoff can be picked up: the reasons, the note, the code and the task."""

import pytest

from tests.share.people import SECRET, unsealed
from tests.support import git
from toldonce.errors import BadInput, Conflict, Refused, TooLarge
from toldonce.handoff import packs, patches

CLOSING = (
    "I changed the total in the cart.\n\nThe discount needs integer floor rounding, as floats lose a cent.\n\n"
    "Next: port the invoice code to it."
)


def commit(person, name="cart.py", text="total = 1\n"):
    (person.folder / name).write_text(text)
    git(person.folder, "add", name)
    git(person.folder, "commit", "-qm", name)


@pytest.fixture
def shared_file(alice, bob):
    for person in (alice, bob):
        commit(person)


@pytest.mark.parametrize("edits", [True, False])
def test_the_diagnosis_the_next_step_and_the_note_are_in_the_briefing(alice, bob, edits):
    agent = alice.agent()
    agent.prompt("Find out why the discount is a cent off")
    agent.ran("pytest")
    if edits:
        (alice.folder / "cart.py").write_text("changed")
        agent.edit(alice.folder / "cart.py")
    agent.stop(CLOSING)
    alice.hand_to(bob, note="Carol knows the tax rules.")
    briefing = bob.agent().start()
    for words in ("integer floor rounding", "port the invoice code", "Carol knows the tax rules.", alice.label):
        assert words in briefing
    assert ("not in the pack: cart.py" in briefing) == edits


def test_both_sides_are_told_of_code_that_stays_behind(alice, bob):
    alice.offer("cents")
    git(alice.folder, "switch", "-qc", "discount")
    commit(alice)
    (alice.folder / "draft.py").write_text("unfinished = True\n")
    pack = alice.root / "work.pack"
    sent = alice.peer_send(to=[str(bob.card)], out=pack, yes=True).text
    for told in (sent, bob.peer_open(pack=pack, yes=True).text, bob.agent().start()):
        assert "not in the pack: draft.py" in told
        assert "Not pushed, and not in the pack: 1 commit of the branch discount" in told
    assert "unfinished" not in unsealed(bob, pack)


def test_a_patch_is_shown_and_applied_only_on_request(alice, bob, shared_file):
    files = {"cart.py": b"total = 2\r\n", "new dir/é.py": b"no end", "empty.py": b""}
    kept_back = {"ignored.log": b"log", "logo.png": b"\x89\0", ".env": b"A=b\n", "mine.txt": b"mine\n"}
    (alice.folder / "new dir").mkdir()
    (alice.folder / ".git/info/exclude").write_text("*.log\n")
    (alice.folder / "link").symlink_to("cart.py")
    for name, data in (files | kept_back).items():
        (alice.folder / name).write_bytes(data)
    before, pack = git(alice.folder, "status", "--porcelain"), alice.root / "work.pack"
    alice.share_allow()
    sent = alice.peer_send(to=[str(bob.card)], out=pack, patch=True, without_file=["mine.txt"], yes=True).text
    assert "+total = 2" in sent
    assert "logo.png (not plain text)" in sent
    assert git(alice.folder, "status", "--porcelain") == before
    assert "+no end" in bob.peer_open(pack=pack, yes=True).text
    assert (bob.folder / "cart.py").read_text() == "total = 1\n"
    assert "toldonce peer apply" in bob.agent().start()
    assert "Applied" in bob.peer_apply(pack=pack, yes=True).text
    assert {name: (bob.folder / name).read_bytes() for name in files} == files
    assert not any((bob.folder / name).exists() for name in (*kept_back, "link"))
    assert "here already" in bob.peer_apply(pack=pack, yes=True).text
    assert "was applied" in bob.context().render()


def test_a_patch_that_does_not_apply_changes_nothing(alice, bob, shared_file):
    commit(alice, text="total = 5\n")
    (alice.folder / "cart.py").unlink()
    (alice.folder / "a.py").write_text("new\n")
    pack = alice.hand_to(bob, patch=True)
    with pytest.raises(Conflict, match=r"does not apply.*cart\.py.*This clone lacks that"):
        bob.peer_apply(pack=pack, yes=True)
    assert not git(bob.folder, "status", "--porcelain")


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [(f"key = '{SECRET}'\n", Refused, "a.py holds a secret"), ("x\n" * 600_000, TooLarge, "a.py")],
    ids=["secret", "size"],
)
def test_a_patch_is_scanned_and_bounded(alice, bob, text, error, words):
    (alice.folder / "a.py").write_text(text)
    with pytest.raises(error, match=words):
        alice.hand_to(bob, patch=True)
    with pytest.raises(Refused, match="The note holds a secret"):
        alice.hand_to(bob, note=f"use {SECRET}")
    assert not (alice.root / "work.pack").exists()


@pytest.mark.parametrize(
    ("path", "mode"),
    [("../out.txt", "100644"), (".git/out.txt", "100644"), ("up/out.txt", "100644"), ("out.txt", "120000")],
)
def test_a_patch_stays_in_the_working_tree(alice, bob, monkeypatch, path, mode):
    text = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    monkeypatch.setattr(patches, "diff_of", lambda *_: patches.Diff(text, [path], {}))
    (bob.folder / "up").symlink_to(bob.root)
    pack = alice.hand_to(bob, patch=True)
    assert packs.unseal(bob.identity, pack.read_bytes())[1].cover.patch == text
    with pytest.raises(BadInput, match="othing was changed"):
        bob.peer_apply(pack=pack, yes=True)
    assert not list(bob.root.rglob("out.txt"))


@pytest.mark.parametrize("by_agent", [True, False])
def test_the_receiver_can_take_the_task(alice, bob, by_agent):
    alice.note("migration", kind="task")
    alice.resolve(name="migration", outcome="doing")
    pack = alice.hand_to(bob)
    if by_agent:
        bob.agent().tool("resolve", name="migration", outcome="doing")
    else:
        bob.resolve(name="migration", outcome="doing")
    taken = bob.entry("migration")
    assert taken.origin is None
    bob.peer_open(pack=pack, yes=True)
    assert bob.entry("migration").taken_by == taken.taken_by
    bob.resolve(name="migration", outcome="done")
    bob.hand_to(alice)
    assert (alice.entry("migration").progress, alice.names()) == ("done", ["migration"])


def test_the_request_and_the_failing_command_travel_and_are_shown_plainly(alice, bob):
    request, agent = "Find out why the discount is a cent off", alice.agent()
    agent.prompt(request)
    agent.ran("pytest", error="AssertionError: 899 != 900")
    agent.tool("remember", kind="hypothesis", name="floats", text="Floats put the discount a cent off.", verdict="open")
    agent.stop(CLOSING)
    opened = bob.peer_open(pack=alice.hand_to(bob, note="Ask Carol."), yes=True).text
    sent = alice.peer_send(to=[str(bob.card)], out=alice.root / "again.pack", note="Ask Carol.", yes=True).text
    for told in (sent, opened, bob.agent().start()):
        assert request in told
        assert "integer floor rounding" in told
        assert "pytest → AssertionError: 899 != 900" in told
    for preview in (sent, opened):
        assert preview.splitlines()[1] == "  note: Ask Carol."
        assert not any(internal in preview for internal in ("details", "False", "is_"))
        assert len(preview.splitlines()) < 14


def test_the_latest_note_of_each_sender_stands(alice, bob, person):
    carol = person("carol")
    alice.hand_to(bob, note="An older word.")
    alice.hand_to(bob, note="Mind the rounding.")
    agent = carol.agent()
    agent.prompt("add a footer to the invoice")
    (carol.folder / "footer.py").write_text("new")
    agent.edit("footer.py")
    agent.stop("Done. All tests pass.")
    carol.hand_to(bob)
    told = bob.agent().start()
    assert "Mind the rounding." in told
    assert "not in the pack: footer.py" in told
    assert "An older word." not in told


@pytest.mark.parametrize("opens_first", [True, False])
def test_a_patch_that_was_applied_is_not_offered_again(alice, bob, opens_first):
    (alice.folder / "a.py").write_text("new\n")
    alice.share_allow()
    alice.peer_send(to=[str(bob.card)], out=(pack := alice.root / "work.pack"), patch=True, yes=True)
    assert not opens_first or "To apply the patch" in bob.peer_open(pack=pack, yes=True).text
    bob.peer_apply(pack=pack, yes=True)
    if opens_first:
        (bob.folder / "a.py").write_text("edited since\n")
    for told in (bob.peer_open(pack=pack, yes=True).text, bob.agent().start()):
        assert "was applied" in told
        assert "peer apply" not in told
