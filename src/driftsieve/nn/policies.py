"""Published augmentation policies, for a whole batch at once. The strengths are those of torchvision's transforms."""

import math
from functools import cache

import torch
from torch import Tensor

from driftsieve.core.extras import require
from driftsieve.nn.augment import COLOURS, NAMES, WARPS, apply, warped
from driftsieve.nn.device import send

LEVELS = 10
AUGMIX_CHAINS, AUGMIX_DEPTH, AUGMIX_SEVERITY = 3, 3, 3
_ENHANCEMENTS = ("Brightness", "Color", "Contrast", "Sharpness")
_SIGNED = torch.tensor([name in (*WARPS, *_ENHANCEMENTS) for name in NAMES])
_AUGMIX = torch.tensor([index for index, name in enumerate(NAMES) if name not in ("Identity", "Hue", "Invert")])


@cache
def _strengths(shift: float, bits: int) -> Tensor:
    """Each operation's amount at each level. `shift` is the longest translation, and `bits` the mildest posterising."""
    ends = {"ShearX": (0, 0.3), "ShearY": (0, 0.3), "TranslateX": (0, shift), "TranslateY": (0, shift)}
    ends |= {"Rotate": (0, 30), "Posterize": (bits, bits - 4), "Solarize": (1, 0)}
    table = torch.stack([torch.linspace(*ends.get(name, (0, 0.9)), LEVELS) for name in NAMES])
    table[NAMES.index("Posterize")].round_()
    return table


def _either_way(operations: Tensor, amounts: Tensor) -> Tensor:
    return torch.where(_SIGNED[operations] & (torch.rand(len(operations)) < 0.5), -amounts, amounts)


@cache
def _cifar_policy() -> Tensor:
    """Shaped (sub-policies, 2, 3): each step's operation, chance and level."""
    transforms = require("torchvision.transforms", "vision", "Augmenting images")
    pairs = transforms.AutoAugment(transforms.AutoAugmentPolicy.CIFAR10).policies
    return torch.tensor([[(NAMES.index(name), chance, level or 0) for name, chance, level in pair] for pair in pairs])


def auto_augment(images: Tensor) -> Tensor:
    """AutoAugment's policy for CIFAR-10 (Cubuk et al., 2019)."""
    policy = _cifar_policy()
    for names, chances, levels in policy[torch.randint(len(policy), (len(images),))].permute(1, 2, 0):
        operations = names.long() * (torch.rand(len(images)) < chances)
        amounts = _either_way(operations, _strengths(150 / 331, 8)[operations, levels.long()])
        images = apply(images, operations, amounts, "nearest")
    return images


def augmix(images: Tensor) -> Tensor:
    """A random blend of each image with three chains of one to three mild operations (Hendrycks et al., 2020)."""
    chains = images.repeat(AUGMIX_CHAINS, 1, 1, 1)
    depths = torch.randint(AUGMIX_DEPTH, (len(chains),))
    for depth in range(AUGMIX_DEPTH):
        operations = _AUGMIX[torch.randint(len(_AUGMIX), depths.shape)] * (depths >= depth)
        levels = torch.randint(AUGMIX_SEVERITY, depths.shape)
        chains = apply(chains, operations, _either_way(operations, _strengths(1 / 3, 4)[operations, levels]))
    shares = torch.empty(AUGMIX_CHAINS, len(images), 1, 1, 1).exponential_()  # once normalised, a flat Dirichlet
    mixed = (send(shares / shares.sum(0), images.device) * chains.unflatten(0, (AUGMIX_CHAINS, -1))).sum(0)
    return torch.lerp(images, mixed, send(torch.rand(len(images), 1, 1, 1), images.device)).clamp_(0, 1)


def simclr(images: Tensor) -> Tensor:
    """A crop of 30 to 100% of the area, stretched back, and for four rows in five a jitter of colour."""

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(len(images)).uniform_(low, high)

    area, aspect = uniform(0.3, 1), uniform(math.log(3 / 4), math.log(4 / 3)).exp()
    width, height, zero = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1), 0 * area
    maps = torch.stack([width, zero, uniform(-1, 1) * (1 - width), zero, height, uniform(-1, 1) * (1 - height)], 1)
    images, jittered = warped(images, maps.view(-1, 2, 3), padding="border"), uniform(0, 1) < 0.8
    jitters = [("Brightness", 0.4), ("Contrast", 0.4), ("Color", 0.4), ("Hue", 0.1)]
    for name, most in (jitters[index] for index in torch.randperm(len(jitters)).tolist()):
        images = COLOURS[name](images, send(uniform(-most, most) * jittered, images.device).view(-1, 1, 1, 1))
    return images
