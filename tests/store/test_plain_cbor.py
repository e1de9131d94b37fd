import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.store.graph.plain_cbor import load_plain

SCALARS = st.none() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(VALUES, st.booleans())
def test_plain_data_is_read_to_its_end_and_a_part_of_it_is_refused(value, is_streamed):
    data = cbor2.dumps(value, indefinite_containers=is_streamed)
    assert load_plain(data + b"more") == (value, len(data))
    with pytest.raises(ValueError):
        load_plain(data[:-1])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x81\xc2\x41\x01", "tag"),
        (b"\xa2\x61a\x01\x61a\x02", "twice"),
        (b"\xa1\x80\x01", "no text"),
        (b"\x81" * 5000 + b"\x01", "depth"),
        (b"\x9b" + b"\x7f" * 8, "ends too early"),
    ],
    ids=range(5),
)
def test_what_an_archive_never_holds_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        load_plain(data)
