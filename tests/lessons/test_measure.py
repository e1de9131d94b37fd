import random

import pytest

from bench.trial import simulate
from tests.lessons.history import BANNER, CLAIM, CORRECTION, REQUEST, SIMILAR_REQUEST, chat, correct, fail, teach
from tests.support import UV_RULE, Agent, names_in
from toldonce.errors import BadInput


def test_repeats_are_counted_before_and_after_their_lesson(runtime, project, memory):
    for started in ("2025-03-01T12:00:00Z", "2025-03-02T12:00:00Z"):
        chat(memory, project, REQUEST, CLAIM, CORRECTION, started=started)
    correct(runtime, project)
    fail(runtime, project), fail(runtime, project)

    measured = memory.call("measure")

    assert vars(measured.corrections) == {"total": 3, "repeated": 2, "before_lesson": 1, "after_lesson": 1}
    assert (measured.failures.total, measured.failures.repeated) == (2, 1)
    assert [(day.sessions, day.repeated_corrections) for day in measured.days] == [(1, 0), (1, 1), (3, 1)]
    assert measured.characters_by_moment["prompt"] > len(CORRECTION)
    assert "3, of which 2 repeated" in measured.render()


def test_what_agents_did_after_each_nudge(runtime, project, memory):
    correct(runtime, project).tool("remember", **UV_RULE)
    correct(runtime, project, *BANNER)
    for sends in (1, 1, 2):
        agent = Agent(runtime, project)
        for _ in range(sends):
            agent.propose("pip install httpx")

    nudges = {nudge.kind: (nudge.followed, nudge.shown) for nudge in memory.call("measure").nudges}

    assert nudges == {"correction": (1, 2), "hold": (2, 3)}


@pytest.mark.parametrize(("listens", "finding"), [(True, "helps"), (False, "no difference shown")])
def test_a_trial_through_the_hooks(runtime, project, memory, listens, finding):
    """An agent that listens errs only where the lesson was withheld. One that does not errs in every session."""
    memory.remember(kind="rule", name="cents", text="Prices are whole cents.", pinned=True)
    teach(runtime, project)
    memory.call("trial", state="on")
    assert "too thin" in memory.call("measure").render()
    assert memory.call("goals").goals[-1].state == "no evidence yet"

    halves = []
    while min(halves.count(True), halves.count(False)) < 15:
        agent = Agent(runtime, project)
        assert names_in(agent.start()) == ["cents"]
        halves.append(CORRECTION in agent.prompt(SIMILAR_REQUEST))
        agent.stop(CLAIM)
        agent.prompt("thanks" if listens and halves[-1] else CORRECTION)
    memory.call("trial", state="off")
    Agent(runtime, project).start()

    trial = memory.call("measure").trial
    assert (trial.told_sessions, trial.withheld_sessions) == (halves.count(True), halves.count(False))
    assert trial.effects["repeated_corrections"].finding == finding
    assert memory.call("goals").goals[-1].state == ("met" if listens else "not met")


def test_simulated_trials_find_a_planted_effect_and_none_where_there_is_none():
    chance = random.Random(7)

    def share(sessions, reduction, *findings):
        return sum(simulate(chance, sessions, reduction).finding in findings for _ in range(200)) / 200

    assert share(200, 0.6, "helps") > 0.8
    assert share(200, 0, "helps", "harms") < 0.08
    assert share(12, 0.6, "too thin") == 1


def test_compare_replays_without_looking_ahead(project, memory):
    chat(memory, project, REQUEST, CLAIM, CORRECTION, started="2025-02-28T12:00:00Z")
    chat(memory, project, REQUEST, CLAIM, CORRECTION, started="2025-03-01T12:00:00Z")
    chat(memory, project, "style the banner", "It is red.", "thanks, now the footer", started="2025-03-02T12:00:00Z")
    chat(memory, project, SIMILAR_REQUEST, CLAIM, CORRECTION, started="2025-03-03T12:00:00Z")

    compared = memory.call("compare", k=1)

    assert (compared.prompts, compared.repeated_corrections) == (8, 2)
    assert (compared.toldonce.caught, compared.toldonce.turns) == (1, 1)
    assert (compared.similar_messages.caught, compared.similar_messages.turns) == (0, 6)
    assert memory.call("compare", k=4).similar_messages.caught == 2
    with pytest.raises(BadInput, match="k cannot be 0"):
        memory.call("compare", k=0)
