"""A training step never makes the host wait for the device.

The methods run on PyTorch's `meta` device, whose tensors have no values. So whatever reads one unawares fails there:
`item`, `tolist`, a branch on a value, a mask as an index. What remains are copies, which are counted.
"""

from collections import Counter

import numpy as np
import pytest
import torch
from support import quick
from torch.overrides import TorchFunctionMode

from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.methods.neural import NeuralConfig

META = torch.device("meta")
UPLOADS = (torch.Tensor.to, torch.as_tensor, torch.tensor)


def on_host(value):
    return isinstance(value, np.ndarray | list) or (isinstance(value, torch.Tensor) and value.is_cpu)


class Copies(TorchFunctionMode):
    """Counts the copies that a GPU would wait for, and those of images. A tensor that is read back is made up."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, arguments=(), named=None):
        named = named or {}
        first = arguments[0] if arguments else None
        if function is torch.Tensor.cpu and first.is_meta:
            self.counts["read back"] += 1
            return (torch.rand(first.shape) * 2).to(first.dtype)
        result = function(*arguments, **named)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and first.is_meta:
            index = arguments[1] if isinstance(arguments[1], tuple) else arguments[1:2]
            self.counts["indexed from the host"] += any(map(on_host, index))
        is_upload = function in UPLOADS and result.is_meta and not getattr(first, "is_meta", False)
        if is_upload:
            self.counts["sent and awaited"] += not named.get("non_blocking")
            self.counts["images sent"] += result.dtype == torch.uint8
        return result


def copies_of(method, minibatch, **options):
    """In two timesteps of 24 images, which overflow the buffer."""
    options = quick(method, network="convnet", width=2, buffer_size=8, minibatch=minibatch, **options)
    run = Driver(method, configure(method, options), Context(Space.of("pixels", 3, 8, 8), 2, device="meta"))
    rng = np.random.default_rng(0)
    with Copies() as copies:
        for _ in range(2):
            run.learn(rng.integers(256, size=(24, 3, 8, 8), dtype=np.uint8), np.arange(24) % 2)
    return copies.counts


@pytest.fixture(autouse=True)
def _without_kernels(monkeypatch):
    """The meta device has neither fused optimisers nor mixed precision."""
    monkeypatch.setattr(NeuralConfig, "make_optimiser", lambda _, weights: torch.optim.SGD(weights, 0.1))
    monkeypatch.setattr("driftsieve.nn.net.mixed_precision", lambda _: torch.autocast("cpu", enabled=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("er", {"view": "augmix"}),
        ("er", {"protocol": "task", "view": "strong"}),
        ("er-ace", {}),
        ("aer", {}),
        ("aer", {"eviction": "lass"}),
        ("aer", {"eviction": "reservoir"}),
        ("cnldd", {}),
        ("cnldd", {"soft_labels": True}),
    ],
)
def test_twice_the_steps_make_no_more_copies_that_wait_and_send_no_more_images(method, options):
    few = copies_of(method, 16, **options)
    assert few["images sent"] and copies_of(method, 8, **options) == few


def test_each_way_of_waiting_is_noticed():
    values = torch.zeros(3, device=META)
    with Copies() as copies:
        values.cpu()
        values[np.arange(2)]
        torch.as_tensor(np.zeros(3, np.uint8), device=META)
        torch.zeros(3).to(META)
        torch.zeros(3).to(META, non_blocking=True)
    assert copies.counts == {"read back": 1, "indexed from the host": 1, "sent and awaited": 2, "images sent": 1}
    for read in (lambda: values[0].item(), lambda: bool(values[0]), values.tolist, lambda: values[values > 0]):
        with pytest.raises(RuntimeError):
            read()
