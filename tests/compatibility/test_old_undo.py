"""What a release wrote has no record of its effects, and can be undone all the same."""

import apsw


def test_an_old_replacement_is_undone(user_of):
    with user_of("home").memory() as memory:
        [successor] = [link.name for link in memory.read("redis").links if link.type == "replaces"]
        assert memory.undo("redis").entry.status == "active"
        links = [(link.type, link.name) for link in memory.read("redis").links]
        assert ("contradicts", successor) in links and ("replaces", successor) not in links
        assert "rested on redis" not in memory.context().text


def test_a_notice_that_was_waiting_is_still_told_and_its_command_works(user_of):
    old = user_of("home")
    connection = apsw.Connection(str(old.home / "memory.db"))
    if connection.pragma("user_version") == 1:
        connection.execute("INSERT INTO notices SELECT id, 'changed' FROM entries WHERE name = 'british'")
    connection.close()
    command = "toldonce undo global/british"
    assert f"An agent changed global/british. To take that back: {command}" in old.run("toldonce", "status").stdout
    old.run(*command.split())
    with old.memory() as memory:
        assert memory.read("british").entry.why is None
