import random

import pytest

from tests.support import UV_RULE, Agent, names_in
from toldonce.model import times
from toldonce.model.entry import Content
from toldonce.upkeep.layers import move_layers


@pytest.fixture
def clock(monkeypatch):
    """Call it with a number of days to let them pass."""
    moment = [times.now()]
    monkeypatch.setattr(times, "now", lambda: moment[0])
    monkeypatch.setattr(times, "today", lambda: moment[0][:10])
    return lambda days: moment.insert(0, times.shifted(moment[0], days=days))


@pytest.fixture
def layers(runtime, project):
    def move():
        project_id = runtime.store.projects.find(str(project)).id
        move_layers(runtime.store, project_id)
        return {entry.name: entry.layer for entry in runtime.store.entries.select([project_id], statuses=None)}

    return move


def test_age_sinks_and_weight_slows_it(memory, clock, layers):
    for name, weight in {"light": 0.1, "plain": 0.5, "heavy": 1.0}.items():
        memory.remember(kind="observation", name=name, text=f"A {name} note.", weight=weight)
    assert set(layers().values()) == {"hot"}
    clock(40)
    assert layers() == {"light": "cold", "plain": "warm", "heavy": "hot"}
    clock(200)
    assert set(layers().values()) == {"cold"}


def test_pinned_rules_and_open_tasks_stay(memory, clock, layers):
    memory.remember(**UV_RULE, pinned=True)
    memory.remember(kind="task", name="open", text="Rotate the keys.")
    memory.remember(kind="task", name="done", text="Buy the domain.", progress="done")
    clock(700)
    assert layers() == {"uv-not-pip": "core", "open": "hot", "done": "cold"}


def test_links_and_use_raise_an_old_entry(runtime, project, memory, clock, layers):
    memory.remember(kind="decision", name="hub", text="One database for all services.")
    memory.remember(kind="gotcha", name="cents", text="Amounts are whole cents.", paths=["pay.py"])
    clock(300)
    assert set(layers().values()) == {"cold"}
    assert names_in(Agent(runtime, project).edit("pay.py")) == ["cents"]
    seen = []
    for number in range(6):
        memory.remember(
            kind="observation", text=f"Note {number}.", links=[{"type": "grew_from", "to": "hub", "weight": 1}]
        )
        seen.append(layers()["hub"])
    assert seen == ["warm", "warm", "hot", "hot", "hot", "core"]
    assert layers()["cents"] == "hot"


def test_the_briefing_drops_what_went_cold_and_keeps_what_the_work_touched(runtime, project, memory, clock, layers):
    memory.remember(kind="rejection", name="idle", text="Invoices are sent as PDF.")
    memory.remember(kind="rejection", name="used", text="Amounts are whole cents.", paths=["pay.py"])
    clock(60)
    assert names_in(Agent(runtime, project).edit("pay.py")) == ["used"]
    clock(15)
    assert set(names_in(Agent(runtime, project).start())) == {"idle", "used"}
    assert layers() == {"idle": "cold", "used": "hot"}
    assert names_in(Agent(runtime, project).start()) == ["used"]
    assert memory.recall(query="invoices").hits[0].name == "idle"


def test_being_in_the_briefing_keeps_nothing_there(runtime, project, memory, clock, layers):
    memory.remember(kind="rejection", name="pdf", text="Invoices are sent as PDF.")
    for _ in range(5):
        assert names_in(Agent(runtime, project).start()) == ["pdf"]
        clock(15)
        placed = layers()
    assert placed == {"pdf": "cold"}


def test_the_links_that_toldonce_makes_warm_nothing(runtime, memory, clock, layers):
    store, entry = runtime.store, memory.remember(kind="decision", name="pdf", text="Invoices are sent as PDF.").entry
    for number in range(30):
        episode = store.write.add(entry.project, Content(kind="episode", text=f"Work {number}."), author="toldonce")
        store.links.add(episode.id, "grew_from", entry.id, 0.2, author="toldonce")
    clock(75)
    assert layers()["pdf"] == "cold"


def test_a_version_by_toldonce_neither_renews_nor_ages_an_entry(runtime, memory, clock, layers):
    entries = [memory.remember(kind="gotcha", name=name, text=f"An {name} note.").entry for name in ("old", "edited")]
    clock(100)
    memory.revise(name="edited", why="It still bites.")
    for entry in entries:
        runtime.store.write.revise(entry.id, {"paths": ["moved.py"]}, author="toldonce")
    assert layers() == {"old": "cold", "edited": "hot"}


def test_a_year_of_use(runtime, project, memory, clock, layers):
    store, chance = runtime.store, random.Random(5)
    project_id = memory.remember(kind="rule", name="pinned", text="Never commit to main.", pinned=True).entry.project
    memory.remember(**UV_RULE)
    memory.remember(kind="task", name="someday", text="Move off the old mail server.", due="2099-01-01")
    born, tasks = {}, []
    for day in range(0, 366, 3):
        for kind in chance.sample(["decision", "rejection", "observation", "gotcha", "task", "goal", "chain"], 4):
            content = Content(kind=kind, name=f"{kind}-{day}", text=f"Day {day}. " + "Some words on the work. " * 8)
            entry = store.write.add(project_id, content, author="agent")
            born[entry.name] = day
            tasks += [entry.id] * (kind == "task")
        while len(tasks) > 3:
            store.write.revise(tasks.pop(0), {"progress": "done"}, author="agent")
        placed = layers()
        briefing = Agent(runtime, project).start()
        assert len(briefing) <= 6000
        assert len(briefing.splitlines()) <= 40
        shown = names_in(briefing)
        assert {"pinned", "someday"} <= set(shown)
        # The first finding of an open goal is its symptom, and is handed on for longer.
        ages = {name: day - born[name] for name in shown if name in born}
        assert [name for name, age in ages.items() if age > (90 if name.startswith("observation") else 45)] == []
        assert f"task-{day}" not in born or f"task-{day}" in shown
        clock(3)
    assert sum(layer == "cold" for layer in placed.values()) > 0.75 * len(placed)
    assert placed["uv-not-pip"] == "cold"
    assert names_in(Agent(runtime, project).prompt("install a Python package"))[-1] == "uv-not-pip"
    assert Agent(runtime, project).is_held("pip install httpx")
