import pytest
from hypothesis import given
from hypothesis import strategies as st

from toldonce.text.shell import matching_cue
from toldonce.text.shell.plain import files_read, simple_commands


@pytest.mark.parametrize(
    ("cue", "line"),
    [
        ("npm install", "cd api && npm install"),
        ("pip install", "sudo -u root -H pip install httpx"),
        ("pip install", "PIP_QUIET=1 env -i A=b .venv/bin/pip --quiet install httpx"),
        ("pip install", "bash -lc 'cd a; sh -c \"pip install x\"'"),
        ("pip install", "pip3.12 install x"),
        ("pip install", "python3.12 -m pip install x"),
        ("pip install", "cat requirements.txt | xargs -n 1 pip install"),
        ("pip install", 'echo "$(pip install x)"'),
        ("pip install", "if true; then\n  timeout 60 pip \\\n install x\nfi"),
        ("pip install", "cat <<EOF > a\ndon't\nEOF\npip install x"),
        ("git push --force", "git -C api push origin main --force"),
        ("git push --force", "git push 2>&1 --force"),
        ("git commit --author", 'git commit --author="A B"'),
        ("./gradlew clean", "(cd app && ../gradlew clean)"),
        ("sudo", "ls | sudo tee x"),
    ],
)
def test_a_cue_matches_any_simple_command(cue, line):
    assert matching_cue([cue], simple_commands(line)) == cue


@pytest.mark.parametrize(
    ("cue", "line"),
    [
        ("npm install", 'echo "npm install"'),
        ("npm install", "echo npm install"),
        ("npm install", "pnpm install"),
        ("npm install", "npm test && make install"),
        ("npm install", "ls # npm install"),
        ("pip install", "pipx install x"),
        ("python", "python3 check.py"),
        ("pip install", "uv pip install x"),
        ("pip install", "cat <<'EOF'\npip install x\nEOF"),
        ("pip install", "command -v pip install"),
        ("git push --force", "git push --force-with-lease"),
        ("git push --force", "git --force push"),
        ("git push", 'git commit -m "push"'),
        ("git push --force", "git commit -m 'git push --force'"),
    ],
)
def test_a_cue_never_matches_text(cue, line):
    assert matching_cue([cue], simple_commands(line)) is None


def test_files_read_through_the_shell():
    line = "sed -n '1,40p' src/a.py && head -n 5 'docs/b c.md' | grep -n TAX lib/c.py; rm d"
    assert files_read(line) == ["src/a.py", "docs/b c.md", "lib/c.py"]


@given(st.text(alphabet="ab '\"\\$(){}|&;<>\n=-c#`", max_size=60), st.sampled_from(["", "bash -c ", "sudo ", "eval "]))
def test_what_follows_a_command_cannot_hide_it(noise, prefix):
    assert matching_cue(["pip install"], simple_commands(f"pip install x\n\ntrue; {prefix}{noise}"))


def test_deep_nesting_is_bounded():
    assert simple_commands("echo " + "$(echo " * 3000 + ")" * 3000)
    assert len(simple_commands("eval " * 500 + "ls")) < 20
