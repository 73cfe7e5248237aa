"""Steps on rows that lie ready on the device, for `Net.repeat`. Each returns the logits of its first rows."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.nn.losses import masked
from driftsieve.nn.net import Net


def plain_step(net: Net, x: Tensor, y: Tensor) -> Tensor:
    logits = net(x)
    net.step(cross_entropy(logits, y))
    return logits.detach()


def asymmetric_step(net: Net, hidden: Tensor, x: Tensor, y: Tensor, *replayed: Tensor) -> Tensor:
    """ER-ACE. The `hidden` classes are kept from the new rows, but not from `replayed` inputs and labels."""
    logits = net(x)
    loss = cross_entropy(masked(logits, hidden), y)
    if replayed:
        loss = loss + cross_entropy(net(replayed[0]), replayed[1])
    net.step(loss)
    return logits.detach()


@torch.no_grad()
def scoring_step(net: Net, x: Tensor) -> Tensor:
    """In training mode, so it moves batch statistics, though no weight."""
    return net(x)
