"""Each tag of a list is a feature, however the list is stored."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftsieve import StreamClassifier
from driftsieve.data.frames import as_table
from driftsieve.encoders.inference import infer_kind
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder
from driftsieve.encoders.tags import OWN_FEATURES, SHARED_FEATURES


def tagged(rows, n_tags=20, seed=0):
    rng = np.random.default_rng(seed)
    return [[f"tag {tag}" for tag in rng.choice(n_tags, rng.integers(1, 5), replace=False)] for _ in range(rows)]


LISTS = tagged(80)
FORMS = {
    "lists": LISTS,
    "sets": pd.Series(list(map(set, LISTS))),
    "arrays": pd.Series(list(map(np.array, LISTS))),
    "polars": pl.Series(LISTS, dtype=pl.List(pl.Categorical)),
    "json": list(map(json.dumps, LISTS)),
    "python": list(map(str, LISTS)),
    "numpy": [str(np.array(row)) for row in LISTS],
    "postgresql": ["{" + ",".join(f'"{tag}"' for tag in row) + "}" for row in LISTS],
    "bars": list(map("|".join, LISTS)),
    "semicolons in capitals": ["; ".join(row).upper() for row in LISTS],
    "sorted with commas": [", ".join(sorted(row)) for row in LISTS],
}


def learnt(cells):
    encoder, table = TableEncoder(), as_table({"c": cells})
    encoder.infer(table, {}, MediaChoices())
    encoder.adapt(encoder.parse(table))
    return encoder


def encoded(encoder, cells):
    return encoder.encode(encoder.parse(as_table({"c": cells})))


@pytest.mark.parametrize("form", FORMS)
def test_each_tag_is_a_feature_that_is_1_in_its_rows(form):
    for encoder in (learnt(FORMS[form]), learnt(LISTS)):
        x, slots = encoded(encoder, FORMS[form]), encoder.columns["c"].slots
        assert len(slots) == 20 and x.tolist() == [[tag in row for tag in slots] for row in LISTS]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"City {row % 30}, Land {row % 5}" for row in range(200)], "category"),
        (["Yes, often", "Yes, once", "No", "No, never"] * 20, "category"),
        ([f"well, the parcel {row} came far too late for us, and it was wet" for row in range(50)], "text"),
        ([json.dumps([{"sku": row % 3}]) for row in range(50)], "category"),
        ([[int(tag[4:]) for tag in row] for row in LISTS], "tags"),
        ([[0.5 + item for item in range(1 + row % 3)] for row in range(50)], "nested"),
    ],
)
def test_only_items_that_combine_freely_are_tags(cells, kind):
    assert infer_kind(as_table({"c": cells}).columns["c"]) == kind


def test_ever_new_tags_take_a_bounded_number_of_features_and_an_empty_list_has_none():
    encoder = learnt(tagged(900, 400))
    assert len(encoder.layout) == OWN_FEATURES + SHARED_FEATURES
    assert encoded(encoder, [["new"], [], None]).sum(1).tolist() == [1, 0, 0]
    assert encoder.parse(as_table({"c": [["a"], [], None]})).blank(["c"]).tolist() == [False, False, True]


def test_tags_are_learnt_and_a_tag_that_floods_them_is_noticed():
    lists = tagged(1500)
    y = np.array([bool({"tag 1", "tag 2", "tag 3"} & set(row)) for row in lists])
    model = StreamClassifier().fit({"c": lists[:1000]}, y[:1000])
    assert model.score({"c": lists[1000:]}, y[1000:]) > 0.98
    assert not model.check({"c": lists[1000:]})["alerts"]
    flooded = model.check({"c": [[*row, "tag 7"] for row in lists[1000:]]})
    assert "c" in [alert["column"] for alert in flooded["alerts"]]
