"""Image operations on whole batches, each row at a strength of its own.

Images are RGB in [0, 1], shaped (rows, 3, size, size), on any device. Chance is drawn on the host and no value is read
back, so a GPU gets a few hundred calls a batch, however many and however large the images.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from driftsieve.core.extras import require
from driftsieve.nn.device import send


def shifted(images: Tensor, margin: int, corners: Tensor, mirrored: Tensor) -> Tensor:
    """Each image padded with black, cropped to its old size from its (top, left) corner, and perhaps mirrored."""
    size = images.shape[-1]
    top, left = send(corners, images.device).T
    windows = functional.pad(images, (margin,) * 4).unfold(2, size, 1).unfold(3, size, 1)
    crops = windows[torch.arange(len(images), device=images.device), :, top, left]
    if not mirrored.any():
        return crops
    return torch.where(send(mirrored, images.device)[:, None, None, None], crops.flip(-1), crops)


def warped(images: Tensor, maps: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    """`maps`, shaped (rows, 2, 3), take a place (x, y, 1) of the result to its source. The image spans −1 to 1."""
    size = images.shape[-1]
    maps = send(maps, images.device)[:, None, None]
    places = (2 * torch.arange(size, device=images.device) + 1) / size - 1
    grid = maps[..., 0] * places[:, None] + (maps[..., 1] * places[:, None, None] + maps[..., 2])
    return functional.grid_sample(images, grid, mode, padding, align_corners=False)


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return (0.2989 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def _away_from(images: Tensor, base: Tensor, amounts: Tensor) -> Tensor:
    return torch.addcmul(images, images - base, amounts).clamp_(0, 1)


def _sharpness(images: Tensor, amounts: Tensor) -> Tensor:
    """Away from a 3×3 blur in which the middle pixel counts five times. The border stays."""
    blurred, inner = images.clone(), (..., slice(1, -1), slice(1, -1))
    blurred[inner] = (9 * functional.avg_pool2d(images, 3, 1) + 4 * images[inner]) / 13
    return _away_from(images, blurred, amounts)


def _hue(images: Tensor, turns: Tensor) -> Tensor:
    """Turn the colour cube about its grey diagonal. A third of a turn takes red to green."""
    angles, level = 2 * math.pi * turns, images.mean(1, keepdim=True)
    across = (images.roll(1, 1) - images.roll(-1, 1)) / math.sqrt(3)
    return (level + angles.cos() * (images - level) + angles.sin() * across).clamp_(0, 1)


def _posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = 2 ** (8 - bits)
    return ((255 * images).round_() / step).floor_() * (step / 255)


def _auto_contrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def _equalize(images: Tensor, _: Tensor) -> Tensor:
    operations = require("torchvision.transforms.v2.functional", "vision", "Augmenting images")
    return operations.equalize((255 * images).round_().byte()) / 255


COLOURS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Identity": lambda images, _: images,
    "Brightness": lambda images, amounts: (images * (1 + amounts)).clamp_(0, 1),
    "Color": lambda images, amounts: _away_from(images, _grey(images), amounts),
    "Contrast": lambda images, amounts: _away_from(images, _grey(images).mean((2, 3), keepdim=True), amounts),
    "Sharpness": _sharpness,
    "Hue": _hue,
    "Posterize": _posterize,
    "Solarize": lambda images, thresholds: torch.where(images >= thresholds, 1 - images, images),
    "AutoContrast": _auto_contrast,
    "Equalize": _equalize,
    "Invert": lambda images, _: 1 - images,
}
"""By AutoAugment's names. The second argument is shaped (rows, 1, 1, 1)."""

WARPS = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
"""Their amounts are a slope, a share of the side, and degrees anticlockwise."""

NAMES = (*COLOURS, *WARPS)


def _maps(warps: Tensor, amounts: Tensor) -> Tensor:
    shear_x, shear_y, move_x, move_y, degrees = functional.one_hot(warps, len(WARPS)).T * amounts
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return torch.stack([cos, shear_x - sin, -2 * move_x, shear_y + sin, cos, -2 * move_y], 1).view(-1, 2, 3)


def apply(images: Tensor, operations: Tensor, amounts: Tensor, mode: str = "bilinear") -> Tensor:
    """Give each row the operation that it names by its index in `NAMES`. Rows with the same one go together."""
    order = operations.argsort(stable=True)
    counts = operations.clamp(max=len(COLOURS)).bincount(minlength=len(COLOURS) + 1).tolist()
    *groups, moved = images.index_select(0, send(order, images.device)).split(counts)
    strengths = send(amounts[order], images.device).view(-1, 1, 1, 1).split(counts)
    results = [
        change(group, strength)
        for change, group, strength in zip(COLOURS.values(), groups, strengths, strict=False)
        if len(group)
    ]
    if len(moved):
        rows = order[-len(moved) :]
        results.append(warped(moved, _maps(operations[rows] - len(COLOURS), amounts[rows]), mode))
    return torch.cat(results).index_select(0, send(order.argsort(), images.device))
