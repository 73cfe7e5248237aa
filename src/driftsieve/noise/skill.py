"""How far labels follow held-out scores."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, one_hot

LEAST_PAIR_ROWS = 5
"""Of each of two labels, for their variance to mean anything."""


class Skill(NamedTuple):
    """With d = scores − their mean over the rows, `found` is the sum of d at the given labels."""

    found: float
    expected: float
    """What that sum would be if the labels were drawn from the scores."""
    variance: float
    """Of the sum, under such labels or under shuffled ones, whichever is greater."""

    @classmethod
    def of(cls, scores: Array, labels: Array) -> "Skill":
        if not len(labels):
            return cls(0.0, 0.0, 0.0)
        rows = np.arange(len(labels))
        centred = scores - np.einsum("ij->j", scores) / len(labels)  # `mean` is slow where there are few classes
        squares = centred * centred
        means = np.einsum("ij,ij->i", centred, scores)
        if_drawn = np.vdot(squares, scores) - means @ means
        shares = np.bincount(labels, minlength=scores.shape[1]) / len(labels)
        by_chance = centred @ shares
        if_shuffled = (squares @ shares).sum() - by_chance @ by_chance
        found = centred[rows, labels].sum()
        return cls(float(found), float(means.sum()), float(max(if_drawn, if_shuffled)))

    @property
    def ratio(self) -> float:
        """About 1 for labels that follow calibrated scores, and 0 for random ones."""
        return self.found / max(self.expected, 1e-9)

    def errors_above(self, ratio: float) -> float:
        """By how many standard errors the skill exceeds that ratio."""
        return (self.found - ratio * self.expected) / max(self.variance, 1e-9) ** 0.5


def share_of_skill(scores: Array, labels: Array, weights: Array) -> float:
    """How well all labels follow the scores, as a share of how well they do with these weights."""
    found = (scores - scores.mean(0))[np.arange(len(labels)), labels]
    return float(np.clip(found.mean() / max(np.average(found, weights=weights), 1e-9), 0, 1))


def reversed_pair(scores: Array, labels: Array) -> tuple[int, int, float] | None:
    """The two classes whose labels most clearly go against the scores, and by how many standard errors.

    A pair counts only if each label's rows score the other class higher than the other label's rows do.
    """
    counts = np.bincount(labels, minlength=scores.shape[1])
    common = np.flatnonzero(counts >= LEAST_PAIR_ROWS)
    if len(common) < 2:
        return None
    members = one_hot(labels, scores.shape[1])[:, common] / counts[common]
    means = members.T @ scores[:, common]  # by label and scored class
    variances = (members.T @ scores[:, common] ** 2 - means**2).clip(1e-3) / counts[common, None]
    gains = means - means.diagonal()  # of class k's score among the rows labelled j, over its own rows
    errors = gains / np.sqrt(variances + variances.diagonal())
    mutual = np.minimum(errors, errors.T)
    first, second = np.unravel_index(mutual.argmax(), mutual.shape)
    return (int(common[first]), int(common[second]), float(mutual.max())) if mutual.max() > 0 else None
