"""What the next session is told of the work before it."""

import os
import time

import pytest

from tests.ingest.transcripts import Claude
from tests.support import BALLAST, Agent, git, names_in
from toldonce.daemon.jobs import run_due_jobs
from toldonce.delivery import activity, episodes
from toldonce.errors import BadInput
from toldonce.model import events, times
from toldonce.text import closing

SYMPTOM = "The nightly export hangs on page 2 since Monday. Find out why."
CLOSING = """I haven't found the cause yet.

## Ruled out
- The proxy: it hangs without it too.
- DNS: it hangs with a fixed address.

My best guess is that `paginate()` reuses a closed cursor.

Next: log the cursor's id in `paginate()`."""


@pytest.fixture
def session(runtime, project):
    def play(prompt, reply, *, writes=(), then=None):
        agent = Agent(runtime, project)
        agent.start()
        agent.prompt(prompt)
        for number in range(3):
            agent.ran(f"rg export{number}")
        for path in writes:
            (project / path).write_text(agent.key)
            agent.edit(path)
        if then:
            then()
        agent.stop(reply)
        agent.end()
        return agent

    return play


@pytest.fixture
def briefing(runtime, project):
    return lambda: Agent(runtime, project).start()


def commit(project):
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Save")


def save_a_hunt(agent):
    agent.tool("remember", kind="goal", name="older", text="Move the invoices to Postgres.")
    agent.tool("remember", kind="goal", name="goal", text="Find why the nightly export hangs.")
    agent.tool("remember", kind="observation", name="symptom", text="The nightly export hangs on page 2 since Monday.")
    for name in ("proxy", "dns", "cursor", "lock"):
        agent.tool("remember", kind="hypothesis", name=name, text=f"The {name} stalls the export.", verdict="open")
    agent.tool("resolve", name="proxy", outcome="disproven", note="It hangs without the proxy too.")
    link = {"type": "disproves", "to": "dns", "weight": 1}
    agent.tool("remember", kind="observation", name="fixed", text="It hangs with a fixed address.", links=[link])
    agent.tool("remember", kind="question", name="staging", text="Does staging hang too?")


def test_a_saved_investigation_comes_back_at_a_start_after_a_compaction_and_on_request(memory, agent, briefing):
    memory.remember(**BALLAST)
    agent.prompt(SYMPTOM)
    save_a_hunt(agent)
    agent.stop(CLOSING)
    for told in (agent.start("compact"), agent.tool("context").text, briefing()):
        assert set(names_in(told)) == {"older", "goal", "symptom", "proxy", "dns", "cursor", "lock", "staging"}
        leads, dead_ends = told.split("Ruled out:\n")
        assert "[cursor]" in leads
        assert "[proxy]" in dead_ends
        assert told.count("without") == told.count("fixed address") == told.count("since Monday") == 1
        assert "Next: log the cursor's id" in told
        assert len(told) < 1200


def test_a_reply_that_rules_out_a_saved_lead_is_not_taken_for_a_repeat(memory, session, briefing):
    memory.remember(kind="hypothesis", name="cursor", text="A closed cursor is the cause of the hang.")
    session(SYMPTOM, "The closed cursor is not the cause of the hang. Tomorrow I would trace the lock.")
    assert "cursor is not the cause" in briefing()
    assert "trace the lock" in briefing()


def test_a_finished_investigation_is_not_handed_on(memory, agent, session, project, briefing):
    memory.remember(**BALLAST)
    save_a_hunt(agent)
    agent.tool("resolve", name="cursor", outcome="confirmed", note="Its id repeats.")
    assert "Found:" in briefing()
    agent.tool("resolve", name="goal", outcome="done")
    assert names_in(briefing()) == ["older"]


@pytest.mark.reads_out
def test_a_small_memory_does_not_read_out_an_investigation_that_is_over(memory, agent, briefing):
    save_a_hunt(agent)
    memory.remember(kind="observation", name="cents", text="Totals are in cents.")
    assert briefing().count("fixed address") == 1
    agent.tool("resolve", name="goal", outcome="done")
    assert set(names_in(briefing())) == {"cents", "older"}


def test_a_cause_that_was_fixed_ends_its_investigation(memory, session, project, briefing):
    memory.remember(**BALLAST)
    memory.remember(kind="hypothesis", name="lock", text="A lock stalls the export.")
    memory.remember(kind="hypothesis", name="cursor", text="The cursor is closed.", verdict="confirmed")
    assert set(names_in(briefing())) == {"lock", "cursor"}
    session("fix the export", "Fixed. All tests pass.", writes=["export.py"], then=lambda: commit(project))
    assert briefing() == ""


def test_with_nothing_saved_the_closing_message_is_handed_on_until_the_work_is_done(session, project, briefing):
    session(SYMPTOM, CLOSING)
    for fact in ("hangs on page 2", "Ruled out: The proxy: it hangs without it too.", "closed cursor", "Next: log"):
        assert fact in briefing()
    session("fix the typo in the README", "Done.", writes=["README.md"], then=lambda: commit(project))
    assert "Next: log" in briefing()
    assert "README" not in briefing()

    session("continue where we left off", "The cursor is not the cause: its id is new. Next step: trace the lock.")
    told = briefing()
    assert all(fact in told for fact in ("hangs on page 2", "The proxy", "cursor is not the cause", "trace the lock"))
    assert not any(stale in told for stale in ("best guess", "Next: log", "left off"))

    session("go on", "Fixed: the lock is now released.", writes=["lock.py"], then=lambda: commit(project))
    assert briefing() == ""


def test_an_analysis_in_another_language_is_handed_on_whole(session, briefing):
    reply = "Eksport zawiesza się też bez proxy, więc to nie ono. Chyba kursor jest zamknięty.\n\nJutro sprawdzę jego identyfikator w paginate()."  # noqa: E501
    session("Dlaczego eksport się zawiesza?", reply)
    assert " ".join(reply.split()) in briefing()


def test_thanks_and_complaints_do_not_replace_the_work(agent, briefing):
    agent.prompt(SYMPTOM)
    agent.stop(CLOSING)
    for prompt in ("thanks", "that rule about exports is irrelevant here"):
        agent.prompt(prompt)
        agent.stop("Understood.")
    assert "Next: log" in briefing()
    assert "irrelevant" not in briefing()


def test_a_complaint_in_any_words_is_not_quoted_once_the_agent_has_acted_on_it(memory, agent, briefing):
    memory.remember(kind="rule", name="tabs", text="Indent with tabs.", pinned=True)
    assert "[tabs]" in agent.start()
    agent.prompt(SYMPTOM)
    agent.stop(CLOSING)
    agent.prompt("warum kommst du mir jetzt mit Einrückung")
    agent.tool("resolve", name="tabs", outcome="not_here")
    agent.stop("Verstanden.")
    assert "Next: log" in briefing()
    assert "Einrückung" not in briefing()


@pytest.mark.parametrize(
    "prompt",
    [
        "continue where we left off",
        "Where were we?",
        "go on",
        "remind me what we worked on yesterday",
        "let's pick this back up",
        "Mach da weiter, wo wir aufgehört haben",
        "продолжим",
        "继续",
    ],
)
def test_asking_to_go_on_points_to_the_briefing_and_repeats_none_of_it(session, runtime, project, prompt):
    session(SYMPTOM, CLOSING)
    agent = Agent(runtime, project)
    assert "Next: log" in agent.start()
    assert agent.prompt(prompt) == "[toldonce] The briefing says where the work stopped."


def test_finished_work_is_told_only_on_request(session, runtime, project):
    session("add discounts to the cart", "Done. Coupons stack.", writes=["cart.py"], then=lambda: commit(project))
    for prompt in ("the continue button is broken", "add a resume upload", "what does the cart do?", "where were we?"):
        agent = Agent(runtime, project)
        assert agent.start() == ""
        assert ("Coupons stack" in agent.prompt(prompt)) == (prompt == "where were we?")


@pytest.mark.parametrize("ends", [True, False])
def test_an_edit_that_was_taken_back_is_no_change(memory, agent, project, briefing, ends):
    for name in ("back.py", "later.py", "kept.py", "saved.py"):
        (project / name).write_text("old")
    commit(project)
    agent.prompt("try a longer timeout")
    for name in ("back.py", "later.py", "kept.py", "saved.py", "scratch.py"):
        (project / name).write_text("new")
        agent.edit(name)
    git(project, "checkout", "back.py")
    git(project, "commit", "-qm", "Save one", "saved.py")
    (project / "scratch.py").unlink()
    agent.stop("Done.")
    if ends:
        agent.end()
    assert briefing().endswith("Uncommitted: later.py, kept.py.")
    assert memory.journal().sessions[0].files == ["later.py", "kept.py", "saved.py"]
    git(project, "checkout", "later.py")
    assert briefing().endswith("Uncommitted: kept.py.")
    commit(project)
    assert briefing() == ""


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("I suspected the cache. But it hangs without one.", "I suspected the cache. But it hangs without one."),
        ("**Ruled out:**\n\n- the cache\n- DNS", "Ruled out: the cache; DNS"),
        ("Next: deploy. Unless the backup fails.", "Next: deploy. Unless the backup fails."),
    ],
)
def test_a_quotation_keeps_what_gives_it_its_sense(message, kept):
    filler = "The exporter reads each page of the report and writes one row for every order that it finds.\n\n" * 9
    assert kept in closing.joined(closing.within(closing.parts_of(filler + message), 70))
    assert closing.opening(f"Please drop the old tables today. But only on staging. {filler}", 45).count("staging")


@pytest.mark.parametrize("goodbye", ["I have to go, stop here for today.", "Gotta run, more tomorrow", "Bis morgen!"])
def test_each_quotation_stands_under_its_own_session_and_a_goodbye_is_none(agent, session, briefing, goodbye):
    agent.prompt(SYMPTOM)
    agent.stop(CLOSING)
    agent.prompt(goodbye)
    agent.stop("See you.")
    agent.end()
    session("continue where we left off", "The cursor is not the cause: its id is new. Next step: trace the lock.")
    first, second = briefing().split("\n- today, in a later session: ")
    assert SYMPTOM in first
    assert "The proxy" in first
    assert goodbye not in first
    assert second.startswith('The agent ended with "The cursor')


def test_an_errand_between_two_days_of_a_hunt_neither_ends_nor_joins_it(memory, session, project, briefing):
    memory.remember(kind="hypothesis", name="lock", text="A lock stalls the export.", verdict="disproven")
    memory.remember(kind="hypothesis", name="cursor", text="The cursor is closed.", verdict="confirmed")
    session(SYMPTOM, "It only hangs with a closed cursor. Next is who closes it.")
    session("fix the typo in the README", "Done.", writes=["README.md"], then=lambda: commit(project))
    assert set(names_in(briefing())) == {"lock", "cursor"}
    session("continue where we left off", "Fixed. The pool closed it.", writes=["pool.py"])
    assert "typo" not in briefing()
    assert SYMPTOM in briefing()


def test_a_fix_reads_as_finished_with_its_caveat_and_what_a_script_wrote(session, project, briefing):
    cause = "Fixed. The cause: " + "the pool closed the cursor while the next page was read, " * 4 + "so it hung."
    for name in ("mine.txt", "snapshot.txt"):
        (project / name).write_text("old")
    commit(project)
    (project / "mine.txt").write_text("from before")
    os.utime(project / "mine.txt", (0, 0))

    def script():
        time.sleep(0.02)  # a file's time comes from a coarse clock
        (project / "snapshot.txt").write_text("new")

    session(SYMPTOM, f"{cause}\n\nI added a test. I haven't run the whole suite.", writes=["pool.py"], then=script)
    assert 'ended with "Fixed. The cause' in briefing()
    assert briefing().endswith('whole suite."\n  Uncommitted: pool.py, snapshot.txt.')
    commit(project)
    assert briefing().endswith('whole suite."')
    assert closing.joined(closing.parts_of("Fixed.\n\nNext: ship.")[1:]) == "… Next: ship."


def test_white_space_in_quotations_and_code_survives_with_no_escapes(memory, session, briefing):
    memory.remember(kind="hypothesis", name="pad", text="Padding   makes 'b  b'", evidence="It's  so, isn't it")
    session('The grid   prints "aaa  aaa aaa". Why?', "I suspect `x  =\t1`. Next: check   it.")
    for said in (
        '«The grid prints "aaa  aaa aaa". Why?»',
        "`x  =\t1`. Next: check it.",
        "makes 'b  b' — Evidence: It's so",
    ):
        assert said in briefing()


def test_a_lead_outlives_a_last_word_that_has_no_news(agent, briefing):
    agent.prompt(SYMPTOM)
    agent.stop(CLOSING)
    agent.prompt("Whatever you do, keep the page size.")
    agent.stop("Understood. Next I will log the id.")
    assert "closed cursor" in briefing()
    assert "Next: log the cursor" not in briefing()


def test_after_a_compaction_in_a_turn_the_step_that_was_begun_is_not_handed_on(session, runtime, project):
    session(SYMPTOM, CLOSING)
    agent = Agent(runtime, project)
    agent.start()
    agent.prompt("continue where we left off")
    agent.edit("export.py")
    assert "Saved in" not in agent.send("PreCompact", trigger="auto")
    told = agent.start("compact")
    assert all(said in told for said in ("project.\nYour summary is newer", "The proxy", "Save now"))
    assert "Next: log" not in told
    assert "Save now" not in agent.start("compact")


def test_work_that_a_compaction_split_stays_with_the_hunt_that_it_took_up(memory, session, runtime, project, briefing):
    session(SYMPTOM, CLOSING)
    agent = Agent(runtime, project)
    agent.prompt("continue where we left off")
    agent.send("PostCompact", trigger="auto", compact_summary="So far.")
    run_due_jobs(runtime)
    agent.stop("Got it.")
    agent.prompt("Then change the pool, please.")
    agent.edit("CHANGES.rst", new="type conversion is mended")
    agent.stop("Fixed. The pool closed it.")
    agent.end()
    assert "Next: log" not in briefing()
    texts = [episode.text for episode in memory.list(kind="episode").entries]
    assert any(text.startswith("Went on with the earlier work") for text in texts)
    assert "Symbols" not in "".join(texts)


def test_an_edit_names_the_function_that_it_lies_in():
    before = (
        "def first():\n    pass\nclass Pool:\n    def close(\n        self,\n    ):\n        if a:\n            b()\n"
    )
    edit = events.FileTouched(
        "pool.py", True, "c()  # type conversion", before=before, after=before.replace("b()", "c()")
    )
    assert activity._symbols(edit) == ["close"]


@pytest.mark.reads_out
def test_a_stopgap_is_not_read_out_once_its_goal_is_reached(memory, briefing):
    memory.remember(kind="goal", name="goal", text="Find why the nightly export hangs.")
    memory.remember(kind="decision", name="by-hand", text="Run the export by hand for now.", why="It hangs.")
    memory.remember(kind="decision", name="csv", text="The export is CSV.", why="Finance reads it.")
    assert "by-hand" in names_in(briefing())
    memory.resolve("goal", "done")
    assert names_in(briefing()) == ["csv"]


def test_an_unsaved_hunt_answers_its_suspect_and_its_symptom_once(session, runtime, project):
    session(SYMPTOM, "The page_cache is innocent: it hangs with max_rows unset too. Next: trace the pool.")
    session("go on", "Fixed. The pool closed the cursor.", writes=["pool.py"], then=lambda: commit(project))
    run_due_jobs(runtime)
    agent = Agent(runtime, project)
    assert agent.start() == ""
    assert "earlier session" not in agent.prompt("Raise max_rows in the export.")
    assert "page_cache is innocent" in agent.prompt("Could the page_cache be stale?")
    assert "innocent" not in agent.prompt("Look at the page_cache anyway.")
    assert "The pool closed the cursor" in agent.prompt("The nightly export hangs on page 3 now")


def test_nothing_left_to_do_is_not_a_next_step(session, project, briefing):
    session("add discounts", "Done. There is nothing left to do.", writes=["cart.py"], then=lambda: commit(project))
    assert briefing() == ""


def test_a_plan_reads_in_its_order_and_says_what_is_blocked_and_left_out(memory, agent):
    for step in (10, 9, 8, 7, 6, 5, 4, 3, 2, 1):
        links = [{"type": "blocks", "to": f"step-{step + 1}", "weight": 1}] if step < 10 else []
        memory.remember(kind="task", name=f"step-{step}", text="Do it.", links=links)
    in_order = [f"step-{step}" for step in range(1, 11)]
    told = agent.start()
    assert names_in(told) == in_order[:8]
    assert told.endswith("(2 more open tasks left out for room.)")
    for text in (told, memory.list().render(), memory.board().render()):
        assert names_in(text)[:8] == in_order[:8]
        lines = [line for line in text.splitlines() if "[step-" in line]
        assert "Blocked" not in lines[0]
        assert lines[1].endswith("Blocked by step-1.")
    assert "Blocked by step-9" in agent.tool("resolve", name="step-10", outcome="doing").render()
    assert "Blocked by step-8" in agent.tool("revise", name="step-9", progress="doing").render()
    memory.resolve("step-1", "done")
    assert names_in(memory.context().text)[0] == "step-2"
    assert "Blocked" not in agent.tool("resolve", name="step-2", outcome="doing").render()


def test_tasks_that_block_each_other_are_all_listed(memory, runtime):
    memory.remember(kind="task", name="hen", text="Hen.")
    memory.remember(kind="task", name="egg", text="Egg.", links=[{"type": "blocks", "to": "hen", "weight": 1}])
    hen, egg = (memory.read(name).entry.id for name in ("hen", "egg"))
    runtime.store.links.add(hen, "blocks", egg, 1, author="agent")  # as a merge of two machines' links may
    memory.remember(kind="task", name="feed", text="Feed.")
    assert [task.name for task in memory.board().open] == ["feed", "hen", "egg"]


def test_the_journal_tells_each_day_what_was_asked_and_what_came_of_it(memory, session, project, monkeypatch):
    with monkeypatch.context() as patched:
        then, ticks = times.shifted(times.now(), days=-3), iter(range(10_000))
        patched.setattr(times, "now", lambda: times.shifted(then, milliseconds=next(ticks)))
        session(SYMPTOM, CLOSING)
    session("add discounts to the cart", "Done. Coupons stack.", writes=["cart.py"])
    first, second = memory.journal().sessions
    assert (first.day, first.asked) == (times.local_day(then), [SYMPTOM])
    assert "Next: log" in first.outcome
    assert (second.outcome, second.files) == ("Done. Coupons stack.", ["cart.py"])
    assert memory.journal().render().count("day 20") == 2
    for since in ("yesterday", "2d", "2 days ago", times.today()):
        assert memory.journal(since=since).sessions == [second]
    assert len(memory.journal(since="last month").sessions) == 2
    with pytest.raises(BadInput, match=r"not a date.*2 weeks"):
        memory.journal(since="whenever")


def test_the_journal_also_reads_transcripts(memory, project, user_home):
    Claude(project).user("why is the cart slow?").agent("It sums twice.").save(user_home)
    memory.call("ingest")
    (day,) = memory.journal(since="2000-01-01").sessions
    assert (day.asked, day.outcome) == (["why is the cart slow?"], "It sums twice.")


def test_the_journal_leaves_out_nothing_in_silence_and_no_edit_that_was_taken_back(memory, session, runtime, project):
    (project / "export.py").write_text("clean")
    commit(project)
    time.sleep(1)  # git dates a commit to the second, and this one is not the session's
    memory.remember("hypothesis", "A closed cursor.", name="cursor", verdict="open")
    session(SYMPTOM, CLOSING)
    agent = Agent(runtime, project)
    agent.start()
    agent.prompt("continue where we left off")
    for text in ("debug", "clean"):
        (project / "export.py").write_text(text)
        agent.edit("export.py")
        episodes.close_session(runtime, runtime.store.sessions.find(agent.key))  # as at a compaction
        for table in ("orders", "users"):
            agent.prompt(f"look at the {text} export of {table}")
            agent.ran(f"rg {table}")
        agent.tool("resolve", name="cursor", outcome="confirmed", note="Its id repeats.")
        agent.stop("It is the cursor.")
    (project / "export.py").write_text("the fix, by someone else")
    os.utime(project / "export.py", (time.time() + 60,) * 2)
    day = memory.journal().sessions[-1]
    assert (day.files, day.went_on_with, day.other_requests) == ([], SYMPTOM, 2)
    assert day.updated == ["cursor (confirmed)"]


def test_a_request_that_became_a_goal_is_not_in_flight(memory, session, briefing):
    def save():
        memory.remember("goal", "Find why the export hangs.", name="goal")
        memory.remember("observation", "The export hangs at page 2.", name="symptom")

    report = "The finance export hangs, retrying is useless, renaming helps, mostly large CSV accounts."
    session(report, CLOSING, writes=["export.py"], then=save)
    assert "finance" not in briefing()
    memory.resolve("goal", "done")
    told = briefing()
    assert "finance" not in told
    assert "Uncommitted: export.py" in told


def test_a_taken_task_names_the_client_and_no_session_id(memory, agent):
    memory.remember("task", "Ship.", name="ship")
    said = agent.tool("resolve", name="ship", outcome="doing").render()
    assert f"taken by a session of {agent.key.partition(':')[0]}," in said


@pytest.mark.parametrize(
    ("command", "then", "reply", "is_told"),
    [
        ("uv run pytest -q", "git status", CLOSING, True),
        ("uv run pytest -q", "cd . && pytest", CLOSING, False),
        ("uv run pytest -q", "git status", "Done. The export works.", False),
        ("grep -r cursor . | head", "ls", CLOSING, False),
        ("git grep cursor", "ls", CLOSING, False),
    ],
)
def test_only_a_command_that_still_fails_in_unfinished_work_is_told(
    agent, project, briefing, command, then, reply, is_told
):
    agent.prompt(SYMPTOM)
    (project / "export.py").write_text("changed")
    agent.edit("export.py")
    agent.ran(command, error="collected 3 items\nTimeoutError: page 2 never came")
    agent.ran(then)
    agent.stop(reply)
    agent.end()
    told = briefing()
    assert "export.py" in told
    assert ("Still failing" in told) == (f"{command} → TimeoutError: page 2 never came" in told) == is_told
