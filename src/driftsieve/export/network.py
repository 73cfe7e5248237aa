"""A neural method in ONNX, by PyTorch's own exporter."""

import copy
import logging
import warnings
from functools import reduce

import numpy as np
import torch

from driftsieve.core.errors import ModelError
from driftsieve.core.extras import require
from driftsieve.export.graph import OPSETS, Value
from driftsieve.methods.neural import NeuralMethod


def probabilities(x: Value, method: NeuralMethod) -> Value:
    require("onnxscript", "onnx", "Exporting a network")
    example = method.views.plain(np.ones((2, *method.context.space.shape), np.float32)).cpu()
    logits = []
    for net in method.deciders:
        logging.disable(logging.WARNING)
        try:
            with warnings.catch_warnings(action="ignore"):
                program = torch.onnx.export(
                    copy.deepcopy(net.module).cpu().eval(), (example,), dynamo=True, opset_version=OPSETS[""],
                    dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), verbose=False,
                )  # fmt: skip
        except torch.onnx.OnnxExporterError as error:
            reason = str(error.__cause__ or error).splitlines()[0]
            raise ModelError(f"PyTorch cannot write this network as ONNX: {reason}") from None
        finally:
            logging.disable(logging.NOTSET)
        assert program is not None
        logits.append(x.graph.inline(program.model_proto, x).cast(np.float64))
    return reduce(lambda first, second: first + second, logits)("Softmax", axis=1)
