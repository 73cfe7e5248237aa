"""Breaks that a feed suffers, injected into a batch of a table."""

import polars as pl

KINDS = ("unit", "empty", "constant", "swap", "recode")
UNITS = {
    "×100": lambda x: x * 100,
    "÷100": lambda x: x / 100,
    "×1000": lambda x: x * 1000,
    "÷60": lambda x: x / 60,
    "×2.2": lambda x: x * 2.20462,
    "×1.6": lambda x: x * 1.609344,
    "°F to °C": lambda x: (x - 32) / 1.8,
    "°C to °F": lambda x: x * 1.8 + 32,
}
LEAST_CHANGED = 0.05
"""A break must change this share of the rows. Zeros stay zeros in any unit, and that is no break."""


def _broken(batch, kind, numbers, categories, rng):
    """What was done, and the new columns. None if the table has no column for this kind."""
    pool = {"unit": numbers, "recode": categories}.get(kind, numbers + categories)
    if not pool:
        return None
    name = pool[rng.integers(len(pool))]
    cells = batch[name]
    if kind == "unit":
        unit = list(UNITS)[rng.integers(len(UNITS))]
        return f"unit, {unit}", [UNITS[unit](cells.cast(pl.Float64))]
    if kind == "empty":
        return kind, [cells.clear(len(batch))]
    if kind == "constant":  # stuck at one of its own values
        return kind, [cells.gather([rng.integers(len(batch))] * len(batch))] if not cells.null_count() else [
            cells.drop_nulls().sample(1, seed=rng.integers(2**31)).gather([0] * len(batch)) if cells.count() else cells
        ]
    if kind == "swap":  # with a column of the same type, since any other could not even be read
        others = [other for other in (numbers if name in numbers else categories) if other != name] or [name]
        other = others[rng.integers(len(others))]
        what = "swap, numbers" if name in numbers else "swap, categories"
        return what, [batch[other].alias(name), cells.alias(other)][: 1 + (other != name)]
    text = cells.cast(pl.String)
    if rng.random() < 0.5:
        return "recode, new names", [("v2_" + text).alias(name)]
    values = text.drop_nulls().unique().sort().to_numpy()[rng.permutation(text.drop_nulls().n_unique())].tolist()
    return "recode, names mixed up", [text.replace(values, values[1:] + values[:1])]


def inject(batch, kind, numbers, categories, rng):
    """A random break of this kind: what it is, the columns that it hits, and the broken batch. None if none fits."""
    for _ in range(50):
        if not (found := _broken(batch, kind, numbers, categories, rng)):
            return None
        what, columns = found
        as_type = pl.Float64 if columns[0].name in numbers else pl.String
        if columns[0].cast(as_type).ne_missing(batch[columns[0].name].cast(as_type)).mean() >= LEAST_CHANGED:
            return what, [column.name for column in columns], batch.with_columns(columns)
    return None


def column_groups(kinds):
    """The numbers and the categories among a model's columns."""
    return ([name for name, kind in kinds.items() if kind in group] for group in (["number"], ["category", "boolean"]))
