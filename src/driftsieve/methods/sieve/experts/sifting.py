"""Refining the long memory on a sample of the whole stream."""

import numpy as np

from driftsieve.core.arrays import Array, as_shares, one_hot
from driftsieve.memory.sums import RidgeSums
from driftsieve.methods.sieve.experts.ridge import Ridge, Solution
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import estimate_noise, unmixing

STRENGTHS = (3.0, 0.1)
FULL_NOISE = 0.15
SAMPLE_ROWS = 4000


class SiftedRidge(Ridge):
    """`Ridge`, whose long memory is refitted on the stored sample."""

    def __init__(self, n_features: int, long_only: bool, seed: int, correct_noise: bool) -> None:
        super().__init__(n_features, long_only, seed)
        self.correct_noise = correct_noise

    def _refresh(self, memory: Memory) -> list[Solution]:
        sample, recent, others = memory.buffer, memory.hindsight, None
        if self.correct_noise:
            rows = np.flatnonzero(~np.isin(recent.ids, sample.ids))[::-1][: max(SAMPLE_ROWS - len(sample), 0)]
            others = recent.notes.get("scores", memory.transition)[rows], recent.y[rows]
        features = self.features(sample.x)
        refined, memory.transition = sift(self.long, features, sample.y, memory.trusted, memory.transition, others)
        return self.solve(memory.transition, refined)[:1]


def sift(
    long: RidgeSums,
    features: Array,
    labels: Array,
    trusted: Array,
    transition: Array,
    recent: tuple[Array, Array] | None,
) -> tuple[Array, Array]:
    """A head for the shares of observed labels, and a new T, from a uniform sample of the rows that `long` summed.

    A solve with T removes the bias of wrong labels but not their variance. Here each sampled row is given the
    posterior of its true class instead, from its label and its leave-one-out scores, and the corrected long memory
    is fitted to what those add. Everything is derived afresh, so an early mistake is never summed in.

    `recent` holds the scores and labels of further rows, which help a small sample to estimate T. Without it, the
    noise is left uncorrected.
    """
    targets, ids = one_hot(labels, len(transition)), np.zeros(len(labels))
    candidates = []
    for strength in STRENGTHS:
        factor = long.factor(strength)
        head = factor.solve(long.targets(transition))
        left_out = long.leave_one_out(factor, features @ head, features, labels, ids)
        candidates.append((((left_out - targets) ** 2).sum(), strength, head, left_out))
    _, strength, head, left_out = min(candidates, key=lambda candidate: candidate[0])
    if recent is None:
        return head, transition
    observed = np.concatenate([labels[~trusted], recent[1]])
    noise = estimate_noise(np.concatenate([as_shares(left_out[~trusted]), recent[0]]), observed)
    targets[~trusted] = noise.posterior(observed)[: (~trusted).sum()]
    undo = unmixing(noise.transition)
    sample = RidgeSums(np.inf)
    sample.resize(len(transition), features.shape[1], 0)
    sample.add(features, labels, ids)
    residual = features.T @ (targets - features @ (head @ undo))
    # A sample brings variance of its own, which pays only where there is noise to remove, or if it is large.
    trust = max(
        min((1 - noise.transition.diagonal().mean()) / FULL_NOISE, 1), len(labels) / (len(labels) + 2 * len(head))
    )
    return head + trust * sample.factor(strength / 4).solve(residual) @ np.linalg.inv(undo), noise.transition
