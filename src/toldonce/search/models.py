"""Which embedding model is meant, where its files are, and fetching them. Only `fetch_model` touches the network."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from toldonce.errors import Unavailable
from toldonce.search.hub_cache import blob_name, complete_marker, has_content, snapshots
from toldonce.search.recipe import TOKENIZER, WEIGHTS, Recipe, external_data, read_recipe
from toldonce.settings import Settings

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, and of how much

# The default model's files with their hashes. Any snapshot that holds both is as good as that of the revision.
_DEFAULT_FILES = {
    WEIGHTS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "c17ed520ed8438736732a54957a69306b8822215",
}


@dataclass(frozen=True)
class SearchSettings:
    """The table `[search]`."""

    model: str = DEFAULT_MODEL  # a name on the hub or at the endpoint, a folder, or "none"
    endpoint: str | None = None  # the base URL of an OpenAI-compatible API, such as http://localhost:11434/v1
    api_key_env: str | None = None  # the environment variable that holds the endpoint's key
    api_key: str | None = None  # the key itself, for the nightly sleep and a daemon that lack the variable

    @property
    def is_off(self) -> bool:
        return self.model.strip().lower() in ("", "none")

    @property
    def endpoint_name(self) -> str | None:
        """The start of the name that tags an endpoint's vectors, without the credentials in its URL."""
        return self.endpoint and f"{self.model} at {self.endpoint.rpartition('@')[2].partition('?')[0]}"

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.model) or self.model.startswith(("~", "."))


@dataclass(frozen=True)
class ModelFiles:
    name: str  # tags its vectors, so it changes when the weights or the recipe do
    weights: Path
    tokenizer: Path
    file_stamp: tuple[int, ...]  # changes when a file is replaced, so that the model is loaded again
    recipe: Recipe
    is_complete: bool = True  # False while the hub may have more files for the recipe


def search_settings(settings: Settings) -> SearchSettings:
    return settings.section("search", SearchSettings)


def runtime_problem(chosen: SearchSettings) -> str | None:
    """Return why the chosen model cannot run here, whatever its files."""
    if chosen.is_off or chosen.endpoint or _has_runtime():
        return None
    return (
        "The embedding runtime, onnxruntime, is not installed: not every system and Python has a wheel of it. "
        "To search by meaning too, install toldonce with Python 3.13, or set `[search] endpoint`."
    )


@cache
def _has_runtime() -> bool:
    from importlib.util import find_spec

    return find_spec("onnxruntime") is not None


def find_model(settings: Settings) -> ModelFiles | None:
    """Return the files of the chosen ONNX model, if they are on this machine and it can run."""
    chosen = search_settings(settings)
    if chosen.is_off or chosen.endpoint or runtime_problem(chosen):
        return None
    if chosen.is_folder:
        return _files_in(settings.path.parent / os.path.expanduser(chosen.model), chosen)
    if chosen.model == DEFAULT_MODEL:
        return next(filter(None, map(_default_files_in, snapshots(DEFAULT_MODEL, DEFAULT_REVISION))), None)
    found = [files for snapshot in snapshots(chosen.model) if (files := _files_in(snapshot, chosen))]
    return max(found, key=lambda files: files.is_complete, default=None)


def fetch_model(settings: Settings, progress: Progress | None = None, *, again: bool = False) -> bool:
    """Download the chosen model unless it is here, or `again` to repair it. Return whether it downloaded."""
    chosen, found = search_settings(settings), find_model(settings)
    is_here = found and found.is_complete and (chosen.is_folder or not again)
    if chosen.is_off or chosen.endpoint or is_here or runtime_problem(chosen):
        return False
    if chosen.is_folder:
        raise Unavailable(f"The model folder {chosen.model} needs {TOKENIZER} and one of {', '.join(WEIGHTS)}.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from toldonce.search.download import cause_of, download_model  # the hub's client

    is_default = chosen.model == DEFAULT_MODEL
    revision = DEFAULT_REVISION if is_default else found.tokenizer.parent.name if found else None
    try:
        download_model(chosen.model, revision, progress or (lambda *_: None), again=again, with_recipe=not is_default)
    except Exception as error:
        meanwhile = "" if found and not again else " Search works on words and cues meanwhile."
        raise Unavailable(f"The model {chosen.model} could not be fetched: {cause_of(error)}.{meanwhile}") from None
    return True


def _default_files_in(snapshot: Path) -> ModelFiles | None:
    weights, tokenizer = (snapshot / name for name in _DEFAULT_FILES)
    try:
        stamp = _stamp([weights, tokenizer])
        if snapshot.name == DEFAULT_REVISION or all(has_content(snapshot / n, h) for n, h in _DEFAULT_FILES.items()):
            return ModelFiles(DEFAULT_MODEL, weights, tokenizer, stamp, Recipe())
    except OSError:
        pass
    return None


def _files_in(folder: Path, chosen: SearchSettings) -> ModelFiles | None:
    def find(name: str) -> Path | None:
        return folder / name if (folder / name).is_file() else None

    try:
        weights = next(filter(None, map(find, WEIGHTS)))
        data = [weights.parent / name for name in _external_data(weights, _stamp([weights]))]
        recipe, parts = read_recipe(find), [weights, folder / TOKENIZER, *filter(Path.is_file, data)]
        stamp = _stamp(parts)
        if chosen.is_folder:
            version = f"{stamp[0]}-{stamp[1] // 10**9}"
            version += f"-{_digest(recipe, stamp[4:])}" if data or recipe != Recipe() else ""
        else:
            version = _digest(recipe, [blob_name(part) or _stamp([part]) for part in parts])
    except (OSError, ValueError, StopIteration):
        return None
    is_complete = chosen.is_folder or complete_marker(folder).exists()
    if lacking := [path.name for path in data if path not in parts]:
        remedy = "" if chosen.is_folder else ". Run `toldonce setup`"
        recipe = recipe._replace(problem=f"it keeps its weights in {lacking[0]}, which is missing{remedy}")
        is_complete = chosen.is_folder
    return ModelFiles(f"{chosen.model}@{version}", weights, folder / TOKENIZER, stamp, recipe, is_complete)


@lru_cache(maxsize=8)
def _external_data(weights: Path, _file_stamp: object) -> list[str]:
    return external_data(weights)


def _stamp(paths: list[Path]) -> tuple[int, ...]:
    return tuple(value for stat in map(Path.stat, paths) for value in (stat.st_size, stat.st_mtime_ns))


def _digest(recipe: Recipe, files: object) -> str:
    steps = recipe.pooling, recipe.pools_prompt, recipe.query_prompt, recipe.document_prompt, recipe.most_tokens
    return hashlib.sha256(ascii((steps, files)).encode()).hexdigest()[:12]
