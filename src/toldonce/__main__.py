"""The `toldonce` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    # No matrix here is large enough for threads, and starting their pool slows numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # spares the last collection
    from toldonce.cli.main import main as run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
