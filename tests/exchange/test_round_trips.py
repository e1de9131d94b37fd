from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.errors import BadInput
from toldonce.model.entry import WRITTEN_KINDS

AWKWARD = [
    "## Why",
    "\n## Links\n",
    "---",
    "\r\n",
    "&#35;",
    "[[x]]",
    "no",
    "1.10",
    ": #",
    "'",
    '"',
    "null",
    "\x85",
    "a\xa0b",
    "*a",
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=12), min_size=1, max_size=4).map("".join).filter(str.strip)
NAMES = st.sampled_from(["../x", "index", "con", "a/b", "缓" * 80, "no", "1", "plain", "Ünï", "toldonce-x"])
LISTS = st.lists(TEXTS, max_size=2)
ENTRIES = st.fixed_dictionaries(
    {"kind": st.sampled_from(WRITTEN_KINDS), "name": NAMES, "text": TEXTS},
    optional={
        **dict.fromkeys(("why", "how", "evidence"), TEXTS),
        **dict.fromkeys(("tags", "when", "paths", "commands", "forbids"), LISTS),
        "weight": st.floats(0, 1),
        "pinned": st.booleans(),
        "happened": st.just("2024-02-29"),
    },
)
LINK_TYPES = ["grew_from", "replaces", "disproves", "confirms", "blocks", "part_of", "contradicts"]
CHANGES = st.tuples(
    st.sampled_from([*LINK_TYPES, "revise", "forget", "chain", "remind", "still_true"]),
    st.integers(0, 9),
    st.integers(0, 9),
)


def fill(copy, entries, changes):
    names = [copy.add(**entry).name for entry in entries]
    for number, (change, one, other) in enumerate(changes):
        name, to = names[one % len(names)], names[other % len(names)]
        operation, arguments = {
            "revise": ("revise", {"name": name, "text": f"Revision {number}."}),
            "remind": ("revise", {"name": name, "remind_from": "2031-01-01", "remind_days": 3}),
            "forget": ("forget", {"name": name}),
            "still_true": ("resolve", {"name": name, "outcome": "still_true"}),
            "chain": ("chain", {"name": f"chain-{number}", "summary": "Why.", "steps": [name, to]}),
        }.get(change, ("link", {"name": name, "type": change, "to": to, "weight": one / 9}))
        try:
            copy.call(operation, **arguments)
        except BadInput as error:
            assert any(cause in str(error) for cause in ("itself", "a cycle", "cannot replace", "Nothing was changed"))


def current(copy):
    links = {(link.source, link.type, link.target, link.weight) for link in copy.store.links.select()}
    return {entry.id: asdict(entry.content()) for entry in copy.entries()}, links, copy.holds()


@pytest.mark.parametrize("file", ["all.cbor", "all.zip", "vault"])
@settings(max_examples=20)
@given(
    entries=st.lists(ENTRIES, min_size=1, max_size=5, unique_by=lambda entry: entry["name"]),
    changes=st.lists(CHANGES, max_size=8),
)
def test_export_then_import_gives_the_same_graph(new_copy, file, entries, changes):
    first, second = new_copy(), new_copy()
    fill(first, entries, changes)
    path = first.runtime.home.root / file
    first.call("export", path=path)
    second.call("import", path=path)
    assert current(second) == current(first)
    if file.endswith(".cbor"):
        assert second.plain() == first.plain()
    for copy in (first, second):
        before = copy.plain()
        assert copy.call("import", path=path).changes == []
        assert copy.plain() == before
