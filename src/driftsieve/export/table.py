"""The table encoder in ONNX. Each function mirrors a column's `write`."""

from collections.abc import Iterator

import numpy as np

from driftsieve.data import cells
from driftsieve.encoders.columns import DAY, LIMIT, Boolean, Category, Date, Number, Time
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.media import Media
from driftsieve.encoders.table import TableEncoder
from driftsieve.encoders.vector import Vector
from driftsieve.ops.graph import Graph, Value

Features = Iterator[tuple[list[int], Value]]
"""Positions in the encoded row, and their values."""

_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


def _asinh(value: Value) -> Value:
    scaled = value("Clip", -np.sinh(LIMIT), np.sinh(LIMIT))
    return (scaled("Abs") + (scaled * scaled + 1.0)("Sqrt"))("Log") * scaled("Sign")


def _number(graph: Graph, column: Number, layout: Layout) -> Features:
    given = graph.input(column.name, np.float64).reshape(-1, 1)
    present = given("Abs") < np.inf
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
        hashed = word("MurmurHash3", domain="com.microsoft", seed=0, positive=1).cast(np.int64).reshape(-1, 1)
        yield list(slots), hashed("Equal", np.array(hashes) - 1).cast(np.float64)
    if isinstance(column, Time) and column.circle is not None:
        angles = values * (2 * np.pi / DAY) + np.array([0, np.pi / 2])
        yield [column.circle, column.circle + 1], angles("Sin") * present.cast(np.float64)
    if isinstance(column, Date) and column.calendar is not None:

        def fraction(value: Value) -> Value:
            return value - value("Floor")

        days = values / DAY
        week = fraction((days("Floor") + 3.0) / 7.0)
        turns = graph("Concat", fraction(days), week, fraction(days / 365.2425), axis=1) * (2 * np.pi)
        parts = turns("Sin"), (turns + np.pi / 2)("Sin"), (week > 4.5 / 7).cast(np.float64)
        yield (
            list(range(column.calendar, column.calendar + 7)),
            graph("Concat", *parts, axis=1) * present.cast(np.float64),
        )


def _lookup(text: Value, table: dict[str, int]) -> Value:
    keys, values = list(table) or [""], list(table.values()) or [-1]
    return text("LabelEncoder", domain="ai.onnx.ml", keys_strings=keys, values_int64s=values, default_int64=-1)


def _category(graph: Graph, column: Category) -> Features:
    """ONNX can lower the case of ASCII alone, so the other spellings of each value are listed."""
    given = graph.input(column.name, object)
    lower = given("StringNormalizer", case_change_action="LOWER", locale="C")
    words = cells.BOOLEANS | {"1": "true", "0": "false"} if isinstance(column, Boolean) else {}
    aliases = dict.fromkeys(cells.GAPS, "") | words | {value: value for value in column.slots}
    index = {value: position for position, value in enumerate(column.slots)}
    spellings = {
        spelt.translate(_ASCII_LOWER): index[value]
        for alias, value in aliases.items()
        if value in index
        for spelt in (alias.upper(), alias.title(), alias.capitalize(), alias, *[alias + ".0"] * alias.isdigit())
    }
    found = _lookup(lower, spellings)
    if not words:  # single letters keep their case
        letter = (
            given(
                "LabelEncoder",
                domain="ai.onnx.ml",
                keys_strings=list(map(chr, range(65, 123))),
                values_int64s=[1] * 58,
                default_int64=0,
            )
            > 0
        )
        letter = letter("Or", (exact := _lookup(given, index)) > -1)
        found, lower = graph("Where", letter, exact, found), graph("Where", letter, given, lower)
    found = found.reshape(-1, 1)
    if index:
        yield list(column.slots.values()), found("Equal", np.arange(len(index))).cast(np.float64)
    if column.shared is not None:
        lower = graph("Where", _lookup(lower, dict.fromkeys(cells.GAPS, 0)) > -1, np.array("", object), lower)
        first, second = (
            lower("MurmurHash3", domain="com.microsoft", seed=seed, positive=1)
            .cast(np.int64)("Mod", column.budget)
            .reshape(-1, 1)("Equal", np.arange(column.budget))
            .cast(np.float64)
            for seed in (0, 1)
        )
        hashed = (first + second) * float(np.float32(0.7)) * (found < 0).cast(np.float64)
        yield list(range(column.shared, column.shared + column.budget)), hashed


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


def encoded(graph: Graph, encoder: TableEncoder) -> Value:
    """Declare an input for each column, and return what the method takes: single-precision features or token ids."""
    space = encoder.space
    if space.kind == "pixels":
        return graph.input(encoder.media[0].name, np.uint8, *space.shape).cast(np.float32) / np.float32(255)
    if space.kind == "tokens":
        return graph.input(encoder.media[0].name, np.int64, *space.shape)
    parts: list[tuple[list[int], Value]] = []
    for column in encoder.columns.values():
        if isinstance(column, Number):
            parts += _number(graph, column, encoder.layout)
        elif isinstance(column, Category):
            parts += _category(graph, column)
        elif isinstance(column, Vector):
            parts += _vector(graph, column, encoder.layout)
        elif isinstance(column, Media):
            parts += _media(graph, column)
    if not parts:  # every column has been constant
        parts = [([], Value(graph, graph.proto.input[0].name).reshape(-1, 1)("IsNaN").cast(np.float64))]
    slots, values = [slot for own, _ in parts for slot in own], [value for _, value in parts]
    order = np.zeros(space.width, np.int64)
    order[slots] = np.arange(len(slots))
    used = np.isin(np.arange(space.width), slots).astype(np.float64)
    return (graph("Concat", *values, axis=1).columns(order) * used).cast(np.float32)
