# ruff: noqa: E501 (a case a line)
import json

import pytest

from tests.support import files_holding, git, names_in
from tests.upkeep.repositories import commit, move
from toldonce.api import dispatch, registry
from toldonce.calls.caller import Caller
from toldonce.model.entry import Content
from toldonce.upkeep.grounding.check import ground
from toldonce.upkeep.grounding.repository import Repository
from toldonce.upkeep.nightly import run_upkeep

PORT = "Staging runs on port 4000."
STAGING = "config/staging.yaml"
BILLING = "def charge_card(order):\n    return order.total\n\n\ndef refund(order):\n    return -order.total\n"


def package(**scripts):
    return json.dumps({"name": "shop", "scripts": scripts})


def edit(path, text, old, new, **others):
    assert old in text
    return {path: text, **others}, {path: text.replace(old, new)}


@pytest.fixture
def check(runtime, project, memory):
    """Checks the project, and returns why the entry `fact` is stale."""

    def run():
        ground(runtime.store, runtime.store.projects.find(str(project)))
        return memory.read(name="fact").entry.stale

    return run


@pytest.fixture
def staging(project, memory):
    commit(project, {STAGING: "port: 4000\n"})
    memory.remember(kind="observation", name="fact", text=PORT, when=["which port does staging use"])


# fmt: off
OUTDATED = {
    "yaml": (PORT, *edit(STAGING, "host: s.example\nport: 4000\n", "4000", "4100"), "from 4000 to 4100"),
    "unnamed-environment": (PORT, *edit("config.toml", "port = 4000\n", "4000", "4100"), "4100"),
    "env-crlf-bom": (PORT, *edit(".env.example", "\ufeffSTAGING_PORT=4000\r\n", "4000", "4100"), "4100"),
    "one-line-json": (PORT, *edit("app.json", '{"dev":{"port":4000},"staging":{"port":4000}}', "4000}}", "4100}}"), "4100"),
    "toml-section": (PORT, *edit("a.toml", "[dev]\nport = 4000\n[staging]\nport = 4000 # x\n", "4000 #", "4100 #"), "4100"),
    "list-item": (PORT, *edit("e.yml", "- name: dev\n  port: 4000\n- name: staging\n  port: 4000 # x\n", "4000 #", "41 #"), "41"),
    "docs-lag": (PORT, *edit(STAGING, "port: 4000\n", "4000", "4100", **{"README.md": PORT}), "4100"),
    "compose": (PORT, *edit("compose.yml", 'staging:\n  ports:\n    - "4000:80"\n', "4000", "4100"), "4100"),
    "call": ("The API is served on port 8080.", *edit("server.js", "app.listen(8080);\n", "8080", "9090"), "9090"),
    "default": (PORT, *edit("s.py", 'port = int(os.getenv("STAGING_PORT", "4000"))\n', "4000", "4100"), "4100"),
    "small": ("Webhooks are retried three times.", *edit("hooks.py", "MAX_RETRIES = 3\n", "3", "5"), "from 3 to 5"),
    "unit": ("Requests time out after 30s.", *edit("http.ts", "const TIMEOUT_SECONDS = 30;\n", "30", "60"), "60"),
    "milliseconds": ("The timeout is 30 seconds.", *edit("http.js", "const timeoutMs = 30000;\n", "30", "45"), "45000"),
    "part-of-key": ("Lines wrap at 88 characters.", *edit("ruff.toml", "line-length = 88\n", "88", "120"), "120"),
    "script-tool": ("Tests run with jest.", {"package.json": package(test="jest")}, {"package.json": package(test="vitest run")}, "vitest"),
    "xml": ("Java 17 is required.", *edit("pom.xml", "<java.version>17</java.version>\n", "17", "21"), "from 17 to 21 "),
    "text-file": (PORT, *edit("config.txt", "staging_port = 4000\n", "4000", "4100"), "4100"),
    "on": ("DEBUG is on in development.", *edit("settings/dev.py", "DEBUG = True\n", "True", "False"), "False"),
    "grouped": ("An export holds 10,000 rows at most.", *edit("export.py", "MAX_ROWS = 10_000\n", "10_", "50_"), "50_000"),
    "image": ("We run Python 3.11.", *edit("Dockerfile", "FROM python:3.11-slim\n", "3.11", "3.12"), "3.12"),
    "nvmrc": ("Use Node 18.", *edit(".nvmrc", "v18.19.0\n", "18.19", "20.11"), "20.11"),
    "major": ("We are on React 18.", *edit("package.json", '{"dependencies":{"react":"^18.2.0"}}', "18.2", "19.0"), "19"),
    "region": ("Everything is hosted in eu-west-1.", *edit("main.tf", 'region = "eu-west-1"\n', "eu-west", "us-east"), "us-east-1"),
    "word": ("The database is Postgres.", *edit("database.yml", "adapter: postgresql\n", "postgresql", "mysql"), "mysql"),
    "switch": ("Signups are disabled.", *edit("flags.yaml", "signups: false\n", "false", "true"), "true"),
    "setting-removed": (PORT, *edit(STAGING, "host: a\nport: 4000\n", "port: 4000\n", ""), "removed"),
    "file": ("Seed with scripts/seed.sh.", {"scripts/seed.sh": "echo seed\n"}, {"scripts/seed.sh": None}, "scripts/seed.sh was deleted"),
    "file-name": ("Prices are rounded in money.py:12.", {"src/money.py": "x = 1\n"}, {"src/money.py": None}, "src/money.py"),
    "file-in-chinese": ("先运行seed.sh再测试", {"seed.sh": "echo\n"}, {"seed.sh": None}, "seed.sh"),
    "folder": ("Adapters live in src/adapters/.", {"src/adapters/a.py": "a = 1\n"}, {"src/adapters/a.py": None}, "src/adapters was"),
    "function": ("Never call charge_card twice.", *edit("pay.py", BILLING, "charge_card", "bill", **{"test_pay.py": "charge_card(1)\n"}), "charge_card was removed from pay.py"),
    "plain-function": ("Always go through refund().", *edit("pay.py", BILLING, "refund", "repay"), "refund"),
    "namesake-function": ("refund() in pay.py rounds down.", *edit("pay.py", BILLING, "refund", "repay", **{"gift.py": BILLING}), "refund"),
    "namesake-key": ("Always go through refund().", *edit("pay.py", BILLING, "refund", "repay", **{"a.yml": "refund: 1\n"}), "refund"),
    "method": ("Use fetchOrders for lists.", *edit("api.ts", "class Api {\n  async fetchOrders(page: number): Promise<Order[]> {\n  }\n}\n", "fetchOrders", "list"), "fetchOrders"),
    "go": ("ParseOrder panics on nil.", *edit("o.go", "func (s *Shop) ParseOrder(b []byte) {\n}\n", "ParseOrder", "Read"), "ParseOrder"),
    "variable": ("Set SHOP_DEBUG to see queries.", *edit("db.js", "if (process.env.SHOP_DEBUG) log();\n", "SHOP_DEBUG", "VERBOSE"), "SHOP_DEBUG"),
    "npm": ("Run npm run e2e before a release.", {"package.json": package(e2e="a", lint="b")}, {"package.json": package(lint="b")}, "the script e2e"),
    "make": ("Deploy with make deploy.", *edit("Makefile", ".PHONY: deploy\ndeploy: build\n\t./up\n", "\ndeploy:", "\nship:"), "the script deploy"),
    "pyproject": ("Fill the db with `uv run seed`.", *edit("pyproject.toml", '[project.scripts]\nseed = "a:b"\n', "seed", "fill"), "the script seed"),
}
STILL_TRUE = {
    "nearby": (PORT, *edit(STAGING, "port: 4000\nworkers: 2\n", "workers: 2", "workers: 4")),
    "comment": (PORT, *edit(STAGING, "port: 4000\n", "4000", '"4000"  # agreed with ops')),
    "other-environment": (PORT, *edit("config/dev.yaml", "port: 4000\n", "4000", "4100")),
    "other-section": (PORT, *edit("a.yml", "admin:\n  port: 4000 # x\nstaging:\n  port: 4000\n", "4000 #", "4100 #")),
    "other-meaning": (PORT, *edit(STAGING, "timeout_ms: 4000\nport: 4000\n", "ms: 4000", "ms: 5000")),
    "same-number": ("Reviews need 2 approvals.", *edit("app.yaml", "workers: 2\n", "2", "4")),
    "value-moved": (PORT, {STAGING: "port: 4000\nx: 1\n"}, {STAGING: "x: 1\n", ".env": "STAGING_PORT=4000\n"}),
    "test-only": (PORT, *edit("tests/test_staging.py", "PORT = 4000\n", "4000", "4100")),
    "minor": ("We are on React 18.", *edit("package.json", '{"dependencies":{"react":"^18.2.0"}}', "18.2", "18.3")),
    "says-the-new-value": ("Staging is on port 4100 now, not 4000.", *edit(STAGING, "port: 4000\n", "4000", "4100")),
    "says-it-is-gone": ("We removed legacy.py; it is not coming back.", {"legacy.py": "a = 1\n"}, {"legacy.py": None}),
    "body": ("charge_card in pay.py is not idempotent.", *edit("pay.py", BILLING, "card(order)", "card(order, key)")),
    "symbol-moved": ("Never call charge_card twice.", {"pay.py": BILLING + "\nA = 1\n" * 30}, {"pay.py": "\nA = 1\n" * 30, "cards.py": BILLING}),
    "common-word": ("A refund takes five days.", *edit("pay.py", BILLING, "refund", "repay")),
    "word-of-a-path": ("Records are paged in src/shop/pages.py.", *edit("src/shop/db.py", 'RECORDS = "shop"\n', '"shop"', '"store"')),
    "namesake": ("See api/util.py.", {"api/util.py": "a = 1\n", "web/util.py": "b = 2\n"}, {"web/util.py": None}),
    "script-body": ("Run npm run e2e first.", {"package.json": package(e2e="a")}, {"package.json": package(e2e="b --ci")}),
    "other-runner": ("Run `npm run lint` first.", {"Makefile": "lint:\n\tx\n", "package.json": package(lint="a")}, {"Makefile": "all:\n"}),
}
# fmt: on


@pytest.mark.parametrize(("text", "before", "after", "reason"), OUTDATED.values(), ids=OUTDATED)
def test_what_the_repository_outdates_is_flagged_with_its_commit(project, memory, check, text, before, after, reason):
    commit(project, before)
    memory.remember(kind="observation", name="fact", text=text)
    culprit = commit(project, after)
    commit(project, {"later.md": "Unrelated.\n"})
    stale = check()
    assert reason in stale
    assert culprit[:8] in stale


@pytest.mark.parametrize(("text", "before", "after"), STILL_TRUE.values(), ids=STILL_TRUE)
def test_other_edits_raise_no_flag(project, memory, check, text, before, after):
    commit(project, before)
    memory.remember(kind="observation", name="fact", text=text)
    commit(project, after)
    assert check() is None


def test_a_stale_entry_is_a_debt_and_is_delivered_flagged(runtime, project, agent, staging):
    commit(project, {STAGING: "port: 4100\n"})
    report = run_upkeep(runtime, runtime.store.projects.find(str(project)))
    assert "fact" in "\n".join(report)
    assert "still_true" in agent.start()
    delivered = agent.prompt("which port does staging use")
    assert "MAY BE STALE" in delivered
    assert "4100" in delivered


def test_a_revert_lifts_the_flag(project, check, staging):
    culprit = commit(project, {STAGING: "port: 4100\n"})
    assert check()
    git(project, "revert", "--no-edit", culprit)
    assert check() is None


def test_the_reason_gives_the_present_value(project, check, staging):
    commit(project, {STAGING: "port: 4100\n"})
    commit(project, {STAGING: "port: 4200\n"})
    assert "now 4200" in check()


@pytest.mark.parametrize("settling", [{"outcome": "still_true"}, {"why": "a tunnel maps it"}])
def test_a_confirmed_entry_is_flagged_only_for_a_new_change(project, memory, check, settling):
    commit(project, {STAGING: "port: 4000\n", "up.sh": "echo up\n"})
    memory.remember(kind="observation", name="fact", text="up.sh starts staging on port 4000.")
    commit(project, {STAGING: "port: 4100\n"})
    assert check()
    memory.call("resolve" if "outcome" in settling else "revise", name="fact", **settling)
    assert check() is None
    commit(project, {"up.sh": None})
    assert "up.sh" in check()
    assert "4100" not in check()


def test_what_was_settled_with_an_earlier_release_stays_settled(runtime, project, memory, check, staging, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "1700000000 +0000")
    commit(project, {STAGING: "port: 4100\n"})
    stored_id = "210ec223e7d2c0a8a42a"  # of that change, as the first release computed it
    runtime.store.db.run("INSERT INTO findings VALUES (?, ?, 1)", memory.read(name="fact").entry.id, stored_id)
    assert check() is None
    runtime.store.db.run("DELETE FROM findings")
    assert "4100" in check()


@pytest.mark.parametrize(
    ("fields", "is_flagged"),
    [
        ({"how": "Run `make seed`."}, True),
        ({"commands": ["make seed"]}, True),
        ({"why": "`make seed` once wiped it."}, False),
        ({"forbids": ["make seed"]}, False),
    ],
)
def test_instructions_are_checked_and_reasons_and_bans_are_not(project, memory, check, fields, is_flagged):
    commit(project, {"Makefile": "seed:\n\tx\n"})
    memory.remember(kind="rule", name="fact", text="Mind the database.", **fields)
    commit(project, {"Makefile": "all:\n\tx\n"})
    assert bool(check()) == is_flagged


def test_another_branch_counts_once_it_is_merged(project, check, staging):
    git(project, "switch", "-qc", "experiment")
    culprit = commit(project, {STAGING: "port: 4100\n"})
    assert check() is None
    git(project, "switch", "-q", "main")
    git(project, "merge", "-q", "--no-ff", "-m", "Merge", "experiment")
    git(project, "switch", "-q", "--detach", "HEAD~1")
    assert culprit[:8] in check()


@pytest.mark.parametrize("merge", ["--no-ff", "--squash"])
def test_an_entry_from_a_branch_follows_it_into_main(project, memory, check, merge):
    git(project, "switch", "-qc", "feature")
    commit(project, {"tools/sync.py": "a = 1\n"})
    memory.remember(kind="observation", name="fact", text="tools/sync.py needs a token.")
    git(project, "switch", "-q", "main")
    assert check() is None
    git(project, "merge", "-q", "--no-commit", merge, "feature")
    commit(project, {})
    git(project, "branch", "-D", "feature")
    assert check() is None
    commit(project, {"tools/sync.py": None})
    assert "tools/sync.py" in check()


def test_work_in_progress_counts_once_it_is_committed(project, memory, check):
    (project / "staging.env").write_text("PORT=4000\n")
    memory.remember(kind="observation", name="fact", text=PORT, paths=["staging.env"])
    assert check() is None
    commit(project, {})
    (project / "staging.env").write_text("PORT=4100\n")
    assert check() is None
    commit(project, {})
    assert "4100" in check()


def test_a_file_taken_out_of_git_is_not_deleted(project, memory, check):
    commit(project, {"local.ini": "a = 1\n"})
    memory.remember(kind="observation", name="fact", text="Overrides go in local.ini.")
    git(project, "rm", "-q", "--cached", "local.ini")
    commit(project, {".gitignore": "local.ini\n"})
    assert check() is None


def test_an_imported_entry_is_checked_from_its_date(runtime, project, check):
    commit(project, {STAGING: "port: 4000\n"})
    content = Content(kind="observation", name="fact", text=PORT, commit="--output=x")
    runtime.store.write.add(runtime.store.projects.ensure(str(project)).id, content, author="person")
    commit(project, {STAGING: "port: 4100\n"})
    assert "4100" in check()


@pytest.mark.parametrize(
    ("cue", "old", "new", "carried"),
    [
        ("src/pay/cards.py", "src/pay/cards.py", "src/pay/visa.py", ["src/pay/visa.py"]),
        ("cards.py", "src/pay/cards.py", "lib/cards.py", ["cards.py"]),
        ("src/pay/", "src/pay", "src/billing", ["src/billing/"]),
        ("src/pay/**/*.{py,pyi}", "src/pay", "billing", ["billing/**/*.{py,pyi}"]),
        ("src/pay/*.py", "src/pay/cards.py", "lib/cards.py", ["src/pay/*.py", "lib/cards.py"]),
        ("src/pay/", "src/pay/cards.py", "src/pay/visa.py", ["src/pay/"]),
    ],
)
def test_a_rename_carries_path_cues(project, memory, check, cue, old, new, carried):
    commit(project, {"src/pay/cards.py": BILLING, "src/pay/tax.py": "RATE = 19\n"})
    memory.remember(kind="rule", name="fact", text="Amounts are whole cents.", paths=[cue])
    move(project, old, new)
    assert check() is None
    entry = memory.read(name="fact").entry
    assert entry.paths == carried
    check()
    assert memory.read(name="fact").entry == entry


def test_a_file_is_followed_through_renames_to_its_deletion(project, memory, agent, check):
    commit(project, {"pay.py": BILLING})
    memory.remember(kind="rule", name="fact", text="Keep pay.py free of floats.", paths=["pay.py"])
    move(project, "pay.py", "cards.py")
    move(project, "cards.py", "lib/visa.py")
    assert check() is None
    assert memory.read(name="fact").entry.text == "Keep lib/visa.py free of floats."
    assert names_in(agent.edit("lib/visa.py")) == ["fact"]
    commit(project, {"lib/visa.py": None})
    assert "lib/visa.py was deleted" in check()


def test_a_carried_cue_can_be_undone(project, memory, check):
    commit(project, {"pay.py": BILLING})
    memory.remember(kind="rule", name="fact", text="No floats.", paths=["pay.py"])
    move(project, "pay.py", "cards.py")
    check()
    memory.undo(name="fact")
    check()
    assert memory.read(name="fact").entry.paths == ["pay.py"]


def test_a_secret_in_a_diff_is_never_stored(home, project, memory, check):
    commit(project, {".env": "DB_PASSWORD=hunter9old\nPORT=4000\n"})
    memory.remember(kind="observation", name="fact", text=PORT)
    commit(project, {".env": "DB_PASSWORD=hunter9new\nPORT=4100\n"}, "Set DB_PASSWORD=hunter9new")
    assert "4100" in check()
    assert files_holding(home, "hunter9") == []


def test_large_binary_and_oddly_named_files_do_no_harm(project, check, staging):
    for version in "12":
        commit(project, {"a big.py": f"x = {version}\n" * 100_000, "b.bin": f"\0{version}", 'ü "q"\n.py': version})
    commit(project, {"a big.py": None, STAGING: "port: 4100\n"})
    assert "4100" in check()


def test_the_session_job_reads_nothing_until_a_branch_moves(runtime, project, memory, staging, monkeypatch):
    def job():
        dispatch.invoke(Caller(runtime=runtime, folder=str(project)), registry.find("ground", ("job",)), {})
        return memory.read(name="fact").entry.stale

    assert job() is None
    with monkeypatch.context() as patched:
        patched.delattr(Repository, "commits")
        assert job() is None
    commit(project, {STAGING: "port: 4100\n"})
    assert "4100" in job()


def test_without_git_the_night_goes_on_and_flags_stay(runtime, project, memory, check, staging, monkeypatch):
    commit(project, {STAGING: "port: 4100\n"})
    assert check()
    monkeypatch.setenv("PATH", "")
    assert "git cannot be run" in run_upkeep(runtime, runtime.store.projects.find(str(project)))[0]
    assert memory.read(name="fact").entry.stale
