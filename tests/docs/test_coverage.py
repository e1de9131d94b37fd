"""Every example in the user docs is run by a test in this folder, or stands here with the reason why it is not."""

import re
from pathlib import Path

from tests.docs.examples import documented, examples_in, is_covered
from tests.docs.record import RELEASED, recorded_examples

# By how the example starts.
NOT_RUN = {
    "python3 -m venv .venv && .venv/bin/pip install .": "it needs the network; the tests run in such an install",
    "python3 scripts/test.py": "it runs these tests",
    "toldonce demo --memory": "it is slow, and the tests of the web UI run it",
    "python3 -m venv ~/.toldonce-venv": "it needs the network; the tests run in such an install",
    "~/.toldonce-venv/bin/toldonce setup": "`tests/real_clients` runs it, with the real client",
    "docker ": "it needs Docker",
    "```\nmemory.example.com {": "it configures Caddy",
    "```\nagent ": "it is output",
    "```\n[toldonce] ": "it is output",
    "```\nYou said these": "it is output",
    "```\nport in config/staging.yaml changed": "it is output",
    "toldonce daemon run": "it stays in the foreground; `toldonce daemon start`, which is run, starts it",
}


def test_every_example_is_run_or_has_its_reason():
    run = recorded_examples()
    left = {each: page for each, page in documented().items() if not is_covered(each, run)}
    assert {each: page for each, page in left.items() if not each.startswith(tuple(NOT_RUN))} == {}


def test_every_reason_has_its_example():
    examples = documented()
    assert [start for start in NOT_RUN if not any(each.startswith(start) for each in examples)] == []


def test_every_record_has_its_test():
    code = "".join(file.read_text(encoding="utf-8") for file in Path(__file__).parent.glob("test_*.py"))
    assert {file.stem for file in RELEASED.iterdir()} - set(re.findall(r"^def test_(\w+)", code, re.MULTILINE)) == set()


def test_examples_are_found_in_blocks_and_in_prose():
    page = """Run `toldonce measure [--all]` or `toldonce
read NAME`, and see `config.toml`.
```sh
bob$ toldonce remember rule "No # here" \\
    --pinned   # a comment
```
```console
$ toldonce doctor
ok
```
```toml
port = 1  # a comment
```
"""
    assert examples_in(page) == [
        'toldonce remember rule "No # here" --pinned',
        "toldonce doctor",
        "```toml\nport = 1\n",
        "toldonce measure",
        "toldonce read NAME",
    ]
