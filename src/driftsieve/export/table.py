"""The table encoder in ONNX. Each function mirrors a column's `write`."""

from collections.abc import Iterator

import numpy as np

from driftsieve.core.batch import CODE_PRIME, TERM_SLOTS
from driftsieve.core.errors import InputError, quote
from driftsieve.encoders.category import SHARED_VALUE, Category
from driftsieve.encoders.columns import murmur_hashes
from driftsieve.encoders.dates import DAY, DAYS_A_YEAR, Date, Time
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.matrix import Matrix
from driftsieve.encoders.media import Media, Text
from driftsieve.encoders.number import LIMIT, Number
from driftsieve.encoders.table import TableEncoder
from driftsieve.encoders.tags import Tags
from driftsieve.encoders.vector import Vector
from driftsieve.export.spelling import category_inputs, lowered, spelt
from driftsieve.export.terms import TERMS
from driftsieve.ops.graph import Graph, GraphRows, Value
from driftsieve.ops.graph_text import hashed

Features = Iterator[tuple[list[int], Value]]
"""Positions in the encoded row, and their values."""


def _asinh(value: Value, limit: float = LIMIT) -> Value:
    scaled = value("Clip", -np.sinh(limit), np.sinh(limit))
    return (scaled("Abs") + (scaled * scaled + 1.0)("Sqrt"))("Log") * scaled("Sign")


def _number(given: Value, column: Number, layout: Layout) -> Features:
    graph, present = given.graph, given("Abs") < np.inf
    values = graph("Where", present, given, 0.0)
    if column.flag is not None:
        yield [column.flag], (present("Not") if column.flag_marks_gap else present).cast(np.float64)
    for slot, low, high in column.ranges:
        if layout.scale[slot]:
            asinh = _asinh((values - layout.centre[slot]) / layout.scale[slot])
            inside = present if low is None else present & (values > low) & (values < high)
            yield [slot], graph("Where", inside, asinh, 0.0)
    if column.word_slots:
        hashes, slots = zip(*column.word_slots, strict=True)
        word = lowered(graph.input(f"{column.name}.code", object))
        yield list(slots), _hashed(word, 0)("Equal", np.array(hashes) - 1).cast(np.float64)
    if isinstance(column, Time) and column.circle is not None:
        angles = values * (2 * np.pi / DAY) + np.array([0, np.pi / 2])
        yield [column.circle, column.circle + 1], angles("Sin") * present.cast(np.float64)
    if isinstance(column, Date) and column.calendar is not None:

        def fraction(value: Value) -> Value:
            return value - value("Floor")

        days = values / DAY
        week = fraction((days("Floor") + 3.0) / 7.0)
        turns = graph("Concat", fraction(days), week, fraction(days / DAYS_A_YEAR), axis=1) * (2 * np.pi)
        parts = turns("Sin"), (turns + np.pi / 2)("Sin"), (week > 4.5 / 7).cast(np.float64)
        yield (
            list(range(column.calendar, column.calendar + 7)),
            graph("Concat", *parts, axis=1) * present.cast(np.float64),
        )


def _hashed(text: Value, seed: int) -> Value:
    return hashed(text, seed).reshape(-1, 1)


def _category(text: Value, column: Category) -> Features:
    """Values are known by two hashes, so that the file holds none of their names."""
    hashes = [_hashed(text, seed) for seed in (0, 1)]
    known = [murmur_hashes(np.array(list(column.slots), object), seed) for seed in (0, 1)]
    own = (hashes[0]("Equal", known[0]) & hashes[1]("Equal", known[1])).cast(np.float64)
    if column.slots:
        yield list(column.slots.values()), own
    if column.shared is not None:
        first, second = ((each % column.budget)("Equal", np.arange(column.budget)).cast(np.float64) for each in hashes)
        is_other = (own.sum(1, keepdims=True) < 0.5).cast(np.float64)
        shared = (first + second) * float(np.float32(SHARED_VALUE)) * is_other
        yield list(range(column.shared, column.shared + column.budget)), shared


def _tag_hashes(given: Value) -> Value:
    """Shaped (rows, tags, 1)."""
    hashes = hashed(spelt(given.reshape(-1)), 0)
    return hashes("Reshape", given("Shape")).reshape(0, 0, 1)


def _number_codes(given: Value) -> Value:
    known = given.graph("Where", given("Abs") < np.inf, given, -1.0)
    return known("Clip", -(2.0**53), 2.0**53).cast(np.int64) % CODE_PRIME


def _entries(graph: Graph, column: Matrix) -> Value:
    given = graph.input(column.name, np.float32, column.width).cast(np.float64)
    return _asinh(given / column.scale, 100.0) / column.length if column.scale else given * 0.0


def _matrix(entries: Value, column: Matrix) -> Features:
    if column.slot is not None:
        folds, padding = -(-column.width // column.budget), -column.width % column.budget
        padded = (entries * column.folding(np.arange(column.width))[1])("Pad", np.array([0, 0, 0, padding]))
        yield list(range(column.slot, column.slot + column.budget)), padded.reshape(0, folds, column.budget).sum(1)


def _text_terms(graph: Graph) -> tuple[Value, Value]:
    slots = graph.input(TERMS[0], np.int64, "terms")
    weights = graph.input(TERMS[1], np.float32, "terms")
    return slots, weights.cast(np.float64)


def _media(graph: Graph, column: Media) -> Features:
    features = graph.input(column.name, np.float32, width := column.identity["dimension"]).cast(np.float64)
    if column.slot is not None:
        length = (features * features).sum(1, keepdims=True)("Sqrt")
        centred = (features / length("Max", 1e-12) - np.array(column.centre)) * width**0.5
        yield list(range(column.slot, column.slot + width)), centred * (length > 0.0).cast(np.float64)


def _vector(graph: Graph, column: Vector, layout: Layout) -> Features:
    given = graph.input(column.name, np.float32, column.width).cast(np.float64)
    if column.slot is not None:
        centre, factor = column.scaling(layout)
        deviations = graph("Where", given("Abs") < np.inf, given - centre, 0.0)
        yield list(range(column.slot, column.slot + column.width)), _asinh(deviations * factor)


def encoded(graph: Graph, encoder: TableEncoder) -> GraphRows:
    """Declare an input for each column, and return what the method takes."""
    space = encoder.space
    if space.kind == "pixels":
        return GraphRows(graph.input(encoder.media[0].name, np.uint8, *space.shape).cast(np.float32) / np.float32(255))
    if space.kind == "tokens":
        return GraphRows(graph.input(encoder.media[0].name, np.int64, *space.shape))
    parts: list[tuple[list[int], Value]] = []
    codes: dict[str, Value] = {}
    texts: dict[str, Value] = {}
    terms = None
    for name, column in encoder.columns.items():
        if isinstance(column, Number):
            parts += _number(given := graph.input(name, np.float64).reshape(-1, 1), column, encoder.layout)
            codes |= {name: _number_codes(given)} if name in encoder.coded else {}
        elif isinstance(column, Category):
            texts[name] = graph.input(name, object)
        elif isinstance(column, Tags):
            parts += column.onnx(_tag_hashes(graph.input(name, object, "tags")))
        elif isinstance(column, Vector):
            parts += _vector(graph, column, encoder.layout)
        elif isinstance(column, Media):
            parts += _media(graph, column)
        elif isinstance(column, Matrix):
            parts += _matrix(entries := _entries(graph, column), column)
            terms = graph.constant(np.arange(column.width)[None] % TERM_SLOTS), entries
        else:
            raise InputError(f"The column {quote(name)} is of the type {column.kind}, which cannot be exported.")
    categories = [column for column in encoder.columns.values() if isinstance(column, Category)]
    values = category_inputs(graph, categories, texts)
    for column in categories:
        parts += _category(values[column.name], column)
        if column.name in encoder.coded:
            codes[column.name] = _hashed(values[column.name], 0) % CODE_PRIME
    if encoder.with_sparse and any(isinstance(column, Text) for column in encoder.columns.values()):
        terms = _text_terms(graph)
    x = _in_order(graph, parts, space.width)
    if not encoder.coded:
        return GraphRows(x, terms=terms)
    dropped = (x.columns([0]) * np.float32(0)).cast(np.int64)  # the code of a column that is no longer used
    joined = graph("Concat", *(dropped if name is None else codes[name] for name in encoder.coded), axis=1)
    return GraphRows(x, joined, len(encoder.coded), terms)


def _in_order(graph: Graph, parts: list[tuple[list[int], Value]], width: int) -> Value:
    if not parts:  # every column has been constant
        parts = [([], Value(graph, graph.proto.input[0].name).reshape(-1, 1)("IsNaN").cast(np.float64))]
    slots, values = [slot for own, _ in parts for slot in own], [value for _, value in parts]
    order = np.zeros(width, np.int64)
    order[slots] = np.arange(len(slots))
    used = np.isin(np.arange(width), slots).astype(np.float64)
    return (graph("Concat", *values, axis=1).columns(order) * used).cast(np.float32)
