"""The migration files, and the hashes of those that were released."""

import hashlib
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "src/toldonce"
HASHES = Path(__file__).with_name("migrations.sha256")


def present_hashes(package=PACKAGE):
    """Hash every migration file, by its path in the package. Line endings do not count."""
    files = sorted(file for file in package.glob("**/schema/**/*") if file.suffix in (".sql", ".pgsql"))
    return {
        file.relative_to(package).as_posix(): hashlib.sha256(file.read_text(encoding="utf-8").encode()).hexdigest()
        for file in files
    }


def released_hashes():
    return {path: digest for digest, path in map(str.split, HASHES.read_text().splitlines())}
