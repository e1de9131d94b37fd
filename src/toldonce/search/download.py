"""Downloading a model from the hub. It imports the hub's client, which is slow to load."""

import os
from collections.abc import Callable
from io import StringIO
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import constants, errors, hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

from toldonce.errors import Unavailable
from toldonce.net.http import web_proxy_problem
from toldonce.search.hub_cache import complete_marker, hub_cache
from toldonce.search.recipe import TOKENIZER, WEIGHTS, external_data, read_recipe


def download_model(
    model: str, revision: str | None, progress: Callable[[str, int, int], None], *, again: bool, with_recipe: bool
) -> None:
    """Download all that the model needs, from one commit."""
    options: dict[str, Any] = {
        "cache_dir": hub_cache(),
        "force_download": again,
        "tqdm_class": _reporting_bar(progress),
    }

    def download(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(model, name, revision=revision, **options))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.LocalEntryNotFoundError, ValueError) as error:
            # A mirror may answer with a bare 404, which the client takes for a fault of the connection.
            if type(error.__cause__) is errors.HfHubHTTPError and error.__cause__.response.status_code == 404:
                return None
            raise

    if problem := web_proxy_problem():
        raise Unavailable(problem)
    if not (tokenizer := download(TOKENIZER)):
        raise Unavailable(f"it has no {TOKENIZER}")
    snapshot, revision = tokenizer.parent, tokenizer.parent.name
    # The weights come last, so that a download that broke off leaves no model that runs by the wrong recipe.
    if with_recipe and (problem := read_recipe(download).problem):
        raise Unavailable(problem)
    if not (weights := next(filter(None, map(download, WEIGHTS)), None)):
        raise Unavailable("it has no ONNX weights")
    for name in external_data(weights):
        if not download(str(PurePosixPath(*weights.parent.relative_to(snapshot).parts, name))):
            raise Unavailable(f"it keeps its weights in {name}, which it does not have")
    if with_recipe:
        complete_marker(snapshot).parent.mkdir(parents=True, exist_ok=True)
        complete_marker(snapshot).touch()


def cause_of(error: BaseException) -> str:
    """Return why a download failed. The hub's client wraps many causes in one message about the connection."""
    while isinstance(error, errors.LocalEntryNotFoundError | ValueError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.OfflineModeIsEnabled):
        return f"{'HF_HUB_OFFLINE' if os.environ.get('HF_HUB_OFFLINE') else 'TRANSFORMERS_OFFLINE'} is set"
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on the hub, and set HF_TOKEN"
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.RepositoryNotFoundError) or status == 401:
        return "the hub has no model of that name, or it is private and needs HF_TOKEN"
    if status:
        return f"{constants.ENDPOINT} answered with HTTP {status}"
    first_line = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    is_network = type(error).__module__.startswith("http")
    return f"{constants.ENDPOINT} cannot be reached ({first_line})" if is_network else first_line


def _reporting_bar(progress: Callable[[str, int, int], None]) -> type:
    """Return a tqdm class that calls `progress` and prints nothing."""

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False, "file": StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                progress("Fetching the embedding model", int(self.n), int(self.total))

    return Bar
