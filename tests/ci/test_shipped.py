"""The pre-commit hook, the Action, and this repository's own rules."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.conftest import PATH
from tests.support import git

ROOT = Path(__file__).parents[2]
LOG = "console.log(x)\n"


def loaded(name):
    return YAML(typ="safe").load(ROOT / name)


def run_step(step, folder, variables, **values):
    """Run a step as the runner does. `values` are those of the expressions in its `env`."""
    assert "${{" not in step["run"]
    assert set(values) <= set(step["env"])
    given = dict.fromkeys(step["env"], "") | {"PYTHON": sys.executable} | values
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=folder, env=os.environ | variables | given, capture_output=True, text=True)


def test_the_action_installs_and_checks(repo, tmp_path):
    _, install, check = loaded("action.yml")["runs"]["steps"]
    source, clone = tmp_path / "action", tmp_path / "clone"
    for name in ("src", "scripts", ".toldonce"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    before = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "topic")
    repo.write("src/b.js", LOG)
    for module in ("pip", "toldonce"):
        repo.write(f"{module}.py", "raise SystemExit('the checked code ran')\n")
    repo.commit()
    repo.git("clone", "-q", repo.root, clone)
    runner = {"GITHUB_ACTIONS": "true", "GITHUB_ACTION_PATH": str(source), "RUNNER_TEMP": str(tmp_path / "temp")}
    # The libraries are this environment's. pip reads 0 as "no isolation".
    offline = {"PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "npm_config_offline": "true"}
    done = run_step(install, clone, runner | offline)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "temp/toldonce/toldonce/ci/operations.py").exists()
    assert list((tmp_path / "temp").rglob(".toldonce")) == []

    pull_request = runner | {"GITHUB_BASE_REF": "main"}
    done = run_step(check, clone, pull_request, LABELS="no-log,allow:frozen", BEFORE=repo.git("rev-parse", "HEAD"))
    assert done.returncode == 1
    assert "\n::error file=src/b.js,line=1,title=no-log::The rule no-log." in done.stdout
    assert run_step(check, clone, pull_request, LABELS="good first issue,allow:no-log").returncode == 0
    assert run_step(check, clone, pull_request, ALLOW="frozen, no-log").returncode == 0
    done = run_step(check, clone, pull_request, BASE="$(touch ran) --staged", ALLOW="`touch ran`,*")
    assert (done.returncode, "'$(touch ran) --staged'" in done.stderr, (clone / "ran").exists()) == (2, True, False)
    for pushed_over in (before, "0" * 40):
        assert run_step(check, clone, runner, BEFORE=pushed_over, DEFAULT_BRANCH="main").returncode == 1
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "shallow")
    done = run_step(check, tmp_path / "shallow", runner, BEFORE=before, DEFAULT_BRANCH="topic")
    assert (done.returncode, "fetch-depth: 0" in done.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("pre-commit", path=PATH), reason="needs pre-commit")
def test_the_hook_stops_a_commit_under_pre_commit(repo, tmp_path):
    # As a system hook, so that pre-commit installs nothing.
    [hook] = loaded(".pre-commit-hooks.yaml")
    subprocess.run(["pre-commit", "validate-manifest", ROOT / ".pre-commit-hooks.yaml"], check=True)
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}
    YAML().dump(config, repo.root / ".pre-commit-config.yaml")
    repo.commit()
    subprocess.run(["pre-commit", "install"], check=True, capture_output=True)
    (repo.root / "db/1.sql").unlink()
    with pytest.raises(subprocess.CalledProcessError) as stopped:
        repo.git("commit", "-am", "Only a deletion, in an index of git's own")
    assert "[frozen]" in stopped.value.stderr
    repo.write("src/a.js", "fine\n")
    repo.git("commit", "-m", "One file", "src/a.js")


def test_our_own_rules_are_kept_and_can_fail(repo):
    repo.git("rm", "-rq", ".toldonce")
    for name in (".toldonce", "src/toldonce"):
        shutil.copytree(ROOT / name, repo.root / name, ignore=shutil.ignore_patterns("__pycache__", "static"))
    repo.write("tests/compatibility/files/store-2.db", "")
    report = repo.report()
    assert (report["breaches"], report["broken"], report["warnings"]) == ([], [], [])
    repo.commit()
    released = re.findall(r"\S+sql", (ROOT / "tests/compatibility/migrations.sha256").read_text())
    for path in released:
        repo.write(f"src/toldonce/{path}", "")
    repo.write("src/toldonce/store/schema/memory/0002/more.sql", "")
    repo.write("src/toldonce/more.py", "run(line, shell=True)  # type: " + "ignore\n")
    names = [name for name, _, _ in repo.breaches()]
    assert names == ["narrow-ignores", "no-shell", *["released-formats"] * len(released), "schema-fixture"]


def test_our_ci_line_needs_no_history(repo, tmp_path):
    line = (ROOT / ".ci/run").read_text().splitlines()[-1].replace(".venv/bin/", "")
    repo.write("src/b.js", LOG)
    repo.commit()
    git(tmp_path, "clone", "-q", "--depth=1", repo.root.as_uri(), "shallow")
    folders = (repo.root, tmp_path / "shallow", tmp_path / "user")
    assert [subprocess.run(["bash", "-ec", line], cwd=folder).returncode for folder in folders] == [1, 0, 0]
