"""The baseline that users would otherwise retrain: LightGBM, refitted for every batch."""

from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.extras import require
from driftsieve.encoders.dates import DAY
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder

BOOSTED = "lightgbm"
TREES, MOST_TREES, PATIENCE = 100, 300, 20
PARAMETERS = {
    "learning_rate": 0.06,
    "min_child_samples": 40,
    "lambda_l2": 5,
    "feature_fraction": 0.6,
    "max_bin": 63,
    "min_data_per_group": 20,
    "cat_smooth": 20,
    "verbose": -1,
}


def as_matrix(encoder: TableEncoder, cells: Cells) -> tuple[Array, list[int]]:
    """A column of numbers for each input, and the positions of those that number a category.

    A date gives its time, hour, month and weekday.
    """
    columns: list[Array] = []
    categories = []
    for name, values in cells.values.items():
        if values.dtype.names:
            columns += list(values["data"].T)
        elif values.dtype == object:
            categories.append(len(columns))
            columns.append(np.unique(values, return_inverse=True)[1])
        elif encoder.kinds[name] == "date":
            month = np.nan_to_num(values).astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12
            columns += [values, values % DAY // 3600, np.where(np.isnan(values), np.nan, month), values // DAY % 7]
        else:
            columns.append(values)
    return np.column_stack(columns).astype(np.float64), categories


def fit_boosted(
    x: Array, y: Array, categories: list[int], n_classes: int, seed: int = 0, stop_early: bool = False
) -> Any:
    """With `stop_early`, the number of trees is chosen on every fifth row."""
    lightgbm = require("lightgbm", "peers", "The baseline lightgbm")
    task = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {"objective": "binary"}
    parameters, trees = PARAMETERS | task | {"num_leaves": 31 if n_classes <= 5 else 12, "seed": seed}, TREES

    def rows(chosen: Array | slice) -> Any:
        return lightgbm.Dataset(x[chosen], y[chosen], categorical_feature=categories)

    if stop_early:
        held, stopping = np.arange(len(y)) % 5 == 0, [lightgbm.early_stopping(PATIENCE, verbose=False)]
        trees = lightgbm.train(parameters, rows(~held), MOST_TREES, [rows(held)], callbacks=stopping).best_iteration
    return lightgbm.train(parameters, rows(slice(None)), trees)


def boosted_scores(booster: Any, x: Array) -> Array:
    scores = booster.predict(x)
    return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])
