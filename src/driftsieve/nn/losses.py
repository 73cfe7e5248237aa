"""Losses and targets that several methods share."""

import torch
from torch import Tensor
from torch.nn import functional


def masked(logits: Tensor, hidden: Tensor) -> Tensor:
    """ER-ACE: the `hidden` classes take no part in the softmax, and so get no gradient."""
    return logits.masked_fill(hidden, torch.finfo(logits.dtype).min)


def sharpen(probabilities: Tensor) -> Tensor:
    """p² / Σp², a temperature of 0.5."""
    return functional.normalize(probabilities**2, p=1)


def mean_of_views(values: Tensor, count: int) -> Tensor:
    """From `count` views of all rows, one after the other, the mean for each row."""
    return values.unflatten(0, (count, -1)).mean(0)


def negative_entropy(logits: Tensor) -> Tensor:
    """The penalty on confidence that DivideMix adds to its warm-up under asymmetric noise."""
    return (logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def uniform_prior(logits: Tensor) -> Tensor:
    """KL(uniform ‖ mean softmax), which keeps guessed labels from collapsing to one class."""
    return -(logits.shape[1] * logits.softmax(1).mean(0)).clamp(min=1e-12).log().mean()


def small_loss_exchange(first: Tensor, second: Tensor, forget_rate: float) -> tuple[Tensor, Tensor]:
    """Co-teaching: from two networks' losses by row, each one's mean over the rows that the other finds easiest."""
    kept = max(int((1 - forget_rate) * len(first) + 1e-9), 1)
    return first[second.argsort()[:kept]].mean(), second[first.argsort()[:kept]].mean()


def simclr(first: Tensor, second: Tensor, temperature: float = 0.5) -> Tensor:
    """Each projection must pick its other view out of all the rest (Chen et al., 2020)."""
    projections = functional.normalize(torch.cat([first, second]))
    similarity = (projections @ projections.T / temperature).fill_diagonal_(-torch.inf)
    partner = torch.arange(len(projections), device=first.device).roll(len(first))
    return functional.cross_entropy(similarity, partner)


def forward_corrected(logits: Tensor, transition: Tensor, labels: Tensor) -> Tensor:
    """The mean of −log (Tᵀp) at the observed label, where T[i, j] is the chance that class i is labelled j."""
    return -(logits.log_softmax(1) + transition.T[labels].log()).logsumexp(1).mean()
