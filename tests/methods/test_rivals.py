"""What sets each rival apart."""

import numpy as np
import pytest
import torch
from support import batch, blobs, driver, flip, same

from driftsieve.bench.sets import digits
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.data import images
from driftsieve.memory.balanced import ClassBalanced
from driftsieve.methods.aer import AER
from driftsieve.methods.cnll import agreement
from driftsieve.methods.stages import consolidation, coteaching, dividemix
from driftsieve.methods.stages.schedule import restart_rate
from driftsieve.nn.losses import sharpen, simclr, small_loss_exchange
from driftsieve.nn.mixing import mix_match
from driftsieve.ops.centrality import clean_chances
from driftsieve.ops.eviction import least_pure_or_diverse
from driftsieve.ops.mixtures import low_posterior


def weights(run, name="net"):
    return run.state()["method"][name]["weights"]


def first_task_after_second(method, **options):
    run = driver(method, 2, **{"protocol": "task", "epochs": 6, "lr": 0.03} | options)
    run.learn(*blobs(200, (0, 1)))
    run.context.n_classes = 4
    x, y = blobs(200, (2, 3))
    run.learn(x + 3 * np.eye(6, dtype=np.float32)[y - 2], y)  # each new class lies close by an old one
    x, y = blobs(200, (0, 1), seed=9)
    return (run.method.scores(x).argmax(1) == y).mean()


def test_finetuning_forgets_the_first_task_and_replay_does_not():
    assert first_task_after_second("finetune", optimiser="sgd", lr=0.3, weight_decay=0.05) < 0.1
    assert min(first_task_after_second(method) for method in ("er", "er-ace", "derpp", "joint")) > 0.9


@pytest.mark.parametrize("eviction", ["abs", "lass", "reservoir"])
def test_aer_keeps_the_first_task_and_owes_that_to_its_replay(eviction, monkeypatch):
    options = {"eviction": eviction, "optimiser": "sgd", "lr": 0.3, "weight_decay": 0.05}  # as finetune forgets it
    assert first_task_after_second("aer", **options) > 0.9
    monkeypatch.setattr(AER, "pass_over", lambda *given, replay, insert, own=AER.pass_over: own(*given, False, insert))
    assert first_task_after_second("aer", **options) < 0.1


def test_joint_training_on_one_task_is_finetuning():
    runs = [driver(method, protocol="task") for method in ("joint", "finetune")]
    for run in runs:
        run.learn(*blobs(70))
    assert same(*map(weights, runs))


def test_a_reservoirs_purity_is_that_of_the_stream():
    run, (x, y) = driver("er", buffer_size=300, epochs=1), blobs(1500)
    run.learn(x, flip(y, 0.4))
    stored = run.method.stored()
    assert (stored.y == y[stored.ids]).mean() == pytest.approx(0.6, abs=0.07)


def test_der_never_refreshes_stored_logits_and_without_its_label_term_ignores_stored_labels():
    def second_task(shift):
        run = driver("derpp", 4, label_weight=0, buffer_size=400)
        run.learn(*blobs(50, (0, 1)))
        logits = run.method.buffer.notes["logits"].copy()
        run.method.buffer.y += shift
        run.learn(*blobs(50, (2, 3)))
        assert np.array_equal(run.method.buffer.notes["logits"][:100], logits)
        return weights(run)

    assert same(second_task(0), second_task(1))


def test_gdumbs_sampler_levels_a_lopsided_stream_and_its_network_owes_nothing_to_the_last():
    buffer = ClassBalanced(41)
    buffer.grow(2, Space.of("table", 6))
    buffer.offer_greedily(batch(1000, (0,) * 9 + (1,)), np.random.default_rng(0))
    assert sorted(np.bincount(buffer.y)) == [20, 21]
    runs = [driver("gdumb"), driver("gdumb")]
    torch.nn.init.ones_(runs[1].method.net.module.head.weight)
    for run in runs:
        run.learn(*blobs(50))
    assert same(*map(weights, runs))


@pytest.mark.parametrize("robust", ["co-teaching", "dividemix"])
@pytest.mark.parametrize("method", ["er", "gdumb"])
def test_a_robust_fit_changes_the_network_but_not_the_buffer_and_resumes(method, robust):
    options = {"fit_epochs": 7, "fit_warm_up": 2, "fit_minibatch": 16}
    plain, paired, resumed = driver(method, **options), *(driver(method, robust=robust, **options) for _ in range(2))
    (x, y), (test_x, test_y) = blobs(200), blobs(200, seed=9)
    for run in (plain, paired):
        run.learn(x, flip(y, 0.3))
    assert same(plain.state()["method"]["buffer"], paired.state()["method"]["buffer"])
    assert not same(weights(plain), weights(paired))
    assert (paired.method.scores(test_x).argmax(1) == test_y).mean() > 0.9
    resumed.restore(paired.state())
    for run in (paired, resumed):
        run.learn(x[:30], y[:30])
    assert same(paired.state(), resumed.state())


def test_in_co_teaching_a_network_learns_only_what_the_other_chose():
    first, second = torch.tensor([0.1, 0.2, 5, 6], requires_grad=True), torch.tensor([9.0, 1, 2, 8], requires_grad=True)
    sum(small_loss_exchange(first, second, forget_rate=0.5)).backward()
    assert first.grad.tolist() == [0, 0.5, 0.5, 0] and second.grad.tolist() == [0.5, 0.5, 0, 0]


def test_co_teaching_that_forgets_nothing_takes_plain_steps():
    taught, plain = (driver("er", robust="co-teaching", optimiser="sgd").method for _ in range(2))
    assert not same(taught.net.state(), taught.peer.state())
    coteaching.step(taught, taught.nets, batch(16), 0)
    plain.step(batch(16))
    for one, other in zip(taught.nets, plain.nets, strict=True):
        assert torch.allclose(one.module.head.weight, other.module.head.weight, atol=1e-7)


@pytest.mark.parametrize("order", [1, -1])
def test_the_loss_mixture_trusts_the_low_mode(order):
    rng = np.random.default_rng(0)
    losses = np.concatenate([rng.normal(0.2, 0.05, 30), rng.normal(3, 0.3, 70)])[::order]
    assert np.array_equal(low_posterior(losses) > 0.5, losses < 1)
    assert low_posterior(np.full(5, 2.0)).tolist() == [1] * 5


def test_dividemix_ignores_the_labels_of_doubted_rows():
    def trained(changed):
        run, rows = driver("dividermix"), batch(40)
        rows.y[changed] = (rows.y[changed] + 1) % 3
        torch.manual_seed(0)
        dividemix.train_on_split(run.method, *run.method.nets, rows, 0.9 * (np.arange(40) < 25), 25, 16)
        return weights(run)

    assert same(trained(slice(0)), trained(slice(25, 40))) and not same(trained(slice(0)), trained(slice(5)))


def test_mixmatch_without_mixing_is_cross_entropy_and_squared_error():
    net, rows = driver("finetune").method.net, batch(10)
    x, targets = torch.as_tensor(rows.x), torch.eye(3)[rows.y]
    terms, probabilities = mix_match(net, x, targets, 4, np.zeros(10)), net(x).softmax(1)
    assert terms.labelled.item() == pytest.approx(-probabilities[range(4), rows.y[:4]].log().mean().item())
    assert terms.unlabelled.item() == pytest.approx(((probabilities - targets)[4:] ** 2).mean().item())
    assert sharpen(torch.tensor([[0.6, 0.2, 0.2]]))[0].tolist() == pytest.approx([9 / 11, 1 / 11, 1 / 11])


def test_the_restart_schedule_is_pytorchs():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, 1, 2, eta_min=0.0005)
    for epoch in range(255):
        assert restart_rate(epoch, 0.05) == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()


def test_puridiver_evicts_the_highest_loss_or_one_of_three_copies():
    features, losses = np.eye(3)[[1, 0, 0, 0, 2]], np.array([1.0, 0, 0, 0, 9])
    assert least_pure_or_diverse(losses, features, diversity=0) == 4
    assert least_pure_or_diverse(losses, features, diversity=1) in (1, 2, 3)
    method, rows = driver("puridiver", buffer_size=9).method, batch(10)
    rows.y[:] = [0] * 7 + [1] * 3
    method.update_buffer(rows, diversity=0)
    assert set(range(10)) - set(method.buffer.ids) == {method.net.losses(rows)[:7].argmax()}


def test_puridiver_drops_the_labels_it_is_sure_are_wrong_and_relabels_where_it_is_unsure():
    logits = np.repeat([[9.0, 0, 0], [0, 5, 0], [0, 4.4, 4.3]], 10, axis=0)
    groups = consolidation.split_in_three(logits, np.zeros(30, int))[1]
    assert [group.tolist() for group in groups] == np.arange(30).reshape(3, 10).tolist()


@pytest.mark.parametrize(("method", "offers"), [("puridiver", 3 * 48), ("puridiver-me", 48)])
def test_only_the_multi_epoch_puridiver_stops_editing_after_one_epoch(method, offers):
    run, offered = driver(method, epochs=3), []
    update = run.method.update_buffer
    run.method.update_buffer = lambda rows, diversity: (offered.append(len(rows)), update(rows, diversity))
    run.learn(*blobs(48))
    assert sum(offered) == offers


def test_spr_trusts_the_central_rows_of_a_class():
    rng = np.random.default_rng(0)
    features = np.concatenate([1 + rng.normal(0, 0.5, (40, 30)), rng.normal(size=(10, 30))])
    chances = clean_chances(features, np.zeros(50, int), rng)
    assert chances[:40].mean() > 0.8 > 0.2 > chances[40:].mean()


def test_sprs_base_owes_nothing_to_labels_or_to_the_classifier():
    runs, (x, y) = [driver("spr", epochs=1), driver("spr", epochs=1)], blobs(50)
    runs[0].learn(x, y)
    runs[1].learn(x, y[::-1].copy())
    assert same(*(weights(run, "base") for run in runs)) and not same(*map(weights, runs))
    views = torch.eye(2)
    assert simclr(views, views).item() == pytest.approx(-np.log(np.e**2 / (np.e**2 + 2)))


def test_cnll_calls_clean_what_agrees_among_the_classes_at_hand():
    agrees, divergence = agreement(np.array([[2.0, 0, 9], [2, 0, 0], [0, 1, 0]]), np.array([0, 1, 1]))
    assert agrees.tolist() == [True, False, True] and divergence.argsort().tolist() == [0, 2, 1]


def test_cnll_never_reads_its_noisy_stores_labels_and_outgrows_its_budget_only_if_unbounded():
    def after(shift, **options):
        run, (x, y) = driver("cnll", buffer_size=10, delay_size=50, fit_epochs=7, **options), blobs(100)
        run.learn(x, flip(y, 0.4))
        run.method.noisy.y[:] = (run.method.noisy.y + shift) % 3
        run.learn(x, y)
        return run

    assert same(weights(after(0)), weights(after(1)))
    assert len(after(0).method.stored()) == 10 < len(after(0, unbounded=True).method.stored())


@pytest.fixture(scope="module")
def zeros_and_ones(data):
    train = digits.digits(data, reverse=False).train
    rows = np.flatnonzero(train.labels < 2)[:250]
    return Batch(np.array([images.pixels(train.items[row], 12) for row in rows]), train.labels[rows], rows)


STAGE = {"fit_epochs": 7, "fit_warm_up": 4, "fit_minibatch": 16, "fit_lr": 0.01, "buffer_size": 150}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("aer", STAGE | {"end_stage": "mixmatch", "epochs": 8, "fit_epochs": 3}),
        ("gdumb", STAGE | {"robust": "dividemix"}),
        ("gdumb", STAGE),
        ("wsc", {"epochs": 6}),
        ("meta-dr", {"epochs": 4}),
        ("dividermix", {"epochs": 10, "minibatch": 8}),
        ("puridiver-me", STAGE | {"epochs": 6, "fit_epochs": 3}),
        ("spr", {"epochs": 1, "fit_epochs": 15}),
        ("cnll", {"epochs": 1, "lr": 0.005, "fit_lr": 0.005, "fit_minibatch": 16, "fit_epochs": 7}),
    ],
)
def test_methods_that_rely_on_augmentation_learn_real_pixels(method, options, zeros_and_ones):
    """Over three seeds they are right more often than the labels that they learn from, of which 15% are wrong."""
    train, test, right = zeros_and_ones[:150], zeros_and_ones[150:], []
    for seed in range(3):
        run = driver(method, 2, Space.of("pixels", 3, 12, 12), seed, network="convnet", width=8, **options)
        run.learn(train.x, flip(train.y, 0.15, 2))
        right.append(run.method.scores(test.x).argmax(1) == test.y)
    assert np.mean(right) > 0.85
