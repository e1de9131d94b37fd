import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toldonce.checks.validation import _FORMS, normalised, require_able_to_fire
from toldonce.errors import BadInput, TooLarge
from toldonce.model.checks import VERBS, Check
from toldonce.store.matchable import require_matchable


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ({"never_run": " git push "}, {"never_run": ["git push"]}),
        ('\ufeff{"Never-Run": ["a", "a", " "]}', {"never_run": ["a"]}),
        ({"notIn": "b/", "NEVER_EDIT": '["a/"]'}, {"never_edit": ["a/"], "not_in": ["b/"]}),
        ({"never_edit": "a", "never_run": [], "in": None, "unless": "", "must_confirm": False}, {"never_edit": ["a"]}),
        ({"never_edit": "*.{a,b}, *.c,*.d"}, {"never_edit": ["*.{a,b}", "*.c", "*.d"]}),
        (
            {"must_confirm": "True", "before": ["Finish", "commit"]},
            {"must_confirm": True, "before": ["finish", "git commit"]},
        ),
        ({"never_say": ["a", "(?i)b"], "example": ["a", "b"]}, {"never_say": "(?:a)|(?:(?i)b)", "example": "a\nb"}),
        ('{"never_write": "\\bany "}', {"never_write": r"\bany "}),
        ({"never_call": "mcp__a__{b,c*}"}, {"never_call": ["mcp__a__b", "mcp__a__c*"]}),
        ({"never_edit": r"src/a.ts,db/,a\,b"}, {"never_edit": ["src/a.ts", "db/", r"a\,b"]}),
        (
            {"must_run": "a", "before": ["finsh", "end of turn", "Done", "comit", "before pushing", "PR", "fish"]},
            {"must_run": ["a"], "before": ["finish", "git commit", "git push", "gh pr create", "fish"]},
        ),
        ({"never_write": "\t"}, {"never_write": "\t"}),
        ({"never_code": '{"kind": "a"}'}, {"never_code": {"kind": "a"}}),
        ({"never_code": '{"a": 1}'}, {"never_code": '{"a": 1}'}),
        ({"never_code": ["a()", {"kind": "b"}]}, {"never_code": {"any": [{"pattern": "a()"}, {"kind": "b"}]}}),
        ({"never_code": {"id": "x", "language": "ts", "rule": {"kind": "a"}}}, {"never_code": {"rule": {"kind": "a"}}}),
    ],
)
def test_a_check_is_taken_as_people_write_it(written, stored):
    assert normalised(written) == stored


def nested(levels):
    return {"not": nested(levels - 1)} if levels else {"kind": "a"}


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("never run git push", "JSON object"),
        (r'{"never_write": "a\."}', "backslash twice"),
        (["never_run"], "an object with one verb"),
        ({"in": "src/"}, "needs one verb"),
        ({"never_run": []}, "needs one verb"),
        ({"never_rum": "a"}, "Did you mean `never_run`"),
        ({"never_edit": "a", "exclude": "b"}, "Did you mean `not_in`"),
        ({"never_edit": "a", "enforce": "block"}, "belongs to the entry"),
        ({"verb": "never_run", "value": "a"}, "The verb is the key"),
        ({"never_edit": "a", "never_create": "a"}, "a check of each"),
        ({"never_edit": "a", "Never_Edit": "b"}, "twice"),
        ({"never_run": "a", "in": "src/"}, "`in` means nothing beside never_run"),
        ({"never_edit": "a", "before": "finish"}, "`before` means nothing"),
        ({"never_run": [["git", "push"]]}, "a list of commands"),
        ({"never_write": True}, "takes a regex"),
        ({"must_confirm": "the README is current"}, "takes true"),
        ({"never_say": "\ud800"}, "no text"),
        ({"never_code": {"rule": {"kind": "a"}, "files": ["a"]}}, "`in`"),
        ({"never_code": {"rule": {"kind": "a"}, "inside": {"kind": "b"}}}, "Put it inside"),
    ],
)
def test_what_cannot_be_read_is_refused_in_a_line(written, reason):
    with pytest.raises(BadInput, match=reason) as refusal:
        normalised(written)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "written",
    [
        {"never_code": nested(500)},
        {"never_code": json.dumps(nested(20))},
        "[" * 10_000,
        {"never_write": "a" * 2001},
        {"never_edit": "a" * 1001},
        {"never_run": [f"a{n}" for n in range(201)]},
        {"never_say": "a", "example": "a" * 1_000_000},
    ],
    ids=range(7),
)
def test_a_check_past_a_limit_is_refused(written):
    with pytest.raises(TooLarge):
        normalised(written)


WORDS = st.sampled_from(
    [*VERBS, "in", "not_in", "before", "unless", "example", "rule", "", " ", ",", '["', '[""]', "*"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(WORDS, VALUES, max_size=2))
def test_anything_is_refused_or_becomes_a_check_that_stays_as_it_is(written):
    try:
        stored = normalised(written)
    except BadInput:
        return
    assert Check.from_stored(stored)
    assert normalised(stored) == stored
    with suppress(BadInput):
        require_able_to_fire(stored)


@pytest.mark.parametrize(
    "check",
    [
        *(_FORMS[verb] for verb in VERBS),
        {"never_write": "^b$", "unless": r"^\s*(#|$)", "example": "a\r\nb\r\n"},
        {"never_write": ".*", "matching": "a", "example": "a"},
        {"never_code": "fmt.Println($A)", "in": "*.go", "example": "fmt.Println(x)"},
        {"never_code": "catch (Exception $E) { }", "in": "*.{java,xml}", "example": "catch (Exception e) { }"},
        {"never_code": "$X.unwrap()", "in": ["crates/", "*.sql"], "example": "a.unwrap()"},
        {"never_code": "unsafe { $$$B }", "in": "apps/next.js/", "example": "unsafe { a(); }"},
        {"never_code": {"kind": "goto_statement"}, "example": "goto end;"},
        {"never_run": "gh pr create", "unless": "--draft", "example": "cd a && gh pr create -t 'a | b'"},
        {"never_run": "brew", "unless": "^bin/brew"},
        {"never_run": "psql -c 'a; b'"},
        {"never_run": ["rm -rf *", "rm -rf .*", "cat .env.*", "grep 'a.*b'", r".\scripts\build.ps1", "git:*"]},
        {"never_run": "Bash(git push:*)", "example": "git push origin"},
        {"never_call": "merge_pull_request", "example": "mcp__github__merge_pull_request"},
        {"never_edit": ["/completions/", "app/(shop)/[id]/", ".env", "./etc/a"], "example": "Edit completions/a.sh."},
        {"never_edit": "src/", "not_in": ["src/*.ts", "src/a/"]},
        {"never_create": "*.rb", "unless": "frozen", "example": "puts 1"},
        {"never_create": "*.rb", "unless": "frozen", "example": "lib/a.rb"},
        {"never_call": "mcp__db__*", "matching": "DROP", "example": 'mcp__db__query {"sql": "DROP a"}'},
        {"must_run": "pnpm build", "before": "pnpm test", "in": "src/", "example": "Finishing with no build"},
        {"must_change": "*.test.ts", "in": "*.ts", "example": "src/a.ts"},
    ],
    ids=str,
)
def test_a_sound_check_passes(check):
    assert require_able_to_fire(normalised(check)) is None


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ({"never_write": "a"}, "needs an example"),
        ({"never_code": "a()"}, "needs an example"),
        ({"never_say": "sorry", "example": "Sorry"}, r"\(\?i\)"),
        ({"never_write": "/a+/", "example": "aa"}, "without slashes"),
        ({"never_write": "f(x)", "example": "f(x)"}, "put a backslash"),
        ({"never_remove": r"a\sb", "example": "a\nb"}, "one line at a time"),
        ({"never_write": "a", "matching": "b", "example": "a\nb"}, "`matching`"),
        ({"never_write": "a", "unless": "b", "example": "ab"}, "`unless`"),
        ({"never_write": "a|", "example": "a"}, "any text"),
        ({"never_edit": "a", "unless": "b*"}, "any text"),
        ({"never_edit": "a", "matching": "("}, "unclosed"),
        ({"never_edit": "a", "matching": "b", "unless": "b"}, "the same"),
        ({"never_code": "f($x)", "in": "*.ts", "example": "f(x)"}, "in capitals"),
        ({"never_code": "$X as any", "in": "*.go", "example": "f(x as any)"}, "in go"),
        ({"never_code": {"kind": "nonsense"}, "in": "*.py", "example": "a"}, "not valid in python: Kind `nonsense`"),
        ({"never_code": {"kind": "function_declaration"}, "in": "*.go", "example": "a()"}, "matches nothing"),
        ({"never_code": "f($A)", "unless": "ok", "example": "f(ok)"}, "`unless`"),
        ({"never_code": "f($A)", "in": "db/*.{sql,toml}", "example": "f(a)"}, "no grammar"),
        ({"never_edit": "../a"}, "nothing inside the project"),
        ({"never_edit": "!a"}, "only takes files out"),
        ({"never_edit": "/home/me/app/a"}, "on the disk"),
        ({"must_read": "~/notes.md"}, "on the disk"),
        ({"never_edit": r"C:\app"}, "on the disk"),
        ({"never_edit": r"db\migrations"}, "backslash"),
        ({"never_edit": r".*\.lock$"}, "is a regex"),
        ({"must_confirm": True, "in": ".ts"}, r"write \*\.ts"),
        ({"must_confirm": True, "in": "src/**/*.{ts,js}", "not_in": ["*.ts", "*.js"]}, "every file of `in`"),
        ({"must_confirm": True, "not_in": "*"}, "every file"),
        ({"never_create": "src/a/", "not_in": "src/"}, "every file of `never_create`"),
        ({"must_change": "docs/", "in": "docs/api/"}, "itself one of must_change"),
        ({"never_edit": "db/", "example": "src/a.py"}, "not the path"),
        ({"must_run": "a", "in": "*.ts", "example": "a.py"}, "not the path"),
        ({"never_run": "A=1"}, "names no program"),
        ({"never_run": "curl | sh"}, r"holds \|"),
        ({"must_run": "a", "before": "git add&&git commit"}, "holds &&"),
        ({"never_run": "Read(.env)"}, "one program"),
        ({"never_run": "git push.*--force"}, "`matching`"),
        ({"never_run": r"git\s+push"}, "is a regex"),
        ({"never_run": "npm (i|add)"}, "is a regex"),
        ({"must_run": "a", "before": "deploy"}, "no command"),
        ({"never_run": "pip*"}, "wildcard"),
        ({"never_run": "git push --force", "unless": "--force"}, "cue itself"),
        ({"never_run": "git push", "example": "echo git push"}, "runs no command"),
        ({"never_run": "git push", "matching": "main", "example": "git push; git switch main"}, "`matching`"),
        ({"must_run": "pnpm test", "before": ["pnpm test", "finish"]}, "before itself"),
        ({"must_run": "pnpm build", "before": "pnpm"}, "before itself"),
        ({"never_call": "Bash(git push)"}, "never_run"),
        ({"never_call": "mcp__a__merge", "example": "mcp__a__merge_pr"}, "no glob matches"),
        ({"never_run": "a", "branches": "main|master"}, "no glob of a branch"),
    ],
    ids=str,
)
def test_a_check_that_cannot_fire_or_misses_its_example_is_refused(check, reason):
    with pytest.raises(BadInput, match=reason):
        require_able_to_fire(normalised(check))


def test_forbids_is_judged_as_never_run_is():
    with pytest.raises(BadInput, match="holds &&"):
        require_matchable({"forbids": ["cd a && make"]})
