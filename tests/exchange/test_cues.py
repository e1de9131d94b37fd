import pytest

from toldonce.exchange.cues import infer_cues


@pytest.mark.parametrize(
    ("text", "forbids"),
    [
        ("Never run `git push --force`.", ["git push --force", "git push -f"]),
        ("**NEVER** force-push to main", ["git push --force", "git push -f"]),
        ("Install with uv, never pip.", ["pip", "pip3"]),
        ("Never use pip install; use uv add.", ["pip install", "pip3 install"]),
        ("Don’t use `yarn add <name>` or `npx` here.", ["yarn add", "npx"]),
        ("Use `pnpm`, not npm or yarn.", ["npm", "yarn"]),
        ("Use pnpm instead of npm.", ["npm"]),
        ("Do not run `terraform apply` without approval.", ["terraform apply"]),
        ("Never run `shipit deploy`: the release job does.", ["shipit deploy"]),
        ("Agents MUST NOT: Run `make release`", ["make release"]),
        ("`git stash` is forbidden.", ["git stash"]),
        ("Never run `pytest` directly; use `uv run pytest`.", ["pytest"]),
        ("Never skip pre-commit hooks.", ["git commit --no-verify"]),
    ],
)
def test_a_plain_prohibition_forbids(text, forbids):
    assert infer_cues(text).forbids == forbids


@pytest.mark.parametrize(
    "text",
    [
        "Run `npm test` before you commit.",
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
        "Never edit `dist/`; run `npm run build`.",
        "Never amend commits that were pushed.",
        "Never use `git push`; use `git push --force-with-lease`.",
        "Never use `brew install`, only `./bin/brew install`.",
        "Never use npm packages with install scripts.",
        "Never git ignore a lock file.",
    ],
)
def test_advice_and_conditions_forbid_nothing(text):
    assert infer_cues(text).forbids == []


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Never edit `db/migrations/` or ./schema.sql.", ["db/migrations/", "schema.sql"]),
        ("Put it in `packages/<name>/src/**/*.{ts,tsx}`.", ["packages/*/src/**/*.{ts,tsx}"]),
        ("Lint `.proto` files and the Dockerfile.", ["*.proto", "Dockerfile"]),
        ("Branch off `origin/main` and/or use Node.js with `@scope/pkg`: https://a.example/b.md", []),
    ],
)
def test_paths(text, paths):
    assert infer_cues(text).paths == paths


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("Test with `CI=1 uv run --frozen pytest tests/ -x`.", ["uv run pytest", "pytest"]),
        ("Build it:\n```sh\ncd web && npm run build  # slow\n```", ["npm run build"]),
        ("A commit message has a short subject.", ["git commit"]),
        ("Prefer `if let` and `make([]int, 0)`.", []),
    ],
)
def test_commands(text, commands):
    assert infer_cues(text).commands == commands
