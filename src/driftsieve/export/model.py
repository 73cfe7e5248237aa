"""One ONNX file from a table's columns to class names and probabilities."""

import json

import numpy as np

from driftsieve.core.errors import InputError, listing, quote
from driftsieve.core.extras import require
from driftsieve.data.output import Output
from driftsieve.export.terms import TERMS
from driftsieve.model.model import Model

LEAST_ROWS = 10
"""A text that fewer rows had may be one person's."""


def _check_class_names(model: Model) -> None:
    """They are the only text from the rows that a file holds. A class without rows was named by the user."""
    rare = [label for label, rows in zip(model.classes.labels, model.counts, strict=True) if 0 < rows < LEAST_ROWS]
    if any(isinstance(label, str) for label in rare):
        raise InputError(
            f"The file would name classes that fewer than {LEAST_ROWS} rows had: {listing(rare)}. Allow that with "
            "--with-rows (with_rows=True in Python), or first merge or retire them with the command classes."
        )


def write_onnx(model: Model, out: Output, with_rows: bool = False) -> list[str]:
    """Returns what the file's user should know."""
    require("onnx", "onnx", "export")
    from driftsieve.export import decisions, table
    from driftsieve.ops.graph import Graph

    graph = Graph()
    scores, remarks = model.onnx(table.encoded(graph, model.encoder), with_rows)
    if not with_rows:
        _check_class_names(model)
    order = model.classes.sorted_order()
    names = [str(model.classes.labels[index]) for index in order]
    weighted = (decisions.pooled(model, scores) * model.class_weights()).columns(order)
    probabilities = weighted / weighted.sum(1, True)
    chosen = decisions.chosen(probabilities, model.thresholds()[order])
    graph.output("probabilities", probabilities.cast(np.float32), np.float32, len(names))
    graph.output("prediction", graph("Gather", np.array(names, object), chosen), object)
    encoders = {
        column.name: {"encoder": column.encoder, "size": column.size, "takes": "raw" if column.raw else "features"}
        for column in model.encoder.media
    }
    notes = [
        f"The input {quote(column.name)} takes the features of {column.encoder}."
        for column in model.encoder.media
        if not column.raw
    ]
    if any(given.name in TERMS for given in graph.proto.input):
        notes.append("The file needs the texts' n-grams too, from driftsieve.export.terms.term_inputs.")
    kinds = {name: column.kind for name, column in model.encoder.columns.items()}
    metadata = {"classes": names, "columns": kinds, "encoders": encoders, "method": model.settings.method}
    proto = graph.model({name: json.dumps(value) for name, value in metadata.items()})
    out.write_bytes(proto.SerializeToString())
    return [*remarks, *notes]
