from unittest.mock import Mock

import pytest

from toldonce.exchange import cues
from toldonce.exchange.cues import infer_cues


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


def test_the_text_is_searched_once_however_many_spans_it_has(monkeypatch):
    searches = Mock(wraps=cues._ABOUT_RUNNING)
    monkeypatch.setattr(cues, "_ABOUT_RUNNING", searches)
    cues.infer_cues(" ".join(f"`a{n}`" for n in range(500)))
    assert searches.search.call_count == 1
