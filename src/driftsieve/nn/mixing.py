"""Training on blends of rows: MixMatch and CutMix."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from driftsieve.nn.device import send
from driftsieve.nn.net import Net


class MixMatch(NamedTuple):
    """The soft cross-entropy of the labelled rows, the squared error of the others, and the logits of all."""

    labelled: Tensor
    unlabelled: Tensor
    logits: Tensor


def mix_match(
    net: Net, inputs: Tensor, targets: Tensor, n_labelled: int, shares: np.ndarray, second_head: Net | None = None
) -> MixMatch:
    """Blend each row, and its target, with a random partner (Berthelot et al., 2019).

    A row keeps the larger of its share and one minus it; one share may serve all rows. Tokens cannot be blended, so
    their features are. With a `second_head`, that gives the unlabelled term and the logits.
    """
    partner = send(torch.randperm(len(inputs)), inputs.device)
    own = send(np.maximum(shares, 1 - shares), inputs.device).float()

    def blend(values: Tensor) -> Tensor:
        return torch.lerp(values[partner], values, own.reshape(-1, *[1] * (values.ndim - 1)))

    features = net.features(blend(inputs)) if inputs.is_floating_point() else blend(net.features(inputs))
    logits, targets = net.module.classify(features), blend(targets)
    others = logits if second_head is None else second_head(features)
    labelled = functional.cross_entropy(logits[:n_labelled], targets[:n_labelled], reduction="sum") / max(n_labelled, 1)
    errors = (others[n_labelled:].softmax(1) - targets[n_labelled:]) ** 2
    return MixMatch(labelled, errors.sum() / max(errors.numel(), 1), others)


def cutmix_loss(net: Net, inputs: Tensor, labels: Tensor, rng: np.random.Generator) -> Tensor:
    """Cross-entropy; half the time on rows with a part taken from a partner, whose label then counts as much.

    The part is a box of an image (Yun et al., 2019), and a random set of the features of anything else.
    """
    if rng.random() < 0.5:
        return functional.cross_entropy(net(inputs), labels)
    share = rng.random()
    if inputs.ndim == 4:
        size = inputs.shape[-1]
        down, across = np.abs(np.arange(size) - rng.integers(size, size=(2, 1))) < size * share**0.5 / 2
        part = np.outer(down, across)
    else:
        part = rng.random(inputs.shape[1:]) < share
    partner = send(torch.randperm(len(inputs)), inputs.device)
    logits = net(torch.where(send(part, inputs.device), inputs[partner], inputs))
    own, other = functional.cross_entropy(logits, labels), functional.cross_entropy(logits, labels[partner])
    return torch.lerp(own, other, float(part.mean()))
