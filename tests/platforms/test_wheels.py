"""Wheels alone install toldonce on each supported system. The resolver asks the package index."""

import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.platforms.building import ROOT, UV, uv_variables

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
SYSTEMS = {
    "macOS 13, Arm": "aarch64-apple-darwin",
    "macOS 13, Intel": "x86_64-apple-darwin",
    "Windows, x64": "x86_64-pc-windows-msvc",
    "Windows, Arm": "aarch64-pc-windows-msvc",
    "Linux, x64": "x86_64-manylinux_2_28",
    "Linux, Arm": "aarch64-manylinux_2_28",
}


def resolve(target, python, *options):
    system = [f"--python-platform={target}", f"--python-version={python}"]
    done = subprocess.run(
        [UV, "pip", "compile", "-", "--no-header", "--no-annotate", *system, *options],
        input="\n".join(DEPENDENCIES),
        capture_output=True,
        encoding="utf-8",
        env=uv_variables() | {"MACOSX_DEPLOYMENT_TARGET": "13.0"},
    )
    assert done.returncode == 0, f"Python {python}: {done.stderr}"
    return dict(line.split("==") for line in done.stdout.splitlines())


@pytest.mark.timeout(900)
@pytest.mark.linux  # the answer is the same everywhere
@pytest.mark.parametrize("system", SYSTEMS)
def test_an_ordinary_install_takes_only_versions_that_have_a_wheel(system):
    for python in ("3.11", "3.12", "3.13", "3.14", "3.15"):
        if (system, python) == ("Windows, Arm", "3.11"):
            continue  # PyYAML, which the hub's client needs, has no wheel there
        wheels = resolve(SYSTEMS[system], python, "--only-binary=:all:")
        # Left to itself, an installer prefers a newer version that it must compile.
        assert resolve(SYSTEMS[system], python, "--offline") == wheels, python
        assert ("onnxruntime" in wheels) == (python < ("3.14" if "macOS" in system else "3.15")), python


@pytest.mark.parametrize(
    ("platform", "machine", "release", "has_runtime"),
    [
        ("darwin", "arm64", "22.6.0", False),
        ("darwin", "arm64", "23.0.0", True),
        ("darwin", "arm64", "25.2.0", True),
        ("darwin", "x86_64", "24.6.0", False),
        ("linux", "x86_64", "6.8.0-1022.4-azure", True),
        ("win32", "AMD64", "2022Server", True),
    ],
)
def test_python_3_14_gets_the_embedding_runtime_from_macos_14_on(platform, machine, release, has_runtime):
    """A resolver that only pretends to be on a system does not know its release."""
    system = {"sys_platform": platform, "platform_machine": machine, "platform_release": release}
    markers = [each.marker for each in map(Requirement, DEPENDENCIES) if each.name == "onnxruntime"]
    assert sum(marker.evaluate(system | {"python_version": "3.14"}) for marker in markers) == has_runtime
