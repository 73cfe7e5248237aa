"""CUDA graphs. A step of a ResNet is hundreds of short kernels, which take longer to launch than to run."""

import gc
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

WARM_UPS = 3
"""Calls that are made as usual first. They let the libraries and the optimiser allocate what they keep."""
MOST_GRAPHS = 16
_FIXED_LAYERS = ("torch.nn.", "timm.layers.", "timm.models.resnet", "driftsieve.")


def is_fixed(network: nn.Module) -> bool:
    """Whether a network that we built is known to launch the same kernels on every pass, and to read nothing back."""
    return all(type(layer).__module__.startswith(_FIXED_LAYERS) for layer in network.modules())


class Recording(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    output: Tensor


class Graphs:
    """The recorded work of one network. It holds the addresses of the weights and moments, and the learning rate."""

    def __init__(self, optimiser: torch.optim.Optimizer, device: torch.device) -> None:
        gc.collect()  # or the graphs of a dead network might be freed during a recording, which would spoil it
        self.optimiser = optimiser
        self.stream = torch.cuda.Stream(device)
        self.memory = torch.cuda.graph_pool_handle()  # one pool serves all, since an output is copied out at once
        self.calls: Counter[Hashable] = Counter()
        self.recordings: dict[Hashable, Recording] = {}

    def run(self, name: Hashable, work: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Tensor:
        """`work(*inputs)`. Work of the same name must do the same with all inputs of the same shapes."""
        key = (name, *((tensor.shape, tensor.stride(), tensor.dtype) for tensor in inputs))
        if key not in self.recordings:
            if len(self.recordings) == MOST_GRAPHS:
                return work(*inputs)
            self.calls[key] += 1
            if self.calls[key] <= WARM_UPS:
                return self._warm_up(work, inputs)
            self.recordings[key] = self._record(work, inputs)
        graph, places, output = self.recordings[key]
        for place, tensor in zip(places, inputs, strict=True):
            place.copy_(tensor)
        graph.replay()
        return output.clone()

    def _warm_up(self, work: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Tensor:
        """On the stream that will record, as PyTorch asks."""
        usual = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(usual)
        with torch.cuda.stream(self.stream):
            output = work(*inputs)
        usual.wait_stream(self.stream)
        return output

    def _record(self, work: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Recording:
        """Nothing is run yet. Adam must be marked to be recorded, but warns if it is marked at other times."""
        graph = torch.cuda.CUDAGraph()
        places = [tensor.clone() for tensor in inputs]
        (settings,) = self.optimiser.param_groups
        settings["capturable"] = True
        with torch.cuda.graph(graph, self.memory, self.stream, capture_error_mode="thread_local"):
            output = work(*places)
        settings["capturable"] = False
        return Recording(graph, places, output)
