"""What an edit breaks, by a tool or through the shell, and what it does not."""

import pytest

from tests.support import git, make_repository

NO_LOG = {"never_write": r"console\.log\(", "in": ["src/"], "not_in": ["*.test.ts"], "example": "console.log(x)"}
NO_ANY = {"never_code": "$X as any", "in": ["*.ts"], "example": "const a = b as any"}


def test_the_message_leads_with_the_rule_and_names_the_place(rule, committed, worker):
    committed({"src/a.ts": "let a\nlet b\n"})
    rule(NO_LOG, name="no-log", text="Use the logger.", why="logs are parsed")
    assert worker.change("src/a.ts", "let b", "console.log(a)").splitlines()[:3] == [
        "[toldonce] Held:",
        "- [no-log] (rule, today) Use the logger. Why: logs are parsed",
        "  src/a.ts:2 would get `console.log(a)`. Write it another way.",
    ]


@pytest.mark.parametrize("path", ["src/a.test.ts", "docs/a.ts", "../outside/src/a.ts"])
def test_other_files_do_not_count(rule, worker, path):
    rule(NO_LOG)
    assert not worker.write(path, "console.log(1)\n")


@pytest.mark.parametrize(("check", "line"), [(NO_LOG, "console.log(old)"), (NO_ANY, "f(old as any)")])
def test_what_was_there_or_only_moves_breaks_nothing(rule, committed, worker, check, line):
    committed({"src/a.ts": f"let a\n{line}\nlet b\n"})
    rule(check)
    assert not worker.change("src/a.ts", "let a", "let c")
    assert not worker.write("src/a.ts", f"let b\nif (b) {{\n  {line}\n}}\n")
    assert worker.change("src/a.ts", "let b", line)
    assert not worker.change("src/a.ts", line, "")
    assert not worker.write("src/b.ts", f"{line}\n")
    assert not worker.run("mv src/b.ts src/c.ts")


def test_code_is_matched_as_code_and_as_a_whole_node(rule, committed, worker):
    committed({"a.ts": "get({\n  url,\n})\n"})
    rule(NO_ANY, {"never_code": "get($$$A)", "unless": "validate", "in": ["*.ts"], "example": "get({ url })"})
    assert not worker.write("b.ts", '// never x as any\nconst s = "x as any"\nget({\n  url,\n  validate: true,\n})\n')
    assert not worker.change("a.ts", "url,", "url,\n  other,")
    assert "c.ts:2" in worker.write("c.ts", "let a\nlet b = a as\n  any\n")
    assert worker.change("b.ts", "  validate: true,\n", "")


def test_code_that_could_not_be_checked_goes_through_and_is_logged(rule, worker, memory):
    rule(NO_ANY)
    assert not worker.write("a.ts", "let a = b as any\n" * 200_000)
    assert "[the-rule] was not checked at a.ts: " in memory.call("log").render()


def test_a_removed_line_is_caught_unless_it_stays(rule, committed, worker):
    committed({"a.py": "assert one\nassert two\n"})
    rule({"never_remove": r"^\s*assert ", "example": "assert x"})
    assert not worker.write("a.py", "if x:\n    assert two\n    assert one\n")
    assert "would lose `assert one`" in worker.change("a.py", "    assert one\n", "")
    assert worker.run("rm a.py")


@pytest.mark.parametrize(
    "line",
    [
        "sed -i s/1/2/ db/old.sql",
        "cat > db/old.sql <<END\nselect 2;\nEND",
        "echo x | tee -a db/old.sql",
        "cd db && rm old.sql",
        "git mv db/old.sql old.sql",
        "cp other.sql db/old.sql",
        "rm -r db",
    ],
)
def test_a_protected_file_is_not_changed_through_the_shell(rule, committed, worker, line):
    committed({"db/old.sql": "select 1;\n", "other.sql": ""})
    rule({"never_edit": ["db/"]})
    assert "Leave db/old.sql as it is." in worker.run(line)


def test_a_protected_folder_may_be_read_generated_and_added_to(rule, committed, worker):
    committed({"db/old.sql": "select 1;\n"})
    rule({"never_edit": ["db/"]})
    assert not worker.run("cat db/old.sql && cp db/old.sql copy.sql")
    assert not worker.run("pg_dump shop > db/old.sql", {"db/old.sql": "select 2;\n"})
    assert not worker.write("db/new.sql")
    assert not worker.change("db/new.sql", "text", "mended")
    assert not worker.finish()


def test_a_link_leads_to_the_protected_file(rule, committed, worker, project):
    committed({"db/old.sql": "1"})
    (project / "link").symlink_to("db")
    rule({"never_edit": ["/db/"]})
    assert worker.write("link/old.sql")


def test_a_new_file_is_judged_by_its_whole_text(rule, committed, worker):
    committed({"old.rb": "1\n"})
    rule({"never_create": ["*.rb"], "unless": "frozen_string_literal: true"})
    assert not worker.write("old.rb", "2\n")
    assert not worker.write("a.rb", "# frozen_string_literal: true\n")
    assert "Do not create b.rb without `frozen_string_literal: true`." in worker.write("b.rb")
    assert worker.run("echo 1 > c.rb")


@pytest.mark.parametrize("way", ["tool", "shell", "mention"])
def test_a_guide_is_read_before_an_edit(rule, committed, worker, way):
    committed({"GUIDE.md": ""})
    rule({"must_read": ["GUIDE.md"], "in": ["*.rs"]})
    assert not worker.write("notes.md")
    assert "Read `GUIDE.md` before you edit a.rs." in worker.write("a.rs")
    {
        "tool": lambda: worker.read("GUIDE.md"),
        "shell": lambda: worker.run("sed -n 1,80p GUIDE.md"),
        "mention": lambda: worker.prompt("Follow @GUIDE.md."),
    }[way]()
    assert not worker.write("b.rs")


def test_a_file_answers_to_its_own_repository(rule, committed, new_worker, project, tmp_path):
    committed({"db/old.sql": ""})
    rule({"never_edit": ["db/"]}, {"never_run": ["npm install"]})
    site = make_repository(tmp_path / "site")
    (site / "db").mkdir()
    (site / "db/old.sql").touch()
    here, above = new_worker(), new_worker(tmp_path)
    assert not here.write("../site/db/old.sql")
    assert not here.run("cd ../site && npm install")
    assert above.write("shop/db/old.sql")
    assert above.run("cd shop && npm install")


def test_a_submodule_answers_to_its_parent_by_the_parents_paths(rule, worker, project, tmp_path):
    git(project, "submodule", "add", make_repository(tmp_path / "library"), "vendor/library")
    rule({"never_create": ["vendor/library/src/"]})
    assert "vendor/library/src/a.c" in worker.write("vendor/library/src/a.c")


def test_a_global_rule_holds_in_a_repository_without_memory(rule, new_worker, tmp_path):
    rule(NO_LOG, scope="global")
    assert new_worker(make_repository(tmp_path / "site")).write("src/a.ts", "console.log(1)\n")


def test_an_edit_that_was_not_shown_beforehand_is_objected_to(rule, committed, worker, project):
    committed({"src/a.ts": "console.log(1)\n"})
    rule(NO_LOG)
    given = {"file_path": str(project / "src/a.ts"), "old_string": "let a", "new_string": "console.log(1)"}
    printed = worker.send("PostToolUse", tool_name="Edit", tool_input=given, tool_response={})
    assert '"decision": "block"' in printed
    assert "src/a.ts:1 now has" in printed


FUNCTION = "function f() {\n  console.log(old as any)\n}\n"


@pytest.mark.parametrize("check", [NO_LOG, NO_ANY])
@pytest.mark.parametrize("is_moved", [True, False], ids=["moved", "copied"])
@pytest.mark.parametrize("way", ["tool", "cp"])
def test_a_move_may_begin_with_the_new_file(rule, committed, worker, check, is_moved, way):
    committed({"src/a.ts": f"let a\n{FUNCTION}"})
    rule(check)
    if way == "tool":
        worker.read("src/a.ts")
        assert not worker.write("src/b.ts", f"let b\n{FUNCTION}")
    else:
        assert not worker.run("cp src/a.ts src/b.ts", {"src/b.ts": f"let a\n{FUNCTION}"})
    if is_moved:
        worker.change("src/a.ts", FUNCTION, "")
    assert ("src/b.ts:3 now has" in worker.finish()) != is_moved


def test_a_protected_line_may_be_removed_once_it_stands_elsewhere(rule, committed, worker):
    committed({"a.py": "def test_a():\ndef test_b():\n"})
    rule({"never_remove": "def test_", "example": "def test_x():"})
    worker.write("b.py", "def test_b():\n")
    assert not worker.change("a.py", "def test_b():\n", "")
    assert worker.change("a.py", "def test_a():\n", "")


def test_an_equal_line_in_a_second_place_is_another_breach(rule, committed, worker):
    committed({"src/a.ts": "let a\nlet b\n"})
    rule(NO_LOG)
    assert [bool(worker.change("src/a.ts", f"let {name}", "console.log(y)")) for name in "aab"] == [True, False, True]
