import copy

import numpy as np
import pytest
import torch
from support import batch, blobs, driver, flip, orders, same

from driftsieve import InputError
from driftsieve.core.space import Space
from driftsieve.methods.driver import configure
from driftsieve.nn.eviction import asymmetric_victim, victim_chances


def test_victims_are_drawn_by_high_loss_in_the_current_task_and_by_low_loss_in_past_ones():
    def chances(losses, evict_high):
        group = torch.tensor([True] * (len(losses) - 1) + [False])
        return victim_chances(torch.tensor(losses), group, torch.tensor(evict_high)).numpy()

    assert chances([1.0, 2, 3, 9], evict_high=True) == pytest.approx([0, 1 / 3, 2 / 3, 0])
    assert chances([1.0, 2, 3, 0], evict_high=False) == pytest.approx([2 / 3, 1 / 3, 0, 0])
    assert chances([1.0, 1, 9], evict_high=True) == pytest.approx([0.5, 0.5, 0])
    rng = np.random.default_rng(0)
    losses = torch.tensor([1.0, 2, 3, 5, 9])
    victims = [int(asymmetric_victim(losses, torch.arange(5) < 3, rng)) for _ in range(4000)]
    assert np.bincount(victims, minlength=5) / 4000 == pytest.approx([0, 0.2, 0.4, 0.4, 0], abs=0.03)


def test_forgetting_epochs_edit_the_buffer_and_are_rolled_back_and_learning_epochs_only_move_scores():
    run = driver("aer", 2, Space.of("pixels", 3, 8, 8), network="resnet18", width=4, epochs=4, minibatch=32)
    method, log, step = run.method, [], run.method.pass_over

    def recorded(*arguments, **switches):
        before = copy.deepcopy(method.state())
        step(*arguments, **switches)
        log.append((before, method.state()))

    method.pass_over = recorded
    for seed in range(2):
        run.learn(np.random.default_rng(seed).integers(256, size=(32, 3, 8, 8), dtype=np.uint8), np.arange(32) % 2)
    for epoch in (0, 2, 4, 6):
        (start, forgot), (resumed, learnt) = log[epoch : epoch + 2]
        assert not same(start["net"]["weights"], forgot["net"]["weights"])
        assert same(resumed["net"]["weights"], (start if epoch else forgot)["net"]["weights"])
        assert forgot["buffer"]["offered"] - start["buffer"]["offered"] == 8
        assert all(same(resumed["buffer"][name], learnt["buffer"][name]) for name in ("x", "y", "offered"))
        assert not same(resumed["buffer"]["notes"]["loss"], learnt["buffer"]["notes"]["loss"])


@pytest.mark.parametrize("replay", [False, True])
def test_only_a_learning_step_depends_on_the_buffers_labels(replay):
    def weights(shift):
        run = driver("aer", 4)
        run.learn(*blobs(64, (0, 1)))
        run.method.buffer.y += shift
        run.method.pass_over(batch(16, (2, 3)), replay=replay, insert=False)
        return run.state()["method"]["net"]["weights"]

    assert same(weights(0), weights(1)) != replay


@pytest.mark.parametrize(
    ("method", "options", "spared"),
    [("aer", {}, True), ("er-ace", {}, True), ("aer", {"ace": False}, False), ("er", {}, False)],
)
def test_new_rows_put_no_gradient_on_the_head_rows_of_past_classes(method, options, spared):
    run = driver(method, 4, optimiser="sgd", epochs=1, **({"aer": False} if method == "aer" else {}), **options)
    before = run.state()["method"]["net"]["weights"]["head.weight"]
    run.learn(*blobs(16, (2, 3)))
    after = run.state()["method"]["net"]["weights"]["head.weight"]
    assert np.array_equal(before[:2], after[:2]) == spared and not np.array_equal(before[2:], after[2:])


def test_future_classes_stay_in_the_softmax_and_past_ones_do_not():
    run = driver("aer", 6, optimiser="sgd", epochs=1, aer=False)
    run.context.future_classes = 2
    before = run.state()["method"]["net"]["weights"]["head.bias"]
    run.learn(*blobs(16, (2, 3)))
    change = run.state()["method"]["net"]["weights"]["head.bias"] - before
    assert (change[:2] == 0).all() and (change[4:] < 0).all()


@pytest.mark.parametrize("alternate", [False, True])
@pytest.mark.parametrize("rollback", [None, False, True])
def test_the_rollback_is_independent_of_alternation_and_follows_it_by_default(alternate, rollback):
    method = driver("aer", epochs=4, aer=alternate, rollback=rollback).method
    before = method.net.state()["weights"]
    method.train_epoch(batch(32), 2)
    assert same(method.net.state()["weights"], before) == (alternate if rollback is None else rollback)


def after_two_noisy_tasks(**options):
    run, (x, truth) = driver("aer", 2, epochs=6, buffer_size=100, minibatch=32, **options), blobs(1200, range(4))
    order = np.argsort((noisy := flip(truth, 0.4, 4)) // 2, kind="stable")
    for task in range(2):
        run.context.n_classes = 2 * task + 2
        run.learn(x[noisy // 2 == task], noisy[noisy // 2 == task])
    stored, (test_x, test_y) = run.method.stored(), blobs(400, range(4), seed=9)
    return (stored.y == truth[order][stored.ids]).mean(), (run.method.scores(test_x).argmax(1) == test_y).mean()


@pytest.mark.parametrize(
    "options",
    [
        {"eviction": "lass"},
        *(
            {"end_stage": name, "fit_warm_up": 3, "fit_epochs": 7, "fit_lr": 0.02}
            for name in ("none", "fit", "mixmatch", "puridiver")
        ),
    ],
)
def test_the_buffer_ends_pure_and_both_tasks_are_known(options):
    purity, accuracy = after_two_noisy_tasks(**options)
    assert purity > 0.9 and accuracy > 0.9


def test_with_every_switch_off_the_buffer_is_as_noisy_as_the_stream():
    assert after_two_noisy_tasks(alpha=0, aer=False, eviction="reservoir")[0] == pytest.approx(0.6, abs=0.12)


def test_an_odd_number_of_epochs_is_refused():
    with pytest.raises(InputError, match="must be even"):
        configure("aer", {"epochs": 3})


def test_a_file_is_one_task(cli):
    orders(1500).write_csv("task.csv")
    cli("learn", "model", "task.csv", "--target", "label", "--id", "order", "--method", "aer")
    rows = cli("predict", "model", "task.csv").rows
    assert cli("status", "model", "--json").json["steps"] == 1
    assert np.mean([row["prediction"] for row in rows] == orders(1500)["label"].to_numpy()) > 0.85
