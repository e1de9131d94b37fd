"""The examples of `toldonce try`."""


def test_trying_checks(reader):
    assert reader.asks("toldonce try --never-run 'git push' --run 'git pull'")["breaches"] == []
    assert "Held:" in reader.types("toldonce try --never-run 'git push' --run 'git push -f'", expect=1)
    assert "nothing to try it on" in reader.types("toldonce try --never-run 'git push'")
