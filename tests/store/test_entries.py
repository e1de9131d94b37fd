import pytest

from tests.secrets import ALL_IN_ONE_TEXT, leaked_into
from tests.support import UV_RULE, make_repository
from toldonce import Memory
from toldonce.errors import BadInput, Conflict, NotFound, TooLarge
from toldonce.model import times


def grown(memory, name, *parents, kind="decision"):
    links = [{"type": "grew_from", "to": parent, "weight": 0.8} for parent in parents]
    return memory.remember(kind=kind, name=name, text=f"About {name}.", links=links)


def test_a_person_needs_only_a_kind_and_a_text(memory):
    first = memory.remember(kind="rule", text="Never edit an applied migration.").entry
    second = memory.remember("rule", "Never edit an applied migration!").entry
    assert (first.name, second.name) == ("never-edit-applied-migration", "never-edit-applied-migration-2")


def test_a_taken_name_points_to_revise(memory):
    memory.remember(**UV_RULE)
    with pytest.raises(Conflict, match="revise"):
        memory.remember(**UV_RULE | {"name": "UV not pip", "text": "Other."})
    assert memory.read("uv-not-pip").entry.text == UV_RULE["text"]


def test_a_revision_changes_only_what_it_names_and_the_past_stays_readable(memory):
    before_all = times.now()
    memory.remember(**UV_RULE, tags=["python"])
    then = times.now()
    memory.revise(name="uv-not-pip", text="Use uv add.")

    now, past = memory.read("uv-not-pip"), memory.read("uv-not-pip", at=then)
    assert (now.entry.text, now.entry.version, now.entry.tags) == ("Use uv add.", 2, ["python"])
    assert (past.entry.text, past.entry.version, len(past.history)) == (UV_RULE["text"], 1, 1)
    assert now.history[1].parents == [now.history[0].id]
    with pytest.raises(NotFound, match="did not exist"):
        memory.read("uv-not-pip", at=before_all)
    assert memory.undo("uv-not-pip").entry.text == UV_RULE["text"]


def test_a_bad_link_undoes_the_whole_write(memory):
    with pytest.raises(NotFound, match="missing"):
        grown(memory, "orphan", "missing")
    assert memory.list().entries == []


def test_replacing_puts_every_dependent_conclusion_in_doubt_until_it_is_settled(memory):
    grown(memory, "slow-disk", kind="observation")
    grown(memory, "add-cache", "slow-disk")
    grown(memory, "cache-size", "add-cache")
    grown(memory, "unrelated")
    grown(memory, "fast-disk", "slow-disk", kind="observation")
    memory.link(name="slow-disk", type="grew_from", to="cache-size", weight=0.1)

    replaced = memory.replace(old="slow-disk", new="fast-disk", reason="new hardware")

    assert [entry.name for entry in replaced.dependents] == ["add-cache", "cache-size"]
    assert "NOT current: replaced by [fast-disk]" in memory.read("slow-disk").render()
    assert memory.context().text.count("rested on slow-disk") == 2
    memory.resolve(name="add-cache", outcome="still_true")
    memory.revise(name="cache-size", text="Halve the cache.")
    assert "rested on" not in memory.context().text
    assert "slow-disk" not in [hit.name for hit in memory.recall(query="slow-disk").hits]


def test_a_verdict_settles_the_doubt_about_a_hypothesis(memory):
    grown(memory, "slow", kind="observation")
    grown(memory, "fast", kind="observation")
    grown(memory, "guess", "slow", kind="hypothesis")
    memory.replace(old="slow", new="fast")
    memory.resolve(name="guess", outcome="disproven", note="measured")
    assert "rested on" not in memory.context().text


def test_undoing_a_replacement_restores_the_pin_and_clears_its_doubts(memory):
    memory.remember(kind="rule", name="npm", text="Use npm.", pinned=True)
    grown(memory, "lock-file", "npm")
    memory.remember(kind="rule", name="pnpm", text="Use pnpm.", links=[{"type": "replaces", "to": "npm", "weight": 1}])
    assert "Use pnpm." in memory.context().text
    memory.undo("npm")
    briefing = memory.context().text
    assert "Use npm." in briefing
    assert "pnpm" not in briefing
    assert "rested on" not in briefing


def test_a_chain_reads_as_its_path_and_answers_why(memory):
    memory.remember(kind="observation", name="seen", text="Checkout requests time out under load.")
    memory.remember(kind="hypothesis", name="suspect", text="The lock on the stock table is the cause.")
    memory.remember(kind="decision", name="chosen", text="We put orders in a queue.")
    memory.chain(name="path", summary="From timeouts to the present design.", steps=["seen", "suspect", "chosen"])

    text = memory.read("path").render()
    assert text.index("time out") < text.index("stock table") < text.index("in a queue")
    assert memory.recall(query="why do we put orders in a queue?").hits[0].name == "path"
    fallen = memory.resolve(name="suspect", outcome="disproven", note="no lock waits").dependents
    assert {entry.name for entry in fallen} == {"chosen", "path"}


def test_links_and_recall_cross_projects_only_when_asked(memory, home, tmp_path):
    with Memory(home, make_repository(tmp_path / "billing")) as other:
        other.remember(kind="decision", name="cents", text="Money is stored in integer cents.")
        other.remember(kind="rule", name="british", text="Write British English.", scope="global")
    grown(memory, "prices", "billing/cents")

    assert memory.read("prices").links[0].to == "billing/cents"
    assert memory.read("british").entry.scope == "global"
    assert "cents" not in [hit.name for hit in memory.recall(query="integer cents").hits]
    assert memory.recall(query="integer cents", all_projects=True).hits[0].name == "cents"
    with pytest.raises(NotFound, match="billing/cents"):
        memory.read("cents")


def test_pinning_past_the_cap_asks_which_to_unpin(memory, home):
    home.mkdir()
    (home / "config.toml").write_bytes("\ufeff# mine\r\n\r\nPinned_Cap = 2\r\n".encode())
    for name in ("one", "two"):
        memory.remember(kind="rule", name=name, text=name, pinned=True)
    for scope in ("project", "global"):
        with pytest.raises(Conflict, match=r"unpinned.*one, two"):
            memory.remember(kind="rule", name="three", text="three", pinned=True, scope=scope)
    memory.revise(name="two", text="still pinned")
    memory.revise(name="one", pinned=False)
    assert memory.remember(kind="rule", name="three", text="three", pinned=True).entry.layer == "core"


@pytest.mark.parametrize(
    ("wrong", "error", "cause"),
    [
        ({"kind": "lesson"}, BadInput, "kind"),
        ({"text": "  "}, BadInput, "text is empty"),
        ({"text": "x" * 100_001}, TooLarge, "limit is 100,000"),
        ({"weight": 1.5}, BadInput, "0 to 1"),
        ({"remind_from": "2030-01-01"}, BadInput, "both or neither"),
        ({"happened": "03/04/2026"}, BadInput, "ambiguous"),
        ({"happened": "soon"}, BadInput, "not a date"),
        ({"verdict": "open"}, BadInput, "Only a hypothesis"),
        ({"name": "!!!"}, BadInput, "kebab-case"),
        ({"paths": ["{a,b}" * 20]}, TooLarge, "expands"),
        ({"colour": "red"}, BadInput, "'colour' is no argument"),
        ({"links": [{"type": "grew_from", "to": "x"}]}, BadInput, "weight"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(memory, wrong, error, cause):
    with pytest.raises(error, match=cause):
        memory.remember(**{"kind": "rule", "text": "Fine."} | wrong)
    assert memory.list().entries == []


@pytest.mark.parametrize("spelling", ["2026-03-25", "25 March 2026", "Mar 25, 2026", "2026/03/25", "25.03.2026"])
def test_dates_as_people_type_them(memory, spelling):
    assert memory.remember(kind="task", text="Renew.", due=spelling).entry.due == "2026-03-25"


def test_the_slips_that_models_make_are_mended(memory):
    slips = {"when": '["a", "b"]', "paths": "src/*.{ts,tsx}, docs/", "weight": "0.7", "pinned": "false", "how": None}
    entry = memory.remember(kind="Rule", text="half \ud83d pair", name="../x", **slips).entry
    assert (entry.when, entry.paths, entry.weight) == (["a", "b"], ["src/*.{ts,tsx}", "docs/"], 0.7)
    assert (entry.pinned, entry.name, entry.text) == (False, "x", "half ? pair")


def test_a_document_is_kept_verbatim_and_read_in_pages(memory):
    text = "  indented\r\n" * 3000
    memory.remember(kind="document", name="spec", text=text)
    assert memory.read("spec").entry.text == text
    assert "offset=12000" in memory.read("spec").render()


def test_no_field_carries_a_secret_to_the_disk(memory, home):
    lines = [line for line in ALL_IN_ONE_TEXT.split("\n") if leaked_into(line) and ("_" in line or ":" in line)]
    memory.remember(kind="gotcha", name="a", text=ALL_IN_ONE_TEXT, why=ALL_IN_ONE_TEXT, when=lines, tags=lines)
    memory.remember(kind="gotcha", text=lines[1])
    memory.forget(name="a", reason=ALL_IN_ONE_TEXT)
    assert {path.name: leaked_into(path.read_bytes()) for path in home.rglob("*") if path.is_file()} == {
        path.name: [] for path in home.rglob("*") if path.is_file()
    }


def test_the_home_is_private(memory, home):
    memory.remember(**UV_RULE)
    assert home.stat().st_mode & 0o077 == 0
    assert (home / "memory.db").stat().st_mode & 0o077 == 0
