import json
import re

import pytest

from tests.lessons.history import CORRECTION, correct, entries, teach
from tests.support import UV_RULE, files_holding, make_repository
from tests.web.signed_in import text_of
from toldonce import Memory
from toldonce.clients.registry import memory_folders
from toldonce.measure.report import Day
from toldonce.model import times
from toldonce.model.entry import RECORDED_KINDS, WRITTEN_KINDS, Content
from toldonce.model.session import Delivery
from toldonce.upkeep.review.proposals import Proposals, Suggestion
from toldonce.web.pages import star_map
from toldonce.web.pages.reports import bar_chart
from toldonce.web.rendering import local
from toldonce.web.symbols import SHAPES, STROKES

VIEWS = ["", "entries", "entries/new", "today", "board", "review", "sessions", "audit", "measure"]
MARKUP = '</textarea></pre>"><script>alert(1)</script><img src=x onerror=alert(1)>\u202e'


def test_an_empty_memory_says_what_to_do(visitor):
    pages = {view: visitor.get(view) for view in VIEWS}
    assert "toldonce setup" in pages["entries"] and "toldonce setup" in pages["sessions"]
    assert "toldonce sleep" in pages["review"] and "toldonce ingest" in pages["measure"]


def test_stored_text_stays_text_in_every_view(visitor, memory, agent):
    fields = dict.fromkeys(("text", "why", "how"), MARKUP) | {name: [MARKUP] for name in ("when", "tags", "paths")}
    entry = memory.remember(kind="task", name="odd", **fields).entry
    memory.revise(name="odd", text=f"`{MARKUP}` [x]")
    agent.start()
    agent.prompt(MARKUP)
    own = [f"entry/{entry.id}{rest}" for rest in ("", "/preview", "/edit", "/rewrite")]
    pages = [visitor.get(view) for view in [*VIEWS, *own]]
    pages += [
        visitor.get("session", key=agent.key),
        visitor.get("map/search", q="odd"),
        visitor.get("entries", q=MARKUP),
    ]
    pages += [visitor.post("today", prompt=MARKUP), visitor.get("board", 404, project=MARKUP)]
    assert sum("&lt;script&gt;" in page for page in pages) >= 9
    assert not [page for page in pages if re.search("<script>|<img src=x|\u202e", page)]


def test_an_entry_shows_cues_links_history_and_deliveries(visitor, memory, rule, agent):
    def add(name, type, to):
        memory.call("remember", kind="decision", name=name, text=name, links=[{"type": type, "to": to, "weight": 1}])

    add("lock-in-ci", "grew_from", "uv-not-pip")
    add("cache-by-lock", "grew_from", "lock-in-ci")
    add("pip-in-docker", "contradicts", "uv-not-pip")
    memory.revise(name="uv-not-pip", text="Install packages with uv, never poetry.")
    agent.propose("pip install httpx")
    page = visitor.get(f"entry/{rule.id}")
    assert "<del>pip.</del><ins>poetry.</ins>" in page
    order = (
        "contradicted by.*pip-in-docker.*led to.*lock-in-ci.*through others.*cache-by-lock.*add a dependency.*At a b"
    )
    assert re.search(order, text_of(page), re.DOTALL)
    then = visitor.get(f"entry/{rule.id}", at=rule.created)
    assert "never pip." in then and "poetry" not in then


def test_history_names_the_other_entry_that_an_undo_would_archive(visitor, memory, rule):
    links = [{"type": "replaces", "to": rule.name, "weight": 1}]
    memory.call("remember", kind="rule", name="pixi", text="Install with pixi.", links=links)
    offered = re.findall(r">(Undo [^<]+)</button>", visitor.get(f"entry/{rule.id}"))
    assert offered == ["Undo the new entry pixi"]


def test_pin_forget_bring_back_and_replace(visitor, memory, rule):
    def after(action, **form):
        visitor.post(f"entry/{rule.id}/{action}", **form)
        return memory.read(name=rule.name).entry

    assert after("pin").pinned
    assert not after("unpin").pinned
    assert (forgotten := after("forget", reason="outdated")).status == "archived"
    assert "has changed since" in visitor.post(f"entry/{rule.id}/undo", 409, version=rule.version_id)
    assert after("undo", version=forgotten.version_id).status == "active"
    assert "No entry is named" in visitor.post(f"entry/{rule.id}/replace", 404, by="nothing")
    memory.remember(kind="rule", name="pixi", text="Install with pixi.")
    assert after("replace", by="pixi").status == "replaced"


def test_sharing_needs_the_projects_consent(visitor, memory, rule):
    visitor.post(f"entry/{rule.id}/share", 403)
    assert "Stop sharing" in visitor.post(f"entry/{rule.id}/share", allow="yes")
    assert [entry.name for entry in memory.call("share_list").chosen] == [rule.name]
    visitor.post(f"entry/{rule.id}/unshare")
    assert not memory.call("share_list").chosen


def test_a_lesson_shows_in_the_report_which_stays_unread_and_can_be_vetoed(visitor, memory, runtime, project):
    correct(runtime, project)
    memory.call("sleep")
    (lesson,) = entries(runtime, "lesson")
    assert lesson.name in visitor.get("today")
    assert not runtime.store.db.value("SELECT max(read) FROM reports")
    assert "<rect" in visitor.get("measure")
    assert "Veto" in visitor.get(f"entry/{lesson.id}")
    visitor.post(f"entry/{lesson.id}/veto")
    assert not entries(runtime, "lesson")


@pytest.mark.parametrize("action", ["forget", "replace", "rewrite"])
def test_a_lesson_that_is_ended_here_leaves_the_clients_files(visitor, memory, runtime, project, user_home, action):
    (user_home / ".claude").mkdir()
    (folder := memory_folders(project)["claude-code"]).mkdir(parents=True)
    teach(runtime, project)
    memory.call("sleep")
    (lesson,) = entries(runtime, "lesson")
    assert files_holding(folder, CORRECTION)
    memory.remember(kind="decision", name="other", text="Deploy on Mondays.")
    visitor.post(f"entry/{lesson.id}/{action}", by="other", text="Install with pixi.")
    assert not files_holding(folder, CORRECTION)


def test_retired_entries_are_searched_by_their_words_in_any_case_and_alphabet(visitor, memory):
    memory.remember(kind="decision", name="first", text='Цены хранятся в "копейках".', tags=["a*b[0]"])
    memory.remember(kind="decision", name="second", text="Prices are in Cents, about 50.")
    for name in ("first", "second"):
        memory.forget(name=name)

    def found(query):
        return re.findall(r'<b class="name">(\w+)</b>', visitor.get("entries", q=query, status="archived"))

    assert found("цены") == found('в "КОПЕЙКАХ"') == found("a*b[0]") == ["first"]
    assert found("cents") == ["second"]
    assert found("status") == found("?") == []
    visitor.get("entries", 413, q="x" * 20_001, status="archived")


def test_review_lists_what_waits_in_the_chosen_project(visitor, memory, rule, runtime, home, tmp_path):
    with Memory(home=home, project=make_repository(tmp_path / "blog")) as blog:
        blog.remember(kind="goal", text="Write weekly.")
    runtime.store.write.add(
        rule.project, Content(kind="rule", name="theirs", text="Tabs."), author="person", accepted=False
    )
    assert "theirs" in visitor.get("review") and rule.name not in visitor.get("review")
    assert "theirs" in visitor.get("review", project="shop")
    assert "theirs" not in visitor.get("review", project="blog")


def test_today_shows_the_very_briefing_and_leaves_no_trace(visitor, memory, rule, runtime, agent):
    memory.remember(kind="decision", text="Orders & refunds go <here>.", pinned=True)
    memory.remember(kind="observation", text="Renew the domain.", remind_from=times.today(), remind_days=2)
    page = visitor.post("today", command="pip install httpx")
    assert "The command would be held" in page and "never run `pip install`" in text_of(page)
    assert not runtime.store.db.value("SELECT max(reminded) FROM entries") and not runtime.store.sessions.select()
    assert text_of(re.search(r'id="briefing">(.*?)</pre>', page, re.DOTALL)[1]) == agent.start()


def test_tasks_move(visitor, memory, rule):
    visitor.post("board", text="Ship gift cards", due="2020-01-02", into=rule.project)
    assert "overdue since 2020-01-02" in visitor.get("board")
    (task,) = memory.call("board").open
    visitor.post(f"board/{task.id}", to="doing")
    visitor.post(f"board/{task.id}", 400, to="sideways")
    assert [doing.id for doing in memory.call("board").doing] == [task.id]


def test_a_proposal_shows_its_evidence_and_is_decided(visitor, memory, rule, runtime):
    Proposals(runtime.store).add([Suggestion("corrected", rule, ["README.md says so."])])
    assert "README.md says so." in visitor.get("review")
    for decision, status in (("accept", "archived"), ("undo", "active"), ("reject", "active")):
        visitor.post("review/1", decision=decision)
        assert memory.read(name=rule.name).entry.status == status
    assert "No proposals" in visitor.get("review")


def test_a_session_shows_each_moment_with_the_text_of_its_time(visitor, memory, rule, agent):
    agent.start()
    agent.prompt("add a dependency")
    agent.propose("pip install httpx")
    memory.revise(name=rule.name, text="Reworded since.")
    listed = visitor.get("sessions")
    assert "hold 1" in listed and "“add a dependency”" in listed
    order = "At a prompt.*never pip.*At a breach.*never pip"
    assert re.search(order, text_of(visitor.get("session", key=agent.key)), re.DOTALL)


def timeline_of(visitor, agent):
    """Return the text of each event on the session's page."""
    page = visitor.get("session", key=agent.key)
    return [" ".join(text_of(event).split()) for event in re.findall(r"<li>(.*?)</li>", page, re.DOTALL)]


def test_a_delivery_is_shown_with_the_prompt_that_caused_it(visitor, rule, agent):
    agent.prompt("thanks")
    agent.prompt("add a dependency")
    agent.prompt("carry on")
    (event,) = [event for event in timeline_of(visitor, agent) if "At a prompt" in event]
    assert event.startswith("You asked “add a dependency” At a prompt") and rule.name in event


def test_stored_rows_are_grouped_by_their_time_and_sorted(visitor, rule, agent, runtime):
    agent.start()
    sessions = runtime.store.sessions
    first, second, third = (times.shifted(times.now(), days=days) for days in (1, 2, 3))
    for at, kind, command in [(third, "passed", "make"), (second, "failed", "pip check"), (first, "ended", "")]:
        sessions.db.run(
            "INSERT INTO activity VALUES (NULL, ?, ?, ?, ?)", agent.key, at, kind, json.dumps({"command": command})
        )
    for at, moment in [(second, "failure"), (first, "file")]:
        sessions.record(
            Delivery(
                session=agent.key, epoch=0, at=at, moment=moment, entry=rule.id, name=rule.name, why="", characters=9
            )
        )
    starts = ["At a file", "A command failed pip check After a failure", "A command passed make"]
    events = timeline_of(visitor, agent)[-3:]
    assert [event[: len(start)] for event, start in zip(events, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("path", "status"),
    [("entry/none", 404), ("entries?page=-1", 400), ("entries?kind=x", 400), ("session?key=x", 404), ("nowhere", 404)],
)
def test_a_wrong_address_gets_a_page_that_says_why(visitor, path, status):
    assert 'role="alert"' in visitor.get(path, status)


def test_a_crowded_map_keeps_the_bright_and_small_projects_and_search_finds_the_rest(
    visitor, memory, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(star_map, "MOST_STARS", 3)
    with Memory(home=home, project=make_repository(tmp_path / "blog")) as blog:
        blog.remember(kind="goal", name="alone", text="Write weekly.")
    memory.remember(**UV_RULE, pinned=True)
    faint = [memory.remember(kind="observation", name=f"note-{number}", text="A note.").entry for number in range(4)]
    data = json.loads(visitor.get("map.json"))
    assert ([row[2] for row in data["stars"]], data["leftOut"]) == (["alone", "uv-not-pip", "note-3"], 3)
    assert faint[0].id in visitor.get("map/search", q="note 0")
    assert faint[0].id in visitor.get("map.json", entry=faint[0].id)
    assert [row[2] for row in json.loads(visitor.get("map.json", project="blog"))["stars"]] == ["alone"]


def test_no_two_kinds_or_links_differ_by_colour_alone():
    assert len({SHAPES[kind].outline for kind in (*WRITTEN_KINDS, *RECORDED_KINDS)}) == len(SHAPES)
    assert len({(stroke.dash, stroke.head) for stroke in STROKES.values()}) == len(STROKES)


def test_a_chart_keeps_quiet_days_and_joins_many_into_weeks():
    def day(date, corrections):
        return Day(date, 1, 1, corrections, 1, 0, 0, 0, 0)

    daily = bar_chart([day("2026-03-01", 3), day("2026-03-20", 1)], "corrections", "repeated_corrections")
    assert ([bar.total for bar in daily.bars], daily.top) == ([3, *[0] * 18, 1], 4)
    weekly = bar_chart([day("2026-01-01", 3), day("2026-03-19", 20), day("2026-03-20", 1)], "corrections")
    assert (weekly.bars[0].total, weekly.bars[-1], weekly.top) == (3, ("2026-03-14", 21, 0), 30)


def test_a_day_loses_its_leading_zero_and_an_hour_keeps_it():
    assert local("2026-03-05T00:07:09") == "5 Mar 2026, 00:07"
    assert local("2026-03-05T00:07:09", "%X") == "00:07:09"
