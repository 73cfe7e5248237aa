"""What a threshold or a least confidence would have done on recent rows, and whether confidence can be believed."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from driftsieve.core.arrays import Array, row_max
from driftsieve.noise.estimate import LabelNoise

CUTS = np.arange(20) / 20
BANDS = 10
CURVED_CLASSES = 12


class Tradeoff(TypedDict):
    threshold: float
    precision: float
    recall: float


class ClassCurve(TypedDict):
    label: Any
    points: list[Tradeoff]


class Coverage(TypedDict):
    min_confidence: float
    coverage: float
    accuracy: float


class Band(TypedDict):
    confidence: float
    accuracy: float
    rows: int


class Curves(TypedDict):
    noise_undone: bool
    """Whether the figures are for the true labels. Where the noise is not clear, they are for the given ones."""
    precision_recall: list[ClassCurve]
    """The rarer of two classes first, and otherwise the commonest."""
    accuracy_coverage: list[Coverage]
    reliability: list[Band]


def _share(part: float, whole: float) -> float:
    return float(np.clip(part / max(whole, 1e-9), 0, 1))


def curves(scores: Array, labels: Array, noise: LabelNoise, names: Sequence[Any]) -> Curves:
    """From probabilities that were given before the labels were known.

    Row j of T⁻¹ is an unbiased stand-in for the one-hot true class of a row with the label j.
    """
    truth: Array = np.eye(len(names))
    if noise.is_clear:
        truth = np.linalg.inv(noise.transition + 1e-6 * truth)
    counts = np.bincount(labels, minlength=len(names))
    order = np.argsort(counts if len(names) == 2 else -counts, kind="stable")
    by_class = []
    for index in order[counts[order] > 0][:CURVED_CLASSES].tolist():
        own = truth[labels, index]
        points = [
            Tradeoff(threshold=cut, precision=_share(hits, taken.sum()), recall=_share(hits, own.sum()))
            for cut in CUTS[1:].tolist()
            for taken in [scores[:, index] >= cut]
            for hits in [own[taken].sum()]
            if taken.any()
        ]
        by_class.append(ClassCurve(label=names[index], points=points))
    confidence, right = row_max(scores), truth[labels, scores.argmax(1)]
    coverage = [
        Coverage(min_confidence=cut, coverage=float(kept.mean()), accuracy=_share(right[kept].sum(), kept.sum()))
        for cut in CUTS.tolist()
        if (kept := confidence >= cut).any()
    ]
    bands = np.minimum(confidence * BANDS, BANDS - 1).astype(int)
    reliability = [
        Band(
            confidence=float(confidence[own].mean()), accuracy=_share(right[own].sum(), own.sum()), rows=int(own.sum())
        )
        for band in range(BANDS)
        if (own := bands == band).any()
    ]
    return Curves(
        noise_undone=noise.is_clear, precision_recall=by_class, accuracy_coverage=coverage, reliability=reliability
    )
