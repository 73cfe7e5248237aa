"""Several sources' labels for the same rows: Dawid and Skene (1979), with the model's scores as the prior."""

from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array

ROUNDS = 25
LEAST_OWN_WEIGHT = 0.2
"""Of a vote that is judged beside far stronger ones. People err on the same rows, so agreement overrates them."""
TEMPERED = 0.2, 3.0
"""The bounds on the prior's inverse temperature."""
POOLED_VOTES, PATTERN_VOTES = 5.0, 20.0
"""How many votes it takes to outweigh the pooled accuracy, and then, for one class, a source's own accuracy."""


class Votes(NamedTuple):
    row: Array
    source: Array
    label: Array

    def on(self, rows: Array) -> "Votes":
        """Those on these sorted rows, which then count from 0."""
        kept = np.isin(self.row, rows)
        return Votes(np.searchsorted(rows, self.row[kept]), self.source[kept], self.label[kept])


class Combined(NamedTuple):
    chances: Array
    """Of each row's true class."""
    right: Array
    """The chance that each vote is right."""
    support: Array
    """That chance without the vote itself, on a scale from 0 for a random vote to 1 for a sure one."""
    due: Array
    """The support that a right vote would have on average."""


def _sums(groups: Array, values: Array, size: int) -> Array:
    return (
        scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (size, len(groups))) @ values
    )


def _likelihoods(votes: Votes, chances: Array) -> Array:
    """Each vote's chance under each true class, by its source's noise matrix as the source's other votes show it.

    That matrix is shrunk towards one with the source's accuracy and the pooled pattern of mistakes.
    """
    own, n_classes, n_sources = chances[votes.row], chances.shape[1], votes.source.max() + 1
    is_label = votes.label[:, None] == np.arange(n_classes)
    right = own[is_label]
    others = np.bincount(votes.source)[votes.source] - 1
    others_right = np.bincount(votes.source, right)[votes.source] - right
    pooled = (right.sum() + 1) / (len(right) + 2)
    accuracy = ((others_right + POOLED_VOTES * pooled) / (others + POOLED_VOTES))[:, None]
    mistakes = (_sums(votes.label, own, n_classes) + 1) * (1 - np.eye(n_classes)) + 1e-9  # by label and true class
    expected = np.where(is_label, accuracy, (1 - accuracy) * (mistakes / mistakes.sum(0))[votes.label])
    pairs = np.unique(votes.source * n_classes + votes.label, return_inverse=True)[1]
    alike = _sums(pairs, own, pairs.max() + 1)[pairs] - own
    totals = _sums(votes.source, own, n_sources)[votes.source] - own
    return (alike.clip(0) + PATTERN_VOTES * expected) / (totals.clip(0) + PATTERN_VOTES)


def _tempered(inverse_temperature: float, log_prior: Array, chances: Array) -> float:
    """A Newton step towards the inverse temperature under which the prior best predicts these chances."""
    prior = scipy.special.softmax(inverse_temperature * log_prior, axis=1)
    mean = (prior * log_prior).sum(1)
    slope = ((chances * log_prior).sum(1) - mean).sum()
    curvature = ((prior * log_prior**2).sum(1) - mean**2).sum()
    return float(np.clip(inverse_temperature + slope / (curvature + 1), *TEMPERED))


def combine(votes: Votes, prior: Array) -> Combined:
    """By expectation–maximisation. A row whose class is known has a `prior` of 1 for it.

    Rows with several votes also show how far the prior is too sure or too modest.
    """
    log_prior = np.log(prior + 1e-30)
    each = np.arange(len(votes.row))
    contested = (np.bincount(votes.row, minlength=len(prior)) > 1) & (prior.max(1) < 1)
    inverse_temperature = 1.0
    evidence = np.log(3.0) * (votes.label[:, None] == np.arange(prior.shape[1]))
    for _ in range(ROUNDS):
        chances = scipy.special.softmax(
            inverse_temperature * log_prior + _sums(votes.row, evidence, len(prior)), axis=1
        )
        inverse_temperature = _tempered(inverse_temperature, log_prior[contested], chances[contested])
        evidence = np.log(_likelihoods(votes, chances) + 1e-9)
    logits = inverse_temperature * log_prior + _sums(votes.row, evidence, len(prior))
    strength = np.maximum(evidence[each, votes.label] - evidence.mean(1), 1e-3)
    others = np.bincount(votes.row, strength)[votes.row] - strength
    own_weight = ((strength / (others + 1e-9)) ** 2).clip(LEAST_OWN_WEIGHT, 1)[:, None]
    without_own = logits[votes.row] - evidence
    right = scipy.special.softmax(without_own + own_weight * evidence, axis=1)[each, votes.label]
    others_say = scipy.special.softmax(without_own, axis=1)
    even = 1 / max(prior.shape[1], 2)
    support = (others_say[each, votes.label] - even) / (1 - even)
    due = ((others_say**2).sum(1) - even) / (1 - even)
    return Combined(scipy.special.softmax(logits, axis=1), right, support, due)
