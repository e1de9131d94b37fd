"""Stored text is shown as it was typed, and at a cost in proportion to its length."""

import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.web.signed_in import text_of
from toldonce import limits
from toldonce.model.entry import Content
from toldonce.web.highlighting import prose, sentence
from toldonce.web.pages.differences import changes

PIECES = [*"[]()*_`~#>|<&\\-!:. \n", "**", "__", "```", "a", "1. ", "&amp;", "https://example.invalid/", "<b>", '"']
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@settings(max_examples=200)
@given(TEXTS)
def test_no_character_is_added_or_lost(text):
    assert text_of(prose(text)) == text_of(sentence(text)) == text


@pytest.mark.parametrize(
    "text", ["[a](javascript:alert(1))", "[a](JaVa&#83;cript:x)", "<data:text/html,x>", "[a](/ui/leave)", "[a](//x.y)"]
)
def test_links_lead_only_to_the_web(text):
    assert "<a" not in prose(text)


def test_markdown_is_marked_and_an_image_is_not_loaded():
    shown = prose("# Title\n**bold** ![a cat](https://example.invalid/cat_(1).png).\n```\n**kw**\n```\n| a |")
    assert "<strong>bold</strong>" in shown and 'href="https://example.invalid/cat_(1).png"' in shown
    assert re.findall(r'<div class="(\w+)"', shown) == ["title", "plain", "listing", "grid"]
    assert shown.count("<strong>") == 1 and "<img" not in shown


@pytest.mark.parametrize(
    "text", ["__init__.py", "src/**/a/**/b", "f(**a, **b)", "2**8 or 2**9", "items[0]", "a/[id]/b"]
)
def test_code_is_not_taken_for_emphasis_or_a_name(text):
    assert "<strong" not in prose(text) and "<b" not in sentence(text)


@pytest.mark.parametrize(
    "unit", ["[", "![", "[a][", "`", "`a", "**a", " **a ", "http://", "http://a.", "|", "```", " "]
)
def test_a_long_document_of_unclosed_marks_is_shown(unit):
    """In more than linear time, this would take hours."""
    text = unit * (limits.DOCUMENT_CHARACTERS // 4 // len(unit))
    assert text_of(prose(text)) == text


def calls_made(work):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    "unit", ["[", "[a][", "`a` ", "#\n", "# a\n|\n", "|a|\n|-|\n", "[a]: http://b\n[a]", "- ", "> "]
)
def test_the_work_and_the_page_are_in_proportion_to_the_text(unit):
    text = unit * 2_000
    assert calls_made(lambda: prose(text)) < 20 * len(text)
    assert len(prose(text)) < 20 * len(text)


def test_one_changed_word_of_a_long_text_is_shown_alone():
    words = [f"word{number}" for number in range(5_000)]
    before, after = " ".join(words), " ".join([*words[:2_500], "other", *words[2_501:]])
    parts = changes(Content(kind="rule", text=before), Content(kind="rule", text=after))["text"]
    assert [part for part in parts if part[0] != "same"] == [("del", "word2500"), ("ins", "other")]
