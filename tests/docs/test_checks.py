"""The examples that write and try checks."""

from tests.compatibility.agents import ClaudeCode


def test_checks(reader):
    reader.asks('toldonce remember rule "Applied migrations are frozen." --name frozen --never-edit db/migrations/')
    reader.asks(
        'toldonce remember rule "Lint before you commit." --name lint --must-run "pnpm lint" --in "*.ts"'
        ' --before "git commit"'
    )
    reader.asks(
        """toldonce remember rule "No any." --name casts --check '{never_code: $X as any, example: a as any}'"""
    )
    reader.write("shop/db/migrations/1.sql", "select 1;")
    reader.start_daemon()
    session = ClaudeCode(reader, "checked")
    assert session.is_held("rm db/migrations/1.sql")
    assert session.is_held("echo 'f(a as any)' > cart.ts")
    assert session.is_held("echo 'f(a)' > cart.ts && git commit -am cart")
    assert not session.is_held("echo 'f(a)' > cart.ts && pnpm lint && git commit -am cart")
