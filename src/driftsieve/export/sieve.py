"""`sieve` in ONNX. Each function mirrors its namesake in `methods.sieve`."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.space import Space
from driftsieve.export.graph import Value
from driftsieve.memory.features import MAX_LINEAR, RandomFeatures
from driftsieve.methods.sieve import forest, neighbours
from driftsieve.methods.sieve.method import Sieve
from driftsieve.ops.calibration import FLOOR
from driftsieve.ops.neighbours import INDEX_BITS
from driftsieve.ops.transition import unmixing
from driftsieve.ops.trees import MAX_DEPTH


def _features(x: Value, features: RandomFeatures) -> Value:
    scaled, width = x * features.gain, len(features.gain)
    linear = scaled
    if width > MAX_LINEAR:
        linear = scaled("Pad", np.array([0, 0, 0, -width % MAX_LINEAR])).reshape(0, -1, MAX_LINEAR).sum(1)
    parts = [x.columns([0]) * 0.0 + 1.0, linear]
    if count := len(features.offset):
        parts.append(((scaled @ features.projection + features.offset) * (2 / count**0.5))("Max", 0.0))
    return x.graph("Concat", *parts, axis=1)


def _signed_roots(x: Value, space: Space) -> Value:
    sinh = (x("Exp") - x("Neg")("Exp")) / 2.0
    raw = x.graph("Where", space.scale > 0, sinh * space.scale + space.centre, x)
    return raw("Sign") * raw("Abs")("Sqrt")


def _votes(queries: Value, voters: neighbours.Voters) -> Value:
    """Shaped (rows, VOTES, classes). Distances are rounded as `smallest` does, by arithmetic rather than by bits."""
    graph, centred = queries.graph, queries - voters.centre
    lengths = (centred * centred).sum(1, True)("Sqrt")("Max", neighbours.RADIUS / voters.scale)
    lattice, points = (centred / lengths * neighbours.RADIUS)("Round"), voters.points.astype(np.float64)
    squares = lattice @ points[:-2] + points[-2] + (lattice * lattice).sum(1, True) + 1.0
    steps = 2.0 ** (23 - INDEX_BITS)
    exponent = ((squares + 0.5)("Log") / np.log(2))("Floor")
    rounded = exponent * steps + (squares / graph("Pow", 2.0, exponent) * steps)("Floor")
    keys = rounded * 2.0**INDEX_BITS + np.arange(float(points.shape[1]))
    near = graph.nodes("TopK", [keys, np.array([voters.count])], 2, largest=0)[1]
    ballots = graph("Gather", voters.targets.astype(np.float64), near)
    weights, recency = voters.rank_weights.astype(np.float64), voters.recency.astype(np.float64)
    recent = (graph("Gather", recency, near) * weights[-1]).reshape(0, 1, voters.count)
    return graph("Concat", graph("MatMul", weights[:-1], ballots), recent @ ballots, axis=1)


def _trees(x: Value, trees: forest.Forest) -> Value:
    """Shaped (rows, READINGS, classes)."""
    graph, starts = x.graph, np.arange(len(trees)) * forest.MAX_NODES
    tables = trees.children + starts[:, None, None], trees.feature.astype(np.int64), trees.threshold.astype(np.float64)
    children, feature, threshold = (graph.constant(table.ravel()) for table in tables)
    node = (x.columns([0]) * 0.0).cast(np.int64) + (starts + forest.MAX_NODES - 1)
    for _ in range(MAX_DEPTH):
        right = x("GatherElements", feature("Gather", node), axis=1) > threshold("Gather", node)
        node = children("Gather", node * 2 + right.cast(np.int64))
    leaf = node + (np.arange(len(trees)) * trees.values.shape[1] - starts)
    return graph("Gather", trees.values.reshape(-1, *trees.values.shape[2:]), leaf).cast(np.float64).sum(1)


def neighbour_experts(method: Sieve) -> Array:
    """A mask of the experts that need stored rows."""
    position = np.arange(len(method.mixture.weights)) - len(method.ridge)
    return (position >= 0) & (position < neighbours.EXPERTS)


def probabilities(encoded: Value, method: Sieve, with_rows: bool) -> Value:
    graph, x, heads = encoded.graph, encoded.cast(np.float64), method.ridge.heads
    features = _features(x, method.ridge.features)
    ridge = (features @ np.concatenate(list(heads), axis=1)).reshape(0, len(heads), heads.shape[2])
    opinions, weights = [ridge], method.mixture.weights
    if method.windowed and with_rows:
        spaces = x, _signed_roots(x, method.context.space)
        opinions += map(_votes, spaces, method.voters())
    elif method.windowed:
        weights = weights[~neighbour_experts(method)] + 1e-12
        weights /= weights.sum()
    if method.windowed:
        opinions.append(_trees(x, method.forest) if len(method.forest) else ridge.columns(range(forest.READINGS)))
    positive = graph("Concat", *opinions, axis=1)("Max", 1e-9)
    every = positive / positive.sum(2, keepdims=True)
    shares, memory = every.columns(0), method.remembrance
    if not memory.everywhere:
        absent = memory.absent.astype(np.float64)
        recalled = (shares * absent).max(1) * memory.odds > (shares * (1 - absent)).max(1)
        shares = graph("Where", recalled, shares, (every * weights[:, None]).sum(1))
    clean, (power, slope) = shares @ unmixing(method.transition), method.sharpness
    return ((clean("Max", 0.0) + FLOOR)("Log") * power + clean * (4 * slope))("Softmax", axis=1)
