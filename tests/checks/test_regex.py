import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.checks.regex import matching_lines, search
from toldonce.errors import BadInput


@pytest.mark.parametrize(
    ("pattern", "found", "not_found"),
    [
        ("interface{}", "x interface{}", "interface"),
        (r"style={{", "style={{a}}", "style={a}"),
        (r"\${\w+}", "${HOME}", "$HOME"),
        ("a{ 1}", "a{ 1}", "a"),
        ("^a{2,3}$", "aaa", "aaaa"),
        ("^a{,2}$", "aa", "aaa"),
        (r"\Qa.b(*\E+c", "a.b(**c", "axb(*c"),
        (r"\Q[x", "[x", "x"),
        ("[[(]x", "[x", "x"),
        ("[]a]", "]", "b"),
        ("^[^]a]", "b", "]"),
        ("[a&&b]", "&", "c"),
        ("[~~a]", "~", "c"),
        ("[+--]", ",", "a"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"[^\W\d]", "a", "1 "),
        ("[[:upper:]_]", "A", "a"),
        (r"\<div\>", "<div>", "div"),
        (r"\101\040\0", "A \0", "A "),
        (r"\p{^Greek}", "a", "α"),
        (r"\x41\x{1F916}\u00e9", "A🤖é", "A"),
        ("(?P<a>x)(?P<a>y)", "xy", "x"),
        (r"\Ax\Z", "x", "xy"),
        (r"\Bb\b", "ab é", "b"),
        (r"(?i)\bполностью\s\w+", "Полностью прав", "неполностью прав"),
        (r"(?m);$", "a;\r\nb", "a; b"),
        (r"\r$", "a\r", "a"),
        ("secret", "\ud800 secret", "\ud800"),
    ],
)
def test_a_regex_means_what_it_does_in_re2(pattern, found, not_found):
    assert search(pattern, found)
    assert not search(pattern, not_found)


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("a(?!b)", "`unless`"),
        ("(?<!a)b", "`unless`"),
        ("(?<=a)b", "`matching`"),
        (r"(a)\1", "no backreferences"),
        ("(?P<a>.)(?P=a)", "no backreferences"),
        ("print(", "unclosed group.*backslash"),
        ("*.ts", "backslash"),
        ("[a", "unclosed character class"),
        ("a\\", "ends in a backslash"),
        ("a{1001}", "1000 at most"),
        (r"((\w{999}){999}){999}", "repeats too much"),
        ("(" * 900 + ")" * 900, "nested"),
    ],
)
def test_a_bad_regex_is_refused_with_what_to_write(pattern, reason):
    with pytest.raises(BadInput, match=reason):
        search(pattern, "")


def test_each_line_is_searched_alone():
    lines = ["a", "b;\r", "\ud800b;", "", "xa"]
    assert matching_lines(r"a\sb", lines) == []
    assert matching_lines(";$", lines) == ["b;\r", "\ud800b;"]
    assert matching_lines(r"\Axa\z", lines) == ["xa"]
    assert matching_lines("(?-m)^xa$", lines) == ["xa"]
    assert matching_lines("^$", lines) == [""]
    assert matching_lines("^$", []) == []


def test_what_hangs_a_backtracking_engine_ends():
    assert not search("^(a+)+$", "a" * 5_000_000 + "!")


PIECES = ["a", "b", "{", "}", "{2}", "[", "]", "[^", "-", "&", "^", "$", r"\w", r"\s", r"\]", "(", ")", "|", ".", "*"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6), st.lists(st.text("ab{}[]-& ", max_size=4), max_size=6))
def test_it_agrees_with_python_where_both_take_the_regex(pieces, lines):
    pattern = "".join(pieces)
    try:
        expected = list(filter(re.compile(pattern).search, lines))
    except re.error:
        return
    assert matching_lines(pattern, lines) == expected


def test_the_engine_loads_without_its_package_which_still_works_afterwards():
    script = (
        "import sys; from toldonce.checks.regex import search; assert search('a', 'a');"
        "assert 'pydantic_core' not in sys.modules;"
        "import pydantic; assert pydantic.TypeAdapter(int).validate_python('1') == 1; assert search('b', 'b')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
