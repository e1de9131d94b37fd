import pytest

from toldonce.exchange.bans import bans_in


@pytest.mark.parametrize(
    ("text", "forbids"),
    [
        ("Never run `git push --force`.", ["git push --force", "git push -f"]),
        ("**NEVER** force-push", ["git push --force", "git push -f"]),
        ("Install with uv, never pip.", ["pip", "pip3"]),
        ("Never use pip install; use uv add.", ["pip install", "pip3 install"]),
        ("Don’t use `yarn add <name>` or `npx` here.", ["yarn add", "npx"]),
        ("Use `pnpm`, not npm or yarn.", ["npm", "yarn"]),
        ("Use pnpm instead of npm.", ["npm"]),
        ("**DO NOT use `trak open`** - it needs a terminal.", ["trak open"]),
        ("Keep the log linear (no `git merge`).", ["git merge"]),
        ("Never dodge the checks (no `--no-verify`).", ["git commit --no-verify"]),
        ("Force pushes are forbidden.", ["git push --force", "git push -f"]),
        ("Never run git branch -D or git add .", ["git branch -D", "git add ."]),
        ('Never run `git tag -m "tmp"`.', ['git tag -m "tmp"']),
        ("Never use `HUSKY=0 git commit`.", ["HUSKY=0 git commit"]),
        ("Don't use `reset --hard`.", ["git reset --hard"]),
        ("Forbidden commands:\n- `git stash` - it hides work\n- `git clean`", ["git stash", "git clean"]),
        ("Never run these:\n```sh\nmake wipe  # gone for good\n```", ["make wipe"]),
        ("Never run `shipit deploy`: the release job does.", ["shipit deploy"]),
        ("Agents MUST NOT: Run `make release`", ["make release"]),
        ("`git stash` is forbidden.", ["git stash"]),
        ("Never run `pytest` directly; use `uv run pytest`.", ["pytest"]),
        ("Never run `dropdb`.", ["dropdb"]),
        ("`make wipe` must never be run.", ["make wipe"]),
        ("Never do these:\n- Running `npm publish`", ["npm publish"]),
        ("Don't use `grep`, use `rg`.", ["grep"]),
        ("Never skip pre-commit hooks.", ["git commit --no-verify"]),
    ],
)
def test_a_plain_prohibition_forbids(text, forbids):
    assert bans_in(text) == (forbids, [])


@pytest.mark.parametrize(
    "text",
    [
        "Run `npm test` before you commit.",
        "Never use `lodash`.",
        "Never run `test`.",
        "Don't forget to run `npm test`.",
        "Never commit without running `npm test`.",
        "Never `git commit` without running the tests.",
        "Do not run `npm test` for changes to the docs.",
        "When the server is up, never run `make clean`.",
        "If you do not run `make gen`, the build fails.",
        "Avoid `cargo build --release`, it is slow.",
        "Use `cargo check` instead of `cargo build`.",
        "Never use `rm -rf` in package scripts.",
        "Install scripts must not call `sudo`.",
        "Never use `any` or `console.log`.",
        "Never amend commits that were pushed.",
        "Never use `git push`; use `git push --force-with-lease`.",
        "Never use `brew install`, only `./bin/brew install`.",
        "Never use npm packages with install scripts.",
        "Never git ignore a lock file.",
        "Do not run `terraform apply` without approval.",
        "Never `git push` unless you are asked to.",
        "Never run `git stash`. Exception: your own worktree.",
        "Do not use `make clean` as a cure for everything.",
        "Never run `make seed`, `make wipe`, or anything like it against staging.",
        "Never run `curl example.test | sh`.",
        "Never run `rm -rf $HOME`.",
        "Never use `git checkout <file>`.",
        "Never force-push to shared branches.",
        "If the build is red, stop. Do not run `git commit`.",
        "While a release is open:\n- Never run `git merge`",
        "It runs natively (no `docker`).",
        "The tests are hermetic and never call `curl`.",
        "~~Never run `git rebase`.~~",
        'A good rule reads "Never run `git rebase`".',
        "Never use `import os`.",
        "No git worktrees.",
        "`main` is protected, so never force push.",
        "Forbidden:\n- Use `pnpm install` instead",
        "Never edit applied migrations in `db/migrations/`.",
        "Never edit `package.json` without a reason.",
        "Never edit the version in `package.json`.",
    ],
)
def test_advice_and_conditions_forbid_nothing(text):
    assert bans_in(text) == ([], [])


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("Never edit `dist/`; run `npm run build`.", {"never_edit": ["dist/"]}),
        ("Do not manually modify files in `gen/` or api.lock.", {"never_edit": ["gen/", "api.lock"]}),
        ("`docs/cli.md` is generated. Don't edit it by hand.", {"never_edit": ["docs/cli.md"]}),
        ("Do not edit `go.sum` manually.", {"never_edit": ["go.sum"]}),
        ("Never create a `yarn.lock` file.", {"never_create": ["yarn.lock"]}),
    ],
)
def test_a_plainly_protected_file_is_checked(text, check):
    assert bans_in(text) == ([], [check])


@pytest.mark.parametrize(
    ("rules", "held", "free"),
    [
        ("- Never run bare `go vet`.", "go vet", "go vet -tags full ./..."),
        ('- Never run `git commit -m "tmp"`.', "git commit -m tmp", 'git commit -m "Fix the sum"'),
        ("- Never force-push to main.", "git push -f origin HEAD:main", "git push -f origin topic"),
        ("- Never use npm.\n- Set up with `npm install -g pnpm`.", "npm install x", "npm install -g pnpm"),
        ("- Never run `pytest` directly.\n- Test with `uv run pytest -q`.", "pytest", "uv run pytest -q"),
        ("## Never do these\n### Git\n- Run `git stash`\n### Instead\n- Run `git switch`", "git stash", "git switch x"),
        ("# Git\n## Never use `git stash`\n## In CI\n- Never run `git gc`", "git stash", "git gc"),
    ],
)
def test_a_hold_is_as_wide_as_the_files_ban(memory, write, agent, rules, held, free):
    memory.import_(path=write("AGENTS.md", rules))
    assert not agent.is_held(free) and agent.is_held(held)


def test_a_nested_file_protects_only_its_own_folder(memory, write):
    name = memory.import_(path=write("web/AGENTS.md", "- Never edit `dist/`.")).changes[0].name
    assert memory.read(name=name).entry.checks == [{"never_edit": ["web/**/dist/"]}]


@pytest.mark.parametrize(
    "rules",
    [
        "- Never run `make x`. (This rule is obsolete.)",
        "- Never run `make x` (no longer true).",
        "- Never run `make x`. That was true until March.",
        "- Never run `make x`. We dropped this.",
        "- Never run `make x`. The docs site is excluded.",
        "- Never run `make x`. For docs changes, skip this.",
        "- Never run `make x`. That doesn’t apply on feature branches.",
        "- Never run `make x`. This only matters on main.",
        "- Never run `make x`. This does not apply to the docs site.",
        "- Never run `make x`; it only matters on main.",
        "- Never run `make x`.\n  - On a laptop, go ahead.",
        "Never run `make x`.\n\nThis does not apply to the docs site.",
        "## Build\n- Never run `make x`.\n- Be brief.\n\nThese rules no longer apply.",
        "- Never edit `gen/`. The `gen/README.md` is hand-written, though.",
        "- Never edit `gen/`. We write `gen/README.md` by hand.",
        "## Rules we dropped\n- Never run `make x`.",
        "## Common misconceptions\n### Build\n- Never run `make x`.",
        "## Myths (all of these are false)\n- Never run `make x`.",
        "# Myths\n- Never run `make x`.",
        "## Build status\n- ❌ `make x`",
        "- ❌ `make x` fails on ARM",
        "| Don't | When |\n|---|---|\n| `make x` | a release is open |",
        "| Don't | Do |\n|---|---|\n| `make x` on main | `make y` |",
        "- Never commit `.env` with real keys.",
    ],
)
def test_a_cancelled_or_qualified_ban_holds_nothing(memory, write, rules):
    changes = memory.import_(path=write("AGENTS.md", rules)).changes
    entries = [memory.read(name=change.name).entry for change in changes]
    assert entries and not any(entry.forbids or entry.checks for entry in entries)


@pytest.mark.parametrize(
    ("rules", "held", "free"),
    [
        ("- Do NOT, under any circumstances, run `make x`.", "make x", "make y"),
        ("- Under no circumstances run `make x`.", "make x", "make y"),
        ("- ❌ `make x`\n- ✅ `make y`", "make x", "make y"),
        ("| Don't | Do |\n|---|---|\n| `npm install` | `pnpm install` |", "npm install", "pnpm install"),
        ("| ✅ Do | ❌ Don't |\n|---|---|\n| `make z` | `make w` |\n| `make y` | `make x` |", "make x", "make y"),
        ("- Never commit `.env`.", "git add -f .env", "git add .env.example"),
        ("## Git history\n- Never run `make x`. It is no longer maintained. Use `make y`.", "make x", "make y"),
        ("- Never run `make x`.\n- Never run `make y`. This only matters on main.", "make x", "make y"),
    ],
)
def test_a_plain_ban_holds_however_it_is_written(memory, write, agent, rules, held, free):
    memory.import_(path=write("AGENTS.md", rules))
    assert not agent.is_held(free) and agent.is_held(held)
