import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from toldonce import limits
from toldonce.checks.code import CodeSearch, Match, NotChecked

FOUND = [[Match("f(1)", 1, 1)]]
SLOW = {"kind": "class_declaration"}
for _ in range(5):
    SLOW = {"kind": "expression_statement", "follows": {**SLOW, "stopBy": "end"}}
LONG = "f(1)\n" + "g();\n" * 400


@pytest.fixture
def search():
    search = CodeSearch(seconds=2)
    yield search
    search.close()


def worker_of(search):
    return search._worker and psutil.Process(search._worker.pid)


def has_ended(process):
    for _ in range(600):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_no_worker_starts_where_nothing_can_match(search):
    for path in ("a.sql", "Makefile", "ts", "a.ts.bak", ""):
        assert search.find(["f($A)"], path, "f(1)") == [[]]
    assert search.find(["$X as any", {"kind": "call", "inside": {"pattern": "g($A)"}}], "a.ts", "f(1)") == [[], []]
    assert worker_of(search) is None


def test_one_worker_serves_all_threads(search):
    assert search.find(["f($A)"], "a.ts", "f(1)") == FOUND
    worker = worker_of(search)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: search.find(["f($A)"], "a.ts", f"f({n})")[0][0].text, range(40)))
    assert found == [f"f({n})" for n in range(40)]
    assert worker_of(search) == worker
    search.close()
    assert not worker.is_running()


def test_a_slow_rule_is_cut_short_once_and_then_left_out_of_such_files(search):
    search.find(["f($A)"], "a.ts", "f(1)")
    with pytest.raises(NotChecked, match="too long"):
        search.find(["f($A)", SLOW], "a.ts", LONG)
    assert search.find(["f($A)", SLOW], "b.ts", LONG + "h()") == [*FOUND, []]
    assert search.find([SLOW], "a.ts", "class A {}\n" + "g();\n" * 5) == [[Match("g();", 6, 6)]]


def test_no_pattern_is_blamed_when_the_worker_gets_no_time(search):
    search.find(["f($A)"], "a.ts", "f(1)")
    worker_of(search).suspend()
    with pytest.raises(NotChecked, match="too long"):
        search.find(["f($A)"], "a.ts", "f(1)" + " " * 200_000)  # more than a pipe holds
    assert search.find(["f($A)"], "a.ts", "f(1)" + " " * 200_000) == FOUND


def test_deep_brackets_harm_neither_us_nor_the_next_search(search, capfd):
    deep = "[" * 20_000 + "]" * 20_000
    for pattern, text in ((deep, deep), ({"kind": "array", "has": {"kind": "number", "stopBy": "end"}}, deep)):
        with suppress(NotChecked):
            search.find([pattern], "deep.ts", text)
        assert search.find(["f($A)"], "a.ts", "f(1)") == FOUND
    assert capfd.readouterr().err == ""


def test_matches_that_hold_each_other_cannot_fill_the_memory(search):
    with pytest.raises(NotChecked, match="too much"):
        search.find([{"kind": "array"}], "a.ts", "[" * 2000 + f"'{'a' * 100_000}'" + "]" * 2000)


def test_a_worker_that_was_killed_while_idle_is_replaced_unseen(search):
    search.find(["f($A)"], "a.ts", "f(1)")
    worker_of(search).kill()
    assert search.find(["f($A)"], "a.ts", "f(1)") == FOUND


def test_a_worker_that_is_killed_at_work_is_reported_and_replaced():
    search = CodeSearch(seconds=60)
    search.find(["f($A)"], "a.ts", "f(1)")
    worker = worker_of(search)
    idle = worker.cpu_times().user
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(search.find, [SLOW], "a.ts", LONG)
        while worker.cpu_times().user < idle + 0.1:
            time.sleep(0.01)
        worker.kill()
        with pytest.raises(NotChecked, match="crashed"):
            answer.result()
    assert search.find(["f($A)"], "a.ts", "f(1)") == FOUND
    search.close()


@pytest.mark.parametrize("is_busy", [False, True])
def test_the_worker_ends_when_its_owner_is_killed(is_busy):
    script = (
        "import os, threading; from toldonce.checks.code import CodeSearch; s = CodeSearch(2);"
        "s.find(['f($A)'], 'a.ts', 'f(1)'); print(s._worker.pid, flush=True); input();"
        f"threading.Timer(0.3, os._exit, [0]).start(); {is_busy} and s.find([{SLOW}], 'a.ts', {LONG!r}); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        worker = psutil.Process(int(owner.stdout.readline()))
        owner.stdin.write(b"\n")
        owner.stdin.flush()
        owner.wait()
    assert has_ended(worker)


def test_a_file_past_the_limit_is_not_checked(search):
    with pytest.raises(NotChecked, match="too large"):
        search.find(["f($A)"], "a.ts", "f(1)" + " " * limits.CODE_CHARACTERS)


def test_without_the_library_nothing_is_checked(search, monkeypatch):
    monkeypatch.setitem(sys.modules, "ast_grep_py", None)
    with pytest.raises(NotChecked, match="not installed"):
        search.find(["f($A)"], "a.ts", "f(1)")
