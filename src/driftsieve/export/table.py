"""The table encoder in ONNX. Each function mirrors a column's `write`."""

from collections.abc import Iterator
from string import ascii_letters

import numpy as np

from driftsieve.core.batch import CODE_PRIME, TERM_SLOTS
from driftsieve.data import cells
from driftsieve.encoders.category import BOOLEAN_SPELLINGS, SHARED_VALUE, Boolean, Category
from driftsieve.encoders.dates import DAY, DAYS_A_YEAR, Date, Time
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.matrix import Matrix
from driftsieve.encoders.media import Media, Text
from driftsieve.encoders.number import LIMIT, Number
from driftsieve.encoders.table import TableEncoder
from driftsieve.encoders.vector import Vector
from driftsieve.export.terms import TERMS
from driftsieve.ops.graph import Graph, GraphRows, Value

Features = Iterator[tuple[list[int], Value]]
"""Positions in the encoded row, and their values."""

_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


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
        word = graph.input(f"{column.name}.code", object)("StringNormalizer", case_change_action="LOWER", locale="C")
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


def _lookup(text: Value, table: dict[str, int]) -> Value:
    keys, values = list(table) or [""], list(table.values()) or [-1]
    return text("LabelEncoder", domain="ai.onnx.ml", keys_strings=keys, values_int64s=values, default_int64=-1)


def _normalised(graph: Graph, column: Category) -> Value:
    """The cells as `parse` gives them. ONNX can lower the case of ASCII alone, so other spellings are listed."""
    given = graph.input(column.name, object)
    lower = given("StringNormalizer", case_change_action="LOWER", locale="C")
    words = BOOLEAN_SPELLINGS if isinstance(column, Boolean) else {}
    aliases = dict.fromkeys(cells.GAPS, "") | words | {value: value for value in column.slots}
    spellings = {
        spelt.translate(_ASCII_LOWER): position
        for position, alias in enumerate(aliases)
        for spelt in (alias.upper(), alias.title(), alias.capitalize(), alias, *[alias + ".0"] * alias.isdigit())
    }
    found = _lookup(lower, spellings)
    text = graph("Where", found > -1, graph("Gather", np.array(list(aliases.values()), object), found), lower)
    if words:
        return text
    as_given = dict.fromkeys([*ascii_letters, *column.slots], 0)  # single letters keep their case
    return graph("Where", _lookup(given, as_given) > -1, given, text)


def _hashed(text: Value, seed: int) -> Value:
    return text("MurmurHash3", domain="com.microsoft", seed=seed, positive=1).cast(np.int64).reshape(-1, 1)


def _category(text: Value, column: Category) -> Features:
    found = _lookup(text, {value: position for position, value in enumerate(column.slots)}).reshape(-1, 1)
    if column.slots:
        yield list(column.slots.values()), found("Equal", np.arange(len(column.slots))).cast(np.float64)
    if column.shared is not None:
        first, second = (
            (_hashed(text, seed) % column.budget)("Equal", np.arange(column.budget)).cast(np.float64) for seed in (0, 1)
        )
        hashed = (first + second) * float(np.float32(SHARED_VALUE)) * (found < 0).cast(np.float64)
        yield list(range(column.shared, column.shared + column.budget)), hashed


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
    slots, weights = (
        graph.optional_input(name, dtype) for name, dtype in zip(TERMS, (np.int64, np.float32), strict=True)
    )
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
    terms = None
    for name, column in encoder.columns.items():
        if isinstance(column, Number):
            parts += _number(given := graph.input(name, np.float64).reshape(-1, 1), column, encoder.layout)
            codes |= {name: _number_codes(given)} if name in encoder.coded else {}
        elif isinstance(column, Category):
            parts += _category(text := _normalised(graph, column), column)
            codes |= {name: _hashed(text, 0) % CODE_PRIME} if name in encoder.coded else {}
        elif isinstance(column, Vector):
            parts += _vector(graph, column, encoder.layout)
        elif isinstance(column, Media):
            parts += _media(graph, column)
        elif isinstance(column, Matrix):
            parts += _matrix(entries := _entries(graph, column), column)
            terms = graph.constant(np.arange(column.width)[None] % TERM_SLOTS), entries
    if encoder.with_sparse and any(isinstance(column, Text) for column in encoder.columns.values()):
        terms = _text_terms(graph)
    joined = graph("Concat", *(codes[name] for name in encoder.coded), axis=1) if codes else None
    return GraphRows(_in_order(graph, parts, space.width), joined, len(codes), terms)


def _in_order(graph: Graph, parts: list[tuple[list[int], Value]], width: int) -> Value:
    if not parts:  # every column has been constant
        parts = [([], Value(graph, graph.proto.input[0].name).reshape(-1, 1)("IsNaN").cast(np.float64))]
    slots, values = [slot for own, _ in parts for slot in own], [value for _, value in parts]
    order = np.zeros(width, np.int64)
    order[slots] = np.arange(len(slots))
    used = np.isin(np.arange(width), slots).astype(np.float64)
    return (graph("Concat", *values, axis=1).columns(order) * used).cast(np.float32)
