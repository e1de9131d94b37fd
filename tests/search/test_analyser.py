import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.text import wordlists
from toldonce.text.terms import content_terms, terms, terms_of_list


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("userId", "user_id"),
        ("migrations", "Migration"),
        ("утечку", "утечек"),
        ("café", "CAFE"),
        ("don't", "don’t"),
        ("ｐｙｔｅｓｔ", "pytest"),
        ("ёлка", "елки"),
    ],
)
def test_spellings_of_one_word_give_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


def test_identifiers_are_split_and_kept_whole():
    assert terms("HTTPServer") == ["httpserver", "http", "server"]
    assert terms("URLs C++ C# __init__") == ["url", "cpp", "csharp", "init"]


def test_unspaced_scripts_give_pairs():
    assert terms("清缓存再pytest") == ["清缓", "缓存", "存再", "pytest"]


def test_filler_is_no_content():
    assert content_terms("Thanks, and please do that to the cache") == ["cach"]


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_terms_that_no_query_syntax_can_misread(text):
    assert all(term and not set(term) & set(" \n\"'*()-:^/$") for term in terms(text))


@pytest.mark.parametrize("words", [wordlists.STOP_WORDS, wordlists.SMALL_TALK, wordlists.COMMON_IN_REQUESTS])
def test_a_word_list_gives_the_terms_that_its_words_give_in_a_text(words):
    assert terms_of_list(words) == set(terms(words))
