"""A user who follows the docs."""

import json
import shlex
import sys

from tests.compatibility.user import User
from tests.docs.examples import documented, filled


class Reader(User):
    """Each method takes an example as the docs have it. `swap` and the keywords replace texts in it."""

    def __init__(self, root, record):
        super().__init__(root)
        self.record = record

    def types(self, example, swap=None, *, more="", stdin="", expect=0, **placeholders):
        """Run a shell line, and return what it prints."""
        self.record.check(example)
        return self._shell(f"{filled(example, (swap or {}) | placeholders)} {more}", stdin, expect)

    def asks(self, example, swap=None, *, more="", stdin="", **placeholders):
        """Run a shell line with `--json`, and return its result, which must have the released keys and types."""
        line = f"{filled(example, (swap or {}) | placeholders)} {more} --json"
        return self.record.check(example, json.loads(self._shell(line, stdin, 0)))

    def serves(self, example, swap=None, *, more=""):
        """Run a server's command for the length of a `with` block, which gets its URL."""
        self.record.check(example)
        return self.serving(*shlex.split(f"{filled(example, swap or {})} {more}"))

    def copies(self, language, fragment, swap=None):
        """Yield the text of each block that holds the fragment: as it was released, and as the docs have it now."""
        fence = f"```{language}\n"
        blocks = [each for each in self.record.shapes | documented() if each.startswith(fence) and fragment in each]
        assert blocks, f"No {language} block holds {fragment!r}"
        for block in blocks:
            self.record.check(block)
            yield filled(block, swap or {}).removeprefix(fence)

    def without_the_model(self):
        """Switch off the embedding model, which every write would wait for."""
        self.write(".toldonce/config.toml", '[search]\nmodel = "none"\n')
        return self

    def python(self, code):
        return self.run(sys.executable, "-c", code).stdout

    def _shell(self, line, stdin, expect):
        return self.run("bash", "--norc", "-e", "-o", "pipefail", "-c", line, stdin=stdin, expect=expect).stdout
