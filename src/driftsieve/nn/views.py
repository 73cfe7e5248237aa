"""Plain and augmented views of stored rows, as the tensors that a network takes."""

import torch
from torch import Tensor

from driftsieve.core.arrays import Array
from driftsieve.core.space import Space


class Views:
    """Views of vectors: `weak` adds a little noise, and `strong` adds more and drops features."""

    default = "plain"

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def plain(self, x: Array) -> Tensor:
        return self.tensor(x).float()

    def weak(self, x: Array) -> Tensor:
        plain = self.plain(x)
        return plain + 0.1 * torch.randn_like(plain)

    def strong(self, x: Array) -> Tensor:
        weak = self.weak(x)
        return weak * (torch.rand_like(weak) > 0.2) / 0.8

    def augmix(self, x: Array) -> Tensor:
        return self.strong(x)


def views_for(space: Space, device: torch.device) -> Views:
    return Views(device)
