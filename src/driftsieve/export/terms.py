"""The n-grams of texts, as inputs of an exported model."""

from collections.abc import Sequence

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.encoders.ngrams import hashed_ngrams

TERMS = ("driftsieve.terms", "driftsieve.term_weights")


def term_inputs(*columns: Sequence[str | None]) -> dict[str, Array]:
    """The two inputs, from the texts of each text column. Rows are padded with zeros."""
    terms = sum(map(hashed_ngrams, columns[1:]), hashed_ngrams(columns[0]))
    lengths = np.diff(terms.indptr)
    used = np.arange(lengths.max(initial=1)) < lengths[:, None]
    slots, weights = np.zeros(used.shape, np.int64), np.zeros(used.shape, np.float32)
    slots[used], weights[used] = terms.indices, terms.data
    return dict(zip(TERMS, (slots, weights), strict=True))
