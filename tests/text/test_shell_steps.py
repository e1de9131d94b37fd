"""What a line's steps say of folders, branches, texts and files."""

import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.fuzz_shell import check_line
from toldonce.text.shell.places import MOST_FILES
from toldonce.text.shell.steps import read_line


@pytest.fixture
def root(tmp_path):
    for name in ("a.ts", "b.ts", "db/1.sql", "db/old/2.sql", "app/[id].tsx", "note.md", ".git/HEAD", "other/.git/HEAD"):
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "repo" / name).write_text(f"text of {name}\n")
    return str(tmp_path / "repo")


def _writes(line, root, **options):
    def short(path):
        return os.path.relpath(path, root).replace(os.sep, "/")

    return ", ".join(
        f"{write.how} {short(write.path)}"
        + (f" {write.text!r}" if write.text is not None else "")
        + (f" from {short(write.source)}" if write.source else "")
        + ("" if write.by_hand else " generated")
        for step in read_line(line, root, **options)
        for write in step.writes
    )


@pytest.mark.parametrize(
    ("line", "writes"),
    [
        ("echo x >> db/1.sql", r"append db/1.sql 'x\n'"),
        ("cd db && printf '%s\\n' a b > 1.sql", r"replace db/1.sql 'a\nb\n'"),
        ("cat > n <<'E' && ls\n$a `b`\n\\c\nE", r"replace n '$a `b`\n\\c\n'"),
        ("v=1; cat <<-E >n\n\t$v \\$v\n\tE", r"replace n '1 $v\n'"),
        ("cat <<A >n; cat <<B >m\na\nA\nb\nB", r"replace n 'a\n', replace m 'b\n'"),
        ("cat <<E | sudo tee -a n >/dev/null\r\nx\r\nE\r\n", r"append n 'x\r\n'"),
        ("tee n <<< 'é x'", r"replace n 'é x\n'"),
        ("{ echo a; echo b; } > n", r"replace n 'a\nb\n'"),
        ("echo $((1 << 2))\necho a >n", r"replace n 'a\n'"),
        ("> n; : >m; touch a.ts k", "replace n '', replace m '', replace k ''"),
        ("ls && generate > n 2>log", "replace n generated, replace log generated"),
        ("generate | sort | tee n", "replace n generated"),
        ("generate >t && mv t n", "replace t generated, replace n generated, delete t"),
        ("sed s/a/b/ a.ts > t", "replace t"),
        ('echo "$x" > n; echo "a $x" > m', r"replace n, replace m 'a $x\n'"),
        ("cat a.ts > n", "replace n from a.ts"),
        ("f=db/1.sql; sed -i.bak -e s/a/b/ $f", "change db/1.sql"),
        ("sed -i '' 's/a/b/' *.ts", "change a.ts, change b.ts"),
        ("yq -i '.a=1' a.ts; yq -Pi b.ts; yq .a note.md", "change a.ts, change b.ts"),
        ("generate <a.ts | sponge a.ts", "replace a.ts"),
        ("dasel put -f a.ts -v 1 a; dasel -f b.ts a; dasel put -f b.ts -o - a", "change a.ts"),
        ("sd a b a.ts; gawk -i inplace 1 b.ts", "change a.ts, change b.ts"),
        ("ed -s a.ts <<E\n1d\nw\nE\necho ,p | ed b.ts", "change a.ts"),
        ("ex -sc '%s/a/b/|x' a.ts; vim -es +1d +wq b.ts", "change a.ts, change b.ts"),
        ("truncate -s 0 a.ts; dd if=note.md of=b.ts", "replace a.ts '', change b.ts"),
        ("ast-grep run -p a -r b -U a.ts db; sg -p a -r b b.ts", "change a.ts"),
        ("crudini --set a.ts x y z; xmlstarlet ed -L -d //a b.ts", "change a.ts, change b.ts"),
        ("perl -pi -e 's/a/b/' a.ts", "change a.ts"),
        ('for f in *.ts; do sed -Ei s/a/b/ "$f"; done', "change a.ts, change b.ts"),
        ('all=(a.ts "b.ts"); rm "${all[@]}"', "delete a.ts, delete b.ts"),
        ("rm ./{a,b}.ts '*.ts' *.none app/[id].tsx", "delete a.ts, delete b.ts, delete *.ts, delete app/[id].tsx"),
        ("rm -r db", "delete db/1.sql, delete db/old/2.sql"),
        ("git -C db rm 1.sql > log", "delete db/1.sql, replace log generated"),
        ("cp a.ts db", "replace db/a.ts from a.ts"),
        ("mkdir n && cp -r db/old n", "replace n/old/2.sql from db/old/2.sql"),
        ("git mv db/old new", "replace new/2.sql from db/old/2.sql, delete db/old/2.sql"),
        ("mv a.{ts,js}", "replace a.js from a.ts, delete a.ts"),
        ("bash -c 'cd db; rm 1.sql'; rm a.ts", "delete db/1.sql, delete a.ts"),
        ("git apply <<E\n--- a/a.ts\n+++ b/a.ts\n@@ -1 +1 @@\nE", "change a.ts"),
        ("curl -so n http://localhost", "replace n generated"),
        ("git commit -m \"$(cat <<'E'\nrm a.ts > b\nE\n)\"", ""),
        ("rm db; git rm --cached a.ts; sed -n 1p a.ts; ls >/dev/null 2>&1; echo a >&2; git rm -n a.ts", ""),
        ("docker exec c rm a.ts; docker exec c sh -c 'echo >a.ts'; cd $x; rm a.ts", ""),
    ],
)
def test_writes(root, line, writes):
    assert _writes(line, root) == writes


@pytest.mark.parametrize(
    ("line", "writes"),
    [
        ('Set-Content -Path db\\1.sql -Value "a, b" -Encoding utf8', r"replace db/1.sql 'a, b\n'"),
        ("$f = 'n'; @'\nx $y\n'@ | Out-File $f -Append", r"append n 'x $y\n'"),
        ('cd db; Add-Content 1.sql "a`tb"', r"append db/1.sql 'a\tb\n'"),
        ("'x' > n; ls 2>$null", r"replace n 'x\n'"),
        ("Remove-Item a.ts, b.ts -Force", "delete a.ts, delete b.ts"),
        ("del db\\*.sql", "delete db/1.sql"),
        ("Copy-Item -Destination n a.ts", "replace n from a.ts"),
        ("Rename-Item db\\1.sql 3.sql", "replace db/3.sql from db/1.sql, delete db/1.sql"),
        ("New-Item -ItemType Directory d; New-Item n", "replace n ''"),
        ("(Get-Content a.ts) -replace 'a','b' | Set-Content a.ts", "replace a.ts"),
        ('cmd /c "echo x> n & del /q a.ts"', r"replace n 'x\n', delete a.ts"),
    ],
)
def test_writes_in_powershell(root, line, writes):
    assert _writes(line, root, is_powershell=True) == writes


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("cd db && x", "db"),
        ("(cd db); cd app | y; x", "."),
        ("pushd db; cd old; popd; x", "."),
        ("cd db; cd ../app; cd -; x", "db"),
        ("git -C db -C old status", "db/old"),
        ("git commit -C HEAD", "."),
        ("npm install --prefix app", "app"),
        ("uv run --directory app pytest --directory db", "app"),
        ('cd db; cd "$(git rev-parse --show-toplevel)/app"; x', "app"),
        ("cd $SOMEWHERE; x", None),
    ],
)
def test_the_folder(root, line, folder):
    assert read_line(line, root)[-1].folder == (folder and os.path.normpath(os.path.join(root, folder)))


@pytest.mark.parametrize("home", ["~/a", "$HOME/a", '"${HOME}"/a'])
def test_the_home_folder(root, home):
    assert read_line(f"cd {home}; x", root)[-1].folder == os.path.join(os.path.expanduser("~"), "a")


@pytest.mark.parametrize(
    ("line", "branch"),
    [
        ("git switch -c x &&", "x"),
        ("git checkout -b x origin/main; cd db;", "x"),
        ("git checkout main &&", "main"),
        ("git checkout a.ts; git checkout x -- b;", None),
        ("git -C other switch x;", None),
        ("git switch x; cd other;", None),
        ("git worktree add -b x trees/x && cd trees/x &&", "x"),
        ("git worktree add -b x trees/x &&", None),
    ],
)
def test_the_branch(root, line, branch):
    assert read_line(f"{line} git commit", root)[-1].branch == branch


@pytest.mark.parametrize(
    "line",
    [
        "git commit -m \"$(cat <<'E'\nit's (the\ntext of note.md\nE\n)\"",
        'git commit -m "$(cat <<E\ntext of note.md\nE)"',
        "git commit -F - <<E\ntext of note.md\nE",
        "git commit -F note.md",
        "git commit -F - < note.md",
        'git commit -m "$(cat note.md)"',
        "gh pr create --body-file=note.md",
        "echo text of note.md > m; git commit -aF m",
        "echo text of note.md | git commit -F -",
        'm="text of note.md"; git commit -m "$m"',
    ],
)
def test_the_text_holds_the_message(root, line):
    *_, commit, after = read_line(f"{line}\nls", root)
    assert commit.text.count("text of note.md") == 1
    assert after.text == "ls"


def test_reads(root):
    line = "cd db && head -n 5 1.sql | grep -e x ../*.ts; cat old/2.sql > n; grep -l x 3.sql; sed -i s/a/b/ 4.sql"
    reads = [os.path.relpath(path, root) for step in read_line(line, root) for path in step.reads]
    assert reads == [os.path.join("db", "1.sql"), "a.ts", "b.ts"]


@pytest.mark.parametrize(
    ("unread", "lines"),
    [
        ("none", "ls | git commit | git switch -c x | rm a.ts | echo a >n | git stash list | gen --help | gh pr view"),
        ("by_hand", "xargs sed -i s/a/b/ | sed -i s/a/b/ a.ts | python -c x | node <<E\nx\nE | git apply p | rm $x"),
        ("by_hand", "find . -delete | find . -exec rm {} + | echo $x >n | echo a >$f | uv run python - <<E\nx\nE"),
        ("tool", "pnpm test | gen >n | python x.py -c y | prettier -w . | python -m black . | docker exec c rm a"),
        ("others", "git checkout x | git pull | git stash pop | git reset --hard | git restore . | gh pr checkout 1"),
    ],
)
def test_what_else_may_be_written(root, unread, lines):
    assert [line for line in lines.split(" | ") if read_line(line, root)[-1].unread != unread] == []


@pytest.mark.parametrize(
    ("line", "deciding"),
    [
        ("a && b | c && d", "acd"),
        ("a; b\n", "b"),
        ("a && b || c", "c"),
        ("a && b &", ""),
        ("(a && b) | c $(d)", "c"),
        ("sh -c 'a; b' && c", "shbc"),
    ],
)
def test_which_commands_decide_the_exit_code(line, deciding):
    assert "".join(step.forms[0].program for step in read_line(line, "/") if step.can_fail_line) == deciding


def test_a_large_folder_is_listed_in_part_and_says_so(tmp_path):
    for number in range(MOST_FILES + 1):
        (tmp_path / str(number)).touch()
    [step] = read_line("rm -r .", str(tmp_path))
    assert (len(step.writes), step.unread) == (MOST_FILES, "by_hand")


@pytest.mark.parametrize(
    "start",
    [
        "a=xx; " + "a=$a$a; " * 100,
        "for a in 1 2 3 4 5; do " * 20 + "x; " + "done; " * 20,
        "( " * 5000 + "x" + " )" * 5000 + "; ",
        "rm {1..999999999} " + "{a,b}" * 200 + "; ",
        "printf '" + "x" * 50_000 + "%s' " + "a " * 5000 + "; ",
        "a|" * 20_000,
    ],
    ids=["variables", "loops", "brackets", "braces", "printf", "pipes"],
)
def test_what_expands_without_bound_hides_no_command(root, start):
    assert any(step.matching_cue(["git push --force"]) for step in read_line(start + "git push -f", root))


_PIECES = [
    *"'\"\\$(){}|&;<>\n#`*~= ",
    "<<E\n",
    "\nE\n",
    "$(",
    "rm ",
    "cd ",
    "git ",
    "-c ",
    "sh ",
    "cmd /c ",
    "mv ",
    "a",
]


@settings(max_examples=300, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_any_text_is_read(root, line):
    check_line(line, root)


@pytest.mark.linux  # the bash of macOS is of 2007
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            ["a", " ", "'b  c'", '"d $v"', '" $v "', "\\ ", "\\$", '"\\"\\n"', "$'\\t'", '"${v}"', "''", "é"]
        ),
        min_size=1,
        max_size=8,
    ).map("".join)
)
def test_words_are_those_that_bash_makes(words):
    line = f"v='x  y'; printf '[%s]' {words}"
    printed = subprocess.run(["bash", "-c", line], capture_output=True, encoding="utf-8", check=True).stdout
    assert read_line(line + " >/n", "/")[-1].writes[0].text == printed
