import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from toldonce.model.entry import Content
from toldonce.repository.folder import read_folder, read_rules
from toldonce.repository.place import MOST_RULE_BYTES, MOST_RULE_FILES
from toldonce.repository.rule_file import read_rule
from toldonce.repository.writing import file_text
from toldonce.store.validate import checked

CLEAN = "---\nforbids: ['pip install']\nuntil: 2099-03-01\n---\nUse uv.\n\n## Why\n\nThe lock file.\n"


def read(text):
    return read_rule(text.encode(), ".toldonce/use-uv.md")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("forbids", "Forbids").replace("Why", "WHY:"),
        CLEAN.replace("['pip install']", "pip install"),
        CLEAN.replace(" ['pip install']", "\n- pip install"),
        CLEAN.replace("2099-03-01", "1 March 2099"),
        "\n\n" + CLEAN.rstrip(),
        "# Use uv\n\n" + CLEAN,
        "<!-- reviewed -->\n" + CLEAN,
        CLEAN.replace("Use uv.", "# Rule\n\nUse uv."),
    ],
)
def test_a_file_as_people_save_it_says_the_same(text):
    assert read(text) == read(CLEAN)
    assert (read(text).content.text, read(text).content.why) == ("Use uv.", "The lock file.")


def test_a_title_that_is_the_rule_is_kept():
    assert read("# Never deploy on a Friday\n\nNobody is on call.").content.text.startswith("Never deploy on a Friday")


def test_a_plain_ban_holds_unless_the_file_says_what_does():
    assert read("Never run `terraform destroy`.").content.forbids == ["terraform destroy"]
    assert read("---\nchecks: []\n---\nNever run `terraform destroy`.").content.forbids == []


def test_one_check_may_stand_without_a_list():
    rule = read("---\nnever-edit: db/\nnot_in: '*.md'\n---\nAdd a migration.")
    assert rule.content.checks == [{"never_edit": ["db/"], "not_in": ["*.md"]}]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("---\nforbids: [a\n---\nText.", 3, "not YAML"),
        ("---\nforbids: a\nText.", 1, "never closed"),
        ("---\nweight: 0.5\nenforce: firmly\n---\nText.", 3, "enforce cannot be"),
        ("---\nuntil: soon\n---\nText.", 2, "until"),
        ("---\nchecks:\n  - never_edit: a/\n  - never_write: 'a('\n    example: a\n---\nText.", 4, "unclosed group"),
        ("---\ntoldonce: 2\n---\nText.", 2, "newer toldonce"),
        ("---\nforbids: a\n---\n", 4, "no text"),
        ("A\n<<<<<<< HEAD\nB\n=======\nC\n>>>>>>> x\n", 2, "merge conflict"),
    ],
)
def test_a_broken_file_is_named_with_its_line(text, line, words):
    fault = read(text)
    assert (fault.path, fault.line) == (".toldonce/use-uv.md", line)
    assert words in fault.reason


def test_what_is_unknown_is_skipped_with_its_line():
    rule = read("---\nforbid: a\nscope: global\nchecks:\n  - never_fly: x\n  - never_edit: db/\n---\nText.")
    assert [fault.line for fault in rule.skipped] == [2, 3, 5]
    assert (rule.content.checks, rule.content.scope) == ([{"never_edit": ["db/"]}], "project")


def test_the_limits_are_named_and_other_files_are_passed_over():
    ours = b"---\ntoldonce: 1\n---\nText."
    files = [("README.md", ours), ("a.txt", ours), ("big.md", b"x" * (MOST_RULE_BYTES + 1))]
    folder = read_rules([*files, ("R 1.md", ours), *((f"r-{n}.md", ours) for n in range(1, MOST_RULE_FILES + 9))])
    assert len(folder.rules) == MOST_RULE_FILES - 2
    big, twin, last = (fault.reason for fault in folder.broken)
    assert ("50,000 bytes" in big, "same name" in twin, "only 500" in last) == (True, True, True)


def test_links_are_not_followed(tmp_path, project, put, home):
    put("a.md", "Private.", tmp_path)
    (project / ".toldonce").symlink_to(tmp_path / ".toldonce")
    assert read_folder(str(project), str(home)).rules == []
    (project / ".toldonce").unlink()
    put("b.md", "Ours.").with_name("a.md").symlink_to(tmp_path / ".toldonce/a.md")
    folder = read_folder(str(project), str(home))
    assert ([rule.content.text for rule in folder.rules], "link" in folder.broken[0].reason) == (["Ours."], True)


pieces = [
    "# ",
    "## Why",
    "\n",
    "\n---\n",
    "'",
    '"',
    ": ",
    "&#35;",
    "<!--",
    "-->",
    "é",
    "a",
    ", ",
    "\\",
    "[",
    "*",
    "null",
]
texts = st.lists(st.sampled_from(pieces), min_size=1, max_size=6).map("".join).filter(str.strip)


@settings(max_examples=150)
@given(texts, texts)
def test_what_is_published_reads_back_the_same_also_as_yaml(text, other):
    checks = [{"never_code": {"pattern": "f($X)", "not": {"regex": other}}, "example": other}] * (len(text) % 2)
    checks += [{"never_say": "x", "example": other}, {"must_confirm": True, "in": ["src/"]}]
    content = checked(Content(kind="gotcha", name="use-uv", text=text, why=other, when=[other, "b"], checks=checks))
    written = file_text(replace(content, weight=0.8, until="2099-01-01", pinned=True), [])
    back = read_rule(written.encode(), ".toldonce/use-uv.md", try_checks=False).content
    assert back == replace(content, weight=0.8, until="2099-01-01", pinned=True)
    header = YAML(typ="safe", pure=True).load(written.split("\n---\n")[0])
    assert (header["when"], header["checks"]) == (content.when, content.checks)


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ("never_edit: [*.sql]", {"never_edit": ["*.sql"]}),
        ("never_edit: *.sql", {"never_edit": ["*.sql"]}),
        ("never_edit: [db/, **/*.sql, '*.lock']", {"never_edit": ["db/", "**/*.sql", "*.lock"]}),
        ("must_run: make\n    in: [*.py, *.js]", {"must_run": ["make"], "in": ["*.py", "*.js"]}),
    ],
)
def test_a_glob_needs_no_quotes(written, check):
    quoted = read(f"---\nchecks:\n  - {json.dumps(check)}\n---\nText.")
    assert read(f"---\nchecks:\n  - {written}\n---\nText.").content.checks == quoted.content.checks
