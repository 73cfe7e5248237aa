"""One ONNX file from a table's columns to class names and probabilities."""

import json
from pathlib import Path

import numpy as np

from driftsieve.core.errors import ModelError, quote
from driftsieve.core.extras import require
from driftsieve.data.output import replacing
from driftsieve.learner import Learner
from driftsieve.methods.sieve.method import Sieve


def write_onnx(learner: Learner, path: Path, with_rows: bool = False) -> list[str]:
    """Returns what the file's user should know."""
    require("onnx", "onnx", "export")
    from driftsieve.export import sieve, table
    from driftsieve.export.graph import Graph

    graph, method, notes = Graph(), learner.driver.method, []
    x = table.encoded(graph, learner.encoder)
    if isinstance(method, Sieve):
        scores = sieve.probabilities(x, method, with_rows)
        if method.windowed and not with_rows:
            share = method.mixture.weights[sieve.neighbour_experts(method)].sum()
            notes.append(
                f"Stored rows are left out, and with them the nearest neighbours, which have {share:.0%} of the "
                "model's vote, so the probabilities differ. Add --with-rows (with_rows=True) to get the same ones."
            )
    else:
        from driftsieve.export import network
        from driftsieve.methods.neural import NeuralMethod

        if not isinstance(method, NeuralMethod) or type(method).scores is not NeuralMethod.scores:
            raise ModelError(f"The method {learner.settings.method} scores rows in a way that cannot be exported.")
        scores = network.probabilities(x, method)
    order = learner.classes.sorted_order()
    names = [str(learner.classes.labels[index]) for index in order]
    weighted = (scores * learner.class_weights()).columns(order)
    graph.output("probabilities", (weighted / weighted.sum(1, True)).cast(np.float32), np.float32, len(names))
    graph.output("prediction", graph("Gather", np.array(names, object), weighted("ArgMax", axis=1, keepdims=0)), object)
    encoders = {
        column.name: {"encoder": column.encoder, "size": column.size, "takes": "raw" if column.raw else "features"}
        for column in learner.encoder.media
    }
    notes += [
        f"The input {quote(column.name)} takes the features of {column.encoder}."
        for column in learner.encoder.media
        if not column.raw
    ]
    kinds = {name: column.kind for name, column in learner.encoder.columns.items()}
    metadata = {"classes": names, "columns": kinds, "encoders": encoders, "method": learner.settings.method}
    model = graph.model({name: json.dumps(value) for name, value in metadata.items()})
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
    return notes
