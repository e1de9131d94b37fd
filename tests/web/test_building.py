import json
import zipfile

import pytest

from tests.support import UV_RULE
from tests.web.wheels import ROOT, build
from toldonce.web.pages import star_map


@pytest.mark.parametrize("npm", [None, "#!/bin/sh\nexit 1\n"], ids=["missing", "failing"])
def test_the_wheel_is_built_whatever_npm_does(tmp_path, npm):
    (programs := tmp_path / "programs").mkdir()
    if npm:
        (programs / "npm").write_text(npm)
        (programs / "npm").chmod(0o700)
    names = zipfile.ZipFile(build(tmp_path, path=programs)).namelist()
    assert "toldonce/web/templates/map.html" in names
    assert not [name for name in names if "vendor" in name]


def test_the_maps_page_says_what_is_missing(visitor, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(star_map, "VENDOR", tmp_path)
    memory.remember(**UV_RULE)
    page = visitor.get("")
    assert "npm" in page and "sigma.min.js" in page and "/static/vendor/" not in page


def test_the_lock_pins_by_hash_and_names_no_registry():
    packages = json.loads((ROOT / "scripts/map/package-lock.json").read_text())["packages"]
    assert all("integrity" in package and "resolved" not in package for name, package in packages.items() if name)
