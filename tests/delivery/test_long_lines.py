"""A forbidden command is held past every limit of the shell reader."""

import pytest

from tests.support import UV_RULE
from toldonce import limits
from toldonce.text.shell.plain import simple_commands

LONG = limits.SHELL_LINE_CHARACTERS + 40_000
BEFORE = {
    "a heredoc": "cat > notes <<END\n" + "some words\n" * (LONG // 11) + "END\n",
    "a heredoc of variables": "cat > notes <<END\n" + "$a " * 20_000 + "\nEND\n",
    "the limit itself": "#" * (limits.SHELL_LINE_CHARACTERS - 6) + "\n",
    "a long chain": "true && " * 20_000,
    "wrappers": "sudo env nice nohup time exec command stdbuf -oL timeout 5 " * 2,
    "evals": "eval " * 12,
    "runners": "npx " * 12,
    "a runner's options": "npx " + "--quiet " * 40,
}


@pytest.mark.parametrize("before", BEFORE)
def test_a_command_is_held_after(memory, agent, before):
    memory.remember(**UV_RULE)
    assert not agent.is_held(f"{BEFORE[before]}pip list")
    assert agent.is_held(f"{BEFORE[before]}/usr/bin/pip3 -q install x")


def test_a_command_is_held_in_deep_substitutions(memory, agent):
    memory.remember(**UV_RULE)
    assert agent.is_held("echo $(" * 30 + "pip install x" + ")" * 30)


def test_a_long_script_within_the_limits_is_still_read_exactly():
    line = "cat > README <<END\n" + "Не надо: pip install $name\n" * 3000 + "END\nls"
    assert [command.program for command in simple_commands(line)] == ["cat", "ls"]
