"""CNLDD (Luo, Chen, Zhou and Gong, "A Theoretical Perspective on Streaming Noisy Data with Distribution Shift").

Equation numbers are the paper's. docs/explanation/cnldd.md lists the choices that it leaves open.
"""

import warnings
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.core.arrays import Array, chunks, one_hot
from driftsieve.core.batch import Batch, Revision
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralConfig, NeuralMethod
from driftsieve.nn.hoc_moments import fit_by_moments
from driftsieve.nn.net import Net, cross_entropies
from driftsieve.nn.resident import Pool
from driftsieve.ops import hoc
from driftsieve.ops.cover import covering_radius, two_step_cover
from driftsieve.ops.density import density_ratio, locked_out
from driftsieve.ops.discrepancy import cluster_discrepancies
from driftsieve.ops.simplex import step_example_weights
from driftsieve.ops.soft_labels import soft_labels

_FITTERS: dict[str, hoc.Fitter] = {
    "em": hoc.fit_by_em,
    "moments": fit_by_moments,
    "squared-moments": partial(fit_by_moments, squared=True),
}


class CNLDDConfig(NeuralConfig):
    new_data_weight: float = Field(0.9, ge=0, le=1)
    """α: the weight of today's distribution against the past's."""
    clusters: int = Field(5, ge=1)
    """K: the clusters of the buffer."""
    new_share: float = Field(0.3, gt=0, le=1)
    """ρ: the share of a batch that competes for the buffer."""
    uniform_pull: float = Field(0.1, ge=0)
    """λ1: the pull of the row weights q towards uniform."""
    spread_penalty: float = Field(0.01, ge=0)
    """λ2: the penalty on ‖q‖₂."""
    weight_step: float = Field(0.3, ge=0)
    """The step size of q, in units of 1/N."""
    identity_blend: float = Field(0.1, gt=0, le=1)
    """μ: the share of I that is blended into each noise matrix."""
    head_radius: float = Field(2.0, gt=0, le=50)
    """The bound on the norm of the linear heads over which discrepancy is taken."""
    hoc_fit: Literal["em", "moments", "squared-moments"] = "em"
    """How HOC is fitted: by expectation–maximisation, by its authors' moment matching, or by Eq. 4."""
    local_noise: bool = True
    """One noise matrix a neighbourhood, rather than one for all rows."""
    warm_up: int = Field(2, ge=0)
    """Rounds in which rows of a class that the buffer lacks have β = 1."""
    refresh_ratio: bool = True
    """Our extension: recompute β after each round, from that round's logits. The paper computes it once a timestep."""
    soft_labels: bool = False
    """Our extension: in place of β, a row gets a soft label before it is trained on, and keeps it in the buffer."""
    cover: bool = True
    """Off, a reservoir replaces the two-step cover (ablation I)."""
    filter_cover: bool = False
    """Our extension: a new row competes for the buffer only if its label looked right before it was trained on."""
    constant_discrepancy: float | None = Field(None, ge=0)
    """A control: this value stands for the discrepancy of every cluster."""
    selective_transfer: bool = True
    """Off, q stays uniform (ablation II)."""
    reweight: bool = True
    """Off, β = 1 (ablation III)."""


def row_weights(q: Array, n_old: int, new_data_weight: float) -> Array:
    """Each row's factor on β·loss in Eq. 17. With no buffer, the new rows carry all the weight."""
    if not n_old:
        return q
    return new_data_weight * q + (1 - new_data_weight) / n_old * (np.arange(len(q)) < n_old)


def plausible_labels(logits: Array, labels: Array, likelihood: Array, n_new: int) -> Array:
    """Which of the last `n_new` labels are likelier right than wrong, or at least likelier than the median of them.

    The chance that a label is right is β·T[ỹ, ỹ]. The median keeps half of a batch from a domain that is yet unknown.
    """
    logits, labels, likelihood = logits[-n_new:], labels[-n_new:], likelihood[-n_new:]
    chances = density_ratio(softmax(logits, axis=1), labels, likelihood) * likelihood[np.arange(n_new), labels]
    return chances >= min(0.5, np.median(chances))


def minibatch_loss(logits: Tensor, labels: Tensor, weights: Tensor, n_rows: Tensor) -> Tensor:
    """An unbiased estimate of the weighted sum of losses over all `n_rows`."""
    return n_rows * (weights * cross_entropy(logits, labels, reduction="none")).mean()


def weighted_step(net: Net, x: Tensor, labels: Tensor, weights: Tensor, n_rows: Tensor) -> Tensor:
    logits = net(x)
    net.step(minibatch_loss(logits, labels, weights, n_rows))
    return logits.detach()


class CNLDD(NeuralMethod):
    """Minimises a bound on the error over everything seen, whose terms are noise, shift and the buffer's bias."""

    Options = CNLDDConfig
    config: CNLDDConfig

    def __init__(self, config: CNLDDConfig, context: Context) -> None:
        super().__init__(config, context)
        # For soft labels, a pretrained network as it came. It is never trained, so it cannot have memorised a label.
        self.judge = self.new_net("judge") if config.soft_labels and config.network == "encoder" else None

    def train(self, batch: Batch) -> None:
        """One timestep of Algorithm 2."""
        timed = self.context.timed
        pool = self.buffer.rows + batch
        with timed("features"):
            features, logits = self.net.outputs(pool.x)
        with timed("noise"):
            likelihood = self._label_likelihoods(features, pool.y)
        with timed("density"):
            ratio = self._ratio(logits, pool.y, likelihood, rounds_done=0)
            plausible = plausible_labels(logits, pool.y, likelihood, len(batch))
            notes = {"target": self._soft_labels(pool, features)} if self.config.soft_labels else {}
        with timed("clusters"):
            clusters = self._cluster(features[: len(self.buffer)])
        with timed("discrepancy"):
            gaps = self._discrepancies(features, pool.y, ratio, clusters)
        self._minimise_bound(pool, ratio, likelihood, clusters, gaps, notes.get("target", pool.y))
        self._update_buffer(pool, batch, plausible, notes)

    def relabel(self, revision: Revision) -> None:
        """A stored row's soft label gives way to its new label."""
        super().relabel(revision)
        if "target" in self.buffer.notes:
            revised = np.isin(self.buffer.ids, revision.rows.ids)
            self.buffer.notes["target"][revised] = one_hot(self.buffer.y[revised], self.context.n_classes)

    def _soft_labels(self, pool: Batch, features: Array) -> Array:
        """Stored rows keep theirs: each row is judged once, before the network has fitted its label."""
        n_old = len(self.buffer)
        targets = one_hot(pool.y, self.context.n_classes, np.float32)
        if n_old:
            targets[:n_old] = np.nan_to_num(self.buffer.notes["target"])  # NaN for the classes that came later
        if self.judge:
            features = self.judge.outputs(pool.x).features
        return soft_labels(features, targets, pool.y, n_old)

    def _label_likelihoods(self, features: Array, labels: Array) -> Array:
        config, n_classes = self.config, self.context.n_classes
        certain = np.eye(n_classes)[labels]
        if not config.reweight:
            return certain
        rng, fit = self.context.rng("hoc"), _FITTERS[config.hoc_fit]
        estimated = hoc.label_likelihoods(features, labels, n_classes, rng, fit, config.local_noise)
        return (1 - config.identity_blend) * estimated + config.identity_blend * certain

    def _ratio(self, logits: Array, labels: Array, likelihood: Array, rounds_done: int) -> Array:
        """β, but 1 for a class that the network has not met or has lost: it has p ≈ 0, and would never be learnt."""
        if self.config.soft_labels:
            return np.ones(len(labels))
        ratio = density_ratio(softmax(logits, axis=1), labels, likelihood)
        new = slice(len(self.buffer), None)
        ratio[new][locked_out(ratio[new], labels[new], self.context.n_classes)] = 1
        return np.where(np.isin(labels, self.buffer.y) | (rounds_done >= self.config.warm_up), ratio, 1)

    def _discrepancies(self, features: Array, labels: Array, ratio: Array, clusters: Array) -> Array:
        if not len(clusters):
            return np.zeros(0)
        if self.config.constant_discrepancy is not None:
            return np.full(clusters.max() + 1, self.config.constant_discrepancy)
        return cluster_discrepancies(features, labels, ratio, clusters, self.config.head_radius)

    def _cluster(self, features: Array) -> Array:
        if not len(features):
            return np.zeros(0, np.int64)
        seed = int(self.context.rng("clusters").integers(2**31))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
            found = KMeans(min(self.config.clusters, len(features)), n_init=1, random_state=seed).fit_predict(features)
        return np.unique(found, return_inverse=True)[1]

    def _minimise_bound(
        self, pool: Batch, ratio: Array, likelihood: Array, clusters: Array, gaps: Array, targets: Array
    ) -> None:
        """Alternate a pass over the rows with a projected step on q (Eq. 17 and 18). `targets` may be soft labels."""
        config = self.config
        n = len(pool)
        n_old = len(clusters)
        q = np.full(n, 1 / n)
        row_gaps = np.concatenate([gaps[clusters], np.zeros(n - n_old)])
        resident = Pool.of(replace(pool, y=targets), self.device)
        for done in range(1, config.epochs + 1):
            with self.context.timed("network"):
                logits = self._train_round(resident, row_weights(q, n_old, config.new_data_weight) * ratio)
            with self.context.timed("weights"):
                losses = ratio * cross_entropies(logits, pool.y)
                if config.selective_transfer:
                    costs = config.new_data_weight * losses + row_gaps
                    q = step_example_weights(q, costs, config.weight_step, config.uniform_pull, config.spread_penalty)
                if config.refresh_ratio:
                    ratio = self._ratio(logits, pool.y, likelihood, done)
                elif done == config.warm_up:
                    ratio = np.where(
                        np.isin(pool.y, self.buffer.y), ratio, self._ratio(logits, pool.y, likelihood, done)
                    )
        weighted = row_weights(q, n_old, config.new_data_weight) * losses
        self.context.row_measures["ratio"] = pool.ids[n_old:], ratio[n_old:]
        self.context.measures |= {
            "buffer_loss": float(weighted[:n_old].sum()),
            "new_loss": float(weighted[n_old:].sum()),
            "discrepancy": float(config.new_data_weight * q @ row_gaps),
            "weight_shift": float(np.abs(q - 1 / n).sum()),
            "cluster_mass": np.bincount(clusters, q[:n_old]).tolist(),
            "cluster_discrepancy": gaps.tolist(),
        }

    def _train_round(self, pool: Pool, weights: Array) -> Array:
        """One pass in minibatches. Returns the logits that it computed, which are read back once, at its end."""
        n = len(weights)
        order = self.context.rng("order").permutation(n)
        places = self.views.tensor(order)
        ordered_weights = self.views.tensor(weights[order].astype(np.float32))
        n_rows = self.views.tensor(np.array(n, np.float32))
        seen = []
        for part in chunks(n, self.config.minibatch):
            rows = pool.at(places[part])
            seen.append(self.net.repeat(weighted_step, self.augmented(rows.x), rows.y, ordered_weights[part], n_rows))
        return torch.cat(seen).cpu().numpy()[np.argsort(order)]

    def _update_buffer(self, pool: Batch, batch: Batch, plausible: Array, notes: dict[str, Array]) -> None:
        """`notes` are on all rows of the pool."""
        config = self.config
        with self.context.timed("buffer"):
            features = self.net.outputs(pool.x).features
            if not config.cover or len(pool) <= config.buffer_size:
                new = {name: note[len(self.buffer) :] for name, note in notes.items()}
                self.buffer.offer(batch, self.context.rng("buffer"), floor=self.floor, **new)
            else:
                eligible = plausible if config.filter_cover else None
                kept = two_step_cover(features, len(batch), config.buffer_size, config.new_share, eligible)
                self.buffer.hold(pool[kept], **{name: note[kept] for name, note in notes.items()})
        kept = np.isin(pool.ids, self.buffer.ids)
        self.context.measures["covering_radius"] = covering_radius(features, features[kept])
