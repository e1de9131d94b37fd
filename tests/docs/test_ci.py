"""The examples of CI and cloud agents."""

from ruamel.yaml import YAML

from tests.docs.examples import ROOT


def test_ci(reader):
    reader.write("shop/.toldonce/frozen.md", "---\nnever_create: [db/]\n---\nNo new tables.\n")
    reader.commit("Add a rule")
    reader.run("git", "update-ref", "refs/remotes/origin/main", "HEAD")
    assert reader.asks("toldonce check")["breaches"] == []
    reader.write("shop/db/1.sql", "create table t (a);")
    reader.run("git", "add", "--all")
    assert "db/1.sql:1: " in reader.types("toldonce check --staged", expect=1)
    reader.commit("Add a table")
    report = reader.asks("toldonce check --base origin/main", more="--allow frozen")
    assert [each["path"] for each in report["allowed"]] == ["db/1.sql"]

    load = YAML(typ="safe").load
    for workflow in reader.copies("yaml", "runs-on", {"OWNER/toldonce@COMMIT": "./"}):
        assert {"name": "Rules"} | load(workflow) == load(ROOT / ".github/workflows/rules.yml")
    for config in reader.copies("yaml", "repos:"):
        assert load(config)["repos"][0]["hooks"] == [{"id": load(ROOT / ".pre-commit-hooks.yaml")[0]["id"]}]
