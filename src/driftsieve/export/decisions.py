"""What follows the method's scores, in ONNX: the pooling with an incumbent, and the thresholds."""

from typing import cast

import numpy as np

from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.encoders.category import Category
from driftsieve.encoders.columns import murmur_hashes
from driftsieve.export.spelling import category_inputs
from driftsieve.model import incumbent
from driftsieve.model.model import Model
from driftsieve.ops.graph import Value
from driftsieve.ops.graph_text import hashed


def pooled(model: Model, scores: Value) -> Value:
    """As `Pooling.pooled`."""
    if not model.settings.incumbent:
        return scores
    scores = scores.cast(np.float64)
    pooling = model.pooling
    opinions, has_opinion = _opinions(model, scores)
    own = (scores + incumbent.FLOOR)("Log") * pooling.weights[0]
    theirs = (opinions + pooling.floor)("Log") * pooling.weights[1]
    logits = own + theirs + widen(pooling.biases, len(model.classes))
    return has_opinion.where(logits("Softmax", axis=1), scores)


def _opinions(model: Model, scores: Value) -> tuple[Value, Value]:
    graph = scores.graph
    columns = {label: incumbent.own_column(model.encoder, name) for label, name in model.settings.incumbent.items()}
    if incumbent.LABELS in columns:
        column = cast(Category, columns[incumbent.LABELS])
        spellings = incumbent.class_spellings(column, model.classes)
        text = category_inputs(graph, [column], {column.name: Value(graph, column.name)})[column.name]
        is_named = hashed(text, 0).reshape(-1, 1)("Equal", murmur_hashes(np.array(list(spellings), object), 0))
        opinions = is_named.cast(np.float64) @ one_hot(np.array(list(spellings.values())), len(model.classes))
        return opinions, opinions.sum(1, keepdims=True) > 0.5
    given = graph("Concat", *(Value(graph, column.name).reshape(-1, 1) for column in columns.values()), axis=1)
    has_opinion = given.sum(1, keepdims=True)("Abs") < np.inf
    given = has_opinion.where(given, 0.0)
    places, others = incumbent.spread(list(columns), model.classes)
    left = (given.sum(1, keepdims=True) * -1.0 + 1.0)("Max", 0.0)
    return given @ places + left * others, has_opinion


def chosen(probabilities: Value, thresholds: Array) -> Value:
    """As `thresholds.decide`."""
    free = np.isnan(thresholds)
    merit = probabilities
    if not free.all():
        least = np.where(free, np.inf, thresholds)
        above = probabilities + (2 - np.nan_to_num(thresholds))
        merit = (probabilities < least).where(probabilities - 2.0 * ~free, above)
    return merit("ArgMax", axis=1, keepdims=0)
