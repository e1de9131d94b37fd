"""Fuzz the reader of patches, and the search for a misquoted passage, with atheris.

    python -m bench.fuzz_patch -max_total_time=60 -len_control=0 -max_len=200

An input is a file's text and a patch, in which the bytes 1 to 9 stand for the patch's markers.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toldonce.clients"]):
    from toldonce.clients import edits, patches
    from toldonce.text.lines import lines_of

MARKERS = ["*** Update File: a", "*** Add File: a", "*** Delete File: a", "*** Move to: b", "*** End of File"]
MARKERS += ["*** End Patch", "@@", "+", "-"]
SPELLED_OUT = {number: f"\n{marker}" for number, marker in enumerate(MARKERS, 1)}


def try_one(folder: Path, data: bytes) -> None:
    text, _, patch = data.decode(errors="replace").partition("\0")
    (folder / "a").write_bytes(text.encode())
    # Without these, a patch names no file outside the folder.
    spelled = patch.translate(SPELLED_OUT | dict.fromkeys(map(ord, "/\\~")))
    found = [event for done in (False, True) for event in patches.patched(spelled, done=done, folder=str(folder))]
    replacement = edits.Replacement(patch, "new", everywhere=len(data) % 2 == 0)
    found.append(edits.edited(edits.Target("a", str(folder)), [replacement], "nearest, reindented"))
    for event in found:
        if event.before is not None and event.after is not None:
            before, after = Counter(lines_of(event.before)), Counter(lines_of(event.after))
            assert before - Counter(event.removed_lines) + Counter(event.added_lines) == after


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, lambda data: try_one(Path(scratch), data))
        atheris.Fuzz()
