"""What a model's own files say about running it, read as sentence-transformers reads them."""

import json
import mmap
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
# The older form of a pooling module's settings has a flag for each mode.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ENOUGH_TOKENS = 256  # no text is embedded at that length
_RUN_MODULES = ("Transformer", "Pooling", "Normalize", "Dropout")
# In ONNX's protobuf: an `external_data` entry with the key "location", up to the length of its value.
_LOCATION = b"\x0a\x08location\x12"


class Recipe(NamedTuple):
    pooling: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    query_prompt: str = ""
    document_prompt: str = ""
    other_modules: tuple[str, ...] = ()  # steps that we cannot run, so the graph must hold them
    most_tokens: int | None = None
    problem: str | None = None  # why the files cannot be followed


def read_recipe(find: Callable[[str], Path | None]) -> Recipe:
    """Return the recipe. `find` gives the path of one of the model's files, or None if it has no such file."""

    def settings(name: str) -> Any:
        path = find(_inside(name))
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError:
            raise ValueError(f"{name} is not JSON") from None

    try:
        modules = {module["type"].rpartition(".")[2]: module["path"] for module in settings("modules.json")}
        pooling = settings(str(PurePosixPath(modules.get("Pooling", "1_Pooling"), "config.json")))
        usage = settings("config_sentence_transformers.json")
        prompts = usage.get("prompts") or {}
        default = prompts.get(usage.get("default_prompt_name"))
        for_documents = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), None)
        most_tokens = settings("sentence_bert_config.json").get("max_seq_length")
        return Recipe(
            pooling=_modes(pooling, settings("config.json")),
            pools_prompt=bool(pooling.get("include_prompt", True)),
            query_prompt=str(prompts.get("query") or default or ""),
            document_prompt=str(for_documents or default or ""),
            other_modules=tuple(module for module in modules if module not in _RUN_MODULES),
            most_tokens=int(most_tokens) if most_tokens and most_tokens < _ENOUGH_TOKENS else None,
        )
    except ValueError as error:
        return Recipe(problem=str(error))
    except (LookupError, TypeError, AttributeError):
        return Recipe(problem="its settings are not in the form that sentence-transformers writes")


def external_data(weights: Path) -> list[str]:
    """Return the files that an ONNX graph keeps its tensors in, relative to its folder."""
    names = set()
    with (
        suppress(ValueError),  # an empty file cannot be mapped
        weights.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph,
    ):
        at = 0
        while (at := graph.find(_LOCATION, at)) >= 0:
            at += len(_LOCATION)
            low, high = graph[at : at + 2]
            start, length = (at + 1, low) if low < 128 else (at + 2, low - 128 + high * 128)
            with suppress(ValueError):  # onnxruntime refuses such a name
                names.add(_inside(graph[start : start + length].decode()))
    return sorted(names)


def _modes(pooling: dict[str, Any], config: dict[str, Any]) -> tuple[str, ...]:
    stated = pooling.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if unknown := [mode for mode in modes if mode not in _POOLING_FLAGS.values()]:
        raise ValueError(f"its pooling, {unknown[0]}, is not supported")
    # In a causal model only the last token has seen the whole text.
    is_causal = (config.get("architectures") or [""])[0].endswith("ForCausalLM") and config.get("is_causal", True)
    return modes or (("lasttoken",) if is_causal else ("mean",))


def _inside(name: str) -> str:
    if re.search(r"^/|[\\:\0]|(^|/)\.\.(/|$)", name):
        raise ValueError(f"it names a file outside its folder, {name}")
    return str(PurePosixPath(name))
