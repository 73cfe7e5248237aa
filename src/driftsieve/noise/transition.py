"""The noise matrix T from out-of-sample scores. T[k, j] = P(observed j | true k).

Noise and class overlap both make labels disagree with scores, but overlap fades as the scores grow sure and noise
does not. So model the true class as a softmax of the scores, and the label as that class passed through T.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from driftsieve.core.arrays import Array, by_class, class_chances, row_max

MIN_ROWS = 30
ANCHOR_SHARE = 0.9
SIGNIFICANCE = 2.5
EVIDENCE = 10.0
# Weak scores fit any noise level up to that of the purest rows. This small reward, in nats a row, picks that one.
NOISE_REWARD = 0.015


class Noise(NamedTuple):
    """T, and for each row the chance of each true class before its own label is seen."""

    transition: Array
    prior: Array

    def posterior(self, labels: Array) -> Array:
        """The chance of each true class once the label is seen."""
        joint = self.prior * (self.transition.T[labels] + 1e-4)
        return joint / joint.sum(1, keepdims=True)

    def log_likelihood(self, labels: Array) -> float:
        return float(np.log((self.prior * self.transition.T[labels]).sum(1) + 1e-4).sum())


def unmixing(transition: Array) -> Array:
    """The matrix that takes noisy shares Tᵀp back to p. A little of I keeps it stable where T is nearly singular."""
    return np.linalg.inv(0.95 * transition + 0.05 * np.eye(len(transition)))


def _anchors(scores: Array, labels: Array) -> tuple[Array, Array]:
    """For each class, the label shares among the rows that score it highest, and how many rows those are worth.

    A row's weight falls linearly with the rank of its margin.
    """
    n_classes = scores.shape[1]
    guess, others, rows = scores.argmax(1), scores.copy(), np.arange(len(scores))
    others[rows, guess] = -np.inf
    order = np.argsort(row_max(others) - scores[rows, guess], kind="stable")
    order = order[np.argsort(guess[order].astype(np.int16), kind="stable")]
    guess, labels = guess[order], labels[order]
    sizes = np.bincount(guess, minlength=n_classes)
    used = np.ceil(ANCHOR_SHARE * sizes)
    rank = (np.arange(len(guess)) - (np.cumsum(sizes) - sizes)[guess] + 0.5) / used[guess]
    counts = np.bincount(guess * n_classes + labels, np.maximum(1 - rank, 0), n_classes**2).reshape(n_classes, -1)
    return counts / np.maximum(counts.sum(1, keepdims=True), 1e-9), 0.75 * used


def _lean(shares: Array, worth: Array) -> tuple[Array, int]:
    """The part of T that is not symmetric noise, and its number of free entries.

    First come the labels that draw rows from every class, then single pairs; each only if it stands clear of chance.
    A class whose anchors clearly favour another label has not been found, and gives no evidence.
    """
    n_classes = len(shares)
    wrong = ~np.eye(n_classes, dtype=bool)
    own, rival = np.diag(shares), (shares * wrong).max(1)
    found = (worth > 10) & (rival - own < np.sqrt((own + rival) / (worth + 1e-9)))
    if not found.any():
        return np.eye(n_classes), 0

    def chance(level: Array, rows: Array) -> Array:
        return SIGNIFICANCE * np.sqrt((level * (1 - level) + 1 / (rows + 1)) / (rows + 1e-9))

    evidence = wrong & found[:, None]
    level = np.quantile(shares[evidence], 0.5, method="lower")
    sources = evidence.sum(0)
    medians = np.sort(np.where(evidence, shares, 1), axis=0)[np.maximum(sources - 1, 0) // 2, np.arange(n_classes)]
    sinks = (sources >= 2) & (medians - level > 1.25 * chance(level, worth @ evidence))
    expected = np.where(sinks, medians, level)
    pairs = evidence & (np.abs(shares - expected) > chance(expected, worth[:, None]))
    leak = np.maximum(np.where(pairs, shares, expected) - level, 0) * wrong / max(1 - n_classes * level, 0.05)
    # A class must keep its own label as the likeliest, or it could not be told from another.
    leak *= np.minimum(1, 0.95 / (leak.sum(1) + leak.max(1) + 1e-9))[:, None]
    return leak + np.diag(1 - leak.sum(1)), int(sinks.sum() + pairs.sum())


def _add_symmetric_noise(scores: Array, labels: Array, lean: Array) -> Noise:
    """The likeliest temperature for the scores, and share of labels that are drawn at random on top of `lean`."""
    n_classes = len(lean)
    logits = by_class(scores @ unmixing(lean))
    logits -= logits.mean(0)
    logits /= logits.std() + 1e-12
    kept = lean.astype(np.float32).take(labels, axis=1)

    def objective(point: Array) -> tuple[float, Array]:
        sharpness, random_share = point.tolist()
        prior = class_chances(sharpness * logits)
        joint = prior * ((1 - random_share) * kept + random_share / n_classes + 1e-4)
        evidence = joint.sum(0)
        slope = [
            ((prior - joint / evidence) * logits).sum(),
            (((prior * kept).sum(0) - 1 / n_classes) / evidence).sum(),
        ]
        loss = -np.log(evidence).mean(dtype=float) - NOISE_REWARD * random_share
        return loss, np.array(slope, float) / len(labels) - [0, NOISE_REWARD]

    bounds = [(0.1, 30), (0, 0.95)]
    sharpness, random_share = minimize(objective, [2, 0.2], jac=True, bounds=bounds, options={"gtol": 1e-4}).x
    return Noise((1 - random_share) * lean + random_share / n_classes, class_chances(sharpness * logits).T)


def estimate_noise(scores: Array, labels: Array) -> Noise:
    """Fit T to shares of the observed labels. A row's scores must not depend on its own label.

    Symmetric noise is the default, because it changes no decision. A lean between classes does, so it is kept only
    if it makes the labels clearly likelier.
    """
    n_classes = scores.shape[1]
    lean = np.eye(n_classes)
    if n_classes < 2 or len(labels) < MIN_ROWS:
        return Noise(lean, np.full(scores.shape, 1 / n_classes))
    symmetric = _add_symmetric_noise(scores, labels, lean)
    for _ in range(5):
        lean, entries = _lean(*_anchors(scores @ unmixing(lean), labels))
        if not entries:
            return symmetric
    leaning = _add_symmetric_noise(scores, labels, lean)
    gain = leaning.log_likelihood(labels) - symmetric.log_likelihood(labels)
    return leaning if gain > EVIDENCE + entries else symmetric
