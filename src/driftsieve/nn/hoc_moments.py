"""HOC's original fit: match the first three moments of the label triples by gradient descent (CNLDD, Eq. 3 and 4)."""

import numpy as np
import torch

from driftsieve.ops.hoc import Fit, Triples


def fit_by_moments(triples: Triples, n_classes: int, local: bool = False, squared: bool = False) -> Fit:
    """Minimise the sum of the three moments' Euclidean errors, which Eq. 4 has `squared` and HOC's authors do not.

    The third moment has C³ entries, so this suits up to about a hundred classes.
    """
    counts = np.zeros((n_classes,) * 3)
    counts[tuple(triples.labels.T)] = triples.shares
    third = torch.from_numpy(counts)
    observed = (third.sum((1, 2)), third.sum(2), third)
    free = (5 * torch.eye(n_classes, dtype=torch.float64) - 1).requires_grad_()
    free_prior = torch.zeros(n_classes, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([free, free_prior], lr=0.1)
    many = n_classes >= 100
    least, best = np.inf, Fit(np.eye(n_classes), np.full(n_classes, 1 / n_classes))
    for step in range(500 if local else 300 if many else 1500):
        transition, prior = free.softmax(1), free_prior.softmax(0)
        joint = prior[:, None] * transition
        modelled = (joint.sum(0), joint.T @ transition, torch.einsum("ka,kb,kc->abc", joint, transition, transition))
        errors = torch.stack([torch.linalg.vector_norm(a - b) for a, b in zip(observed, modelled, strict=True)])
        loss = (errors**2 if squared else errors).sum()
        if local and not many and step > 100:
            loss = loss + 0.1 * (prior + 0.01).log().mean()  # favours few classes in a neighbourhood
        if step > 5 and loss.item() < least:
            least, best = loss.item(), Fit(transition.detach().numpy(), prior.detach().numpy())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return best
