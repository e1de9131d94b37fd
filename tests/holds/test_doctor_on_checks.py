from toldonce import limits
from toldonce.install.doctor import rules
from toldonce.model.entry import GLOBAL, Content

NO_ANY = {"never_code": "$X as any", "example": "a as any"}


def findings(runtime):
    return [(finding.level, finding.text) for finding in rules.check_rules(runtime)]


def test_it_says_what_could_not_be_checked_and_why(runtime, rule, worker, memory):
    assert findings(runtime) == []
    rule(NO_ANY)
    assert findings(runtime) == [("ok", "1 entry with checks")]
    assert not worker.write("big.ts", "f(a as any)\n" * (limits.CODE_CHARACTERS // 12 + 1))
    [(level, text)] = findings(runtime)
    assert level == "warning"
    assert text.startswith("[the-rule] could not be checked 1 time in the last 7 days, last in big.ts: the file is too")
    assert text in memory.doctor().render()


def test_it_says_that_ast_grep_is_missing_only_if_a_check_needs_it(runtime, rule, monkeypatch):
    monkeypatch.setattr(rules, "is_installed", lambda: False)
    rule({"never_run": ["git push"]}, name="other")
    assert [level for level, _ in findings(runtime)] == ["ok"]
    rule(NO_ANY)
    assert findings(runtime) == [
        ("warning", "ast-grep-py is not installed, so never_code is not checked for [the-rule].")
    ]


def test_it_names_an_entry_with_a_check_of_a_later_version(runtime):
    content = Content(kind="rule", name="later", text="Be brief.", checks=[{"never_ramble": True}])
    with runtime.store.transaction():
        runtime.store.write.add(GLOBAL, content, author="person")
    assert findings(runtime) == [("warning", "This version cannot read a check of [later], and passes over it.")]
