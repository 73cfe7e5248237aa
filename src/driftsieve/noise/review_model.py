"""A model of how labels go wrong, fitted to reviewed rows.

People's mistakes follow from the inputs, so T alone misjudges them. A `ReviewModel` corrects any posterior from T:

    P(true k | row) ∝ exp(a·log prior_k + b·log T[k, given] + c·[k = given] + Σ_j prior_j·U[j, k] + V[given, k])

It starts from (a, b, c, U, V) = (1, 1, 0, 0, 0), which is that posterior, has its prior there, and is used only if
held-out reviewed rows are the better for it. Related: gold loss correction (Hendrycks et al., NeurIPS 2018).
"""

from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array, one_hot

PENALTIES = (1.0, np.inf)
"""The strengths that are tried for U and V, in turn."""
SCALAR_PENALTY = 3.0
MOST_CLASSES = 50
"""For U and V."""
FOLDS = 5
DOUBT, TABLE_DOUBT = 0.5, 1.5
"""A model must gain so many standard errors on held-out rows, over T alone and over any tried before it. On a table
it becomes T, which moves every decision, so a false one costs more."""


class Evidence(NamedTuple):
    """On each row's true class, before any review."""

    prior: Array
    transition: Array
    given: Array

    def terms(self) -> tuple[Array, Array]:
        """What a, b and c multiply, and what U and V do."""
        label = one_hot(self.given, self.prior.shape[1])
        scalars = np.stack([np.log(self.prior + 1e-6), np.log(self.transition.T[self.given] + 1e-4), label])
        return scalars, np.hstack([self.prior, label])

    def take(self, rows: Array) -> "Evidence":
        return Evidence(self.prior[rows], self.transition, self.given[rows])


class ReviewModel(NamedTuple):
    scalars: Array = np.array([1.0, 1.0, 0.0])
    matrix: Array = np.zeros((0, 0))
    """U above V, if they are used."""

    def __call__(self, evidence: Evidence) -> Array:
        """The chance of each true class."""
        scalars, inputs = evidence.terms()
        logits = np.tensordot(self.scalars, scalars, 1)
        return scipy.special.softmax(logits + inputs @ self.matrix if self.matrix.size else logits, axis=1)


def _fit(evidence: Evidence, truth: Array, weights: Array, penalty: float) -> ReviewModel:
    scalars, inputs = evidence.terms()
    start = ReviewModel().scalars
    n_classes = scalars.shape[2]
    targets = one_hot(truth, n_classes)
    inputs, penalty = (inputs, penalty) if np.isfinite(penalty) else (inputs[:, :0], 0)

    def objective(point: Array) -> tuple[float, Array]:
        shift, matrix = point[:3], point[3:].reshape(-1, n_classes)
        logs = scipy.special.log_softmax(np.tensordot(start + shift, scalars, 1) + inputs @ matrix, axis=1)
        errors = (np.exp(logs) - targets) * weights[:, None]
        loss = (SCALAR_PENALTY * shift @ shift + penalty * (matrix**2).sum()) / 2 - weights @ (logs * targets).sum(1)
        slopes = scalars.reshape(3, -1) @ errors.ravel() + SCALAR_PENALTY * shift, inputs.T @ errors + penalty * matrix
        return loss, np.concatenate(slopes, axis=None)

    origin = np.zeros(3 + inputs.shape[1] * n_classes)
    point = scipy.optimize.minimize(
        objective, origin, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-6}
    ).x
    return ReviewModel(start + point[:3], point[3:].reshape(-1, n_classes) if inputs.size else np.zeros((0, 0)))


def fit_review_model(evidence: Evidence, truth: Array, weights: Array, is_table: bool) -> ReviewModel | None:
    """The model of these rows, or None if T alone does as well on those that are held out."""
    rows = np.arange(len(truth))
    doubt = TABLE_DOUBT if is_table else DOUBT
    best = None
    losses = -np.log(ReviewModel()(evidence)[rows, truth] + 1e-3)
    for penalty in PENALTIES if evidence.prior.shape[1] <= MOST_CLASSES else PENALTIES[1:]:
        tried = np.empty(len(rows))
        for held in (rows % FOLDS == fold for fold in range(FOLDS)):
            model = _fit(evidence.take(~held), truth[~held], weights[~held], penalty)
            tried[held] = -np.log(model(evidence)[held, truth[held]] + 1e-3)
        gains = (losses - tried) * weights
        if gains.mean() > doubt * gains.std() / len(gains) ** 0.5:
            best, losses = penalty, tried
    return None if best is None else _fit(evidence, truth, weights, best)
