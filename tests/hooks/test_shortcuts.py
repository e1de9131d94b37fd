"""What makes a hook quick must not change its answer."""

import threading

import numpy as np

from tests.support import make_repository
from toldonce.search.embedder import Embedder
from toldonce.store.checkout import find_checkout
from toldonce.system.per_call import one_call


def test_a_look_at_the_disk_is_kept_for_its_own_call_alone(tmp_path):
    folder, elsewhere = str(tmp_path / "later"), []
    with one_call():
        assert find_checkout(folder) is None
        make_repository(tmp_path / "later")
        assert find_checkout(folder) is None
        thread = threading.Thread(target=lambda: elsewhere.append(find_checkout(folder)))
        thread.start()
        thread.join()
    with one_call():
        assert elsewhere[0] and find_checkout(folder) == elsewhere[0]


def test_a_command_meets_its_own_among_many_forbids_of_its_program(memory, agent):
    for target in ("deploy", "release", "wipe"):
        memory.remember("rule", f"Leave the {target} to CI.", name=f"no-{target}", forbids=[f"make {target}"])
    assert not agent.is_held("make lint TARGET=wipe-all")
    assert agent.is_held("cd api && step=release; sudo make -j4 lint $step")


def test_a_query_waits_for_its_prepared_vector_and_not_for_others():
    begun, may_end, embedded = threading.Event(), threading.Event(), []

    class Slow(Embedder):
        _encode = None

        def _encode_query(self, text, tokens):
            embedded.append(text)
            if text == "first":
                begun.set()
                may_end.wait()
            return np.ones((1, 4), np.float32)

    embedder = Slow("slow")
    embedder.prepare("first", "second")
    begun.wait()
    embedder.query("second")
    may_end.set()
    embedder.query("first")
    assert embedded == ["first", "second"]


def test_the_rules_without_cues_are_the_latest_and_of_those_with_one_time_the_first(memory, runtime):
    for name in ("oldest", "tied-a", "tied-b", "tied-c", "newest"):
        memory.remember("rule", f"Mind the {name} part.", name=name)
    store = runtime.store
    store.db.run("UPDATE entries SET updated = iif(name = 'oldest', '2020', iif(name = 'newest', '2022', '2021'))")
    projects = [project.id for project in store.projects.all()]
    assert [rule.name for rule in store.entries.rules_without_action_cues(projects, 3)] == [
        "newest",
        "tied-a",
        "tied-b",
    ]
    assert len(store.entries.rules_without_action_cues(projects, 9)) == 5
