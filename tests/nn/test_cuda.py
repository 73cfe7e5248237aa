"""What needs a GPU. `python benchmarks/gpu.py` runs these first."""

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
        run.learn(*pixels(96))
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                run.learn(*pixels(96, seed=1))
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(warning.message) for warning in caught)

    assert 0 < synchronisations(8) <= synchronisations(16)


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
