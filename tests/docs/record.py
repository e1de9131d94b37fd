"""What a test's examples returned when each was first run, kept in `released/TEST.json`.

After adding an example, run its test with `TOLDONCE_TEST_RECORD=1`. That adds to the record and changes nothing in it.
"""

import json
import os
from pathlib import Path

from tests.docs.shapes import breaks, shape_of

RELEASED = Path(__file__).with_name("released")
IS_RECORDING = bool(os.environ.get("TOLDONCE_TEST_RECORD"))


def recorded_examples():
    return {example for file in RELEASED.glob("*.json") for example in json.loads(file.read_text(encoding="utf-8"))}


class Record:
    def __init__(self, test):
        self._file = RELEASED / f"{test}.json"
        self.shapes = json.loads(self._file.read_text(encoding="utf-8")) if self._file.exists() else {}
        self._run = set()

    def check(self, example, result=None):
        """Note that an example was run, and hold its result to the recorded shape."""
        self._run.add(example)
        if IS_RECORDING:
            self.shapes.setdefault(example, shape_of(result))
        assert example in self.shapes, f"{example!r} is new: run this test once with TOLDONCE_TEST_RECORD=1"
        broken = breaks(self.shapes[example], result)
        assert not broken, f"{example}: {broken}"
        return result

    def finish(self):
        dropped = set(self.shapes) - self._run
        assert not dropped, f"Programs may rely on these, so they must still be run: {dropped}"
        if IS_RECORDING:
            lines = (f"{json.dumps(example)}: {json.dumps(shape)}" for example, shape in self.shapes.items())
            self._file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
