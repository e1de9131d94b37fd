from toldonce.model import times
from toldonce.store.jobs import MOST_ATTEMPTS


def fail_often(jobs):
    attempts = 0
    for _ in range(MOST_ATTEMPTS + 3):
        jobs.add("ground", {})
        if job := jobs.claim():
            attempts += 1
            jobs.fail(job, "no repository")
    return attempts


def test_a_job_that_is_queued_again_and_again_is_still_parked(runtime):
    assert fail_often(runtime.store.jobs) == MOST_ATTEMPTS
    assert [(job.attempts, job.error) for job in runtime.store.jobs.all()] == [(MOST_ATTEMPTS, "no repository")]


def test_a_parked_job_is_tried_again_when_it_is_queued_a_day_later(runtime, monkeypatch):
    fail_often(runtime.store.jobs)
    now = times.now
    monkeypatch.setattr(times, "now", lambda: times.shifted(now(), days=1.1))
    assert fail_often(runtime.store.jobs) == MOST_ATTEMPTS


def test_a_job_that_is_queued_while_it_runs_runs_again_with_a_clean_record(runtime):
    jobs = runtime.store.jobs
    jobs.add("ground", {})
    for _ in range(MOST_ATTEMPTS + 3):
        running = jobs.claim()
        jobs.add("ground", {})
        jobs.finish(running)
    assert [job.attempts for job in jobs.all()] == [0]


def test_a_job_that_is_queued_during_its_last_attempt_is_kept(runtime):
    jobs = runtime.store.jobs
    for _ in range(MOST_ATTEMPTS - 1):
        jobs.add("ground", {})
        jobs.fail(jobs.claim(), "no repository")
    jobs.add("ground", {})
    last = jobs.claim()
    jobs.add("ground", {})
    jobs.finish(last)
    assert [(job.attempts, job.error) for job in jobs.all()] == [(0, None)]
