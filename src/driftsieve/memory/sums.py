"""Ridge regression from running sums, so that every row counts and none is kept."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.core.batch import Revision
from driftsieve.core.state import Stateful


class Factor(NamedTuple):
    """The Cholesky factor of G + λI. Its leading block is the factor for the leading features alone."""

    lower: Array

    def solve(self, right: Array) -> Array:
        size = len(right)
        return lapack.dpotrs(self.lower[:size, :size], right, lower=1)[0]

    def leverage(self, features: Array) -> Array:
        """φᵀ(G + λI)⁻¹φ for each row."""
        whitened = blas.strsm(1.0, self.lower.astype(np.float32), features.T.astype(np.float32, copy=False), lower=1)
        return np.einsum("ij,ij->j", whitened, whitened)


class RidgeSums(Stateful):
    """G = Σ wφφᵀ and B = Σ wφ·onehot(y), where a row's weight w halves every `half_life` rows.

    Reviewed labels are summed apart, in `trusted`, so that they can be kept out of a noise correction.
    """

    saved = ("gram", "noisy", "trusted", "now")

    def __init__(self, half_life: float) -> None:
        self.half_life = half_life
        self.gram: Array = np.zeros((0, 0))
        self.noisy: Array = np.zeros((0, 0))
        self.trusted: Array = np.zeros((0, 0))
        self.now = 0

    def weights(self, ids: Array) -> Array:
        return 0.5 ** ((self.now - ids) / self.half_life)

    def resize(self, n_classes: int, n_features: int, insert_at: int) -> None:
        """Add classes, and features at position `insert_at`, that were zero so far."""
        added = [min(insert_at, len(self.gram))] * (n_features - len(self.gram))
        if added:
            self.gram = np.insert(np.insert(self.gram, added, 0, axis=0), added, 0, axis=1)
            self.noisy, self.trusted = (np.insert(sums, added, 0, axis=0) for sums in (self.noisy, self.trusted))
        self.noisy, self.trusted = widen(self.noisy, n_classes), widen(self.trusted, n_classes)

    def _add_inputs(self, features: Array, ids: Array) -> None:
        later = max(int(ids.max()), self.now)
        fade = 0.5 ** ((later - self.now) / self.half_life)
        self.now = later
        if fade < 1:
            self.gram *= fade
            self.noisy *= fade
            self.trusted *= fade
        weights = self.weights(ids)
        scaled = features.astype(np.float32, copy=False)
        if weights.min() < 1:
            felt = slice(None) if weights.min() > 1e-6 else weights > 1e-6
            scaled = scaled[felt] * np.sqrt(weights[felt, None], dtype=np.float32)
        self.gram += scaled.T @ scaled

    def _label_sums(self, features: Array, labels: Array, ids: Array) -> Array:
        weights = self.weights(ids)
        weights[weights < 1e-9] = 0  # numbers too small for single precision are slow to multiply
        return features.T @ (one_hot(labels, self.noisy.shape[1]) * weights[:, None]).astype(features.dtype)

    def add(self, features: Array, labels: Array, ids: Array) -> None:
        self._add_inputs(features, ids)
        self.noisy += self._label_sums(features, labels, ids)

    def revise(self, features: Array, revision: Revision) -> None:
        """Take each row's previous label out of the sums, and add its reviewed one as trusted."""
        rows, known = revision.rows, revision.previous >= 0
        if not known.all():
            self._add_inputs(features[~known], rows.ids[~known])
        for sums, held in ((self.noisy, known & ~revision.was_trusted), (self.trusted, known & revision.was_trusted)):
            sums -= self._label_sums(features[held], revision.previous[held], rows.ids[held])
        self.trusted += self._label_sums(features, rows.y, rows.ids)

    def targets(self, transition: Array) -> Array:
        """B, with trusted labels passed through T: undoing the noise then returns them as they were given."""
        return self.noisy + self.trusted @ transition if self.trusted.any() else self.noisy

    def factor(self, strength: float) -> Factor:
        # The products are rounded to single precision, so G may be indefinite by a share of its trace.
        diagonal = np.diag_indices_from(self.gram)
        for slack in (1e-8, 1e-6, 1e-4):
            matrix = self.gram.copy()
            matrix[diagonal] += strength + slack * np.trace(self.gram)
            lower, failed = lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
            if not failed:
                return Factor(lower)
        raise FloatingPointError("the sums are not finite")

    def leave_one_out(self, factor: Factor, fitted: Array, features: Array, labels: Array, ids: Array) -> Array:
        """What each summed row would score had it been left out: (ŷ − h·y) / (1 − h), h being its leverage."""
        weights, leverage = self.weights(ids), np.zeros((len(ids), 1))
        felt = slice(None) if weights.min() > 1e-3 else weights > 1e-3
        leverage[felt, 0] = np.minimum(factor.leverage(features[felt]) * weights[felt], 0.999)
        return (fitted - leverage * one_hot(labels, fitted.shape[1])) / (1 - leverage)
