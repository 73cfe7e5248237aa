"""The noise matrix T from out-of-sample scores. T[k, j] = P(observed j | true k).

Noise and class overlap both make labels disagree with scores, but overlap fades as the scores grow sure and noise
does not. So model the true class as a softmax of the scores, and the label as that class passed through T.
"""

from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array, by_class, class_chances, identity, row_max
from driftsieve.noise.plateaus import Curve

MIN_ROWS, ROWS_PER_CLASS = 30, 10
RARE = 0.05
"""With a smaller share of the labels outside the commonest class, too few rows would show symmetric noise."""
SMALL_CLASS = 0.2
STRAY = 0.02
"""A class with fewer labels than this share of the mean is left out of the estimate."""
LEAST_SIGNAL = 0.3
ANCHOR_SHARE = 0.9
SIGNIFICANCE = 2.5
EVIDENCE = 10.0
NOISE_REWARD, PAIR_REWARD = 0.015, 0.002
"""Weak scores fit any noise level up to that of the purest rows. This small reward, in nats a row, picks that one.
Between two classes of a table, the first would take much overlap for noise."""
FLOOR_SHARE, TABLE_FLOOR_SHARE = 0.2, 0.1
"""The share of pairs of a row and a class that count as surely not so. Many classes of a table overlap more."""
RARITY_WEIGHT = 0.5
"""Of a class's mean score, in ranking those pairs on a table. Weak scores give common classes many a false zero."""
MOST_RANDOM = 0.95
LEAST_ODDS, MOST_WRONG, MOST_RISE = 1.15, 0.55, 0.5
TESTED_PAIRS, LEAST_PAIR_ROWS = 3, 80
"""Of the classes that are most often confused. Each needs so many rows: with fewer, chance makes plateaus."""
LEAST_RARE_ROWS = 150
"""A rare class needs more: its few surest rows reach down into the overlap, which would pass for missed labels."""
HIGHEST_PLATEAU = 0.45
"""Among many classes some pair often cannot be told apart, and its curve levels off at one half."""


class Noise(NamedTuple):
    transition: Array
    to_logits: Array
    """The matrix that takes scores to the logits of the true class."""

    def prior(self, scores: Array) -> Array:
        """The chance of each true class, before a row's own label is seen."""
        return class_chances(by_class(through(scores, self.to_logits))).T

    def log_likelihood(self, scores: Array, labels: Array) -> float:
        return float(np.log((self.prior(scores) * self.transition.T[labels]).sum(1) + 1e-4).sum())


def posterior(prior: Array, transition: Array, labels: Array, least: float = 1e-4) -> Array:
    """The chance of each true class once the label is seen. `least` is added to every entry of T."""
    joint = prior * (transition.T[labels] + least)
    return joint / joint.sum(1, keepdims=True)


def implied_transition(chances: Array, labels: Array) -> Array:
    """T, from the chance of each row's true class and its label."""
    counts = np.eye(chances.shape[1])
    np.add.at(counts.T, labels, chances)
    return counts / counts.sum(1, keepdims=True)


def minority(labels: Array) -> int:
    """The number of rows outside the commonest class."""
    return len(labels) - int(np.bincount(labels).max())


def small_classes(labels: Array, n_classes: int) -> Array:
    """The classes that have labels, but under a fifth of an even share of them."""
    counts = np.bincount(labels, minlength=n_classes)
    return np.flatnonzero((counts > 0) & (counts < SMALL_CLASS * counts.mean()))


def can_judge(rows: int, n_classes: int) -> bool:
    """Scores that rest on a handful of rows a class are so often wrong that they would pass for noise."""
    return n_classes > 1 and rows >= max(MIN_ROWS, ROWS_PER_CLASS * n_classes)


def is_identity(matrix: Array) -> bool:
    """For T or its inverse. With thousands of classes, a product with either would take seconds."""
    return bool((matrix.diagonal() == 1).all())


def through(scores: Array, matrix: Array) -> Array:
    return scores if is_identity(matrix) else scores @ matrix


def signal(transition: Array) -> float:
    """The share of labels that are not drawn at random, by which noise scales all that there is to learn."""
    return max((float(transition.trace()) - 1) / (len(transition) - 1), LEAST_SIGNAL) if len(transition) > 1 else 1.0


def steadied(transition: Array) -> Array:
    """T with a little of I, which keeps its inverse stable where it is nearly singular."""
    return transition if is_identity(transition) else 0.95 * transition + 0.05 * np.eye(len(transition))


def unmixing(transition: Array) -> Array:
    """The matrix that takes noisy shares Tᵀp back to p."""
    return transition if is_identity(transition) else np.linalg.inv(steadied(transition))


def _anchors(scores: Array, labels: Array) -> tuple[Array, Array]:
    """For each class, the label shares among the rows that score it highest, and how many rows those are worth.

    A row's weight falls linearly with the rank of its margin.
    """
    n_classes = scores.shape[1]
    guess, others, rows = scores.argmax(1), scores.copy(), np.arange(len(scores))
    others[rows, guess] = -np.inf
    order = np.argsort(row_max(others) - scores[rows, guess], kind="stable")
    order = order[np.argsort(guess[order].astype(np.int16), kind="stable")]
    guess, labels = guess[order], labels[order]
    sizes = np.bincount(guess, minlength=n_classes)
    used = np.ceil(ANCHOR_SHARE * sizes)
    rank = (np.arange(len(guess)) - (np.cumsum(sizes) - sizes)[guess] + 0.5) / used[guess]
    counts = np.bincount(guess * n_classes + labels, np.maximum(1 - rank, 0), n_classes**2).reshape(n_classes, -1)
    return counts / np.maximum(counts.sum(1, keepdims=True), 1e-9), 0.75 * used


def _found(shares: Array, worth: Array) -> Array:
    """A class whose anchors do not favour its own label has not been found, and gives no evidence."""
    return (worth > 10) & (np.diag(shares) > LEAST_ODDS * (shares - np.diag(np.diag(shares))).max(1))


def _confusions(shares: Array, worth: Array) -> tuple[Array, int]:
    """The part of T that is not symmetric noise, and its number of free entries.

    First come the labels that draw rows from every class, then single pairs; each only if it stands clear of chance.
    """
    n_classes = len(shares)
    wrong = ~np.eye(n_classes, dtype=bool)
    if not (found := _found(shares, worth)).any():
        return np.eye(n_classes), 0

    def chance(level: Array, rows: Array) -> Array:
        return SIGNIFICANCE * np.sqrt((level * (1 - level) + 1 / (rows + 1)) / (rows + 1e-9))

    evidence = wrong & found[:, None]
    level = np.quantile(shares[evidence], 0.5, method="lower")
    sources = evidence.sum(0)
    medians = np.sort(np.where(evidence, shares, 1), axis=0)[np.maximum(sources - 1, 0) // 2, np.arange(n_classes)]
    sinks = (sources >= 2) & (medians - level > 1.25 * chance(level, worth @ evidence))
    expected = np.where(sinks, medians, level)
    pairs = evidence & (np.abs(shares - expected) > chance(expected, worth[:, None]))
    pairs &= ~np.outer(sinks, ~sinks)  # a sink's anchors hold other classes' rows, whose right labels are no leak
    leak = np.maximum(np.where(pairs, shares, expected) - level, 0) * wrong / max(1 - n_classes * level, 0.05)
    return _with_own_label_likeliest(leak), int(sinks.sum() + pairs.sum())


def _with_own_label_likeliest(leak: Array) -> Array:
    """T from its entries off the diagonal. A class that mostly got another's label could not be told from that one."""
    leak = leak * np.minimum(1, 0.95 / (leak.sum(1) + leak.max(1) + 1e-9))[:, None]
    return leak + np.diag(1 - leak.sum(1))


def _floor(scores: Array, labels: Array, share: float) -> float:
    """The share of labels drawn at random, from how often rows are given the classes that they surely are not."""
    count = max(int(share * (scores.size - len(scores))), 1)
    bound = np.partition(scores.ravel(), count - 1)[count - 1]
    hits = (scores[np.arange(len(labels)), labels] <= bound).sum()
    return min(float(scores.shape[1] * hits / (scores <= bound).sum()), MOST_RANDOM)


def _add_symmetric_noise(
    scores: Array, labels: Array, confusions: Array, shares: tuple[float, float], reward: float = NOISE_REWARD
) -> Noise:
    """The likeliest temperature for the scores, and share of labels that are drawn at random on top of `confusions`."""
    n_classes = len(confusions)
    logits = by_class(through(scores, undo := unmixing(confusions)))
    logits -= logits.mean(0)
    logits /= (spread := logits.std() + 1e-12)
    kept = confusions.astype(np.float32).take(labels, axis=1)

    def objective(point: Array) -> tuple[float, Array]:
        inverse_temperature, random_share = point.tolist()
        prior = class_chances(inverse_temperature * logits)
        joint = prior * ((1 - random_share) * kept + random_share / n_classes + 1e-4)
        evidence = joint.sum(0)
        slope = [
            ((prior - joint / evidence) * logits).sum(),
            (((prior * kept).sum(0) - 1 / n_classes) / evidence).sum(),
        ]
        loss = -np.log(evidence).mean(dtype=float) - reward * random_share
        return loss, np.array(slope, float) / len(labels) - [0, reward]

    start, bounds = [2, np.clip(0.2, *shares)], [(0.1, 30), shares]
    inverse_temperature, random_share = scipy.optimize.minimize(
        objective, start, jac=True, bounds=bounds, options={"gtol": 1e-4}
    ).x
    return Noise((1 - random_share) * confusions + random_share / n_classes, undo * inverse_temperature / spread)


def sureness(prior: Array) -> Array:
    """Each row's rank, from 0 for the surest to 1, among the rows with the same guess."""
    guess = prior.argmax(1)
    order, sizes = np.lexsort((-prior.max(1), guess)), np.bincount(guess)
    return ((np.arange(len(order)) - (np.cumsum(sizes) - sizes)[guess[order]]) / sizes[guess[order]])[np.argsort(order)]


def _is_unlike_overlap(uneven: Noise, scores: Array, labels: Array, floor: float, is_table: bool) -> bool:
    """A table may lack a cause of the label, and the overlap from that looks like confusion. So there the surest rows
    must disagree beyond symmetric noise, and middling ones hardly more. An image or a text holds all that its annotator
    saw, and annotators err most on the middling rows.
    """
    prior = uneven.prior(scores)
    wrong, rank = prior.argmax(1) != labels, sureness(prior)
    surest, middling = wrong[rank < 0.25].mean(), wrong[(rank >= 0.5) & (rank < 0.75)]
    excess, error = surest - floor * (1 - 1 / prior.shape[1]), 2 * (wrong.var() / len(wrong)) ** 0.5
    rise = middling.mean() - surest if len(middling) else np.inf
    is_level = excess > SIGNIFICANCE * error and rise < MOST_RISE * excess + error
    return bool(wrong.mean() < MOST_WRONG and (is_level or not is_table))


def _without_strays(scores: Array, labels: Array, is_common: Array, is_table: bool) -> Noise:
    """A label that is hardly ever given, such as a typo, would otherwise prove that none is random."""
    rows, block = is_common[labels], np.ix_(is_common, is_common)
    common = estimate_noise(scores[np.ix_(rows, is_common)], is_common.cumsum()[labels[rows]] - 1, is_table)
    whole = Noise(np.eye(len(is_common)), np.eye(len(is_common)) * common.to_logits.diagonal().mean())
    whole.transition[block], whole.to_logits[block] = common
    return whole


def _symmetric(scores: Array, labels: Array, is_table: bool) -> tuple[Noise, float]:
    """The likeliest symmetric noise, and the share of random labels that the surest rows show.

    With two classes the fit takes some overlap for noise. With more, it takes noise for rare classes' own rows.
    """
    none = np.eye(scores.shape[1])
    if len(none) > 2:
        share = TABLE_FLOOR_SHARE if is_table else FLOOR_SHARE
        floor = _floor(scores + is_table * RARITY_WEIGHT * scores.mean(0), labels, share)
        least = max(floor - (floor / (share * len(labels))) ** 0.5, 0)  # a standard error below
        return _add_symmetric_noise(scores, labels, none, (least, MOST_RANDOM)), floor
    floor = _floor(scores, labels, FLOOR_SHARE)
    return _add_symmetric_noise(scores, labels, none, (0, floor), PAIR_REWARD if is_table else NOISE_REWARD), floor


def _one_way(scores: Array, labels: Array) -> Noise | None:
    """Between two classes, if there is such noise."""
    rarer = minority(labels)
    if rarer < (LEAST_RARE_ROWS if rarer < 2 * RARE * len(labels) else LEAST_PAIR_ROWS):
        return None
    plateaus = Curve(scores[:, 1] - scores[:, 0], labels == 1).one_way()
    if plateaus is None:
        return None
    low, high = plateaus
    return _add_symmetric_noise(scores, labels, np.array([[1 - low, low], [high, 1 - high]]), (0, 0))


def _one_way_confusions(scores: Array, labels: Array) -> Array:
    """The part of T that is not symmetric noise, from the plateaus of the pairs that are most often confused."""
    n_classes = scores.shape[1]
    confused = np.bincount(labels * n_classes + scores.argmax(1), minlength=n_classes**2).reshape(n_classes, -1)
    is_common = confused.sum(1) >= LEAST_PAIR_ROWS
    confused = np.triu(confused + confused.T, 1) * np.outer(is_common, is_common)
    leak = np.zeros((n_classes, n_classes))
    for pair in np.argsort(-confused.ravel(), kind="stable")[: min(TESTED_PAIRS, np.count_nonzero(confused))]:
        first, second = divmod(int(pair), n_classes)
        rows = (labels == first) | (labels == second)
        plateaus = Curve(scores[rows, second] - scores[rows, first], labels[rows] == second).one_way()
        if plateaus and max(plateaus) < HIGHEST_PLATEAU:
            origin, destination = (first, second) if plateaus[0] > plateaus[1] else (second, first)
            leak[origin, destination] = (max(plateaus) - min(plateaus)) / (1 - 2 * min(plateaus))
    return _with_own_label_likeliest(leak)


def _from_anchors(scores: Array, labels: Array) -> tuple[Array, int]:
    """As `_confusions`. Undoing those can bring out a class that they hid, so they are found again while it does."""
    confusions = np.eye(scores.shape[1])
    entries = 0
    known = 0
    while True:
        anchors = _anchors(through(scores, unmixing(confusions)), labels)
        found = int(_found(*anchors).sum())
        if found <= known:
            return confusions, entries
        confusions, entries = _confusions(*anchors)
        known = found


def _since_the_last_class_came(scores: Array, labels: Array) -> tuple[Array, Array]:
    """Earlier rows score it zero and were never given it, which would pass for evidence against random labels."""
    start = int((scores != 0).argmax(0).max())
    if len(labels) - start < max(2 * LEAST_PAIR_ROWS, ROWS_PER_CLASS * scores.shape[1]):
        start = 0
    return scores[start:], labels[start:]


def estimate_noise(scores: Array, labels: Array, is_table: bool = True) -> Noise:
    """Fit T to shares of the observed labels. A row's scores must not depend on its own label.

    Symmetric noise is the default, because it changes no decision. Confusion between particular classes does, so it is
    kept only if it makes the labels clearly likelier and is unlike overlap.
    """
    n_classes = scores.shape[1]
    none = identity(n_classes)
    if not can_judge(*scores.shape):
        return Noise(none, none)
    counts = np.bincount(labels, minlength=n_classes)
    is_common = counts > STRAY * counts.mean()
    if 2 <= is_common.sum() < n_classes:
        return _without_strays(scores, labels, is_common, is_table)
    if is_table:
        scores, labels = _since_the_last_class_came(scores, labels)
    is_pair = is_table and n_classes == 2
    pair = _one_way(scores, labels) if is_pair else None
    if pair:
        return pair
    if minority(labels) < RARE * len(labels):
        return _add_symmetric_noise(scores, labels, none, (0, 0))
    symmetric, floor = _symmetric(scores, labels, is_table)
    if is_pair:
        return symmetric
    one_way = _one_way_confusions(scores, labels) if is_table else none
    simple = symmetric if is_identity(one_way) else _add_symmetric_noise(scores, labels, one_way, (0, floor))
    confusions, entries = _from_anchors(scores, labels)
    if not entries:
        return simple
    uneven = _add_symmetric_noise(scores, labels, confusions, (0, MOST_RANDOM))
    gain = uneven.log_likelihood(scores, labels) - simple.log_likelihood(scores, labels)
    return (
        uneven if gain > EVIDENCE + entries and _is_unlike_overlap(uneven, scores, labels, floor, is_table) else simple
    )
