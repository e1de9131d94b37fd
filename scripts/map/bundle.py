"""The build hook that fetches the star map's libraries with npm. Whatever npm does, the build goes on."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_VENDOR = "src/toldonce/web/static/vendor"
_LOCK = "package-lock.json"
_FILES = {
    "sigma/dist/sigma.min.js": "sigma.min.js",
    "sigma/LICENSE.txt": "sigma.LICENSE.txt",
    "graphology/dist/graphology.umd.min.js": "graphology.umd.min.js",
    "graphology/LICENSE.txt": "graphology.LICENSE.txt",
    # These two are built into the files above.
    "graphology-utils/LICENSE.txt": "graphology-utils.LICENSE.txt",
    "events/LICENSE": "events.LICENSE.txt",
}
_NPM_OPTIONS = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--fetch-retries=0"]
_NPM_SECONDS = 90


class MapLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """They land in the source tree, where an editable install finds them too. An sdist carries them along."""
        manifest, vendor = Path(self.root, "scripts", "map"), Path(self.root, _VENDOR)
        build_data["artifacts"].append(f"/{_VENDOR}/")
        if (vendor / _LOCK).is_file() and (vendor / _LOCK).read_bytes() == (manifest / _LOCK).read_bytes():
            return
        try:
            _fetch(manifest, vendor)
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"The star map's libraries are left out, as npm did not fetch them: {error}")


def _fetch(manifest: Path, vendor: Path) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name in ("package.json", _LOCK):
            shutil.copyfile(manifest / name, Path(scratch, name))
        command = [shutil.which("npm") or "npm", "ci", *_NPM_OPTIONS]
        subprocess.run(command, cwd=scratch, check=True, timeout=_NPM_SECONDS, stdin=subprocess.DEVNULL)
        vendor.mkdir(exist_ok=True)
        for source, name in _FILES.items():
            shutil.copyfile(Path(scratch, "node_modules", source), vendor / name)
    shutil.copyfile(manifest / _LOCK, vendor / _LOCK)  # last: it says that the rest is whole
