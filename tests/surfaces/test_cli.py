import subprocess

import pytest

from toldonce.cli.commands import COMMANDS
from toldonce.cli.main import main


@pytest.fixture
def run(capsys, monkeypatch, project):
    monkeypatch.chdir(project)

    def in_process(*arguments):
        code = main(arguments)
        output = capsys.readouterr()
        return code, output.out + output.err

    return in_process


@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_first_minute_from_the_installed_command(toldonce, with_daemon):
    if with_daemon:
        toldonce("daemon", "start")
    toldonce("remember", "observation", "pip rewrote the lock file", "--name", "seen")
    cues = ["--when", "add a dependency", "--when", "install, or upgrade", "--links", "grew_from:seen:0.9"]
    toldonce("remember", "rule", "Use uv, never pip. Ещё 缓存", "--name", "uv", *cues)

    assert toldonce.json("read", "uv")["entry"]["when"] == ["add a dependency", "install, or upgrade"]
    assert "grew from [seen] (0.9)" in toldonce("read", "uv").stdout
    assert [hit["name"] for hit in toldonce.json("recall", "缓存", "-k", "1")["hits"]] == ["uv"]
    assert len(toldonce.json("list")["entries"]) == 2
    assert "[uv]" in toldonce("prime", "add a dependency").stdout
    assert "Did you mean seen?" in toldonce("read", "sen", expect=2).stderr
    assert bool(toldonce.json("status")["daemon"]["pid"]) == with_daemon


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["remembr"], "toldonce remember"),
        (["daemon", "stopp"], "toldonce daemon stop"),
        (["remember", "law", "x"], "invalid choice"),
        (["recall", "x", "-k", "0"], "k cannot be 0"),
        (["call", "nothing", "{}"], "no operation 'nothing'"),
        (["call", "close_session", "{}"], "no operation"),
        (["call", "recall", "{"], "not JSON"),
        (["call", "recall", "[]"], "JSON object"),
        (["list", "--project", "nowhere"], "No project is named"),
        (["remember", "rule", "x", "--links", "oops"], "TYPE:TO:WEIGHT"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(run, arguments, cause):
    code, output = run(*arguments)
    assert code == 2
    assert cause in output


@pytest.mark.parametrize(
    ("text", "cause"), [("hold = ", "config.toml"), ('hold = "often"', '"once" or "never"'), ("hlod = 1", "hlod")]
)
def test_a_faulty_config_is_named(run, home, text, cause):
    home.mkdir()
    (home / "config.toml").write_text(text)
    code, output = run("list")
    assert code == 2
    assert cause in output


def test_stored_text_cannot_drive_the_terminal(run):
    run("remember", "document", "\x1b]0;title\x07 text", "--name", "odd")
    assert "\x1b" not in run("read", "odd")[1]


@pytest.mark.parametrize("words", COMMANDS)
def test_every_command_has_help(words, capsys):
    with pytest.raises(SystemExit) as exit:
        main([*words.split(), "--help"])
    assert exit.value.code == 0
    assert f"usage: toldonce {words}" in capsys.readouterr().out


def test_the_help_lists_twelve_commands_and_with_all_every_one(run):
    def listed(*options):
        return [line[2:].split("  ")[0] for line in run(*options)[1].splitlines() if line.startswith("  ")]

    assert len(listed("--help")) == 12
    assert {"setup", "remember", "recall"} < set(listed("--help"))
    assert listed("--help", "--all") == [words for words, command in COMMANDS.items() if command.summary]


def test_bash_completes_commands_and_options(run):
    script = run("completion", "bash")[1]
    attempt = 'COMP_WORDS=(toldonce {}); COMP_CWORD={}; _shtab_toldonce; echo "${{COMPREPLY[@]}}"'
    both = "\n".join([script, attempt.format("remem", 1), attempt.format("remember --forb", 2)])
    assert subprocess.run(["bash"], input=both, capture_output=True, text=True).stdout.split() == [
        "remember",
        "--forbids",
    ]
