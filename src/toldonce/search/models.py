"""Which embedding model is meant, where its files are, and fetching them. Only `fetch_model` touches the network."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from toldonce.errors import Unavailable
from toldonce.settings import Settings

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, and of how much

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"


@dataclass(frozen=True)
class SearchSettings:
    """The table `[search]`."""

    model: str = DEFAULT_MODEL  # a name on the hub or at the endpoint, a folder, or "none"
    endpoint: str | None = None  # the base URL of an OpenAI-compatible API, such as http://localhost:11434/v1
    api_key_env: str | None = None  # the environment variable that holds the endpoint's key

    @property
    def is_off(self) -> bool:
        return self.model.strip().lower() in ("", "none")

    @property
    def endpoint_name(self) -> str | None:
        """The name that tags an endpoint's vectors, without the credentials in its URL."""
        return self.endpoint and f"{self.model} at {self.endpoint.rpartition('@')[2].partition('?')[0]}"

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.model) or self.model.startswith(("~", "."))


@dataclass(frozen=True)
class ModelFiles:
    name: str  # tags its vectors, so it changes when the weights do
    weights: Path
    tokenizer: Path
    file_stamp: tuple[int, ...]  # changes when a file is replaced, so that the model is loaded again


def search_settings(settings: Settings) -> SearchSettings:
    return settings.section("search", SearchSettings)


def find_model(settings: Settings) -> ModelFiles | None:
    """Return the files of the chosen ONNX model, if they are on this machine."""
    chosen = search_settings(settings)
    if chosen.is_off or chosen.endpoint:
        return None
    try:
        if chosen.is_folder:
            folder = settings.path.parent / os.path.expanduser(chosen.model)
        else:
            # The hub's documented cache layout, read directly: importing its client takes longer than a search.
            cached = _hub_cache() / f"models--{chosen.model.replace('/', '--')}"
            folder = cached / "snapshots" / (cached / "refs" / "main").read_text().strip()
        weights = next(folder / name for name in _WEIGHTS if (folder / name).is_file())
        of_weights, of_tokenizer = weights.stat(), (folder / _TOKENIZER).stat()
    except (OSError, ValueError, StopIteration):
        return None
    size, modified = of_weights.st_size, of_weights.st_mtime_ns
    name = f"{chosen.model}@{size}-{modified // 10**9}" if chosen.is_folder else chosen.model
    return ModelFiles(name, weights, folder / _TOKENIZER, (size, modified, of_tokenizer.st_mtime_ns))


def fetch_model(settings: Settings, progress: Progress | None = None, *, again: bool = False) -> bool:
    """Download the chosen model unless it is here, or `again` to repair it. Return whether it downloaded."""
    chosen = search_settings(settings)
    if chosen.is_off or chosen.endpoint or (find_model(settings) and (chosen.is_folder or not again)):
        return False
    if chosen.is_folder:
        raise Unavailable(f"The model folder {chosen.model} needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    bar = _reporting_bar(progress or (lambda *_: None))
    options: dict[str, Any] = {"cache_dir": _hub_cache(), "force_download": again, "tqdm_class": bar}
    try:
        hf_hub_download(chosen.model, _TOKENIZER, **options)
        for name in _WEIGHTS:
            try:
                hf_hub_download(chosen.model, name, **options)
                return True
            except RemoteEntryNotFoundError:
                continue
        cause = "it has no ONNX weights"
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
    raise Unavailable(
        f"The model {chosen.model} could not be fetched: {cause.rstrip('.')}. Search works on words and cues meanwhile."
    )


def _hub_cache() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    hub = os.environ.get("HF_HUB_CACHE") or f"{os.environ.get('HF_HOME') or caches + '/huggingface'}/hub"
    return Path(os.path.expanduser(hub))


def _reporting_bar(progress: Progress) -> type:
    """Return a tqdm class that calls `progress` and prints nothing."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False, "file": StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                progress("Fetching the embedding model", int(self.n), int(self.total))

    return Bar
