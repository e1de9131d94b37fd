"""The chosen model as an embedder. The heavy libraries are imported only once there is a model to run."""

import os
from typing import TYPE_CHECKING

from toldonce.errors import Unavailable
from toldonce.search.models import find_model, search_settings
from toldonce.settings import Settings

if TYPE_CHECKING:
    from toldonce.search.embedder import Embedder


def load_model(settings: Settings) -> "Embedder | str | None":
    """None when there is no model, and the cause when it cannot be loaded."""
    chosen = search_settings(settings)
    source = chosen if chosen.endpoint and not chosen.is_off else find_model(settings)
    if source is None:
        return None
    from toldonce.search.embedder import load

    return load(source, os.environ.get(chosen.api_key_env or ""))


def model_fault(settings: Settings) -> str | None:
    loaded = load_model(settings)
    if loaded is None or isinstance(loaded, str):
        return loaded
    try:
        loaded.embed(["Are you there?"])
    except Unavailable as error:
        return str(error)
    return None
