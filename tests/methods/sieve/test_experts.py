"""Each expert by itself, on rows whose label only it can read. A mixture would hide one that is broken."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import flip, same

from driftsieve import StreamClassifier
from driftsieve.core.arrays import as_shares
from driftsieve.data.frames import as_table
from driftsieve.methods.sieve.statistics import TargetStatistics
from driftsieve.ops.graph import Graph, GraphRows

ROWS, TESTED = 2400, 400


def shops(n, rng):
    """The class goes with the shop, of which there are a hundred."""
    shop = rng.integers(100, size=n)
    return pl.DataFrame({"shop": [f"s{number}" for number in shop], "idle": rng.normal(size=n)}), shop * 7919 % 11 % 3


def rule(n, rng):
    """A threshold whose sense depends on a category."""
    size, city = rng.normal(size=n), rng.choice(["Oslo", "Lyon", "Graz"], n)
    frame = pl.DataFrame({"size": size, "city": city, "idle": rng.normal(size=n)})
    return frame, ((size > 0.3) ^ (city == "Lyon")).astype(int)


def many_classes(n, rng):
    """Fifteen classes along a line, where least squares masks all but the outer ones."""
    y = rng.integers(15, size=n)
    return np.column_stack([y % 5, y // 5]) + rng.normal(0, 0.1, (n, 2)), y


def wide(n, rng):
    """Four of a row's ten entries are among the 100 columns of its class."""
    y, columns = rng.integers(3, size=n), rng.integers(300, 5000, (n, 10))
    columns[:, :4] = 100 * y[:, None] + rng.integers(100, size=(n, 4))
    return sparse.csr_array((np.ones(10 * n), (np.arange(10 * n) // 10, columns.ravel())), (n, 5000)), y


TASKS = {"rates": shops, "boosted": rule, "terms": wide, "even terms": wide}
TASKS["centroids"] = many_classes


def sieve_of(model):
    return model.learner_.driver.method


def encoded(model, x):
    return model.learner_.encode(model.learner_.parse(as_table(x)))


def opinions(model, name, x):
    """Shaped (variants, rows, classes), with the classes sorted."""
    sieve = sieve_of(model)
    shares = as_shares(sieve.experts[name].opinions(encoded(model, x), sieve.memory))
    return shares[:, :, model.learner_.classes.sorted_order()]


@pytest.fixture(scope="module", params=list(TASKS))
def taught(request, tmp_path_factory):
    """An expert's name, the folder of a model that has learnt its task, and the task's rows, the last of them new."""
    x, y = TASKS[request.param](ROWS + TESTED, np.random.default_rng(0))
    folder = tmp_path_factory.mktemp(request.param) / "model"
    model = StreamClassifier(batch_size=600).fit(x[:ROWS], y[:ROWS])
    model.save(folder)
    return request.param, folder, x, y, model


def test_it_learns_and_has_a_say(taught):
    name, _, x, y, model = taught
    assert (opinions(model, name, x[ROWS:]).argmax(2) == y[ROWS:]).mean(1).min() > 0.93
    mixture = sieve_of(model).mixture
    assert mixture.weights[[own.startswith(name) for own in mixture.names]].sum() > 0.01


def test_a_stored_model_gives_the_same_opinions_and_goes_on_in_the_same_way(taught):
    name, folder, x, y, _ = taught
    unbroken, loaded = StreamClassifier(batch_size=600).fit(x[:ROWS], y[:ROWS]), StreamClassifier.load(folder)
    assert np.array_equal(opinions(loaded, name, x[ROWS:]), opinions(unbroken, name, x[ROWS:]))
    states = [sieve_of(model.partial_fit(x[ROWS:], y[ROWS:])).experts[name].state() for model in (loaded, unbroken)]
    assert same(*states)


def test_learning_leaves_an_earlier_snapshot_as_it_was(taught):
    name, folder, x, y, _ = taught
    model = StreamClassifier.load(folder)
    before = (earlier := sieve_of(model).experts[name]).state()
    model.partial_fit(x[ROWS:], y[ROWS:])
    assert same(earlier.state(), before) and not same(sieve_of(model).experts[name].state(), before)


def test_corrections_move_it_towards_the_reviewed_labels(taught):
    name, folder, x, y, _ = taught
    model, rows = StreamClassifier.load(folder), np.flatnonzero(y[:ROWS] == 0)
    later = x[ROWS + np.flatnonzero(y[ROWS:] == 0)]
    before = opinions(model, name, later).mean(1)
    model.correct(x[rows], np.ones(len(rows), int))
    after = opinions(model, name, later).mean(1)
    assert (after[:, 1] > before[:, 1] + 0.3).all() and (after[:, 0] < before[:, 0] - 0.3).all()


def test_its_onnx_form_gives_the_same_opinions(taught):
    name, _, x, _, model = taught
    rows, graph, sieve = encoded(model, x[ROWS:]), Graph(), sieve_of(model)
    feeds, codes, terms = {"x": rows.x.astype(np.float64)}, None, None
    if n_codes := rows.codes.shape[1]:
        feeds["codes"], codes = rows.codes, graph.input("codes", np.int64, n_codes)
    if rows.terms is not None:
        feeds["values"], width = rows.terms[:, :5000].toarray().astype(np.float64), 5000
        terms = graph.constant(np.arange(width)[None]), graph.input("values", np.float64, width)
    inputs = GraphRows(graph.input("x", np.float64, rows.x.shape[1]), codes, n_codes, terms)
    expected = sieve.experts[name].opinions(rows, sieve.memory).transpose(1, 0, 2)
    graph.output("opinions", sieve.experts[name].onnx(inputs, sieve.memory), np.float64, *expected.shape[1:])
    (exported,) = onnxruntime.InferenceSession(graph.model({}).SerializeToString()).run(None, feeds)
    assert exported == pytest.approx(expected, abs=1e-5)


def test_experts_sleep_on_inputs_that_they_have_no_use_for():
    x = np.random.default_rng(0).normal(size=(300, 3))
    names = sieve_of(StreamClassifier().fit(x, x[:, 0] > 0)).mixture.names
    assert {name.partition("/")[0] for name in names} == {"ridge", "neighbours", "forest", "boosted"}


def test_rates_learn_a_pair_of_codes_from_a_few_rows():
    rng = np.random.default_rng(0)
    first, second = rng.integers(30, size=(2, 4400))  # about four rows of each pair
    y = rng.integers(2, size=(30, 30))[first, second]
    frame = pl.DataFrame({"a": first, "b": second}).select(pl.format("c{}", name).alias(name) for name in "ab")
    assert StreamClassifier().fit(frame[:4000], y[:4000]).score(frame[4000:], y[4000:]) > 0.95


@pytest.mark.parametrize("n_classes", [64, 65, 400])
def test_rates_learn_a_code_among_any_number_of_classes(n_classes):
    rng = np.random.default_rng(0)
    shop = rng.integers(500, size=4400)
    frame = pl.DataFrame({"shop": shop, "till": rng.integers(9, size=4400)}).select(pl.all().cast(pl.String) + "x")
    model = StreamClassifier().fit(frame[:4000], shop[:4000] % n_classes)
    assert model.score(frame[4000:], shop[4000:] % n_classes) > 0.95


def test_rates_keep_their_counts_when_classes_are_merged_and_rows_follow():
    x, y = shops(2500, np.random.default_rng(0))
    model = StreamClassifier().fit(x[:2000], y[:2000])
    model.rename_class(2, 1)
    merged = y.clip(max=1)
    model.partial_fit(x[2000:2300], merged[2000:2300])
    assert (opinions(model, "rates", x[2300:])[0].argmax(1) == merged[2300:]).all()


def test_small_batches_are_joined_for_the_costly_experts_and_a_stored_model_keeps_them(tmp_path):
    x, y = shops(2300, np.random.default_rng(0))
    model = StreamClassifier().fit(x[:2000], y[:2000]).partial_fit(x[2000:2100], y[2000:2100])
    assert sieve_of(model).experts["rates"].totals.sum() == 2000
    model.save(tmp_path / "model")
    for own in (model, loaded := StreamClassifier.load(tmp_path / "model")):
        assert sieve_of(own.partial_fit(x[2100:], y[2100:])).experts["rates"].totals.sum() == 2300
    assert np.array_equal(loaded.predict_proba(x), model.predict_proba(x))


def test_neighbours_rest_while_they_add_nothing_and_come_back_when_they_would():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(7000, 4))
    model = StreamClassifier(gate=False).fit(x[:4000], x[:4000].sum(1) + rng.normal(size=4000) > 0)
    mixture = sieve_of(model).mixture
    assert not mixture.weights[mixture.experts == "neighbours"].any()
    centres, cluster = rng.normal(size=(200, 4)), rng.integers(200, size=3000)
    x, y = centres[cluster] + 0.01 * x[4000:], cluster % 2 == 1
    mixture = sieve_of(model.partial_fit(x, y)).mixture
    assert mixture.weights[mixture.experts == "neighbours"].sum() > 0.5


def test_centroids_share_a_covariance_as_discriminant_analysis_does():
    rng = np.random.default_rng(0)
    y, centres = rng.integers(20, size=5000), rng.normal(size=(20, 6))
    x = centres[y] + rng.normal(0, 0.3, (5000, 6)) + rng.normal(0, 1.5, (5000, 1))  # all columns move together
    guesses = opinions(StreamClassifier().fit(x[:4000], y[:4000]), "centroids", x[4000:])[0].argmax(1)
    reference = LinearDiscriminantAnalysis().fit(x[:4000], y[:4000]).score(x[4000:], y[4000:])
    nearest = (np.linalg.norm(x[4000:, None] - centres, axis=2).argmin(1) == y[4000:]).mean()
    assert (guesses == y[4000:]).mean() > max(reference - 0.05, nearest + 0.2)


def test_boosted_trees_follow_a_rule_that_turns_round_and_stay_bounded():
    x = np.random.default_rng(0).normal(size=(10_000, 3))
    y = ((x[:, 0] > 0.3) ^ (np.arange(10_000) >= 5000)).astype(int)
    model = StreamClassifier(gate=False).fit(x[:9000], flip(y, 0.1, 2)[:9000])
    assert (opinions(model, "boosted", x[9000:])[0].argmax(1) == y[9000:]).mean() > 0.9
    assert len(sieve_of(model.partial_fit(-x[5000:], 1 - y[5000:])).experts["boosted"].features) == 240


def test_boosted_keeps_its_trees_logits_for_the_stored_rows_when_a_class_is_added():
    x = np.random.default_rng(0).normal(size=(900, 2))
    y = np.where((np.arange(900) >= 600) & (x[:, 1] > 0.5), 2, x[:, 0] > 0)
    model = StreamClassifier(gate=False).fit(x[:600], y[:600]).partial_fit(x[600:], y[600:])
    boosted = sieve_of(model).experts["boosted"]
    assert boosted.window.notes["logits"] == pytest.approx(boosted._sum(boosted.window.x).T, abs=1e-3)


def test_boosted_trees_turn_to_a_column_that_only_later_becomes_useful():
    x = np.random.default_rng(0).normal(size=(4400, 3))
    x[:2000, 2] = 0
    y = np.where(x[:, 2] == 0, x[:, 0] > x[:, 1], x[:, 2] > 0)
    guesses = opinions(StreamClassifier(gate=False).fit(x[:4000], y[:4000]), "boosted", x[4000:])[0].argmax(1)
    assert (guesses == y[4000:]).mean() > 0.9


def test_a_target_statistic_is_zero_for_a_new_code_and_has_the_sign_of_its_labels():
    statistics, codes = TargetStatistics(), np.arange(200)[:, None] % 2
    statistics.grow(2, None)
    statistics.add(codes, np.eye(2)[codes[:, 0]], 200)
    first, second, new = statistics.features(np.array([[0], [1], [2]]))[:, 1]
    assert first > 1 and second == pytest.approx(-first) and new == 0
