"""Real clients, and a scripted model that never calls a tool of ours."""

import pytest

from tests.lessons.history import CLAIM, CORRECTION, REQUEST, SIMILAR_REQUEST
from tests.real_clients.harness import ClaudeCode, Codex, OpenCode
from toldonce.ipc.control import wait_until


@pytest.mark.parametrize(("first", "second"), [(ClaudeCode, Codex), (OpenCode, ClaudeCode)])
def test_a_repeated_correction_in_one_agent_reaches_the_model_of_another(toldonce, runtime, project, first, second):
    with first(project) as corrected, second(project) as later:
        toldonce("setup", "--no-schedule")
        toldonce("daemon", "start")  # until it is warm, a correction is left to the nightly run
        with corrected.with_a_person():
            corrected.run(CORRECTION, "Understood.")
        with corrected.with_a_person():  # in which OpenCode has one session
            corrected.run(REQUEST, CLAIM)
            corrected.run(CORRECTION, "Understood.", resume=True)
        assert wait_until(lambda: not runtime.store.sessions.noted(only_urgent=True), 120)

        related = later.run(SIMILAR_REQUEST, "Done.")

    assert "the user said" in related[0] and CORRECTION in related[0]
    toldonce("ingest")
    corrections = toldonce.json("list", "--kind", "correction")["entries"]
    assert [CORRECTION in correction["text"] for correction in corrections] == [True, True]
    assert toldonce.json("measure")["prompts"] == 3  # the later run is a script's
