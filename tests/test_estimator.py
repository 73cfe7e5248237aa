import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import blobs, orders, same

from driftsieve import InputError, StreamClassifier

WEIGHTED_IS_NOT_REPEATED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "These shuffle the weighted rows, and a stream's order matters."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([StreamClassifier()], expected_failed_checks=lambda estimator: WEIGHTED_IS_NOT_REPEATED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["sieve", "cnldd"])
def test_it_works_in_a_pipeline_and_pickles(method):
    pipeline, (x, y) = make_pipeline(StandardScaler(), StreamClassifier(method)), blobs(300)
    assert cross_val_score(pipeline, x, y, cv=2).min() > 0.9
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline.fit(x, y))).predict_proba(x), pipeline.predict_proba(x))


def test_pandas_and_polars_frames_give_the_same_model_and_match_columns_by_name():
    frame = orders(200).drop("order")
    inputs, y = frame.drop("label"), frame["label"]
    theirs = pd.DataFrame(inputs.to_dict(as_series=False))
    theirs = theirs.astype({"city": "category", "amount": "Float64"}).assign(
        day=pd.to_datetime(theirs["day"]).dt.tz_localize("Asia/Tokyo"), member=theirs["member"] == "true"
    )
    expected = StreamClassifier().fit(inputs, y).predict_proba(inputs)
    model = StreamClassifier().fit(theirs, pd.Series(y.to_list()))
    assert model.predict_proba(theirs.iloc[:, ::-1]) == pytest.approx(expected)
    assert model.feature_names_in_.tolist() == inputs.columns


def test_a_sparse_matrix_is_read_like_a_dense_one():
    x, y = blobs(100)
    assert np.array_equal(*(StreamClassifier().fit(form, y).predict_proba(x) for form in (x, sparse.csr_array(x))))


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [7, -1],
        [0.5, 2.0],
        ["b", "a"],
        ["1", "02"],
        [1, "a"],
        [datetime.date(2024, 1, day) for day in (2, 1)],
    ],
)
def test_labels_come_back_as_given_after_a_save(labels, tmp_path):
    x, y = blobs(60, (0, 1))
    given = [labels[index] for index in y]
    StreamClassifier().fit(x, given).save(tmp_path)
    predicted = StreamClassifier.load(tmp_path).predict(x).tolist()
    assert predicted == given and list(map(type, predicted)) == list(map(type, given))


def test_late_and_declared_classes_take_their_sorted_place():
    model = StreamClassifier().partial_fit(*blobs(100, (2, 3)), classes=[2, 3, 5])
    model.partial_fit(*blobs(100, (0, 2, 3), seed=1))
    assert model.classes_.tolist() == [0, 2, 3, 5] and model.noise_matrix_.shape == (4, 4)
    assert model.predict_proba(blobs(1, (0,))[0]).argmax() == 0


def test_a_refused_batch_leaves_the_model_as_it_was():
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0], "late": [None] * 3})
    model = StreamClassifier(batch_size=1).fit(frame, ["x", "y", "x"])
    before = model.learner_.state()
    with pytest.raises(InputError, match='row 2: column "a" holds "many"'):
        model.partial_fit(frame.assign(a=[1, 2, "many"], late=1.0), ["new", "y", "x"])
    assert same(model.learner_.state(), before)


@pytest.mark.parametrize("call", ["decide", "explain"])
def test_a_frame_about_the_users_rows_keeps_their_index(call):
    frame = orders(200).drop("order").to_pandas().sample(frac=1, random_state=0).rename(index="row {}".format)
    x = frame.drop(columns="label")
    model = StreamClassifier().fit(x, frame["label"])
    frame["prediction"] = getattr(model, call)(x)["prediction"]
    assert frame["prediction"].tolist() == model.predict(x).tolist()


def test_history_is_both_a_parameter_and_a_method():
    model = clone(StreamClassifier(history=150)).set_params(history=120).fit(*blobs(100))
    assert model.get_params()["history"] == 120 and "history=120" in repr(model)
    assert list(model.partial_fit(*blobs(100, seed=1)).history()["name"]) == ["batch 2"]
