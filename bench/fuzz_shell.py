"""Fuzz the shell reader: `python -m bench.fuzz_shell -max_total_time=60`. It needs atheris, and runs no line."""

import os
import sys
import tempfile
from pathlib import Path

_CUES = ["git push --force", "rm -rf", "uv run pytest", "pnpm run lint", "Remove-Item -Recurse"]
_SEEDS = [
    "cd a && git -C b commit -nm \"$(cat <<'E'\nx\nE\n)\" 2>&1 | tee -a log",
    'f=(a/*.ts); for x in "${f[@]}" {b,c}; do sed -i.bak s/a/b/ $x; mv $x ~/d/; done > out',
    "sudo -u a env A=1 uv run --with x python -m pytest; find . -exec rm -rf {} +; xargs -I{} sh -c 'cp -r {} a'",
    "git switch -c x; git worktree add ../w; git apply <<E\n--- a/x\n+++ b/x\nE\nprintf '%s\\n' a >>b",
    '$a = \'x\'; try { ri -r -fo $a, b } catch { "$(ls)" | Out-File a }; cmd /c "rd /s %A% & echo ^x>b"',
    "pnpm -r --filter a run lint -- -u; docker compose exec -T web yarn workspace a jest; git push origin +a:b",
]


def check_line(line: str, folder: str) -> None:
    """Assert what holds of any text: it is read in both languages, as a line and as a cue, with absolute paths."""
    from toldonce.text.shell import cue_key
    from toldonce.text.shell.steps import read_line

    cue_key(line[:200])
    for is_powershell in (False, True):
        for step in read_line(line, folder, is_powershell=is_powershell):
            step.matching_cue([line[:200]])
            step.matching_cue(_CUES)
            for path in (*step.reads, *(write.path for write in step.writes), step.folder or folder):
                assert os.path.isabs(path) and path == os.path.normpath(path), path
        first, *rest = read_line(f"git push -f\n\n{line}", folder, is_powershell=is_powershell)
        assert any(step.matching_cue(_CUES) for step in (first, *rest))


def main() -> None:
    import atheris

    with atheris.instrument_imports(include=["toldonce"]):
        import toldonce.text.shell.steps  # noqa: F401

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as corpus:
        Path(folder, "a").mkdir()
        Path(folder, "a", "b.ts").write_text("x")
        for number, seed in enumerate(_SEEDS):
            Path(corpus, str(number)).write_text(seed)
        arguments = [sys.argv[0], "-timeout=5", "-max_len=400", *sys.argv[1:], corpus]
        atheris.Setup(arguments, lambda data: check_line(data.decode(errors="surrogateescape"), folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
