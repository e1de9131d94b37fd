import pytest

from tests.search.helpers import configure, crates, found, note, write_many
from tests.support import UV_RULE, make_repository
from toldonce import Memory
from toldonce.model.entry import FIELDS

NOTES = {
    "leak": "Нашли утечку памяти в воркере.",
    "leak-again": "Причина в утечке соединений.",
    "chinese": "先清理缓存再运行pytest",
    "deadlock": "这里曾经出现死锁",
    "japanese": "デプロイの前にキャッシュを消すこと",
    "camel": "Every request carries a userId header.",
    "flags": "We don't build the C++ parts with --no-cache, see a/b.py:7",
    "postgres": "Orders are kept in PostgreSQL.",
}


def test_words_are_found_in_any_form_and_alphabet(either_way, memory):
    note(memory, **NOTES)
    assert set(found(memory, "утечк")) == set(found(memory, "утечка")) == {"leak", "leak-again"}
    wanted = {
        "缓存": "chinese", "pytest": "chinese", "锁": "deadlock", "キャッシュ": "japanese", "user_id": "camel",
        "USERID": "camel", "postg": "postgres", "don't": "flags", "--no-cache": "flags", "C++": "flags",
        "a/b.py:7": "flags",
    }  # fmt: skip
    assert {query: found(memory, query)[:1] for query in wanted} == {query: [name] for query, name in wanted.items()}


def test_punctuation_and_nonsense_find_nothing(either_way, memory):
    note(memory, **NOTES)
    for query in ['"', "NOT", "*", "(^", "\0", "\ud800", "xqzzy blorfen", "завтра обещают снег", "今天天气很好"]:
        assert found(memory, query) == [], query


def test_meaning_finds_what_shares_no_word(memory):
    note(memory, outage="The site went offline when the certificate expired.", **NOTES)
    assert found(memory, "TLS downtime")[0] == "outage"


def test_cues_and_reasons_are_searched(either_way, memory):
    note(memory, **NOTES)
    memory.remember(**UV_RULE, tags=["tooling"])
    assert [found(memory, query)[0] for query in ("add a dependency", "lock file", "tooling")] == ["uv-not-pip"] * 3


@pytest.mark.parametrize("field", FIELDS)
def test_every_note_cue_and_tag_in_the_table_of_fields_is_searched(memory, runtime, project, home, field):
    configure(home, model="none")
    spec = FIELDS[field]
    value = "walrus" if spec.role == "note" else ["walrus"]
    write_many(runtime, project, [{"kind": spec.kind or "rule", "name": "it", "text": "Take care.", field: value}])
    assert found(memory, "walrus") == ["it"]


def test_a_year_old_exact_match_beats_5000_fresh_near_misses(memory, runtime, project, home):
    configure(home, model="none")
    exact = {"kind": "decision", "name": "old", "text": "The payment retry limit is five."}
    write_many(runtime, project, [exact], created="2020-01-01T00:00:00.000000Z")
    near = ["The payment retry took five minutes, run {}.", "The limit of a retry is five payments, case {}."]
    write_many(runtime, project, [{"kind": "decision", "text": near[n % 2].format(n)} for n in range(5000)])
    assert found(memory, "payment retry limit is five")[0] == "old"


def test_filters_apply_before_the_cut(either_way, memory, runtime, project, home, tmp_path):
    task = {"kind": "task", "text": "Some day, think about what to do with the pears and much else besides."}
    write_many(runtime, project, [task | {"name": "open", "progress": "open"}, task | {"progress": "done"}])
    write_many(runtime, project, crates(90))
    assert found(memory, "seasonal pears", kind="task", progress="open", k=1) == ["open"]
    with Memory(home, make_repository(tmp_path / "other")) as other:
        note(other, theirs="Pears, among other things, are delivered on Mondays.")
        assert found(other, "seasonal pears", k=1) == ["theirs"]
        assert len(found(other, "seasonal pears", k=50, all_projects=True)) == 50


@pytest.mark.parametrize("query", ["zeppelin", "airship hangar"])
def test_a_long_document_is_found_by_any_part(memory, query):
    filler = "\n\n".join(f"Clause {n} sets out how invoices are numbered. " * 5 for n in range(30))
    ending = "\n\nThe zeppelin is moored overnight in the big shed at the airfield, away from the wind."
    memory.remember(kind="document", name="contract", text=filler + ending)
    note(memory, **NOTES)
    assert found(memory, query)[0] == "contract"


def test_similar_entries_are_those_on_the_same_matter(either_way, memory):
    note(memory, **NOTES)
    assert memory.remember(**UV_RULE).similar == []
    again = memory.remember(kind="decision", text="We now install packages with poetry, not uv or pip.")
    assert [entry.name for entry in again.similar] == ["uv-not-pip"]
    assert memory.remember(kind="rule", text="Пишем сообщения коммитов по-английски.").similar == []


def test_near_pairs_are_found_with_their_cosine(memory, runtime):
    note(memory, a="Deploys run on Friday.", b="The deploy runs on Fridays.", c="Orders are kept in PostgreSQL.")
    a, b, c = (memory.read(name).entry.id for name in "abc")
    ((one, other, cosine),) = runtime.index.near_pairs(None)
    first, second = runtime.index.embedder.embed(["Deploys run on Friday.", "The deploy runs on Fridays."])
    assert {one, other} == {a, b}
    assert cosine == pytest.approx(first @ second, abs=0.01)
    assert len(runtime.index.near_pairs(None, among=[b])) == 1
    assert runtime.index.near_pairs(None, among=[c]) == []
