"""Plain and augmented views of stored rows, as the tensors that a network takes."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from driftsieve.core.arrays import Array
from driftsieve.core.extras import require
from driftsieve.core.space import Space
from driftsieve.nn import augment, policies
from driftsieve.nn.device import send

Inputs = Array | Tensor

CPU_PIXELS = 2**18
"""The most pixels that a CPU gives AugMix at once. Far more overflow its caches, and take twice as long each."""


class Views:
    """Views of vectors and skeletons: `weak` adds a little noise, and `strong` also drops features."""

    default = "plain"

    def __init__(self, device: torch.device, jitter: float = 0.1) -> None:
        self.device, self.jitter = device, jitter

    def tensor(self, values: Inputs) -> Tensor:
        return send(values, self.device)

    def plain(self, x: Inputs) -> Tensor:
        return self.tensor(x).float()

    def weak(self, x: Inputs) -> Tensor:
        plain = self.plain(x)
        return plain + self.jitter * torch.randn_like(plain)

    def strong(self, x: Inputs) -> Tensor:
        weak = self.weak(x)
        return weak * (torch.rand_like(weak) > 0.2) / 0.8

    def augmix(self, x: Inputs) -> Tensor:
        return self.strong(x)

    def contrastive(self, x: Inputs) -> Tensor:
        return self.strong(x)

    def random_domain(self, inputs: Tensor) -> Callable[[Tensor], Tensor]:
        """One random distortion for all rows shaped as `inputs`: here a scale and a shift for each feature."""
        scale, shift = 1 + 0.3 * torch.randn_like(inputs[0]), 3 * self.jitter * torch.randn_like(inputs[0])
        return lambda rows: scale * rows + shift


class TokenViews(Views):
    """An augmented text repeats some tokens in place of the next, which needs no knowledge of the vocabulary."""

    def plain(self, x: Inputs) -> Tensor:
        return self.tensor(x).long()

    def _stutter(self, x: Inputs, share: float) -> Tensor:
        tokens = self.plain(x)
        before = torch.cat([tokens[:, :1], tokens[:, :-1]], 1)
        return torch.where(torch.rand(tokens.shape, device=self.device) < share, before, tokens)

    def weak(self, x: Inputs) -> Tensor:
        return self._stutter(x, 0.05)

    def strong(self, x: Inputs) -> Tensor:
        return self._stutter(x, 0.2)

    def random_domain(self, inputs: Tensor) -> Callable[[Tensor], Tensor]:
        return partial(self._stutter, share=0.3 * torch.rand(()).item())


class PixelViews(Views):
    """RGB in [0, 1]. `weak` shifts by up to an eighth and may mirror; the others add a published policy to it."""

    default = "weak"

    def __init__(self, device: torch.device, mirror: bool) -> None:
        super().__init__(device)
        self.mirror = mirror

    def plain(self, x: Inputs) -> Tensor:
        return self.tensor(x).float() / 255

    def weak(self, x: Inputs) -> Tensor:
        margin = -(-x.shape[-1] // 8)
        corners = torch.randint(2 * margin + 1, (len(x), 2))
        mirrored = torch.rand(len(x)) < 0.5 * self.mirror
        return augment.shifted(self.tensor(x), margin, corners, mirrored).float().div_(255)

    def strong(self, x: Inputs) -> Tensor:
        return policies.auto_augment(self.weak(x))

    def augmix(self, x: Inputs) -> Tensor:
        rows = max(CPU_PIXELS // x.shape[-1] ** 2 if self.device.type == "cpu" else len(x), 1)
        return torch.cat([policies.augmix(part) for part in self.weak(x).split(rows)])

    def contrastive(self, x: Inputs) -> Tensor:
        return policies.simclr(self.weak(x))

    def random_domain(self, inputs: Tensor) -> Callable[[Tensor], Tensor]:
        """Two of nine operations, each at a random strength."""
        ops = require("torchvision.transforms.v2.functional", "vision", "Augmenting images")
        choices: list[Callable[[Tensor, float], Tensor]] = [
            lambda x, level: ops.adjust_brightness(x, 0.2 + 1.6 * level),
            lambda x, level: ops.adjust_saturation(x, 0.2 + 1.6 * level),
            lambda x, level: ops.adjust_contrast(x, 0.2 + 1.6 * level),
            lambda x, level: ops.solarize(x, 0.3 + 0.7 * level),
            lambda x, level: ops.rgb_to_grayscale(x, 3),
            lambda x, level: ops.invert(x),
            lambda x, level: ops.rotate(x, 120 * level - 60),
            lambda x, level: ops.gaussian_noise(x, sigma=0.12 * level),
            lambda x, level: ops.gaussian_blur(x, [3, 3], [0.1 + 1.9 * level] * 2),
        ]
        first, second = (choices[index] for index in torch.randperm(len(choices))[:2].tolist())
        levels = torch.rand(2).tolist()
        return lambda images: second(first(images, levels[0]), levels[1])


def views_for(space: Space, device: torch.device, mirror: bool) -> Views:
    if space.kind == "pixels":
        return PixelViews(device, mirror)
    if space.kind == "tokens":
        return TokenViews(device)
    return Views(device, jitter=0.01 if space.kind == "skeleton" else 0.1)  # skeletons are in metres
