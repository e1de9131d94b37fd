"""The manual is held to the product."""

import re
import subprocess
from pathlib import Path

import pytest

from toldonce.cli.commands import COMMANDS
from toldonce.cli.options import Parser, add_options

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_commands_and_their_flags_exist(page):
    commands, unknown = COMMANDS, []
    groups = {words.split()[0] for words in commands}
    for line in re.findall(r"(?:^(?:\$ )?|`)toldonce ([a-z][^`\n#|&;]*)", _code_of(page), flags=re.MULTILINE):
        words = line.split()
        command = commands.get(" ".join(words[:2])) or commands.get(words[0])
        if command:
            parser = Parser()
            add_options(parser, command)
            flags = re.findall(r"(?<= )--[a-z-]+", re.sub(r"\"[^\"]*\"|'[^']*'", "", line))
            unknown += [f"{command.words} {flag}" for flag in flags if flag not in parser._option_string_actions]
        elif words[0] not in groups or words[1:]:
            unknown.append(line)
    assert unknown == []


def test_getting_started_runs_as_written(toldonce, project):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/getting-started.md").read_text(), flags=re.DOTALL))
    # This machine's own agents and schedulers are not on the path.
    tools = Path(subprocess.check_output(["which", "toldonce"], text=True).strip()).parent
    done = subprocess.run(["bash", "-ec", f'PATH="{tools}"\n{script}'], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[toldonce] Held:" in done.stdout
    assert done.stdout.count("[uv-not-pip]") >= 3


def _code_of(page):
    text = page.read_text(encoding="utf-8")
    return "\n".join([*re.findall(r"```sh\n(.*?)```", text, flags=re.DOTALL), *re.findall(r"`[^`\n]+`", text)])
