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
    assert "[frozen]" in reader.types('toldonce try --run "rm db/migrations/1.sql"', expect=1)
    assert "[casts]" in reader.types('toldonce try casts --file cart.ts --text "a as any"', expect=1)
    assert reader.asks("toldonce try --never-run 'git push' --run 'git pull'")["breaches"] == []
    assert "nothing to try it on" in reader.types("toldonce try lint")
    reader.start_daemon()
    session = ClaudeCode(reader, "checked")
    assert session.is_held("rm db/migrations/1.sql")
    assert session.is_held("echo 'f(a as any)' > cart.ts")
    assert session.is_held("echo 'f(a)' > cart.ts && git commit -am cart")
    assert not session.is_held("echo 'f(a)' > cart.ts && pnpm lint && git commit -am cart")
