"""Running a trained network outside its training loop: as ONNX, and as fast as this machine allows."""

import copy
import logging
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError
from driftsieve.core.extras import require
from driftsieve.nn.device import repeatable

Encode = Callable[[Any], Array]

TOKENS_A_PASS = 512
"""So few that a pass stays in the processor's cache, and that its texts are of nearly one length."""
_SAMPLE_TEXTS = ["Two words", " A longer Text, so that the other one is padded. "]


def as_onnx(module: nn.Module, example: Tensor, opset: int | None = None, free_axes: int = 1) -> Any:
    """A `ModelProto` for inputs like `example`, of any size along the first `free_axes`. There it needs two or more."""
    require("onnxscript", "onnx", "Exporting a network")
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                copy.deepcopy(module).cpu().eval(), (example,), dynamo=True, opset_version=opset,
                dynamic_shapes=(dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC),), verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).splitlines()[0]
        raise ModelError(f"PyTorch cannot write this network as ONNX: {reason}") from None
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    return program.model_proto


def _as_floats(pixels: Tensor) -> Tensor:
    return pixels if pixels.is_floating_point() else pixels / 255


def in_pytorch(body: nn.Module, pixels: Array, half: bool = False) -> Array:
    """The features of 8-bit images, or of what a processor gave. `half` computes them in bfloat16."""
    device = next(body.parameters()).device
    with torch.inference_mode(), repeatable(device), torch.autocast(device.type, torch.bfloat16, enabled=half):
        return body(_as_floats(torch.as_tensor(pixels, device=device))).float().cpu().numpy()


def _converted(body: nn.Module, example: Tensor, free_axes: int = 1) -> Callable[[Array], Array]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # fatal errors only
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # images are decoded meanwhile
    model = as_onnx(body, example, free_axes=free_axes).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, {session.get_inputs()[0].name: inputs})[0]


@lru_cache(maxsize=1)
def in_onnx_runtime(body: nn.Module, size: int) -> Encode:
    """What `in_pytorch` does on a CPU, after some seconds of conversion."""
    run = _converted(body, torch.zeros(2, 3, size, size))
    return lambda pixels: run(_as_floats(torch.as_tensor(pixels)).numpy())


def texts_in_pytorch(body: Any, prompt: str | None, texts: Sequence[str]) -> Array:
    return body.network.encode(texts, prompt=prompt, show_progress_bar=False)


@lru_cache(maxsize=1)
def texts_in_onnx_runtime(body: Any, prompt: str | None) -> Encode:
    """What `texts_in_pytorch` does on a CPU, after some seconds of conversion."""
    tokenizer = body.network.tokenizer

    def tokens(texts: Sequence[str]) -> list[list[int]]:
        texts = [((prompt or "") + text).strip() for text in texts]
        return tokenizer(texts, truncation=True, max_length=body.network.max_seq_length)["input_ids"]

    def padded(rows: Sequence[list[int]]) -> Array:
        return tokenizer.pad({"input_ids": list(rows)}, return_tensors="np")["input_ids"].astype(np.int64)

    run = _converted(body, torch.as_tensor(padded(tokens(_SAMPLE_TEXTS))), free_axes=2)

    def encode(texts: Sequence[str]) -> Array:
        rows = tokens(texts)
        features: dict[int, Array] = {}
        waiting = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        while waiting:
            size = max(TOKENS_A_PASS // len(rows[waiting[0]]), 1)
            part, waiting = waiting[:size], waiting[size:]
            features.update(zip(part, run(padded([rows[row] for row in part])), strict=True))
        return np.array([features[row] for row in range(len(rows))])

    return encode
