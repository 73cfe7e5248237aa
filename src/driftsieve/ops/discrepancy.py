"""The discrepancy between groups of rows, over linear heads (CNLDD, Eq. 10, 15 and 16; supplement C.1)."""

import numpy as np

from driftsieve.core.arrays import Array, one_hot, unit_rows


def cccp(features: Array, targets: Array, signed: Array, radius: float, outer: int = 5, inner: int = 3) -> Array:
    """Minimise J_p(θ) = Σ_i signed[p, i]·CE(θᵀx_i, y_i) over ‖θ‖ ≤ radius, for every problem p at once.

    Rows with a negative weight make up the concave part, which each outer iteration replaces by its tangent
    (Eq. 47). Projected gradient descent then lowers the convex remainder (Eq. 49). Features have unit length, so the
    loss is ½-smooth and a step of 2 / Σ weights never raises J. Returns J at θ = 0 and after each outer iteration,
    shaped (outer + 1, problems).
    """
    problems, (n, width), n_classes = len(signed), features.shape, targets.shape[1]
    convex, concave = np.maximum(signed, 0), np.maximum(-signed, 0)
    step = (2 / np.maximum(convex.sum(1), 1e-6))[:, None, None]
    heads = np.zeros((problems, n_classes, width), features.dtype)

    def evaluate() -> tuple[Array, Array]:
        logits = (heads.reshape(-1, width) @ features.T).reshape(problems, n_classes, n)
        exponentials = np.exp(logits)  # |logit| ≤ radius, so this cannot overflow
        total = exponentials.sum(1)
        losses = np.log(total) - (logits * targets.T).sum(1)
        return exponentials / total[:, None] - targets.T, (signed * losses).sum(1)

    residuals, objective = evaluate()
    history = [objective]
    for _ in range(outer):
        tangent = concave[:, None] * residuals
        for _ in range(inner):
            slope = (convex[:, None] * residuals - tangent).reshape(-1, n) @ features
            heads -= step * slope.reshape(heads.shape)
            heads *= radius / np.maximum(np.linalg.norm(heads, axis=(1, 2), keepdims=True), radius)
            residuals, objective = evaluate()
        history.append(objective)
    return np.array(history)


def cluster_discrepancies(features: Array, labels: Array, ratio: Array, clusters: Array, radius: float) -> Array:
    """For each cluster, the largest gap between its β-weighted loss and that of the new rows.

    `clusters` assigns the first rows, which are the buffer's; the remaining rows are new. The gap is absolute, so
    both signs are solved.
    """
    n_old, count = len(clusters), int(clusters.max()) + 1
    members = one_hot(clusters, count).T
    signed = np.empty((count, len(labels)), np.float32)
    signed[:, :n_old] = members / np.maximum(members.sum(1, keepdims=True), 1)
    signed[:, n_old:] = -1 / (len(labels) - n_old)
    signed *= ratio
    targets = one_hot(labels, int(labels.max()) + 1).astype(np.float32)
    objective = cccp(unit_rows(features).astype(np.float32), targets, np.concatenate([signed, -signed]), radius)
    return np.abs(objective).reshape(-1, count).max(0).astype(np.float64)
