from tests.clients.machine import install_clients, put
from tests.support import make_repository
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
