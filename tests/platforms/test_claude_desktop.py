from tests.clients.machine import put, settings

CONFIG = "Claude/claude_desktop_config.json"
PLAIN, PACKAGE = f"AppData/Roaming/{CONFIG}", "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming"


def test_the_file_that_the_windows_package_reads_is_wired(memory, user_home):
    (user_home / PACKAGE / "Claude").mkdir(parents=True)
    put(PLAIN, "{}")
    memory.call("setup", client=["claude-desktop"], schedule=False)
    assert "toldonce" in settings(PLAIN)["mcpServers"]
    assert not (user_home / PACKAGE / CONFIG).exists()  # it would hide the user's other servers

    put(f"{PACKAGE}/{CONFIG}", "{}")
    memory.call("setup", client=["claude-desktop"], schedule=False)
    assert "toldonce" in settings(f"{PACKAGE}/{CONFIG}")["mcpServers"]
    memory.call("uninstall")
    assert settings(PLAIN) == settings(f"{PACKAGE}/{CONFIG}") == {}
