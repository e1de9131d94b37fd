import pytest

from tests.support import UV_RULE, make_repository
from toldonce import Memory
from toldonce.errors import BadInput, Conflict, NotFound, Refused
from toldonce.model import times
from toldonce.model.entry import Content
from toldonce.upkeep.layers import move_layers


@pytest.fixture(params=["recorded", "unrecorded"])
def undo(request, memory, runtime):
    """Undo, also as in a store that has only the versions: an earlier release's, or one filled by an import."""

    def run(name, **arguments):
        if request.param == "unrecorded":
            runtime.store.db.run("DELETE FROM changes")
        return memory.undo(name, **arguments)

    return run


def add(memory, name, kind="rule", **fields):
    return memory.remember(kind=kind, name=name, text=f"About {name}.", **fields).entry


def grown_from(name):
    return [{"type": "grew_from", "to": name, "weight": 1}]


def entry(memory, name):
    return memory.read(name).entry


def links(memory, name):
    return [(link.type, link.name) for link in memory.read(name).links]


def test_each_undo_goes_further_back_until_the_entry_was_never_made(memory, undo):
    add(memory, "a")
    for text in ("Two.", "Three."):
        memory.revise("a", text=text)
    assert undo("a").entry.text == "Two."
    memory.revise("a", text="Four.")
    assert [undo("a").entry.text for _ in range(2)] == ["Two.", "About a."]
    assert undo("a").entry.status == "archived"
    with pytest.raises(BadInput, match=r"no change left.*undo a --to 7"):
        undo("a")
    assert undo("a", to=7).entry.status == "active"


def test_any_version_can_be_restored_and_that_undone(memory, undo):
    add(memory, "a")
    for text in ("Two.", "Three."):
        memory.revise("a", text=text)
    assert undo("a", to=1).entry.text == "About a."
    assert undo("a").entry.text == "Three."
    assert undo("a").entry.text == "Two."
    assert undo("a", to=3).entry.text == "Three."
    with pytest.raises(BadInput, match="already says"):
        undo("a", to=3)
    with pytest.raises(NotFound, match="no version 40"):
        undo("a", to=40)


@pytest.mark.parametrize("how", [{}, {"to": 1}])
@pytest.mark.parametrize("had_a_pin", [True, False])
def test_a_successor_gives_back_only_the_pin_that_it_took(memory, undo, had_a_pin, how):
    add(memory, "a", pinned=True)
    add(memory, "b", pinned=had_a_pin)
    add(memory, "d", "decision", links=grown_from("a"))
    memory.replace("a", "b")
    assert undo("a", **how).entry.pinned
    assert entry(memory, "b").pinned == had_a_pin
    assert memory.read("d").doubts == []


@pytest.mark.parametrize("how", [{}, {"to": 1}])
def test_an_entry_that_is_back_beside_its_successor_is_flagged(memory, undo, agent, runtime, how):
    add(memory, "npm")
    add(memory, "pnpm")
    memory.replace("npm", "pnpm")
    assert "[npm] and [pnpm] are both active" in undo("npm", **how).render()
    assert links(memory, "npm") == [("contradicts", "pnpm")]
    assert "the rule pnpm contradicts the rule npm" in agent.start()
    back = entry(memory, "npm")
    assert [runtime.store.links.rival_of(back.id, [seen]) for seen in (back.project, "global")] == ["pnpm", None]


def test_a_successor_that_was_made_for_the_replacement_goes_with_it(memory, runtime):
    add(memory, "old")
    add(memory, "new", links=[{"type": "replaces", "to": "old", "weight": 1}])
    assert [other.status for other in memory.undo("old").others] == ["archived"]
    assert links(memory, "old") == []


@pytest.mark.parametrize("by_link", [True, False])
def test_undoing_a_disproof_lifts_its_doubts(memory, undo, by_link):
    add(memory, "h", "hypothesis")
    add(memory, "d", "decision", links=grown_from("h"))
    add(memory, "seen", "observation")
    memory.link("seen", "disproves", "h", 1) if by_link else memory.resolve("h", "disproven")
    assert memory.read("d").doubts == ["h"]
    assert undo("h").entry.verdict == "open"
    assert (memory.read("d").doubts, links(memory, "seen")) == ([], [])
    undo("h", to=2)
    assert memory.read("d").doubts == ["h"]


def test_undoing_a_confirmation_opens_the_contradiction_again(memory, undo):
    add(memory, "a")
    add(memory, "b", links=[{"type": "contradicts", "to": "a", "weight": 1}])
    memory.resolve("a", "still_true")
    assert links(memory, "a") == []
    undo("a")
    assert links(memory, "a") == [("contradicts", "b")]


def test_settling_one_contradiction_leaves_the_others_and_can_be_undone(memory, runtime):
    add(memory, "a")
    for name in "bc":
        add(memory, name, links=[{"type": "contradicts", "to": "a", "weight": 1}])
    runtime.store.lifecycle.settle_contradiction(runtime.store.links.select()[0], author="person")
    assert links(memory, "a") == [("contradicts", "c")]
    memory.undo("a")
    assert sorted(links(memory, "a")) == [("contradicts", "b"), ("contradicts", "c")]


def test_undoing_an_edit_flags_a_stale_entry_again_and_a_purge_takes_the_reason(memory, runtime):
    runtime.store.write.set_stale(add(memory, "a").id, "zebra.py was deleted")
    assert memory.revise("a", text="Mended.").entry.stale is None
    assert memory.undo("a").entry.stale == "zebra.py was deleted"
    memory.purge("a", yes=True)
    assert runtime.store.db.rows("SELECT * FROM effects") == []


@pytest.mark.parametrize("how", [{}, {"to": 1}])
def test_an_undone_entry_is_as_old_as_its_words(memory, runtime, undo, home, project, tmp_path, how):
    written = times.shifted(times.now(), days=-40)
    content = Content(kind="decision", name="old", text="Use port 1.")
    runtime.store.write.add(add(memory, "newer").project, content, author="person", created=written)
    memory.revise("old", text="Use port 2.")
    assert "(decision, 40d ago)" in undo("old", **how).render()
    assert [each.name for each in memory.list().entries] == ["newer", "old"]

    memory.export(tmp_path / "all.cbor")
    with Memory(tmp_path / "elsewhere", project) as moved:
        moved.call("import", path=tmp_path / "all.cbor")
        assert entry(moved, "old").updated == written


@pytest.mark.reads_out
def test_an_entry_that_is_back_after_a_night_is_in_the_briefing_again(memory, runtime):
    project = add(memory, "queue", "decision").project
    memory.forget("queue")
    move_layers(runtime.store, project)
    memory.undo("queue")
    assert "[queue]" in memory.context().text


def test_an_agents_note_cannot_pass_for_an_undo(memory, agent):
    add(memory, "a")
    memory.revise("a", text="Two.")
    agent.tool("resolve", name="a", outcome="still_true", note="undid versions 1 to 2")
    assert [memory.undo("a").entry.text for _ in range(2)] == ["Two.", "About a."]


def test_a_later_change_in_the_way_is_named_and_nothing_is_undone(memory, undo):
    for name in "abc":
        add(memory, name, pinned=name == "a")
    memory.replace("a", "b")
    with pytest.raises(Conflict, match=r"\[b\] has replaced \[a\].*toldonce undo a"):
        memory.undo("b", change=2)
    memory.replace("b", "c")
    with pytest.raises(Conflict, match=r"\[b\] has been replaced.*toldonce undo b"):
        undo("a")
    assert entry(memory, "a").status == "replaced"
    undo("b")
    undo("a")
    assert [entry(memory, name).pinned for name in "abc"] == [True, False, False]


def test_a_numbered_change_is_taken_back_once_and_spares_later_edits(memory):
    memory.remember(**UV_RULE)
    first = memory.revise("uv-not-pip", text="Use uv.", when=["add a dependency"]).change
    second = memory.revise("uv-not-pip", text="Use uv add.", when=["add a dependency", "bump"]).change
    with pytest.raises(Conflict, match=r"text of \[uv-not-pip\] has changed again"):
        memory.undo("uv-not-pip", change=first)
    memory.revise("uv-not-pip", how="uv add", when=["add a dependency", "bump", "lock"])
    memory.undo("uv-not-pip", change=second)
    now = memory.undo("uv-not-pip", change=first).entry
    assert (now.text, now.how, now.when) == (UV_RULE["text"], "uv add", [*UV_RULE["when"], "lock"])
    assert memory.undo("uv-not-pip", change=first).entry == now
    with pytest.raises(NotFound, match="no change"):
        memory.undo("another", change=first)


def test_an_entry_that_was_made_global_returns_to_its_own_project(memory, home, tmp_path):
    own = add(memory, "a").project
    memory.revise("a", scope="global")
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        add(other, "theirs")
        assert other.undo("a").entry.project == own


def test_undo_says_that_it_does_not_take_back_a_merge_of_projects(memory, home, tmp_path):
    add(memory, "a")
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        add(other, "moved")
    memory.merge_projects("billing", "shop", yes=True)
    with pytest.raises(Refused, match="projects split"):
        memory.undo("moved")
    assert entry(memory, "moved").status == "active"


@pytest.mark.parametrize("how", [{}, {"to": 1}])
def test_a_vetoed_lesson_stays_vetoed_and_a_forgotten_one_returns(memory, runtime, how):
    runtime.store.write.add(add(memory, "a").project, Content(kind="lesson", name="l", text="Said."), author="toldonce")
    memory.forget("l")
    assert memory.undo("l", **how).entry.status == "active"
    memory.veto("l")
    with pytest.raises(Refused, match="vetoed"):
        memory.undo("l", **how)
    assert entry(memory, "l").status == "archived"


EDITS = [
    ("revise", {"text": "Other."}),
    ("revise", {"pinned": True}),
    ("resolve", {"outcome": "still_true"}),
    ("accept", {}),
]


@pytest.mark.parametrize(("operation", "arguments"), EDITS)
def test_no_edit_revives_a_forgotten_entry(memory, agent, operation, arguments):
    memory.remember(**UV_RULE)
    memory.forget("uv-not-pip")
    with pytest.raises(Conflict, match=r"is archived.*undo uv-not-pip --to 1"):
        memory.call(operation, name="uv-not-pip", **arguments)
    assert not agent.is_held("pip install x")


@pytest.mark.parametrize(("operation", "arguments"), [*EDITS, ("forget", {})])
def test_an_edit_to_a_replaced_entry_names_what_holds_now(memory, operation, arguments):
    for name in "abc":
        add(memory, name)
    memory.replace("a", "b")
    memory.replace("b", "c")
    with pytest.raises(Conflict, match=r"replaced by \[c\]"):
        memory.call(operation, name="a", **arguments)
    assert entry(memory, "a").version == 2


def test_an_entry_has_one_successor(memory):
    for name in "abc":
        add(memory, name)
    memory.replace("a", "b")
    assert memory.replace("a", "b").change is None
    replaces = [{"type": "replaces", "to": "a", "weight": 1}]
    for again in (
        lambda: memory.replace("a", "c"),
        lambda: memory.link("c", "replaces", "a", 1),
        lambda: add(memory, "d", links=replaces),
    ):
        with pytest.raises(Conflict, match=r"replaced by \[b\]"):
            again()
    assert links(memory, "a") == [("replaces", "b")]


@pytest.mark.parametrize(("own", "due"), [(None, "2031-01-01"), ("2032-02-02", "2032-02-02")])
def test_a_task_keeps_its_due_date_through_a_replacement(memory, own, due):
    add(memory, "old", "task", due="2031-01-01")
    add(memory, "new", "task", due=own)
    assert memory.replace("old", "new").entry.due == due
    memory.undo("old")
    assert entry(memory, "new").due == own
