import json

from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.clients.config.jsonc import JsonText

GAPS = st.sampled_from(["", " ", "\n", "\n  ", "\r\n\t", ' /* "}, */ ', " // ], 'x' \n", "\n// a\n  "])
LEAVES = st.sampled_from(["1.50", "null", '"a // b"', '"/* \\" ,}"', '"\\\\"', '"é"'])


@st.composite
def containers(draw, depth=2, brackets=None):
    opening, closing = brackets or draw(st.sampled_from(["{}", "[]"]))
    values = draw(st.lists(LEAVES | containers(depth - 1) if depth else LEAVES, max_size=3))
    members = [
        draw(GAPS) + (f'"k{number}":{draw(GAPS)}' if opening == "{" else "") + value + draw(GAPS)
        for number, value in enumerate(values)
    ]
    return opening + ",".join(members) + (draw(st.sampled_from(["", ","])) if members else "") + draw(GAPS) + closing


@settings(max_examples=300)
@given(containers(), GAPS)
def test_removing_what_was_added_gives_the_same_text(text, gap):
    document = JsonText(gap + text + gap, trailing_commas=True)
    value, inside = document.value, document.inside(())
    key = "ours" if isinstance(value, dict) else None
    document.add((), key, {"a": [1]})
    assert document.value == (value | {key: {"a": [1]}} if key else [*value, {"a": [1]}])
    document.remove((key or len(value),))
    assert document.text == gap + text + gap or not inside.strip()
    assert document.value == value


@settings(max_examples=200)
@given(containers(brackets="[]"), st.integers(0, 2))
def test_any_member_can_be_removed(text, index):
    document = JsonText(text, trailing_commas=True)
    value = list(document.value)
    if index < len(value):
        document.remove((index,))
        del value[index]
    assert document.value == value


def test_an_addition_follows_the_files_indentation():
    document = JsonText(json.dumps({"a": {"b": 1}}, indent=4))
    document.add(("a",), "c", {"d": [2]})
    assert document.text == json.dumps({"a": {"b": 1, "c": {"d": [2]}}}, indent=4)
