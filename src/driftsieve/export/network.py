"""A neural method in ONNX, by PyTorch's own exporter."""

from functools import reduce

import numpy as np

from driftsieve.export.graph import OPSETS, Value
from driftsieve.methods.neural import NeuralMethod
from driftsieve.nn.inference import as_onnx


def probabilities(x: Value, method: NeuralMethod) -> Value:
    example = method.views.plain(np.ones((2, *method.context.space.shape), np.float32)).cpu()
    logits = [x.graph.inline(as_onnx(net.module, example, OPSETS[""]), x).cast(np.float64) for net in method.deciders]
    return reduce(lambda first, second: first + second, logits)("Softmax", axis=1)
