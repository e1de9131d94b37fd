"""What a user expects to be delivered from a small store, and what not."""

import pytest

from tests.search.helpers import configure, write_many
from tests.support import UV_RULE, Agent, names_in
from toldonce.delivery.prompts import only_asks

ENTRIES = [
    UV_RULE,
    {"kind": "rule", "name": "frozen", "text": "Never edit an applied migration.",
     "paths": ["db/migrations/*.{sql,py}"], "when": ["add a column to a table", "change the database schema"]},
    {"kind": "rule", "name": "sign", "text": "Sign off every commit.", "commands": ["git commit"],
     "when": ["commit the changes", "prepare a pull request"]},
    {"kind": "rule", "name": "serial", "text": "Tests share one fixture, so leave out -n.", "commands": ["pytest"]},
    {"kind": "gotcha", "name": "stale-port", "text": "EADDRINUSE: address already in use means an old watcher lives.",
     "when": ["the dev server will not start"]},
    {"kind": "decision", "name": "postgres", "text": "Orders are stored in PostgreSQL, for its transactions."},
    {"kind": "rejection", "name": "no-redis", "text": "We turned down Redis for caching sessions."},
    {"kind": "task", "name": "invoices", "text": "Fix the rounding of VAT on invoices.", "progress": "open"},
    {"kind": "rule", "name": "money", "text": "Деньги храним в копейках.", "when": ["добавить поле цены"]},
    {"kind": "rule", "name": "deploy", "text": "部署之前先清理缓存。", "when": ["部署到生产环境"]},
]  # fmt: skip


@pytest.fixture
def session(either_way, runtime, project):
    """Makes sessions that have had no briefing, which would show the decision and the task."""
    write_many(runtime, project, ENTRIES)

    def new():
        agent = Agent(runtime, project)
        agent.start()
        runtime.store.sessions.db.run("DELETE FROM deliveries")
        return agent

    return new


def test_a_prompt_brings_what_bears_on_it(session):
    wanted = {
        "add httpx as a dependency": "uv-not-pip",
        "can you add a discount column to the orders table?": "frozen",
        "how do I install a python package here?": "uv-not-pip",
        "why are orders stored in PostgreSQL?": "postgres",
        "let's cache the sessions in Redis": "no-redis",
        "the VAT on this invoice is off by a cent": "invoices",
        "добавь поле для цены товара": "money",
        "把这个部署到生产环境": "deploy",
    }
    assert {prompt: names_in(session().prompt(prompt))[:1] for prompt in wanted} == {
        prompt: [name] for prompt, name in wanted.items()
    }


def test_small_talk_and_unrelated_prompts_bring_nothing(session):
    prompts = [
        "ok", "thanks!", "sounds good, go ahead", "?", "what is the capital of France?", "write a haiku about autumn",
        "rename the variable x to total in utils.py", "make the login button blue", "fix the typo in the README",
        "add a dark mode to the settings page", "how does the router pick a handler?", "какая завтра погода?",
        "добавь тёмную тему", "今天天气怎么样", "lorem ipsum dolor " * 500,
    ]  # fmt: skip
    assert [prompt for prompt in prompts if session().prompt(prompt)] == []


@pytest.mark.parametrize("prompt", [None, "write a haiku about autumn", "add httpx as a dependency"])
def test_a_matching_cue_delivers_whatever_the_prompt(session, prompt):
    agent = session()
    if prompt:
        agent.prompt(prompt)
    near_misses = [agent.edit("db/migrations/notes.txt"), agent.propose('echo "git commit"'), agent.propose("git log")]
    assert near_misses == ["", "", ""]
    assert names_in(agent.read("db/migrations/001.sql")) == ["frozen"]
    assert names_in(agent.propose("git add . && git commit -m x")) == ["sign"]
    assert names_in(agent.propose("uv run pytest -n 4")) == ["serial"]


def test_a_failure_brings_the_gotcha_that_quotes_its_error(session):
    log = "\n".join(f"compiling module {number}" for number in range(200))
    assert session().ran("npm run dev", f"{log}\nTypeError: x is undefined\n{log}") == ""
    error = f"{log}\nError: listen EADDRINUSE: address already in use :::3000\n{log}"
    assert names_in(session().ran("npm run dev", error)) == ["stale-port"]


def test_the_text_being_written_counts(session):
    agent = session()
    assert agent.prompt("make logging in faster") + agent.edit("auth.py", "timeout = 30") == ""
    assert names_in(agent.edit("auth.py", "sessions = Redis(host).cache()")) == ["no-redis"]


def test_the_request_picks_among_entries_whose_paths_match(either_way, runtime, project, agent):
    subjects = ["logging", "locking", "paging", "retries", "naming", "typing", "timeouts", "currency"]
    rules = [{"kind": "rule", "name": name, "text": f"Mind the {name}.", "paths": ["src/"]} for name in subjects]
    write_many(runtime, project, rules)
    agent.start()
    delivered = agent.prompt("the export stops after fifty rows, it may be the paging") + agent.prompt("ok, go on")
    assert names_in(delivered + agent.edit("src/export.py"))[0] == "paging"


def test_a_thousand_notes_neither_drown_a_rule_nor_arrive_by_chance(runtime, project, home):
    configure(home, model="none")
    texts = ("Table {} of the canteen seats six.", "Column {} of the temple is marble.", "Adding room {} took a week.")
    write_many(runtime, project, [{"kind": "rule", "text": texts[n % 3].format(n)} for n in range(1000)] + ENTRIES[:2])
    assert names_in(Agent(runtime, project).prompt("add a discount column to the table")) == ["frozen"]
    assert names_in(Agent(runtime, project).prompt("the room list loads slowly")) == []


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("how does the cache expire? just curious", True),
        ("explain the retry logic", True),
        ("is that safe", True),
        ("could you bump the version?", False),
        ("which formatter do we use?", False),
        ("why is it slow? speed it up", False),
        ("when the job fails, retry it", False),
    ],
)
def test_questions_are_told_from_requests(prompt, asks):
    assert only_asks(prompt) == asks
