"""What sets each of CNLDD's rivals apart from plain replay."""

import numpy as np
import pytest
import torch
from support import batch, blobs, driver, flip, same
from torch.nn.functional import cross_entropy

from driftsieve.methods import adastreams, eps_softmax, meta_dr, star, wsc
from driftsieve.nn.losses import forward_corrected
from driftsieve.nn.net import gradients
from driftsieve.ops.medoids import greedy_medoids


def weights_after(method, steps=3, **options):
    run = driver(method, **options)
    for step in range(steps):
        run.learn(*blobs(50, seed=step))
    return run.method.net.state()["weights"]


def tensors(seed, n=12, dtype=torch.float32):
    x, y = blobs(n, seed=seed)
    return torch.tensor(x, dtype=dtype), torch.tensor(y)


def test_ewc_without_stiffness_is_finetuning_and_with_it_moves_less():
    assert same(weights_after("online-ewc", stiffness=0), weights_after("finetune"))
    start = weights_after("finetune", 1)["head.weight"]
    loose, stiff = (weights_after("online-ewc", stiffness=value)["head.weight"] - start for value in (0, 1e5))
    assert np.linalg.norm(stiff) < 0.7 * np.linalg.norm(loose)


def test_the_fisher_squares_each_rows_own_gradient():
    run, (x, y) = driver("online-ewc", network="linear"), blobs(30)
    run.learn(x, y)
    p = run.method.scores(x)
    squares = (np.eye(3)[y] - p)[:, :, None] ** 2 * x[:, None, :] ** 2
    expected = (p[np.arange(30), y][:, None, None] * squares).mean(0)
    assert run.method.fisher["head.weight"] == pytest.approx(expected, rel=1e-3)


def test_co_teaching_without_noise_is_replay_and_ramps_once():
    taught, replayed = weights_after("co-teaching", noise_rate=0), weights_after("er")
    assert taught["head.weight"] == pytest.approx(replayed["head.weight"], abs=1e-4)
    run, rates = driver("co-teaching", noise_rate=0.4, ramp=2), []
    for step in range(4):
        run.learn(*blobs(20, seed=step))
        rates.append(run.method.forget_rate)
    assert rates == pytest.approx([0, 0.2, 0.4, 0.4])
    assert not same(run.method.net.state(), run.method.peer.state())


def test_eps_softmax_pushes_to_the_argmax_and_ignores_a_contradicted_label():
    assert eps_softmax.pushed(torch.tensor([[0.7, 0.2, 0.1]]), 9)[0].tolist() == pytest.approx([0.97, 0.02, 0.01])
    logits, label = torch.tensor([[10.0, 0, 0]], requires_grad=True), torch.tensor([1])
    plain = eps_softmax.EpsSoftmaxConfig(push=0, log_weight=1, mae_weight=0)
    assert eps_softmax.eps_loss(logits, label, plain).item() == pytest.approx(cross_entropy(logits, label).item())
    eps_softmax.eps_loss(logits, label, eps_softmax.EpsSoftmaxConfig()).backward()
    assert logits.grad.abs().max() < 1e-3


def test_star_ascends_by_its_radius_in_matrices_alone():
    net, (x, _) = driver("star").method.net, tensors(0)
    before, start = net(x).detach().log_softmax(1), star.random_start(net)
    shift = star.ascend(net, start, x, before, 0.05)
    assert set(shift) == {"body.0.weight", "head.weight"}
    for name in shift:
        assert ((shift[name] - start[name]).norm() / net.weights[name].norm()).item() == pytest.approx(0.05, rel=1e-3)
    assert star.divergence(net, shift, x, before) > 10 * star.divergence(net, start, x, before)


def test_star_restores_its_weights_and_is_replay_when_no_stored_row_is_right():
    assert same(weights_after("star", lr=0), weights_after("star", 0))
    assert not same(weights_after("star"), weights_after("er"))
    methods, rows = [driver(name).method for name in ("star", "er")], batch(20)
    rows.y[:] = (methods[0].scores(rows.x).argmax(1) + 1) % 3
    for method in methods:
        method.buffer.hold(rows)
        method.step(batch(8, seed=1))
    assert same(methods[0].net.state(), methods[1].net.state())


def test_wsc_has_the_published_contrastive_value_and_first_matrix():
    z, guesses = torch.eye(4)[[0] * 5], torch.eye(10)[[3] * 5]
    assert wsc.spectral_loss(z, z, guesses, wsc.WSCConfig()).item() == pytest.approx(-11.48, abs=1e-4)
    matrix = wsc.transition(torch.tensor(driver("wsc", 10).method.confusion)).numpy()
    assert matrix.sum(1) == pytest.approx(1) and np.diag(matrix) == pytest.approx(0.227, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("turn", [1, -1])
def test_wsc_learns_which_way_labels_are_flipped(turn, seed):
    run, (x, y), classes = driver("wsc", seed=seed, epochs=8, lr=0.02, matrix_lr=0.5), blobs(200), np.arange(3)
    for step in range(2):
        run.learn(x, (y + turn * (flip(y, 0.3, seed=step) != y)) % 3)
    taken, untaken = (run.method.confusion[classes, (classes + way) % 3] for way in (turn, -turn))
    assert (taken - untaken).mean() > 0.3  # 0 by symmetry if nothing is learnt; 0.46 to 0.73 over six seeds


def test_wsc_learns_its_projector_and_sees_labels_only_through_the_matrix(monkeypatch):
    run, (x, y) = driver("wsc"), blobs(200)
    untrained = run.method.projector.state()
    for _ in range(2):  # the contrastive term has no weight in the first timestep
        run.learn(x, y)
    assert not np.array_equal(
        untrained["weights"]["head.weight"], run.method.projector.state()["weights"]["head.weight"]
    )
    monkeypatch.setattr(wsc, "forward_corrected", lambda *arguments: 0)
    first, second = driver("wsc"), driver("wsc")
    first.learn(x, y), second.learn(x, y[::-1].copy())
    assert same(first.method.net.state(), second.method.net.state())


def test_meta_dr_without_a_step_or_a_distortion_scales_cross_entropy():
    net, (x, y), config = driver("meta-dr").method.net, tensors(0), meta_dr.MetaDRConfig(inner_lr=0, adapt_weight=2)
    found = gradients(meta_dr.meta_loss(net, tensors(1), (x, y), lambda rows: rows, config), net.weights)
    for name, slope in gradients(cross_entropy(net(x), y), net.weights).items():
        assert torch.allclose(found[name], 4 * slope, atol=1e-5)


@pytest.mark.parametrize("second_order", [True, False])
def test_meta_dr_differentiates_through_its_virtual_step(second_order):
    net = driver("meta-dr", network="linear").method.net
    net.module.double()
    config = meta_dr.MetaDRConfig(second_order=second_order)
    parts, weight = [tensors(seed, dtype=torch.float64) for seed in (0, 1)], net.weights["head.weight"]

    def loss(shift):
        weight.data[0, 0] += shift
        return meta_dr.meta_loss(net, *parts, lambda rows: 2 * rows + 1, config)

    slope = gradients(loss(0), net.weights)["head.weight"][0, 0].item()
    difference = (loss(1e-6).item() - loss(-2e-6).item()) / 2e-6
    assert (slope == pytest.approx(difference, rel=1e-5)) == second_order


def test_greedy_medoids_take_the_medoid_and_then_the_other_cluster():
    points = np.array([[0.0], [1], [2], [3], [100], [101], [102]])
    assert greedy_medoids(points, 1).tolist() == [3]
    assert greedy_medoids(points, 2).tolist() == [3, 5]
    assert sorted(greedy_medoids(points, 99)) == list(range(7))


def test_crust_stores_classes_equally_and_old_ones_keep_their_first_picks():
    run = driver("continual-crust", 4, buffer_size=24)
    run.learn(*blobs(100, (0, 0, 0, 1)))
    first = run.method.stored()
    run.learn(*blobs(100, (2, 3), seed=1))
    stored = run.method.stored()
    assert np.bincount(first.y).tolist() == [12, 12] and np.bincount(stored.y).tolist() == [6] * 4
    assert np.array_equal(stored.ids[stored.y == 0], first.ids[first.y == 0][:6])


def test_adastreams_reads_the_matrix_off_an_exact_posterior_and_starts_as_replay():
    truth = np.array([[0.7, 0.3, 0], [0, 0.7, 0.3], [0.3, 0, 0.7]])
    posterior = truth[blobs(300)[1]]
    assert np.array([adastreams.anchor_row(posterior, label) for label in range(3)]) == pytest.approx(truth)
    logits, y = tensors(0)[0][:, :3], tensors(0)[1]
    assert forward_corrected(logits, torch.eye(3), y).item() == pytest.approx(cross_entropy(logits, y).item())
    assert weights_after("adastreams", 1)["head.weight"] == pytest.approx(
        weights_after("er", 1)["head.weight"], abs=1e-4
    )
