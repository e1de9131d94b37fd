"""`why`, what `read` and `recall` say of the past, and the commands that a newcomer types."""

import json

import pytest

from toldonce.cli.main import main
from toldonce.history.outdated import states_the_old
from toldonce.lessons.corrections import judge
from toldonce.lessons.remarks import Remark


@pytest.fixture
def run(project, capsys, monkeypatch):
    monkeypatch.chdir(project)

    def run(*arguments, expect=0):
        code, output = main(arguments), capsys.readouterr()
        assert code == expect, output
        return output.out + output.err

    return run


@pytest.fixture
def reasoned(run):
    run("remember", "observation", "The export loops on page 1.", "--name", "symptom")
    after = ["--links", "grew_from:symptom:0.9"]
    run("remember", "hypothesis", "A CDN serves stale pages.", "--name", "cdn", *after)
    run("resolve", "cdn", "disproven", "--note", "it loops on localhost too")
    run("remember", "hypothesis", "httpx drops the query.", "--name", "cause", "--verdict", "confirmed", *after)
    run("remember", "decision", "Pin httpx below 0.28.", "--name", "pin", "--links", "grew_from:cause:1")
    run("remember", "decision", "Merge the cursor by hand.", "--name", "merge", "--links", "grew_from:cause:1")
    run("replace", "pin", "merge", "--reason", "the old version has a CVE")


def test_why_and_read_tell_how_an_entry_came_to_be(run, reasoned):
    story = json.loads(run("why", "merge", "--json"))
    names = {part: [step["name"] for step in steps] for part, steps in story.items() if part != "entry" and steps}
    assert names == {"grew_from": ["symptom", "cause"], "ruled_out": ["cdn"], "replaces": ["pin"]}
    for said in (run("why", "merge"), run("read", "merge"), run("why", "did", "we", "merge", "the", "cursor")):
        for fact in ("The export loops", "A CDN serves", "it loops on localhost too", "because the old version has"):
            assert fact in said
    assert "It was replaced by:\n- [merge] (decision, today) Merge the cursor by hand." in run("why", "pin")
    assert "Did you mean" in run("why", "cau-se", expect=2)


def test_why_ends_on_links_that_run_in_a_circle(run, reasoned):
    run("link", "symptom", "grew_from", "merge", "--weight", "1")
    assert run("why", "merge").count("[symptom]") == 1


def test_recall_finds_a_reversed_decision_behind_its_successor(run, reasoned):
    first, second, *_ = run("recall", "pin httpx below 0.28").splitlines()
    assert first.startswith("- [merge]")
    assert '"Pin httpx below 0.28." was tried, and reversed because the old version has a CVE.' in second


def test_recall_leads_with_the_current_fact_and_marks_the_turns_that_state_the_old(run, project):
    said = ["The build machine is called walnut, so log in there.", "The build machine is slow today."]
    messages = [{"role": role, "content": text} for role, text in zip(("user", "assistant"), said, strict=True)]
    (project / "chat.jsonl").write_text(json.dumps({"messages": messages}))
    run("ingest", "--chat", "chat.jsonl")
    run("remember", "The build machine is walnut.", "--name", "old")
    run("remember", "Builds moved to cedar.", "--name", "new")
    run("replace", "old", "new")
    lines = run("recall", "what is the build machine called").splitlines()
    assert lines[0].startswith("- [new]")
    assert [line for line in lines if "OUTDATED: see new" in line] == [line for line in lines if "walnut" in line] != []
    assert run("recall", "what is the build machine called", "-k", "1").startswith("- [new]")
    assert "OUTDATED" in run("recall", "walnut", "--kind", "turn")


@pytest.mark.parametrize(
    ("said", "new", "is_outdated"),
    [
        ("Fine. The API listens on port 8080, as ever.", "The API listens on port 9090.", True),
        ("The API listens on port 8080.", "The API moved from port 8080 to 9090, and listens there.", True),
        ("The API listens on port 9090 and no longer on 8080.", "The API listens on port 9090.", False),
        ("Which port does the API listen on?", "The API listens on port 9090.", False),
        ("We sold 8080 mugs.", "The API listens on port 9090.", False),
    ],
)
def test_which_turns_state_the_old_fact(said, new, is_outdated):
    assert states_the_old(said, "The API listens on port 8080.", new) == is_outdated


@pytest.mark.parametrize(
    ("text", "is_correction"),
    [
        ("Why did we revert the patch?", False),
        ("Why was the retry removed again?", False),
        ("Warum haben wir das nicht mit Redis gemacht?", False),
        ("我们为什么不要 Redis 了？", False),
        ("Why did you revert the patch? I didn't ask for that.", True),
        ("Why did we revert the patch? No, that's wrong, put it back.", True),
    ],
)
def test_a_question_about_our_reasons_is_no_correction(text, is_correction):
    remark = Remark.typed(text, at="2026-01-01T00:00:00.000000Z", agent="I have updated the client.")
    assert judge(remark, None).probable == is_correction


def test_a_newcomer_saves_and_searches_without_knowing_kinds(run):
    assert "(rule" in run("remember", "Always install with pnpm") + run("list")
    run("remember", "The staging server is heron")
    run("remember", "--due", "2099-01-01", "Renew the certificate")
    kinds = [entry["kind"] for entry in json.loads(run("list", "--json"))["entries"]]
    assert kinds == ["task", "observation", "rule"]
    assert "heron" in run("search", "staging", "server")
    assert "The text is missing" in run("remember", "rule", expect=2)


def test_list_only_counts_what_was_recorded_automatically(run, agent):
    run("remember", "The staging server is heron")
    agent.prompt("Rename the checkout button")
    agent.edit("button.py")
    agent.end()
    assert "checkout button" not in run("list")
    assert "Recorded automatically: 1 episode. `toldonce list --kind episode` shows those." in run("list")
    assert "checkout button" in run("list", "--kind", "episode")
    assert len(json.loads(run("list", "--json"))["entries"]) == 2
