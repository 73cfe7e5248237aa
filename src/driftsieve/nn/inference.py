"""Running a trained network outside its training loop: as ONNX, and on images as fast as this machine allows."""

import copy
import logging
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError
from driftsieve.core.extras import require
from driftsieve.nn.device import repeatable


def as_onnx(module: nn.Module, example: Tensor, opset: int | None = None) -> Any:
    """A `ModelProto` that takes any number of rows like `example`'s, of which there must be two or more."""
    require("onnxscript", "onnx", "Exporting a network")
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                copy.deepcopy(module).cpu().eval(), (example,), dynamo=True, opset_version=opset,
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).splitlines()[0]
        raise ModelError(f"PyTorch cannot write this network as ONNX: {reason}") from None
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    return program.model_proto


def in_pytorch(body: nn.Module, pixels: Array, half: bool = False) -> Array:
    """The features of 8-bit images. `half` computes them in bfloat16."""
    device = next(body.parameters()).device
    with torch.inference_mode(), repeatable(device), torch.autocast(device.type, torch.bfloat16, enabled=half):
        return body(torch.as_tensor(pixels, device=device) / 255).float().cpu().numpy()


@lru_cache(maxsize=1)
def in_onnx_runtime(body: nn.Module, size: int) -> Callable[[Array], Array] | None:
    """What `in_pytorch` does, after some seconds of conversion. None off the CPU, or if it cannot do the same."""
    if next(body.parameters()).device.type != "cpu" or not (find_spec("onnxruntime") and find_spec("onnxscript")):
        return None
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # images are decoded meanwhile
    sample = torch.randint(256, (3, 3, size, size), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)

    def run(pixels: Array) -> Array:
        return session.run(None, {session.get_inputs()[0].name: (torch.as_tensor(pixels) / 255).numpy()})[0]

    try:
        model = as_onnx(body, sample[:2] / 255).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        found, expected = run(sample.numpy()), in_pytorch(body, sample.numpy())
    except Exception:  # the exporter, protobuf and ONNX Runtime have no common error, and PyTorch still works
        return None
    return run if abs(found - expected).max() <= 1e-4 * abs(expected).max() else None
