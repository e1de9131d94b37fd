"""Whatever was done, in whatever order, undoing it step by step passes through every earlier state."""

import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce import Memory
from toldonce.errors import BadInput
from toldonce.model.entry import Content
from toldonce.runtime import Runtime
from toldonce.upkeep.review.proposals import Proposals, Suggestion

KINDS = {
    "a": "rule",
    "b": "rule",
    "h": "hypothesis",
    "d": "decision",
    "t": "task",
    "u": "task",
    "p": "rule",
    "c": "rule",
}
names = st.sampled_from([*KINDS, "new", "path"])
link_types = st.sampled_from(["grew_from", "replaces", "disproves", "confirms", "contradicts", "blocks"])
weights = st.sampled_from([0.2, 0.5, 1.0])
edits = st.fixed_dictionaries(
    {},
    optional={
        "text": st.sampled_from(["One.", "Two."]),
        "forbids": st.lists(st.sampled_from(["pip install", "rm -rf"]), max_size=2),
        "pinned": st.booleans(),
        "scope": st.sampled_from(["global", "project"]),
    },
)


def call(operation, **arguments):
    return st.tuples(st.just(operation), st.fixed_dictionaries(arguments))


calls = st.one_of(
    call(
        "remember",
        name=st.just("new"),
        kind=st.just("rule"),
        text=st.just("New."),
        links=st.lists(st.fixed_dictionaries({"type": link_types, "to": names, "weight": weights}), max_size=2),
    ),
    st.tuples(st.just("revise"), st.builds(lambda name, edit: {"name": name} | edit, names, edits)),
    call("replace", old=names, new=names),
    call("link", name=names, type=link_types, to=names, weight=weights),
    call("link", name=names, type=link_types, to=names, remove=st.just(True)),
    call("chain", name=st.just("path"), steps=st.just([{"name": "h", "verdict": "disproven", "evidence": "No."}, "d"])),
    call("chain", name=st.just("path"), summary=st.just("Why."), steps=st.lists(names, min_size=2, max_size=3)),
    call("resolve", name=names, outcome=st.just("still_true")),
    call("resolve", name=st.just("h"), outcome=st.sampled_from(["open", "confirmed", "disproven", "inconclusive"])),
    call("resolve", name=st.just("t"), outcome=st.sampled_from(["doing", "done", "dropped"])),
    call("forget", name=names),
    call("accept", name=st.sampled_from(["p", "c"])),
    call("undo", name=names, to=st.integers(1, 3)),
    call("accept_proposal", number=st.integers(1, 3)),
)


def fill(memory, store):
    project = memory.remember("rule", "About a.", name="a", pinned=True, forbids=["pip install"]).entry.project
    memory.remember("rule", "About b.", name="b", tags=["b"])
    memory.remember("hypothesis", "About h.", name="h")
    grown = [{"type": "grew_from", "to": name, "weight": 1} for name in "ah"]
    memory.remember("decision", "About d.", name="d", links=[*grown, {"type": "contradicts", "to": "b", "weight": 1}])
    memory.remember("task", "About t.", name="t", due="2031-01-01")
    memory.remember("task", "About u.", name="u")
    theirs = Content(kind="rule", name="p", text="A peer's.", pinned=True, forbids=["git push"])
    store.write.add(project, theirs, author="person", origin="peer", accepted=False)
    store.write.add(project, Content(kind="rule", name="c", text="Said once.", status="candidate"), author="toldonce")
    a, b, d = (store.entries.named(project, name) for name in "abd")
    store.write.set_stale(d.id, "main.py was deleted")
    kinds = ("duplicate", "contradiction")
    Proposals(store).add([*(Suggestion(kind, a, [], b) for kind in kinds), Suggestion("in_repository", d, [])])


def state_of(store, known=None):
    """All that can be seen of the entries, but for version numbers. An entry whose making was undone is archived."""
    entries = store.entries.select(None, statuses=None)
    assert all(entry.status == "archived" for entry in entries if known and entry.name not in known)
    return {
        "entries": {
            entry.name: (entry.content(), entry.project, entry.accepted, entry.stale, entry.updated)
            for entry in entries
            if not known or entry.name in known
        },
        # Those by toldonce mark an entry that is back beside its successor.
        "links": sorted((k.source, k.type, k.target, k.weight) for k in store.links.select() if k.author != "toldonce"),
        "doubts": sorted(
            (entry.id, cause.id) for entry in entries for cause in store.lifecycle.causes_of_doubt(entry.id)
        ),
        "holds": sorted(store.entries.forbidding(["pip", "rm", "git"])),
        "proposals": [Proposals(store).get(number)[0].status for number in (1, 2, 3)],
    }


@settings(max_examples=120)
@given(st.lists(calls, min_size=4, max_size=12))
def test_undo_returns_every_earlier_state(project, tmp_path, monkeypatch, planned):
    monkeypatch.setattr("toldonce.search.index.Index.similar", lambda *_, k: [])  # embedding is most of the time
    home = Path(tempfile.mkdtemp(dir=tmp_path))
    with Memory(home, project) as memory, Runtime(home) as runtime:
        store, done = runtime.store, []
        fill(memory, store)
        for operation, arguments in planned:
            before, count = state_of(store), store.db.value("SELECT count(*) FROM changes")
            with suppress(BadInput):
                result = memory.call(operation, **arguments)
            if store.db.value("SELECT count(*) FROM changes") == count:
                assert state_of(store) == before
            else:
                done.append((getattr(result, "proposal", result).entry.id, before))
        for entry_id, before in reversed(done):
            memory.undo(entry_id)
            assert state_of(store, before["entries"]) == before


undos = st.one_of(call("undo", name=names), call("undo", name=names, change=st.integers(1, 16)))


@settings(max_examples=60)
@given(st.lists(st.one_of(calls, calls, undos), min_size=8, max_size=20))
def test_undoing_out_of_order_leaves_no_entry_half_replaced(project, tmp_path, monkeypatch, planned):
    monkeypatch.setattr("toldonce.search.index.Index.similar", lambda *_, k: [])
    home = Path(tempfile.mkdtemp(dir=tmp_path))
    with Memory(home, project) as memory, Runtime(home) as runtime:
        store = runtime.store
        fill(memory, store)
        for operation, arguments in planned:
            with suppress(BadInput):
                memory.call(operation, **arguments)
            for entry in store.entries.select(None, statuses=None):
                assert len(store.links.select(target=entry.id, type="replaces")) == (entry.status == "replaced")
                assert not any(store.lifecycle.stands(cause.id) for cause in store.lifecycle.causes_of_doubt(entry.id))
