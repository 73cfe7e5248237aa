"""SPR's filter: a label is trusted if its row is central among the rows that share it."""

import numpy as np

from driftsieve.core.arrays import Array, unit_rows
from driftsieve.ops.mixtures import high_beta_posterior

DRAWS = 5
MIN_ROWS = 5


def _leading_eigenvector(graph: Array) -> Array:
    vector = np.ones(len(graph))
    for _ in range(100):
        previous, vector = vector, unit_rows(graph @ vector + vector)  # the shift keeps it from oscillating
        if np.abs(vector - previous).max() < 1e-7:
            break
    return vector


def clean_chances(features: Array, labels: Array, rng: np.random.Generator) -> Array:
    """π: the mean clean posterior of each row's eigenvector centrality, over random graphs of its class."""
    chances, unit = np.full(len(labels), 0.5), unit_rows(features)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if len(rows) >= MIN_ROWS:
            similarity = unit[rows] @ unit[rows].T
            edges = (np.triu(rng.random(similarity.shape) < similarity, 1) for _ in range(DRAWS))
            centralities = (_leading_eigenvector(np.where(upper | upper.T, 1, 1e-5)) for upper in edges)
            chances[rows] = np.mean([high_beta_posterior(values) for values in centralities], axis=0)
    return chances
