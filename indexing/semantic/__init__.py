"""The `semantic` extra: a pretrained multilingual encoder, run with ONNX Runtime."""

import os
from importlib.util import find_spec

from indexing.errors import ModelError

_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")

# Both would otherwise report to their makers. They read this when they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def has_extra() -> bool:
    return all(map(find_spec, _LIBRARIES))


def require_extra(why: str) -> None:
    if not has_extra():
        raise ModelError(
            f"{why}, which needs the extra: run `pip install '.[semantic]'` in schlagwerk's "
            "folder, or `schlagwerk train --no-semantic`."
        )
