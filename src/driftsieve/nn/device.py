"""Where networks run, and keeping PyTorch's generators out of the user's way."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.utils.deterministic
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote


def resolve_device(name: str) -> torch.device:
    """`cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"The device {quote(name)} is not available to PyTorch here. Use --device cpu.")
    if device.type == "cuda":  # cuBLAS repeats its sums only with a fixed workspace, and reads this when it starts
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    return device


def send(values: Array | Tensor, device: torch.device) -> Tensor:
    """To the device, without waiting for the work that is queued there. That takes a copy in pinned memory."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for passes that train, on GPUs that have it. It keeps float32's range, so needs no loss scale.

    A pass without a gradient scores rows, and stays in float32: three digits would tie losses, and would make a row's
    scores depend on the other rows of the call.
    """
    return torch.autocast(device.type, torch.bfloat16, enabled=torch.is_grad_enabled() and has_bfloat16(device))


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _repeatable_kernels() -> ExitStack:
    """Change PyTorch's global settings. Closing the result puts them back.

    TF32 is set by `fp32_precision` alone: the older flags, which `cudnn.flags` reads, raise once a user has set that.
    """
    backends: Any = torch.backends  # its annotations lack cudnn.conv
    settings = [
        (backends.cuda.matmul, "fp32_precision", "ieee"),
        (backends.cudnn.conv, "fp32_precision", "ieee"),
        (backends.cudnn.rnn, "fp32_precision", "ieee"),
        (backends.cudnn, "benchmark", False),
        (backends.cudnn, "deterministic", True),
        (torch.utils.deterministic, "fill_uninitialized_memory", False),  # an aid to debugging, at a kernel a tensor
    ]
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    with ExitStack() as stack:
        for owner, name, value in settings:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        stack.callback(torch.use_deterministic_algorithms, was_on, warn_only=only_warned)
        torch.use_deterministic_algorithms(True, warn_only=only_warned or not was_on)
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # the fused kernels' gradients vary
        return stack.pop_all()


class _SharedSettings:
    """The settings are the whole process's. The first thread to enter changes them, and the last puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo = _repeatable_kernels()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_SETTINGS = _SharedSettings()
_GENERATORS = threading.RLock()


def repeatable(device: torch.device) -> AbstractContextManager[None]:
    """On a GPU, kernels that give the same bits on every run, and float32 that is not rounded to TF32.

    A layer of a user's network that has no such kernel gets PyTorch's warning. The settings are put back afterwards.
    """
    return _SETTINGS if device.type == "cuda" else nullcontext()


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Layers and transforms draw from PyTorch's global generators: seed those, and put them back afterwards.

    Threads take turns, since each would otherwise draw the other's numbers.
    """
    seed = int(rng.integers(2**62))
    with _GENERATORS, torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), repeatable(device):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
