import pytest

from tests.clients.machine import fake_program, install_clients, put
from tests.ingest.transcripts import Claude, codex_event, codex_meta, turns_of, write_lines
from tests.lessons.history import CORRECTION, teach
from tests.support import Agent, files_holding, make_repository
from toldonce.clients.wired_places import wired_places
from toldonce.home import Home


def test_one_repository_is_wired_and_nothing_else(memory, home, project, tmp_path):
    install_clients(".claude", ".codex")
    memory.call("setup", project=True, client=["claude-code"])
    places = wired_places(Home(home))
    assert not places.user_wide
    assert places.covers("claude-code", project / "src/deep")
    others = [make_repository(tmp_path / "shop2"), make_repository(project / "nested"), tmp_path, None]
    assert not any(places.covers("claude-code", folder) for folder in others)
    assert not places.covers("codex", project)
    memory.call("uninstall", project=True)
    assert not wired_places(Home(home)).covers("claude-code", project)


def test_user_wide_wiring_is_known_without_its_record_and_only_to_its_home(memory, home, tmp_path):
    install_clients(".claude", ".codex")
    memory.call("setup", schedule=False, client=["claude-code"])
    (home / "setup.json").unlink()
    assert wired_places(Home(home)).user_wide == {"claude-code"}
    assert wired_places(Home(home)).covers("claude-code", tmp_path)
    assert not wired_places(Home(tmp_path / "another")).user_wide


def test_wiring_that_was_removed_by_hand_does_not_count(memory, home):
    install_clients(".claude")
    memory.call("setup", schedule=False)
    for name in (".claude/settings.json", ".claude.json"):
        put(name, "{}")
    assert not wired_places(Home(home)).user_wide


def test_setup_records_a_repository_that_was_wired_already(memory, home, project):
    install_clients(".claude")
    memory.call("setup", project=True)
    (home / "setup.json").unlink()
    memory.call("setup", project=True)
    assert wired_places(Home(home)).covers("claude-code", project)


def test_the_nightly_sleep_finds_each_wired_folder_without_the_shells_variables(
    memory, runtime, user_home, project, monkeypatch
):
    def said_in(folder):
        write_lines(user_home / folder / "projects/shop/s.jsonl", Claude(project, folder).user(f"In {folder}.").records)

    install_clients(".claude", "codex")
    said_in(".claude")
    write_lines(user_home / "codex/sessions/a.jsonl", [codex_meta(project), codex_event("user_message", message="Hi.")])
    with monkeypatch.context() as shell:
        shell.setenv("CODEX_HOME", "~/codex")
        for folder in ("work", "play", "work"):
            said_in(folder)
            shell.setenv("CLAUDE_CONFIG_DIR", str(user_home / folder))
            memory.call("setup", schedule=False, client=["claude-code", "codex"])
    teach(runtime, project)
    memory.call("sleep", all=True, wired=True)
    assert set(turns_of(memory)) == {"In work.", "In play.", "Hi."}
    assert [bool(files_holding(user_home / name, CORRECTION)) for name in ("work", ".claude")] == [True, False]


def test_the_daemon_knows_the_wired_folder_whoever_started_it(memory, toldonce, user_home, project, monkeypatch):
    loaded = "Keep every function under forty lines."
    put("work/CLAUDE.md", f"- {loaded}\n")
    for text in (loaded, "Use British spelling."):
        memory.remember(kind="rule", text=text, pinned=True)
    with monkeypatch.context() as shell:
        shell.setenv("CLAUDE_CONFIG_DIR", str(user_home / "work"))
        memory.call("setup", schedule=False, client=["claude-code"])
    toldonce("daemon", "start")
    briefing = Agent(toldonce, project).start()
    assert "British" in briefing and loaded not in briefing


@pytest.mark.parametrize("in_config", [False, True])
def test_no_key_goes_into_a_task_and_setup_says_where_it_belongs(memory, home, user_home, monkeypatch, in_config):
    fake_program("systemctl")
    for name in ("TOLDONCE_LLM_KEY", "MY_KEY"):
        monkeypatch.setenv(name, "open-sesame")
    llm = '[llm]\nurl = "http://127.0.0.1:9"\nmodel = "m"\n' + 'key = "k"\n' * in_config
    search = '[search]\nmodel = "none"\nendpoint = "http://127.0.0.1:9"\napi_key_env = "MY_KEY"\n'
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(llm + search + 'api_key = "k"\n' * in_config)
    for told in (memory.call("setup").render(), memory.call("service_install").render()):
        assert [f"does not get {name}" in told for name in ("TOLDONCE_LLM_KEY", "MY_KEY")] == [not in_config] * 2
    assert files_holding(user_home, "ExecStart") and not files_holding(user_home, "open-sesame")
