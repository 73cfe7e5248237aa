"""What needs a GPU."""

import warnings

import numpy as np
import pytest
import torch
from support import NEURAL, pictures, quick, same

from driftsieve import StreamClassifier
from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.nn import policies

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pixels(count, seed=0):
    images, labels = pictures(count, seed)
    return images.transpose(0, 3, 1, 2).copy(), (labels == "blue").astype(np.int64)


def trained(method):
    config = configure(method, quick(method, network="resnet18", width=8, view="augmix"))
    run = Driver(method, config, Context(Space.of("pixels", 3, 20, 20), 2, device="cuda"))
    for step in range(2):
        run.learn(*pixels(48, step))
    return run


@pytest.mark.parametrize("method", ["er", "cnldd"])
def test_a_network_trained_on_a_gpu_opens_on_a_cpu(method, tmp_path):
    options = {"network": "resnet18", "width": 8, "epochs": 10}
    StreamClassifier(method, options=options, device="cuda").fit(*pictures(200)).save(tmp_path)
    assert StreamClassifier.load(tmp_path).score(*pictures(40, seed=1)) > 0.9


@pytest.mark.parametrize("method", NEURAL)
def test_two_runs_give_the_same_bits(method):
    assert same(trained(method).state(), trained(method).state())


@pytest.mark.parametrize("method", ["er", "er-ace", "aer", "cnldd"])
def test_twice_the_steps_synchronise_no_more_often(method):
    def synchronisations(minibatch):
        config = configure(method, quick(method, network="resnet18", width=8, minibatch=minibatch))
        run = Driver(method, config, Context(Space.of("pixels", 3, 20, 20), 2, device="cuda"))
        for _ in range(3):  # by then every shape of step is recorded
            run.learn(*pixels(96))
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                run.learn(*pixels(96, seed=1))
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(warning.message) for warning in caught)

    assert 0 < synchronisations(8) <= synchronisations(16)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("er", {}),
        ("er", {"optimiser": "sgd", "momentum": 0.9, "buffer_fit": True}),
        ("er", {"network": "convnet"}),
        ("er-ace", {}),
        ("aer", {"epochs": 4, "optimiser": "sgd"}),
        ("aer", {"epochs": 4, "network": "encoder"}),
        ("cnldd", {"network": "encoder"}),
        ("cnldd", {"soft_labels": True}),
    ],
)
def test_replayed_steps_give_the_bits_of_plain_ones(method, options, image_encoder, monkeypatch):
    """Through a rollback, a new class and a restored state, each of which could leave a graph with old addresses."""
    replays = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))

    def state(records):
        config = configure(method, quick(method, network="resnet18", width=8, minibatch=8) | options)
        run = Driver(method, config, Context(Space.of("pixels", 3, 32, 32), 2, device="cuda", encoder=image_encoder))
        run.method.net.records &= records
        rng = np.random.default_rng(0)
        for step, n_classes in enumerate([2, 2, 3, 3]):
            run.context.n_classes = n_classes
            run.learn(rng.integers(256, size=(43, 3, 32, 32), dtype=np.uint8), rng.integers(n_classes, size=43))
            if step == 2:
                run.restore(run.state())
        return run.state()

    plain = state(records=False)
    assert not replays
    assert same(state(records=True), plain)
    assert replays


def test_a_row_is_scored_alone_as_it_is_among_others():
    method, (x, _) = trained("er").method, pixels(40, seed=5)
    assert method.scores(x[3:4]) == pytest.approx(method.scores(x)[3:4], abs=1e-4)


@pytest.mark.parametrize("policy", [policies.augmix, policies.auto_augment, policies.simclr])
def test_a_policy_gives_the_cpus_images(policy):
    def augmented(device):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return policy(torch.as_tensor(pixels(64)[0], device=device) / 255).cpu()

    assert (augmented("cuda") - augmented("cpu")).abs().mean() < 0.005  # a value on a threshold may fall either way
