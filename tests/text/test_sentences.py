import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.text.sentences import sentence_spans, sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["Use uv.", "Never pip!", "Why not?"],
        ["Bump to 3.12.1 in setup.py first.", "Then test."],
        ["Use a runner, e.g. tox.", "Nothing else."],
        ["Run `make a. b` now.", "Done."],
        ["**Never push.**", '(He said "no.")', "Fine..."],
    ],
)
def test_sentences_end_at_punctuation_and_a_space(expected):
    assert sentences(" ".join(expected)) == expected


def test_line_breaks_and_ideographic_stops_end_sentences():
    assert sentences("one\r\n\n  two\n不要用。好吗？") == ["one", "two", "不要用。", "好吗？"]


@given(st.text(alphabet="ab .!?`\n。)*e.g"))
def test_nothing_but_white_space_is_lost(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())
