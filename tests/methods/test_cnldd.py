import numpy as np
import polars as pl
import pytest
import torch
from sklearn.linear_model import Ridge
from support import blobs, driver, flip, same
from torch.nn.functional import cross_entropy

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.core.arrays import chunks
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.cnldd import minibatch_loss, row_weights
from driftsieve.methods.driver import Driver, configure
from driftsieve.ops.density import locked_out
from driftsieve.ops.soft_labels import left_out_scores, soft_labels


def test_the_mean_minibatch_gradient_is_that_of_equation_17():
    rng, alpha, n_old = np.random.default_rng(0), 0.2, 4
    q, ratio = rng.dirichlet(np.ones(12)), rng.random(12)
    x, y = (torch.as_tensor(array) for array in blobs(12))
    head = torch.tensor(rng.normal(size=(6, 3)), dtype=torch.float32, requires_grad=True)
    losses = cross_entropy(x @ head, y, reduction="none")
    in_full = sum((alpha * q[i] + (1 - alpha) / n_old) * ratio[i] * losses[i] for i in range(n_old))
    in_full = in_full + alpha * sum(q[j] * ratio[j] * losses[j] for j in range(n_old, 12))
    weights = torch.as_tensor(row_weights(q, n_old, alpha) * ratio)
    parts = [minibatch_loss(x[part] @ head, y[part], weights[part], 12) for part in torch.arange(12).split(3)]
    assert torch.allclose(*(torch.autograd.grad(loss, head)[0] for loss in (in_full, sum(parts) / 4)), atol=1e-5)


def contradicted(**options):
    """A buffer of two regions, and then a batch that reverses the labels of the first."""
    run = driver("cnldd", 2, network="linear", clusters=2, buffer_size=80, epochs=10, **options)
    x, y = blobs(160, (0, 1))
    far = np.arange(160) % 2 == 0
    x[far, 5] += 12
    run.learn(x[:80], np.where(far, 1 - y, y)[:80])
    run.learn(x[80:], y[80:])
    return run.context.measures


def test_a_cluster_that_contradicts_the_batch_loses_weight():
    measures = contradicted(uniform_pull=0.01, reweight=False)
    agreeing, contradicting = np.argsort(measures["cluster_discrepancy"])
    assert measures["cluster_mass"][contradicting] < 0.5 * measures["cluster_mass"][agreeing]


def test_without_selective_transfer_the_weights_stay_uniform():
    assert contradicted(selective_transfer=False)["weight_shift"] == 0


def test_density_ratios_keep_a_network_from_fitting_wrong_labels():
    def fit_to_noise(reweight):
        run, (x, y) = (
            driver("cnldd", epochs=12, buffer_size=300, reweight=reweight, selective_transfer=False, lr=0.01),
            blobs(300),
        )
        noisy = flip(y, 0.4)
        run.learn(x, noisy)
        return run.method.scores(x)[np.arange(300), noisy][noisy != y].mean()

    assert fit_to_noise(True) < 0.5 * fit_to_noise(False)


def test_the_cover_keeps_a_rare_region_that_a_reservoir_loses():
    def radius(cover):
        run = driver("cnldd", network="linear", buffer_size=20, cover=cover)
        for step in range(3):
            x, y = blobs(300, seed=step)
            x[0, 5] += 30
            run.learn(x, y)
        return run.context.measures["covering_radius"]

    assert radius(True) < 5 < radius(False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"refresh_ratio": False}, {"soft_labels": True}, {"hoc_fit": "moments", "local_noise": False}]
)
def test_a_late_class_is_learnt_under_the_other_settings(options):
    run = driver("cnldd", 2, epochs=6, lr=0.03, **options)
    run.learn(*blobs(100, (0, 1)))
    run.context.n_classes = 3
    run.learn(*blobs(100, seed=1))
    assert (run.method.scores(blobs(50, (2,), 9)[0]).argmax(1) == 2).mean() > 0.9


@pytest.mark.parametrize("method", ["cnldd", "er", "finetune"])
def test_methods_take_the_same_number_of_steps(method):
    run = driver(method, epochs=3, buffer_size=60, minibatch=16)
    for step in range(3):
        run.learn(*blobs(50, seed=step))
    assert run.state()["method"]["net"]["moments"]["0"]["step"] == 3 * (4 + 7 + 7)  # for 50, 100 and 110 rows


def test_only_a_common_label_with_next_to_no_weight_counts_as_locked_out():
    labels = np.array([0] * 5 + [1] * 4 + [2])
    ratio = np.array([0, 0, 0, 0.2, 1, 0, 0, 1, 1, 0])
    assert locked_out(ratio, labels, 3).tolist() == [True] * 5 + [False] * 5


def test_a_common_label_that_the_network_denies_keeps_its_weight_and_a_rare_one_does_not():
    run = driver("cnldd", epochs=6, lr=0.03, buffer_size=100)
    for step in range(3):
        run.learn(*blobs(200, seed=step))
    run.method.net.optimiser.param_groups[0]["lr"] = 0.0  # so that the network goes on denying both
    run.learn(blobs(100, (0,), seed=3)[0], labels := np.where(np.arange(100) < 90, 1, 2))
    _, ratio = run.context.row_measures["ratio"]
    assert (ratio[labels == 1] == 1).all() and (ratio[labels == 2] < 0.3).all()


@pytest.mark.slow
def test_no_batch_of_a_long_run_of_one_insect_is_lost(data):
    """With the class locked out, this seed scores 65%."""
    frame = pl.read_csv(data / "insects_gradual" / "insects_gradual.csv.gz").head(15_000)
    x, truth = frame.drop("label").to_numpy(), np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    observed, model = corrupt(truth, 6, NoiseSpec.parse("sym:0.2"), np.random.default_rng(0)), StreamClassifier("cnldd")
    right = []
    for rows in chunks(len(x), 500):
        if rows.start:
            right.append(model.score(x[rows], truth[rows]))
        model.partial_fit(x[rows], observed[rows])
    assert np.mean(right) >= 0.74


@pytest.mark.slow
def test_the_filtered_cover_keeps_wrong_labels_out_of_the_buffer():
    def purity(filter_cover):
        run, (x, truth) = driver("cnldd", epochs=4, lr=0.01, filter_cover=filter_cover), blobs(1200)
        for rows in chunks(len(x), 150):
            run.learn(x[rows], flip(truth, 0.4)[rows])
        return np.mean(run.method.buffer.y == truth[run.method.buffer.ids])

    assert purity(True) > max(0.85, purity(False) + 0.1)


def test_the_control_gives_every_cluster_the_same_discrepancy():
    assert contradicted(constant_discrepancy=0.25)["cluster_discrepancy"] == [0.25, 0.25]


def test_left_out_scores_are_those_of_a_ridge_regression_without_the_row():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(12, 4)), rng.random((12, 3))
    centred = features - features.mean(0)
    inputs = np.column_stack([centred / np.linalg.norm(centred, axis=1, keepdims=True), np.ones(12)])
    for row, scores in enumerate(left_out_scores(features, targets)):
        others = np.arange(12) != row
        ridge = Ridge(1.0, fit_intercept=False).fit(inputs[others], targets[others])
        assert scores == pytest.approx(ridge.predict(inputs[[row]])[0])


@pytest.mark.slow
def test_soft_labels_keep_a_network_that_can_memorise_from_fitting_wrong_labels():
    def fitted(soft):
        x, truth = blobs(300, width=60)
        noisy = flip(truth, 0.4)
        options = {"soft_labels": soft, "refresh_ratio": False, "new_data_weight": 0.2}
        run = driver("cnldd", space=Space.of("table", 60), width=256, epochs=20, buffer_size=300, **options)
        for rows in chunks(300, 100):
            run.learn(x[rows], noisy[rows])
        return (run.method.scores(x).argmax(1) == noisy)[noisy != truth].mean()

    assert fitted(True) < 0.25 and fitted(False) > 0.6


def test_soft_labels_mend_a_label_that_draws_the_mistakes_of_all_classes_and_spare_right_ones():
    x, truth = blobs(400, range(4), width=20)
    noisy = np.where(np.random.default_rng(1).random(400) < 0.4, 3, truth)
    for labels in (noisy, truth):
        assert (soft_labels(x, np.eye(4)[labels], labels, 0).argmax(1) == truth).mean() > 0.95


@pytest.mark.slow
def test_a_pretrained_network_gives_soft_labels_that_do_not_depend_on_its_training(image_encoder):
    def targets(lr):
        options = {"soft_labels": True, "network": "encoder", "epochs": 1, "lr": lr}
        context = Context(Space.of("pixels", 3, 16, 16), 2, encoder=image_encoder)
        run = Driver("cnldd", configure("cnldd", options), context)
        rng = np.random.default_rng(0)
        for _ in range(2):
            run.learn(rng.integers(256, size=(20, 3, 16, 16), dtype=np.uint8), np.arange(20) % 2)
        return run.method.buffer.notes["target"]

    assert np.array_equal(targets(0.0), targets(0.01))


@pytest.mark.parametrize("cover", [True, False])
def test_soft_labels_are_stored_with_their_rows_and_give_way_to_a_correction(cover):
    first, resumed = (driver("cnldd", soft_labels=True, cover=cover) for _ in range(2))
    first.learn(*blobs(50))
    on_arrival = first.method.buffer.notes["target"].copy()
    resumed.restore(first.state())
    for run in (first, resumed):
        run.learn(*blobs(50, seed=1))
    assert same(first.state(), resumed.state())
    buffer = first.method.buffer
    is_old = buffer.ids < 50
    assert np.array_equal(buffer.notes["target"][is_old], on_arrival[buffer.ids[is_old]])
    other = (buffer.y[:1] + 1) % 3
    first.relabel(Revision(Batch(buffer.x[:1], other, buffer.ids[:1]), buffer.y[:1], np.zeros(1, bool)))
    assert np.array_equal(buffer.notes["target"][:1], np.eye(3)[other])
