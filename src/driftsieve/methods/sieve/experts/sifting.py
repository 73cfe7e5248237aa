"""Refining the long memory on a sample of the whole stream."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, as_shares, one_hot
from driftsieve.memory.sums import Factor, RidgeSums
from driftsieve.methods.sieve.experts.ridge import Ridge, Solution
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import Noise, posterior, steadied, through, unmixing

STRENGTHS = (3.0, 0.1)
FULL_NOISE = 0.15


class Sifted(NamedTuple):
    head: Array
    scores: Array
    """Of the sampled rows that are not trusted, each without its own label."""
    factor: Factor | None
    """That of the sample's own sums, if noise was corrected."""


class SiftedRidge(Ridge):
    """`Ridge`, whose long memory is refitted on the stored sample."""

    def __init__(self, n_features: int, long_only: bool, seed: int, correct_noise: bool) -> None:
        super().__init__(n_features, long_only, seed)
        self.correct_noise = correct_noise

    def refresh(self, memory: Memory) -> list[Solution]:
        sample = memory.buffer
        reviews = memory.context.reviews
        judge = partial(memory.noise.refit_with, sample.rows[~memory.trusted], reviews) if self.correct_noise else None
        features = self.features(sample.x)
        copies = _copies(sample.x, sample.y, self.long.gram[0, 0]) if memory.has_copies else None
        sifted = sift(self.long, features, sample.y, memory.trusted, memory.transition, judge, copies)
        refined = sifted.head
        self.amendment = np.zeros((0, 0))
        if reviews.suspicion and sifted.factor:
            # Kept apart, since the mixture judges by the given labels, and would take it for a fault.
            targets = one_hot(sample.y, refined.shape[1])
            targets[~memory.trusted] = reviews.suspicion.chances(sifted.scores, sample.y[~memory.trusted])
            fitted = features @ through(refined, memory.noise.undo)
            self.amendment = sifted.factor.solve(features.T @ (targets - fitted))
        solutions = self.solve(memory.transition, refined)
        if not self.long_only:
            recent = self.recent.gram[0] / self.recent.gram[0, 0]
            ratio = solutions[0][1].solve(recent)
            self.recency = ratio / (recent @ ratio)
        return solutions[:1]


def sift(
    long: RidgeSums,
    features: Array,
    labels: Array,
    trusted: Array,
    transition: Array,
    judge: Callable[[Array], Noise] | None,
    copies: Array | None = None,
) -> Sifted:
    """A head for the shares of observed labels, from a uniform sample of the rows that `long` summed.

    A solve with T removes the bias of wrong labels but not their variance. Here each sampled row is given the
    posterior of its true class instead, from its label and its leave-one-out scores, and the corrected long memory
    is fitted to what those add. Everything is derived afresh, so an early mistake is never summed in.

    `judge` estimates the noise anew from the scores of the rows that are not trusted. Without it, none is corrected.
    `copies` holds the number of rows in `long` that each sampled row must be left out with, itself included.
    """
    targets, ids = one_hot(labels, len(transition)), np.zeros(len(labels))
    candidates = []
    for strength in STRENGTHS:
        factor = long.factor(strength)
        head = factor.solve(long.targets(transition))
        left_out = long.leave_one_out(factor, features @ head, features, labels, ids, mass=copies)
        candidates.append((((left_out - targets) ** 2).sum(), strength, head, left_out))
    _, strength, head, left_out = min(candidates, key=lambda candidate: candidate[0])
    scores = as_shares(left_out[~trusted])
    if judge is None:
        return Sifted(head, scores, None)
    noise = judge(scores)
    targets[~trusted] = posterior(noise.prior(scores), noise.transition, labels[~trusted])
    undo = unmixing(noise.transition)
    sample = RidgeSums(np.inf)
    sample.resize(len(transition), features.shape[1], 0)
    sample.add(features, labels, ids)
    factor, fitted = sample.factor(strength / 4), features @ through(head, undo)
    # A sample brings variance of its own, which pays only where there is noise to remove, or if it is large.
    trust = max(
        min((1 - noise.transition.diagonal().mean()) / FULL_NOISE, 1), len(labels) / (len(labels) + 2 * len(head))
    )
    added = trust * factor.solve(features.T @ (targets - fitted))
    return Sifted(head + through(added, steadied(noise.transition)), scores, factor)


def _copies(x: Array, labels: Array, rows: float) -> Array:
    """For each row of a uniform sample of so many `rows`, about how many of those equal it."""
    keys = x.astype(float) @ np.sqrt(np.arange(2, x.shape[1] + 2))
    _, group, sizes = np.unique(keys.astype(np.float32), return_inverse=True, return_counts=True)
    are_copies = np.bincount(group, labels)[group] == labels * sizes[group]
    return np.where(are_copies, 1 + (sizes[group] - 1) * max(rows / len(x), 1), 1)
