"""HOC: the noise matrix from the labels of each row and its two nearest neighbours (Zhu, Song and Liu, ICML 2021).

The three are assumed to share a true class k, so a triple (a, b, c) has probability Σ_k π_k T_ka T_kb T_kc.
Class overlap breaks that assumption and is read as noise. This does no harm inside a loss, but the result is no
figure to show a user.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from driftsieve.core.arrays import Array, unit_rows
from driftsieve.ops.neighbours import nearest_others

NEIGHBOURHOOD = 250
MAX_NEIGHBOURHOODS = 300


class Triples(NamedTuple):
    """The distinct label triples (own, nearest, second nearest) and the share of each."""

    labels: Array
    shares: Array


class Fit(NamedTuple):
    """T, with T[k, a] = P(observed a | true k), and the prior π of the true classes."""

    transition: Array
    prior: Array


Fitter = Callable[[Triples, int, bool], Fit]
"""Takes the triples, the number of classes, and whether they come from one neighbourhood."""


def count_triples(features: Array, labels: Array, rounds: int, draw: int, rng: np.random.Generator) -> Triples:
    """In each round draw rows without replacement, and pair each with its two nearest in the draw, by cosine."""
    n, base = len(labels), int(labels.max()) + 1
    # So many candidates hold two members of a draw nearly always; a row whose candidates do not is left out.
    candidates = nearest_others(unit_rows(features), 8 if draw > 0.8 * n else min(round(8 * n / draw), 256))
    drawn = rng.permuted(np.tile(np.arange(n) < draw, (rounds, 1)), axis=1)
    round_, row = np.nonzero(drawn)
    present = drawn[round_[:, None], candidates[row]]
    first = present.argmax(1)
    present[np.arange(len(row)), first] = False
    found = present.any(1)
    row, first, second = row[found], first[found], present.argmax(1)[found]
    codes = (labels[row] * base + labels[candidates[row, first]]) * base + labels[candidates[row, second]]
    distinct, counts = np.unique(codes, return_counts=True)
    return Triples(np.column_stack(np.unravel_index(distinct, (base,) * 3)), counts / max(counts.sum(), 1))


def fit_by_em(triples: Triples, n_classes: int, local: bool = False, iterations: int = 30) -> Fit:
    """Maximum likelihood by expectation–maximisation, at a cost linear in the triples rather than cubic in classes.

    Any permutation of T's rows fits as well; the diagonal start ties each row to its class.
    """
    count = len(triples.shares)
    holds = csr_array(
        (np.repeat(triples.shares, 3), (triples.labels.ravel(), np.repeat(np.arange(count), 3))), (n_classes, count)
    )
    emission = 0.8 * np.eye(n_classes) + 0.2 / n_classes  # Tᵀ
    start, prior = emission, np.full(n_classes, 1 / n_classes)
    own, first, second = triples.labels.T
    for _ in range(iterations):
        posterior = emission[own] * emission[first] * emission[second] * prior
        posterior /= posterior.sum(1, keepdims=True)
        counts = holds @ posterior + 1e-6 * start
        totals = counts.sum(0)
        emission, prior = counts / totals, totals / totals.sum()
    return Fit(emission.T, prior)


def global_transition(
    features: Array, labels: Array, n_classes: int, rng: np.random.Generator, fit: Fitter = fit_by_em
) -> Array:
    """One T for all rows."""
    if len(labels) < 4:
        return np.eye(n_classes)
    draw = min(15_000, int(np.ceil(0.9 * len(labels))))
    return fit(count_triples(features, labels, 50, draw, rng), n_classes, False).transition


def label_likelihoods(
    features: Array,
    labels: Array,
    n_classes: int,
    rng: np.random.Generator,
    fit: Fitter = fit_by_em,
    local: bool = True,
) -> Array:
    """T(x_i)[:, ỹ_i] for each row: all that a density ratio needs of the local matrices.

    A row takes the matrix of the first neighbourhood that covers it. Classes that a neighbourhood lacks leave their
    rows of T open, so row k is blended with the global one by the local prior π_k. Copies of a row would agree with
    each other whatever the noise, so they count once.
    """
    _, distinct, original = np.unique(
        features @ rng.normal(size=features.shape[1]), return_index=True, return_inverse=True
    )
    points, observed = features[distinct], labels[distinct]
    overall = global_transition(points, observed, n_classes, rng, fit)
    likelihood = overall.T[labels]
    size = min(NEIGHBOURHOOD, len(points))
    uncovered = np.full(len(points), local and size >= 20)
    norms = (points**2).sum(1)
    for _ in range(MAX_NEIGHBOURHOODS):
        if not uncovered.any():
            break
        centre = rng.choice(np.flatnonzero(uncovered))
        # Sorted, since the order within a partition differs between processors, and the draws follow it.
        near = np.sort(np.argpartition(norms - 2 * points @ points[centre], size - 1)[:size])
        found = fit(count_triples(points[near], observed[near], 30, round(0.4 * size), rng), n_classes, True)
        blended = found.prior[:, None] * found.transition + (1 - found.prior[:, None]) * overall
        before = uncovered.copy()
        uncovered[near] = uncovered[centre] = False
        rows = (before & ~uncovered)[original]
        likelihood[rows] = blended.T[labels[rows]]
    return likelihood
