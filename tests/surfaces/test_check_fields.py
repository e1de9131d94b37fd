"""Writing `checks`, `enforce`, `until` and `branches`, and where and until when an entry then holds."""

import json
from datetime import date, timedelta

import pytest

from tests.share.people import SECRET
from tests.support import Agent, files_holding, git
from toldonce.api.tools import agent_tools
from toldonce.calls.check_schema import KEYS
from toldonce.errors import BadInput
from toldonce.model.checks import VERBS
from toldonce.model.entry import Content, is_on_branch

OLD = {"never_edit": ["db/migrations/"]}
RULE = {"kind": "rule", "text": "Never edit old migrations.", "name": "old"}
OF_AN_AGENT = RULE | {"why": "They have run.", "when": ["change a migration"]}
YESTERDAY = str(date.today() - timedelta(days=1))


@pytest.fixture(autouse=True)
def no_model(home):
    home.mkdir()
    (home / "config.toml").write_text('[search]\nmodel = "none"\n')


def test_the_command_takes_json_yaml_and_options(toldonce):
    checks = ["--check", json.dumps(OLD), "--check", "{must_confirm: true, branches: [1.10]}"]
    spelled = ["--must-run", "make lint", "--in", "src/", "--in", "*.py", "--before", "git commit"]
    saved = toldonce.json("remember", "rule", "Keep it.", "--name", "old", *checks, *spelled, "--until", "5 March 2999")
    assert saved["entry"]["until"] == "2999-03-05"
    assert saved["entry"]["checks"] == [
        OLD,
        {"must_confirm": True, "branches": ["1.10"]},
        {"must_run": ["make lint"], "in": ["src/", "*.py"], "before": ["git commit"]},
    ]
    entry = toldonce.json("revise", "old", "--check", "[]", "--until", "none")["entry"]
    assert (entry["checks"], entry["until"]) == ([], None)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--never-write", "TODO", "--example", "done"], "misses its own example"),
        (["--in", "src/"], "need its verb"),
        (["--never-edit", "a", "--never-run", "b"], "one check only"),
        (["--check", "{never_edit: [*.sql]}"], "in quotes"),
    ],
)
def test_the_command_refuses_a_bad_check_and_saves_nothing(options, reason, toldonce, memory):
    assert reason in toldonce("remember", "rule", "Keep it.", *options, expect=2).stderr
    assert memory.list().entries == []


def test_an_agent_hears_what_it_saved_and_revises_with_json_text(memory):
    assert "Check: never edit `db/migrations/`." in memory.tool("remember", OF_AN_AGENT | {"checks": [OLD]})
    assert "never run `git stash`" in memory.tool("revise", {"name": "old", "checks": ['{"never_run": "git stash"}']})
    assert 'checks: [{"never_run": ["git stash"]}]' in memory.tool("read", {"name": "old"})
    assert [hit.name for hit in memory.recall("stash").hits] == ["old"]


def test_the_schema_describes_every_key_once_and_offers_no_block():
    assert set(KEYS) == {*VERBS, *(key for verb in VERBS.values() for key in verb.keys)}
    listing = json.dumps([tool.for_mcp() for tool in agent_tools(with_project=True)])
    assert (listing.count("never_remove"), '"block"' in listing) == (1, False)
    assert len(listing) <= 10_000


@pytest.mark.parametrize(
    ("regex", "example"),
    [
        (r"""(?i)password\s*[:=]\s*["'][^"']{8,}""", 'password = "Xk29fjs8Qp"'),
        (r"ghp_[A-Za-z0-9]{36}", SECRET),
        (r"postgres://\w+:[^@\s]+@", "postgres://app:Xk29fjs8Qp@db/shop"),
        (r"Authorization: Bearer [A-Za-z0-9._-]{20,}", f"Authorization: Bearer {SECRET}"),
        (r"-----BEGIN (RSA |EC )?PRIVATE KEY-----", "-----BEGIN RSA PRIVATE KEY-----"),
        (r"-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----"),
        (r"api_key\s*=\s*\S+", "api_key = Xk29fjs8Qp"),
        (r"SECRET_KEY=.+", "SECRET_KEY=Xk29fjs8Qp"),
    ],
)
def test_a_rule_against_secrets_keeps_its_pattern_and_stores_no_secret(regex, example, memory, home):
    (check,) = memory.remember(**RULE, checks=[{"never_write": regex, "example": example}]).entry.checks
    assert (set(check), check["never_write"]) == ({"never_write", "example"}, regex)
    assert not files_holding(home, SECRET) + files_holding(home, "Xk29fjs8Qp")
    assert memory.remember("rule", "A copy.", checks=[check]).entry.checks == [check]


@pytest.mark.parametrize(
    "check",
    [
        {"never_write": SECRET, "example": SECRET},
        {"never_write": r'password\s*=\s*"Xk29fjs8Qp\!"', "example": 'password = "Xk29fjs8Qp!"'},
        {"never_run": ["curl"], "unless": rf"\b{SECRET}\b"},
        {"never_run": ["mysql -pXk29fjs8Qp"]},
    ],
)
def test_a_real_secret_is_refused_in_a_new_check_and_switches_off_a_received_one(check, memory, runtime, home):
    with pytest.raises(BadInput, match="holds a secret"):
        memory.remember(**RULE, checks=[check])
    runtime.store.write.add("global", Content(**RULE, checks=[check]), author="person")
    assert "Not checked" in memory.read("old").render()
    assert not files_holding(home, SECRET) + files_holding(home, "Xk29fjs8Qp")


def test_a_newer_verb_outlives_a_change_of_the_other_checks(memory, runtime):
    newer = {"never_dream": 3}
    runtime.store.write.add("global", Content(**RULE, checks=[newer]), author="person")
    assert memory.revise("old", checks=[newer, OLD]).entry.checks == [newer, OLD]


def test_json_lines_and_notes_bring_checks_and_name_the_line_of_a_bad_one(memory, project):
    lines = project / "rules.jsonl"
    lines.write_text(json.dumps(RULE | {"checks": [OLD], "enforce": "Block", "until": "Mar 5, 2999"}))
    assert "refused every time" in memory.import_(lines).render()
    assert memory.import_(lines).unchanged == 1
    lines.write_text("\n" + json.dumps({"kind": "rule", "text": "No.", "checks": [{"never_eddit": ["a"]}]}))
    with pytest.raises(BadInput, match=r"line 2.*never_edit"):
        memory.import_(lines)
    (project / "notes").mkdir()
    header = "name: stash\ntype: rule\nchecks:\n  - never_run: git stash\nenforce: tell\nbranches: main"
    (project / "notes/stash.md").write_text(f"---\n{header}\n---\nKeep work in commits.\n")
    memory.import_(project / "notes")
    entry = memory.read("stash").entry
    assert (entry.checks, entry.enforce, entry.branches) == ([{"never_run": ["git stash"]}], "tell", ["main"])


def test_a_check_is_edited_on_its_page(memory, tmp_path):
    memory.remember(**RULE, checks=[OLD])
    memory.export(tmp_path / "pages")
    (page,) = (tmp_path / "pages").rglob("old.md")
    exported = page.read_text()
    page.write_text(exported.replace("checks:\n", "checks:\n- never_write: TODO\n"))
    with pytest.raises(BadInput, match="needs an example"):
        memory.import_(tmp_path / "pages")
    page.write_text(exported.replace("checks:\n", "until: 5 March 2999\nchecks:\n- never_run: git stash\n"))
    memory.import_(tmp_path / "pages")
    entry = memory.read("old").entry
    assert (entry.checks, entry.until) == ([{"never_run": ["git stash"]}, OLD], "2999-03-05")


@pytest.mark.parametrize(
    ("globs", "branch", "is_in"),
    [
        ([], None, True),
        (["*"], None, False),
        (["main"], "fix/main", False),
        (["release/*"], "release/1/hotfix", True),
        (["release/"], "release/1", True),
        (["{main,master}"], "master", True),
        (["!main"], "fix", True),
        (["*", "!main"], "main", False),
    ],
)
def test_branch_globs(globs, branch, is_in):
    assert is_on_branch(globs, branch) is is_in


def heard(runtime, project):
    """Return at which moments a new session hears of an entry."""
    agent = Agent(runtime, project)
    replies = {"start": agent.start(), "file": agent.edit("db/1.sql"), "command": agent.propose("alembic upgrade")}
    return [moment for moment, reply in replies.items() if "migrations" in str(reply)]


def three_rules(memory, **fields):
    memory.remember("rule", "Mind the migrations.", name="a", pinned=True, **fields)
    memory.remember("rule", "Number migrations.", name="b", paths=["db/"], **fields)
    memory.remember("rule", "Back up before migrations.", name="c", commands=["alembic upgrade"], **fields)
    memory.remember("task", "Squash the migrations.", name="d", due="2020-01-01", **fields)


def test_an_entry_is_delivered_only_on_its_branches(memory, runtime, project):
    three_rules(memory, branches=["release/*"])
    assert heard(runtime, project) == []
    git(project, "switch", "-q", "-c", "release/1")
    assert heard(runtime, project) == ["start", "file", "command"]
    git(project, "switch", "-q", "--detach")
    assert heard(runtime, project) == []


def test_an_entry_holds_through_its_last_day_and_is_then_archived(memory, runtime, project):
    three_rules(memory, until="today")
    assert heard(runtime, project) == ["start", "file", "command"]
    for name in "abcd":
        memory.revise(name, until=YESTERDAY)
    assert heard(runtime, project) == memory.recall("migrations").hits == []
    memory.revise("b", until="")
    memory.sleep()
    assert [memory.read(name).entry.status for name in "abcd"] == ["archived", "active", "archived", "archived"]


def test_an_option_takes_a_value_that_begins_with_a_dash(toldonce):
    saved = toldonce.json("remember", "rule", "Drafts.", "--never-run", "gh pr create", "--unless", "--draft")
    assert saved["entry"]["checks"] == [{"never_run": ["gh pr create"], "unless": "--draft"}]


def test_an_absolute_path_in_the_project_is_stored_from_its_root(memory, project):
    saved = memory.remember(**RULE, checks=[{"never_edit": [f"{project}/src/", f"{project}/db/*.sql"]}])
    assert saved.entry.checks == [{"never_edit": ["/src/", "db/*.sql"]}]


def test_the_reply_doubts_a_glob_that_matches_nothing_and_a_star_that_is_no_wildcard(memory, project):
    (project / "db/migrations").mkdir(parents=True)
    (project / "db/migrations/1.sql").touch()
    checks = [{"never_edit": ["db/migration/", "*.{sql,x}", "migrations/"]}, {"never_create": ["*.js"]}]
    assert memory.remember(**RULE, checks=checks, forbids=["git add *", "git push *"]).notes == [
        "In `git add *`, the star is the one that is typed. To mean any arguments, leave it out.",
        "`db/migration/` matches no file or folder of this project yet. The nearest is `db/migrations/`.",
    ]
    assert memory.revise("old", checks=[*checks, {"must_read": ["*.rst"]}]).notes == [
        "`*.rst` matches no file or folder of this project yet."
    ]


@pytest.mark.parametrize(
    ("glob", "breaches"), [("merge_pull_request", 1), ("merge*", 1), ("mcp__github", 1), ("pull_request", 0)]
)
def test_an_mcp_tool_goes_by_its_short_names(memory, glob, breaches):
    tried = memory.try_(checks=[{"never_call": [glob]}], call="mcp__github__merge_pull_request")
    assert len(tried.breaches) == breaches
