"""Whatever a file holds, an import either succeeds or is refused with a `BadInput`, and then changes nothing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.exchange.test_moving_in import BASIC_MEMORY, FEEDBACK
from tests.exchange.test_rules_files import AGENTS
from tests.support import UV_RULE
from toldonce.errors import BadInput

PIECES = [
    b"\n",
    b"---\n",
    b"[",
    b"{",
    b"`",
    b"```",
    b": ",
    b"*a",
    b"&a ",
    b"- ",
    b"!!x ",
    b'"',
    b"\\",
    b"\xff",
    b"\\ud800",
    b"9",
]
DAMAGE = st.lists(
    st.tuples(st.integers(0, 5000), st.integers(0, 3), st.sampled_from(PIECES) | st.binary(max_size=2)),
    min_size=1,
    max_size=3,
)
ENTITY = {"type": "entity", "name": "C", "entityType": "language", "observations": ["Old"]}
WRITTEN = {
    "AGENTS.md": AGENTS,
    "note.md": FEEDBACK,
    "basic.md": BASIC_MEMORY,
    "facts.jsonl": json.dumps(UV_RULE),
    "memory.jsonl": json.dumps(ENTITY),
}


@pytest.mark.parametrize("name", [*WRITTEN, "m.cbor", "m.zip", "vault/shop/why.md"])
def test_damaged_files(new_copy, tmp_path, name):
    copy, path = new_copy(), tmp_path / name
    copy.add("one", "One.")
    copy.add("two", "Two.")
    copy.call("chain", name="why", summary="Why.", steps=["one", "two"])
    copy.call("link", name="why", type="blocks", to="one", weight=1)
    if name in WRITTEN:
        path.write_text(WRITTEN[name])
    else:
        copy.call("export", path=tmp_path / name.partition("/")[0])
    sound = path.read_bytes()

    @settings(max_examples=60)
    @given(DAMAGE)
    def survives(damage):
        data, before = sound, copy.store.flags.sequence()
        for position, removed, added in damage:
            position %= len(data)
            data = data[:position] + added + data[position + removed :]
        path.write_bytes(data)
        try:
            copy.call("import", path=path)
        except BadInput:
            assert copy.store.flags.sequence() == before

    survives()
