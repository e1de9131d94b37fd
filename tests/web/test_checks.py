"""Checks in the web UI: their form, trying them, and their breaches."""

import re

import pytest

from tests.holds.test_replay import Session
from tests.support import Agent
from tests.web.signed_in import text_of
from tests.web.test_forms import add, form_in, form_on
from toldonce.model.checks import VERBS
from toldonce.model.entry import Content, check_fields
from toldonce.web.pages.check_rows import KEY_WORDINGS, VERB_WORDINGS

OLD, STASH = {"never_edit": ["db/old/"]}, {"never_run": ["git stash"]}
RULE_OBJECT = {"never_code": {"pattern": "print($A)", "inside": {"kind": "module", "stopBy": "end"}}}
RULE_OBJECT |= {"in": ["*.py"], "example": "print(1)"}
NEWER = {"never_dream": ["é"], "depth": 2}
MARKUP = '</textarea><img src=x>"'


def row(number, verb, value="", **keys):
    typed = {"verb": verb, "value": value, **keys}
    return {"has_checks": "yes"} | {f"check_{number}_{name.rstrip('_')}": text for name, text in typed.items()}


def section(page, name):
    return " ".join(text_of(re.search(f'id="{name}"[^>]*>(.*?)</section>', page, re.DOTALL)[1]).split())


@pytest.fixture
def entry(memory):
    return memory.remember("rule", "Keep this.", name="kept", checks=[OLD, STASH]).entry


def test_every_verb_and_key_has_its_words():
    assert VERB_WORDINGS.keys() == VERBS.keys()
    assert {*KEY_WORDINGS, "example"} == {key for verb in VERBS.values() for key in verb.keys}


def test_an_entry_is_written_with_checks(visitor, memory, rule):
    form = {"kind": "rule", "name": "new", "text": "Mind these.", "into": rule.project}
    form |= {"enforce": "block", "until": "2999-01-01", "branches": "main, release/*"}
    form |= row(0, "never_run", "git stash\r\ngit push -f", in_="left from another verb", unless="--keep")
    form |= row(2, "never_write", "TODO \r\nFIXME\r\n", in_="src/, lib/", example="# FIXME")
    form |= row(3, "never_edit") | row(10, "must_confirm", before="git commit\r\nfinish")
    visitor.post("entries/new", **form)
    assert check_fields(memory.read("new").entry) == {
        "checks": [
            {"never_run": ["git stash", "git push -f"], "unless": "--keep"},
            {"never_write": "(?:TODO )|(?:FIXME)", "in": ["src/", "lib/"], "example": "# FIXME"},
            {"must_confirm": True, "before": ["git commit", "finish"]},
        ],
        "enforce": "block",
        "until": "2999-01-01",
        "branches": ["main", "release/*"],
    }


@pytest.mark.parametrize("mode", ["edit", "rewrite"])
def test_what_is_not_touched_is_saved_as_it_was(visitor, memory, runtime, project, mode):
    spaced = {"never_write": " a\nb ", "example": "\n a\nb "}
    old = add(runtime, project, Content(kind="rule", name="old", text="Old.", checks=[RULE_OBJECT, NEWER, OLD]))
    path = f"entry/{old.id}/edit"
    assert "Nothing was changed" in visitor.post(path, **form_on(visitor, path))
    path = f"entry/{old.id}/{mode}"
    typed = {"text": "New.", "name": "new", "check_0_not_in": "tests/", "check_2_value": "db/older/"}
    visitor.post(path, **form_on(visitor, path) | typed)
    saved = memory.read("old" if mode == "edit" else "new").entry
    assert saved.checks == [RULE_OBJECT | {"not_in": ["tests/"]}, NEWER, {"never_edit": ["db/older/"]}]
    assert "A newer version's check" in section(visitor.get(f"entry/{saved.id}"), "checks")

    odd = add(runtime, project, Content(kind="rule", name="odd", text="Odd.", checks=[spaced]))
    assert "Nothing was changed" in visitor.post(f"entry/{odd.id}/edit", **form_on(visitor, f"entry/{odd.id}/edit"))


def test_a_block_its_checks_its_day_and_its_branches_are_taken_off(visitor, memory, entry):
    memory.revise("kept", enforce="block", until="2999-01-01", branches=["main"])
    path = f"entry/{entry.id}/edit"
    form = {name: value for name, value in form_on(visitor, path).items() if not name.startswith("check_")}
    visitor.post(path, **form | {"enforce": "hold", "until": "", "branches": ""})
    assert check_fields(memory.read("kept").entry) == {}


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        (row(2, "never_write", "TODO", example=MARKUP), "Check 3: .*misses its own example"),
        (row(2, "never_write", "(", example=MARKUP), "Check 3: "),
        (row(2, "never_write", "", example=MARKUP), "Check 3: “Never add a line” needs"),
    ],
)
def test_a_refusal_keeps_the_form_and_takes_in_what_an_agent_added(visitor, memory, entry, typed, reason):
    path = f"entry/{entry.id}/edit"
    form = form_on(visitor, path) | typed | {"enforce": "ask"}
    added = {"never_create": ["*.js"]}
    memory.revise("kept", checks=[OLD, added])
    page = visitor.post(path, 400, **form)
    assert re.search(reason, text_of(page)) and "<img src=x>" not in page
    again = form_in(page)
    assert (again["check_1_example"], again["enforce"]) == (MARKUP, "ask")
    visitor.post(path, **again | {"check_1_value": "img"})
    assert memory.read("kept").entry.checks == [OLD, {"never_write": "img", "example": MARKUP}, added]


def test_an_entry_with_many_checks_is_edited(visitor, memory):
    many = memory.remember("rule", "Many.", name="many", checks=[{"never_edit": [f"d{n}/"]} for n in range(200)]).entry
    path = f"entry/{many.id}/edit"
    visitor.post(path, **form_on(visitor, path) | {"check_199_value": "last/"})
    assert memory.read("many").entry.checks == [*many.checks[:-1], {"never_edit": ["last/"]}]


def test_checks_are_tried_saved_and_unsaved(visitor, memory, entry):
    def tried(path, **form):
        return " ".join(
            text_of(visitor.post(f"{path}/try", **form, **{"try": "yes"}).partition('id="tried"')[2]).split()
        )

    assert "Held: - [kept]" in tried(f"entry/{entry.id}", try_run="cd . && git stash")
    assert "Held" not in tried(f"entry/{entry.id}", try_run="git stash list")
    assert "No session of this project is recorded yet" in tried(f"entry/{entry.id}")
    form = form_on(visitor, f"entry/{entry.id}/edit") | row(2, "never_write", "img", example="img")
    form |= {"try_file": "a.html", "try_text": MARKUP}
    assert f"a.html:1 would get `{MARKUP}`" in tried(f"entry/{entry.id}/edit", **form)
    new = {"into": entry.project, "try_say": "It should work."}
    assert "brokenYour message" in tried("entries/new", **new, **row(0, "never_say", "should", example="should"))
    assert "misses its own example" in tried("entries/new", **new, **row(0, "never_say", "should", example="will"))
    assert "brokenDo not run" in tried("entries/new", into="global", forbids="pip install", try_run="pip install x")
    assert memory.list().entries == [entry]


@pytest.mark.parametrize("path", ["new", "new global", "edit", "rewrite", "edit/try"])
def test_the_page_says_what_a_new_check_would_have_stopped(visitor, memory, rule, project, user_home, path):
    session = Session(project)
    session.uses("Bash", {"command": "git stash push -m '<b>'"})
    memory.ingest([session.save(user_home)])
    form = row(0, "never_run", "git stash") | {"kind": "rule", "text": "Never stash.", "try": "yes"}
    if path.startswith("new"):
        page = visitor.post("entries/new", **form, into="global" if "global" in path else rule.project)
    else:
        page = visitor.post(f"entry/{rule.id}/{path}", **form)
    assert re.search("would have fired at 1 of 1 command.*git stash push -m '<b>'", text_of(page))


@pytest.mark.parametrize(
    ("fields", "said", "unsaid"),
    [
        ({"checks": [OLD]}, "is held once", "finishes"),
        ({"forbids": ["git stash"], "enforce": "block"}, "is refused every time", "finishes"),
        ({"checks": [{"must_run": ["make"]}], "enforce": "block"}, "sent back to work", "refused"),
        ({"checks": [OLD], "enforce": "tell"}, "not stopped", "held"),
        ({"checks": [OLD], "until": "2020-01-01"}, "Never: its last day was 2020-01-01", "held"),
        ({"branches": ["release/*"], "pinned": True}, "only on the branches release/*", "no room"),
    ],
)
def test_when_it_arrives(visitor, runtime, project, fields, said, unsaid):
    entry = add(runtime, project, Content(kind="rule", text="Keep this.", **fields))
    arrival = section(visitor.get(f"entry/{entry.id}"), "arrival")
    assert said in arrival and unsaid not in arrival


def test_breaches_stay_on_the_pages_of_an_ended_session_and_of_their_entry(visitor, memory, entry, agent, project):
    memory.remember("rule", "No pip.", name="no-pip", forbids=["pip install"], enforce="tell")
    subagent = Agent(agent.target, project, **agent.fields | {"agent_id": "sub"})
    other = Agent(agent.target, project, session_id=agent.fields["session_id"] + "0")
    agent.start()
    agent.propose("git stash push -m '<b>once'")
    agent.propose("pip install x")
    for _ in range(2):
        subagent.propose("git stash push -m twice")
    other.propose("git stash push -m elsewhere")
    agent.stop("Done.")
    agent.end()
    page = visitor.get("session", key=agent.key)
    shown = section(page, "breaches")
    assert re.search(r"mended kept .*<b>once.* told no-pip .*pip install x.* overridden kept .*subagent.*twice", shown)
    assert "elsewhere" not in shown and "<b>once" not in page and "3breaches" in text_of(page)
    assert re.search(
        "held.*elsewhere.*overridden.*twice.*mended", section(visitor.get(f"entry/{entry.id}"), "breaches")
    )
    assert "After being stopped at a breach the agent kept the rule: 2 of 3." in visitor.get("measure")


def test_an_overridden_check_is_settled_in_review(visitor, memory, entry, agent):
    for number in (1, 1, 2, 2, 3, 3):
        agent.propose(f"git stash push -m try{number}")
    page = visitor.get("review")
    assert "git stash push -m try3" in text_of(page) and f"entry/{entry.id}/edit#checks" in page
    assert "Have [kept] only tell" in text_of(visitor.post("review/1", decision="tell"))
    assert memory.read("kept").entry.enforce == "tell"
