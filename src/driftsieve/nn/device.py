"""Where networks run, and keeping PyTorch's generators out of the user's way."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from driftsieve.core.errors import InputError, quote


def resolve_device(name: str) -> torch.device:
    """`cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"The device {quote(name)} is not available to PyTorch here. Use --device cpu.")
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it. It keeps float32's range, so no loss scale has to be stored."""
    pays = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=pays)


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Layers and transforms draw from PyTorch's global generators: seed those, and put them back afterwards."""
    seed = int(rng.integers(2**62))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
