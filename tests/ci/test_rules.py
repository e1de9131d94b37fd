"""Which rules hold for a change, and what is said of them."""

import pytest

from tests.ci.conftest import RULES

LOG = "console.log(x)\n"
NO_LOG = RULES["no-log"]


@pytest.mark.parametrize(
    ("header", "said"),
    [
        (None, "deletes"),
        ("never_write: '('", "breaks the file"),
        (f"{NO_LOG}\nnot_in: [src/b.js]", "takes a check off"),
        (f"{NO_LOG}\nenforce: tell", "lowers"),
        (f"{NO_LOG}\nuntil: 2020-01-01", "end forward"),
        (f"{NO_LOG}\nbranches: [other]", "narrows"),
        (f"{NO_LOG}\ntags: [sessions-only]", "sessions-only"),
    ],
)
def test_a_range_cannot_edit_its_way_past_a_rule(repo, header, said):
    repo.rule("no-log", header) if header else (repo.root / ".toldonce/no-log.md").unlink()
    repo.write("src/b.js", LOG)
    repo.commit()
    assert repo.breaches("--base", "HEAD~1") == [("no-log", ".toldonce/no-log.md", 1), ("no-log", "src/b.js", 1)]
    assert said in repo.report("--base", "HEAD~1")["breaches"][0]["reason"]


def test_a_rule_may_be_reworded_widened_renamed_or_added(repo):
    repo.rule("no-log", NO_LOG.replace("[src/]", "[src/, lib/]"), "Other words.")
    repo.git("mv", ".toldonce/frozen.md", ".toldonce/migrations.md")
    repo.rule("no-todo", "never_write: TODO\nexample: TODO")
    repo.write("src/b.js", f"{LOG}TODO\n")
    assert repo.in_every_mode() == [("no-log", "src/b.js", 1), ("no-todo", "src/b.js", 2)]


def test_deleting_a_rule_in_words_is_reported_and_one_that_is_over_is_not(repo):
    repo.write(".toldonce/kind.md", "Be kind.\n")
    repo.rule("over", "never_edit: [src/]\nuntil: 2020-01-01")
    repo.commit()
    repo.git("rm", "-q", ".toldonce/kind.md", ".toldonce/over.md")
    repo.commit()
    assert repo.breaches("--base", "HEAD~1") == [("kind", ".toldonce/kind.md", 1)]


def test_a_range_starts_at_the_fork_and_meets_the_targets_rules(repo):
    repo.git("branch", "topic")
    repo.write("db/1.sql", "changed on main\n")
    repo.rule("no-todo", "never_write: TODO\nexample: TODO")
    (repo.root / ".toldonce/no-log.md").unlink()
    repo.commit()
    repo.git("switch", "-q", "topic")
    repo.write("src/b.js", f"{LOG}TODO\n")
    repo.commit()
    repo.write("src/uncommitted.js", "TODO\n")
    assert repo.breaches("--base", "main") == [("no-todo", "src/b.js", 2)]


def test_an_allowed_breach_is_shown_and_passes(repo):
    repo.write("src/b.js", LOG)
    repo.git("rm", "-q", ".toldonce/frozen.md")
    repo.commit()
    assert repo.breaches("--base", "HEAD~1", "--allow", "frozen") == [("no-log", "src/b.js", 1)]
    assert repo.run("--base", "HEAD~1", "--allow", "frozen", "--allow", "No-Log", expect=0).count("(allowed)") == 2


def test_tell_until_and_branches(repo, monkeypatch):
    repo.rule("no-log", f"{NO_LOG}\nenforce: tell")
    repo.rule("over", f"{NO_LOG}\nuntil: 2020-01-01")
    repo.rule("release", f"{NO_LOG}\nbranches: [release/*]\nuntil: 2999-01-01")
    repo.write("src/b.js", LOG)
    report, held = repo.report(), [("release", "src/b.js", 1)]
    assert (report["breaches"], [each["name"] for each in report["told"]]) == ([], ["no-log"])
    repo.git("switch", "-qc", "release/1")
    assert repo.breaches() == held
    repo.git("switch", "-q", "--detach")
    assert "name one with --branch: release (never_write)" in repo.run(expect=0)
    assert repo.breaches("--branch", "release/2") == held
    monkeypatch.setenv("GITHUB_HEAD_REF", "release/3")
    assert repo.breaches() == held


def test_it_says_what_it_cannot_judge(repo):
    repo.rule("pip", "forbids: [pip install]")
    repo.rule("guide", "must_read: [GUIDE.md]")
    repo.rule("tests", "must_run: [pytest]")
    repo.rule("lock", "never_edit: [src/]\ntags: [sessions-only]")
    repo.rule("notes", "must_change: [CHANGES]\nin: [src/]\nbefore: [git push]")
    repo.commit()
    repo.write("src/a.js", "new\n")
    assert [each["name"] for each in repo.report()["not_judged"]] == ["guide", "lock", "notes", "pip", "tests"]
    assert "a diff does not show it: guide (must_read), pip (never_run), tests (must_run)." in repo.run(expect=0)
    repo.commit()
    assert repo.breaches("--base", "HEAD~1") == [("notes", "src/a.js", 1)]


def test_a_broken_file_is_named_and_fails_only_the_change_that_breaks_it(repo):
    repo.rule("bad", "kind: rule\nnever_write: '('\nexample: x")
    assert ".toldonce/bad.md:3: The regex" in repo.run(expect=2)
    repo.commit()
    assert ".toldonce/bad.md:3: " in repo.run("--base", "HEAD~1", expect=2)
    assert ".toldonce/bad.md:3: " in repo.run(expect=0)
    repo.write("src/b.js", LOG)
    assert repo.in_every_mode() == [("no-log", "src/b.js", 1)]


def test_a_new_check_that_misses_its_example_is_broken(repo):
    repo.rule("casts", "never_code: $X as any\nin: ['*.ts']\nexample: a as b")
    assert ".toldonce/casts.md:2: This never_code check misses its own example" in repo.run(expect=2)


def test_no_rules_is_said(repo):
    repo.git("rm", "-rq", ".toldonce")
    assert "Nothing was checked" in repo.run(expect=0)


def test_annotations_keep_users_text_as_text(repo, monkeypatch):
    repo.rule("no-log", NO_LOG.replace("in: [src/]\n", ""), "100% \x1b[2Jsure\n::error::no ##[error]no")
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    repo.write("::a,b\n::c.js", f"console.log('{key}')\n")
    assert "::error file" not in repo.run(expect=1)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    printed = repo.run(expect=1)
    [command] = [line for line in printed.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=%3A%3Aa%2Cb%0A%3A%3Ac.js,line=1,title=no-log::100%25 ")
    assert "%0AAdds `console.log(" in command
    assert not any(text in printed for text in ("\x1b", "##[", key))
    assert key not in str(repo.report())


def test_a_value_in_double_quotes_is_read_as_yaml_reads_it(repo):
    repo.rule("quoted", 'checks:\n  - never_write: "say\\\\(\\"a\'b\'"\n    example: "one\\nsay(\\"a\'b\'"')
    repo.write("b.txt", "b\nsay(\"a'b'\n")
    assert repo.breaches() == [("quoted", "b.txt", 2)]
