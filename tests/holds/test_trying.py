import pytest

from toldonce.errors import BadInput

NO_LOGS = {"never_write": r"console\.log\(", "in": ["src/"], "not_in": ["*.test.ts"], "example": "console.log(x)"}
LINT = {"must_run": ["pnpm lint"], "in": ["*.ts"], "before": ["git commit", "finish"]}


def test_it_shows_what_the_agent_would_get_and_records_nothing(memory, rule, new_worker, project):
    rule(NO_LOGS)
    tried = memory.try_(file="src/a.ts", text="let a\nconsole.log(a)\n")
    assert [(each.name, each.path, each.line) for each in tried.breaches] == [("the-rule", "src/a.ts", 2)]
    assert not (project / "src").exists()
    assert not (memory.call("log").breaches or memory.call("log").deliveries)
    assert tried.text == new_worker().write("src/a.ts", "let a\nconsole.log(a)\n")


def test_a_file_counts_as_written_whole_and_text_takes_its_place(memory, rule, committed):
    committed({"src/a.ts": "console.log(a)\n// Copyright\n"})
    rule(NO_LOGS, {"never_remove": "Copyright", "example": "// Copyright"})
    assert [each.says for each in memory.try_(file="src/a.ts").breaches] == [
        "src/a.ts:1 would get `console.log(a)`. Write it another way."
    ]
    assert [each.says for each in memory.try_(file="src/a.ts", text="console.log(a)\n").breaches] == [
        "src/a.ts:2 would lose `// Copyright`. Keep it."
    ]


@pytest.mark.parametrize(
    ("check", "action"),
    [
        ({"never_run": ["git push --force"]}, {"run": "cd . && git push -f"}),
        ({"never_create": ["*.md"]}, {"run": "echo hi > NOTES.md"}),
        ({"never_say": "(?i)absolutely right", "example": "absolutely right"}, {"say": "Absolutely right!"}),
        ({"never_call": ["mcp__gh__merge*"], "matching": "main"}, {"call": "mcp__gh__merge", "input": '["main"]'}),
        ({"never_code": "$X as any", "example": "a as any"}, {"file": "a.ts", "text": "f(b as any)"}),
        (LINT, {"file": "a.ts", "run": "git commit -m x"}),
        (LINT, {"file": "a.ts", "say": "Done."}),
    ],
)
def test_an_unsaved_check_fires(memory, check, action):
    tried = memory.try_(checks=[check], **action)
    assert (tried.exit_code, len(tried.breaches), tried.not_fired) == (1, 1, [])
    assert not memory.list().entries


@pytest.mark.parametrize(
    ("check", "action", "reason"),
    [
        (NO_LOGS, {"file": "lib/a.ts", "text": "console.log(a)"}, "lib/a.ts is not `in` `src/`"),
        (NO_LOGS, {"file": "src/a.test.ts", "text": "console.log(a)"}, "`not_in` takes src/a.test.ts out"),
        (NO_LOGS, {"file": "src/a.ts", "text": "log(a)"}, "no added line matches"),
        (NO_LOGS, {"file": "../a.ts", "text": "console.log(a)"}, "is not a file of this project"),
        (NO_LOGS, {"run": "ls"}, "Give one with --file"),
        (NO_LOGS | {"unless": "ok"}, {"file": "src/a.ts", "text": "console.log(ok)"}, "`unless` `ok` is found"),
        ({"never_run": ["gh pr create"], "unless": "--draft"}, {"run": "gh pr create --draft"}, "`unless` `--draft`"),
        ({"never_run": ["git commit"], "branches": ["dev"]}, {"run": "git commit"}, "`dev`, and this is `main`"),
        ({"never_run": ["git stash"]}, {"run": "git stash list"}, "does not run `git stash`"),
        ({"never_edit": ["db/"]}, {"file": "db/1.sql"}, "does not exist yet"),
        ({"never_call": ["mcp__gh__merge*"]}, {"call": "mcp__gh__list"}, "does not match"),
        ({"never_say": "sorry", "example": "sorry"}, {"say": "Done."}, "is not found in the message"),
        ({"never_code": "$X as any", "example": "a as any"}, {"file": "a.ts", "text": "// as any"}, "no added code"),
        (LINT, {"file": "a.ts", "run": "pnpm lint && git commit"}, "`pnpm lint` has run since"),
    ],
)
def test_it_says_why_a_check_did_not_fire(memory, check, action, reason):
    tried = memory.try_(checks=[check], **action)
    assert tried.exit_code == 0
    assert tried.render().startswith("Nothing is broken.")
    assert reason in tried.render()


def test_a_name_limits_it_to_one_entry_and_says_if_that_is_not_in_force(memory, rule):
    rule({"never_run": ["git push"]}, name="first")
    rule(name="second", forbids=["git push"])
    assert {each.name for each in memory.try_(run="git push").breaches} == {"first", "second"}
    assert [each.name for each in memory.try_("second", run="git push").breaches] == ["second"]
    memory.forget("first")
    assert [each.says for each in memory.try_("first", run="git push").not_fired] == ["the entry is archived"]


def test_a_change_says_what_would_fall_due_and_when(memory, rule):
    rule(LINT)
    tried = memory.try_(file="a.ts")
    assert tried.exit_code == 0
    assert "Due before `git commit` or the finish, by [the-rule]: Run `pnpm lint` first" in tried.render()


def test_prime_holds_what_try_does(memory, rule, committed):
    committed({"db/1.sql": "x"})
    rule({"never_edit": ["db/"]}, {"never_run": ["git push"]}, enforce="ask")
    assert memory.prime(file="db/1.sql").text == memory.try_(file="db/1.sql").text != ""
    assert memory.prime(command="git push").text == memory.try_(run="git push").text != ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": "x"}, "needs --file"),
        ({"file": "."}, "is a folder"),
        ({"call": "a", "input": "{"}, "not JSON"),
        ({"run": "ls", "checks": [{"never_write": "a", "example": "b"}]}, "misses its own example"),
    ],
)
def test_bad_input_names_its_cause(memory, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        memory.try_(**arguments)


def test_the_command_exits_with_1_at_a_breach(toldonce):
    assert (
        "Do not run `git push -f`"
        in toldonce("try", "--never-run", "git push", "--run", "git push -f", expect=1).stdout
    )
    assert toldonce.json("try", "--never-run", "git push", "--run", "git pull")["breaches"] == []


@pytest.mark.parametrize(
    ("line", "code"),
    [("$r = pip install x", 1), ('iex "pip install x"', 1), ("A=1 pip install x", 1), ('echo "pip install x"', 0)],
)
def test_a_line_is_reported_if_either_shell_would_have_it_held(memory, line, code):
    assert memory.try_(checks=[{"never_run": ["pip install"]}], run=line).exit_code == code
