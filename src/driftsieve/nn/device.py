"""Where networks run, and keeping PyTorch's generators out of the user's way."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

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


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for passes that train, on GPUs that have it. It keeps float32's range, so needs no loss scale.

    A pass without a gradient scores rows, and stays in float32: three digits would tie losses, and would make a row's
    scores depend on the other rows of the call.
    """
    return torch.autocast(device.type, torch.bfloat16, enabled=torch.is_grad_enabled() and has_bfloat16(device))


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On a GPU, kernels that give the same bits on every run, and float32 that is not rounded to TF32.

    A layer of a user's network that has no such kernel gets PyTorch's warning. The settings are put back afterwards.
    """
    with ExitStack() as stack:
        if device.type == "cuda":
            usual = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
            stack.callback(torch.use_deterministic_algorithms, usual[0], warn_only=usual[1])
            torch.use_deterministic_algorithms(True, warn_only=usual[1] or not usual[0])
            stack.enter_context(torch.backends.cudnn.flags(True, benchmark=False, deterministic=True, allow_tf32=False))
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # the fused kernels' gradients vary
        yield


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Layers and transforms draw from PyTorch's global generators: seed those, and put them back afterwards."""
    seed = int(rng.integers(2**62))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), repeatable(device):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
