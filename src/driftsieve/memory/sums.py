"""Ridge regression from running sums, so that every row counts and none is kept."""

from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.core.batch import Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import Stateful

LEAST_WEIGHT = 1e-3
EXACT_ROWS = 1000


class Factor(NamedTuple):
    """The Cholesky factor of G + λI. Its leading block is the factor for the leading features alone."""

    lower: Array

    def solve(self, right: Array) -> Array:
        size = len(right)
        return scipy.linalg.lapack.dpotrs(self.lower[:size, :size], right, lower=1)[0]

    def leverage(self, features: Array) -> Array:
        """φᵀ(G + λI)⁻¹φ for each row."""
        lower = self.lower[: features.shape[1], : features.shape[1]].astype(np.float32)
        whitened = scipy.linalg.blas.strsm(1.0, lower, features.T.astype(np.float32, copy=False), lower=1)
        return np.einsum("ij,ij->j", whitened, whitened)

    def rough_leverage(self, features: Array, leading: int) -> Array:
        """Exact for the latest rows. For others, the features past `leading` add what they do on average.

        Among that many rows a leverage is small, unless a leading feature is rare, and that part is kept.
        """
        if len(features) <= 2 * EXACT_ROWS or leading == features.shape[1]:
            return self.leverage(features)
        leverage, exact = self.leverage(features[:, :leading]), self.leverage(features[-EXACT_ROWS:])
        leverage += (exact - leverage[-EXACT_ROWS:]).mean()
        leverage[-EXACT_ROWS:] = exact
        return leverage


class RidgeSums(Stateful):
    """G = Σ wφφᵀ and B = Σ wφ·onehot(y), where a row's weight w halves every `half_life` rows.

    Reviewed labels are summed apart, in `trusted`, so that they can be kept out of a noise correction.
    """

    saved = shared = ("gram", "noisy", "trusted", "now")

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

    def remap_classes(self, mapping: ClassMap) -> None:
        self.noisy, self.trusted = mapping.summed(self.noisy), mapping.summed(self.trusted)

    def _weighty(self, ids: Array, mass: Array | None) -> tuple[Array | slice, Array]:
        """The rows that are recent enough to be summed, and their weights, times any `mass` of their own."""
        weights = self.weights(ids)
        rows = np.flatnonzero(weights > LEAST_WEIGHT)
        kept = slice(rows[0], None) if len(rows) and rows[0] + len(rows) == len(ids) else rows  # a slice copies nothing
        return kept, (weights if mass is None else weights * mass)[kept].astype(np.float32)

    def _add_inputs(self, features: Array, ids: Array, mass: Array | None) -> None:
        later = max(int(ids.max()), self.now)
        fade = 0.5 ** ((later - self.now) / self.half_life)
        self.now = later
        if fade < 1:
            self.gram, self.noisy, self.trusted = fade * self.gram, fade * self.noisy, fade * self.trusted
        kept, weights = self._weighty(ids, mass)
        scaled = features[kept].astype(np.float32, copy=False)
        if (weights != 1).any():
            scaled = scaled * np.sqrt(weights[:, None])
        self.gram = self.gram + scaled.T @ scaled

    def _label_sums(self, features: Array, labels: Array, ids: Array, mass: Array | None) -> Array:
        kept, weights = self._weighty(ids, mass)
        targets = one_hot(labels[kept], self.noisy.shape[1], features.dtype)
        targets *= weights[:, None]
        return features[kept].T @ targets

    def add(self, features: Array, labels: Array, ids: Array, mass: Array | None = None) -> None:
        self._add_inputs(features, ids, mass)
        self.noisy = self.noisy + self._label_sums(features, labels, ids, mass)

    def revise(self, features: Array, revision: Revision) -> None:
        """Take each row's previous label out of the sums, and add its new one."""
        rows, known = revision.rows, revision.previous >= 0
        if not known.all():
            self._add_inputs(features[~known], rows.ids[~known], rows.mass[~known])
        self.noisy, self.trusted = (
            sums - self._label_sums(features[held], revision.previous[held], rows.ids[held], rows.mass[held])
            for sums, held in (
                (self.noisy, known & ~revision.was_trusted),
                (self.trusted, known & revision.was_trusted),
            )
        )
        added = self._label_sums(features, rows.y, rows.ids, rows.weights)
        self.noisy, self.trusted = self.noisy + added * (not revision.trusted), self.trusted + added * revision.trusted

    def targets(self, transition: Array) -> Array:
        """B, with trusted labels passed through T: undoing the noise then returns them as they were given."""
        return self.noisy + self.trusted @ transition if self.trusted.any() else self.noisy

    def factor(self, strength: float) -> Factor:
        # The products are rounded to single precision, so G may be indefinite by a share of its trace.
        for slack in (1e-8, 1e-6, 1e-4):
            matrix = self.gram.copy()
            matrix.flat[:: len(matrix) + 1] += strength + slack * np.trace(self.gram)
            lower, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
            if not failed:
                return Factor(lower)
        raise FloatingPointError("the sums are not finite")

    def leave_one_out(
        self,
        factor: Factor,
        fitted: Array,
        features: Array,
        labels: Array,
        ids: Array,
        leading: int | None = None,
        mass: Array | None = None,
    ) -> Array:
        """What each summed row would score had it been left out: (ŷ − h·y) / (1 − h), h being its leverage.

        `fitted` is overwritten. `leading` allows `rough_leverage`.
        """
        (kept, weights), leverage = self._weighty(ids, mass), np.zeros(len(ids), fitted.dtype)
        leverage[kept] = np.minimum(
            factor.rough_leverage(features[kept], leading or features.shape[1]) * weights, 0.999
        )
        scores = np.divide(fitted, 1 - leverage[:, None], out=fitted)
        scores[np.arange(len(labels)), labels] -= leverage / (1 - leverage)
        return scores
