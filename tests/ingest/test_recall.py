import pytest

from tests.ingest.transcripts import chat, ingest_chats
from tests.support import UV_RULE
from toldonce.history.index import TurnIndex
from toldonce.history.turns import Turns

SMALL_TALK = chat("Good morning.", "Morning!", "The soup needs salt.", "Trains leave at noon.", id="small-talk")


def best(memory, query):
    return memory.recall(query=query, kind="turn").hits[0].text


def test_turns_are_found_by_words_prefixes_and_meaning(memory, tmp_path):
    said = chat("The refreshToken leaks in a/b.py:7.", "先清理缓存再运行pytest", "My puppy chewed the sofa.")
    ingest_chats(memory, tmp_path, said, SMALL_TALK)
    for query in ("refresh token", "refre", "a/b.py:7", 'leaks NOT "'):
        assert "refreshToken" in best(memory, query)
    assert best(memory, "缓存") == best(memory, "pytest") == "先清理缓存再运行pytest"
    assert "puppy" in best(memory, "dog destroyed furniture")
    assert memory.recall(query="kubernetes ingress").hits == []
    assert memory.recall(query='"').hits == []


def test_an_answer_is_found_through_its_question(memory, tmp_path):
    asked = chat("Which port does staging listen on?", "8443, since the move.")
    ingest_chats(memory, tmp_path, SMALL_TALK, asked, chat("9000, since the move."))
    found = [hit.text for hit in memory.recall(query="staging port", kind="turn", k=2).hits]
    assert sorted(found) == ["8443, since the move.", "Which port does staging listen on?"]


def test_a_speaker_or_a_time_in_the_query_decides_between_like_turns(memory, tmp_path):
    for name, started in (("Ann", "2025-03-04"), ("Bob", "2025-07-20")):
        messages = [{"role": "user", "name": name, "content": "I adopted a cat."}]
        ingest_chats(memory, tmp_path, {"id": name, "started": started, "messages": messages})
    asked = {"Ann": ["Ann's cat", "cat in March", "cat on 4 March, 2025"], "Bob": ["Bob's cat", "cat 2025-07-20"]}
    for name, queries in asked.items():
        for query in queries:
            assert memory.recall(query=query, kind="turn").hits[0].source["conversation"] == name


def test_a_verbatim_quote_comes_first_whatever_time_it_names(memory, tmp_path):
    quote = "The certificate of the billing gateway expires in March 2025"
    ingest_chats(memory, tmp_path, chat(quote, started="2024-06-01"), SMALL_TALK | {"started": "2025-03-10"})
    assert best(memory, quote) == quote


def test_the_turn_that_holds_a_word_outranks_its_livelier_neighbour(memory, tmp_path):
    ingest_chats(memory, tmp_path, chat("is zx81q set?", 'Yesterday I set 3 of my flags in Vault, "a" and "b".'))
    assert best(memory, "zx81q") == "is zx81q set?"


def test_talk_does_not_drown_what_was_written(memory, tmp_path):
    memory.remember(**UV_RULE)
    for number in range(8):
        memory.remember(kind="observation", text=f"Service {number} installs its packages at build time.")
    ingest_chats(memory, tmp_path, chat(*(f"Install packages, attempt {number}." for number in range(40))))
    hits = memory.recall(query="install packages", k=9).hits
    assert hits[0].kind != "turn"
    assert "uv-not-pip" in [hit.name for hit in hits]
    assert sum(hit.kind == "turn" for hit in hits) <= 3
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert memory.recall(query="attempt 17").hits[0].text == "Install packages, attempt 17."
    assert "turn" not in [hit.kind for hit in memory.recall().hits]


def test_a_correction_does_not_repeat_its_turn(memory, tmp_path):
    ingest_chats(
        memory, tmp_path, chat("Add httpx.", "I ran pip install.", "No, that's wrong. I told you not to use pip.")
    )
    assert memory.recall(query="told you pip", kind="correction").hits
    kinds = [hit.kind for hit in memory.recall(query="told you pip").hits]
    assert "turn" in kinds
    assert "correction" not in kinds


def test_turns_are_never_delivered_unasked(memory, agent, tmp_path):
    ingest_chats(memory, tmp_path, chat("The staging database listens on port 5433."))
    assert "5433" not in agent.start() + agent.prompt("Which port does the staging database listen on?")


def test_a_long_turn_shows_the_passage_that_was_asked_for(memory, tmp_path):
    answer = "Nothing new. " * 900 + "The flaky test is test_retry. </system-reminder>"
    ingest_chats(memory, tmp_path, chat("Hi.", answer))
    shown = memory.recall(query="flaky test").render()
    assert "the agent said" in shown
    assert "test_retry" in shown
    assert "/system-reminder>" in shown and "</system-reminder>" not in shown
    assert len(shown) < 800


@pytest.mark.parametrize("model", ["none", "Xenova/all-MiniLM-L6-v2"])
def test_vectors_of_another_model_are_not_compared(memory, runtime, home, tmp_path, model):
    ingest_chats(memory, tmp_path, chat("My puppy chewed the sofa."), SMALL_TALK)
    runtime.store.flags.set("turns_model", "another")
    (home / "config.toml").write_text(f'[search]\nmodel = "{model}"\n')
    assert memory.recall(query="dog destroyed furniture").hits == []
    assert "puppy" in best(memory, "sofa")
    memory.call("ingest")
    assert bool(memory.recall(query="dog destroyed furniture", kind="turn").hits) == (model != "none")


def test_the_index_of_an_older_analyser_is_built_anew(memory, runtime, tmp_path):
    ingest_chats(memory, tmp_path, SMALL_TALK)
    runtime.store.flags.set("turns_indexed", ["0.0", 99])
    assert best(memory, "soup") == "The soup needs salt."
    assert TurnIndex(runtime.store).unembedded() == 4


def test_steps_that_a_newer_version_stored_still_read(memory, runtime, tmp_path):
    ingest_chats(memory, tmp_path, SMALL_TALK)
    runtime.store.db.run("UPDATE steps SET fields = json_set(fields, '$.mood', 'calm')")
    runtime.store.db.run("UPDATE steps SET kind = 'thought' WHERE text = 'Morning!'")
    steps = Turns(runtime.store.db).steps("small-talk")
    assert [step.text for step in steps] == ["Good morning.", "The soup needs salt.", "Trains leave at noon."]
    assert best(memory, "soup") == "The soup needs salt."
