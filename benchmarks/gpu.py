"""Each method's steps a second, as a share of a bare PyTorch loop's.

python benchmarks/gpu.py [--device cpu]

A timestep is watched once, to learn the rows of each pass through the network. The bare loop then makes the same
passes, in the same precision and with the same optimiser, on a batch that lies ready. Nothing is augmented.
On a GPU it is also timed under CUDA graphs.
"""

import argparse
import copy
import time
from functools import partial
from statistics import median

import numpy as np
import torch
from common import print_rows
from threadpoolctl import threadpool_limits
from torch.nn.functional import cross_entropy

from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.nn.device import mixed_precision, repeatable, resolve_device
from driftsieve.nn.graphs import Graphs

METHODS = ("er", "er-ace", "aer", "cnldd")
CLASSES = 10
ROWS = 200
"""Of a timestep and of the buffer, as on PACS."""
SIZES = {"cuda": {"side": 32, "width": 64, "epochs": 20}, "cpu": {"side": 16, "width": 16, "epochs": 10}}
"""On a GPU, CIFAR's ResNet-18. A CPU gets a smaller one, beside which a method's own work weighs more."""
REPEATS = 3


def seconds_of(work, device):
    """Processor time on a CPU, whose cores may be shared."""
    clock = time.perf_counter if device.type == "cuda" else time.process_time
    synchronise = torch.get_device_module(device).synchronize
    synchronise()
    started = clock()
    work()
    synchronise()
    return clock() - started


def watched(driver, x, y):
    """The rows of each pass that trains, by step, and of each pass that only scores."""
    steps, scored = [[]], []
    net = driver.method.net
    records, net.records = net.records, False  # a replayed step calls no hook
    hooks = [
        net.module.body.register_forward_pre_hook(
            lambda _, inputs: (steps[-1] if torch.is_grad_enabled() else scored).append(len(inputs[0]))
        ),
        net.optimiser.register_step_post_hook(lambda *_: steps.append([])),
    ]
    driver.learn(x, y)
    net.records = records
    for hook in hooks:
        hook.remove()
    return steps[:-1], scored


def shares(name, device):
    size = SIZES[device.type]
    shape = (3, size["side"], size["side"])
    options = {"network": "resnet18", "width": size["width"], "epochs": size["epochs"], "view": "plain"}
    config = configure(name, options | {"buffer_size": ROWS})
    driver = Driver(name, config, Context(Space.of("pixels", *shape), CLASSES, device=str(device)))
    rng = np.random.default_rng(0)

    def batch():
        return rng.integers(256, size=(ROWS, *shape), dtype=np.uint8), rng.integers(CLASSES, size=ROWS)

    driver.learn(*batch())  # fills the buffer
    steps, scored = watched(driver, *batch())
    module = copy.deepcopy(driver.method.net.module)
    optimiser = config.make_optimiser(module.parameters())
    x = torch.rand(ROWS, *shape, device=device)
    y = torch.randint(CLASSES, (ROWS,), device=device)

    graphs = Graphs(optimiser, device) if device.type == "cuda" else None

    def step(passes):
        with mixed_precision(device):
            loss = sum(cross_entropy(module(x[:rows]), y[:rows]) for rows in passes)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    @torch.no_grad()
    def score(rows):
        with repeatable(device):  # float32, as the methods score
            return module(x[:rows])

    def recorded():
        for passes in steps:
            graphs.run(tuple(passes), partial(step, passes), [])
        for rows in scored:
            graphs.run(rows, partial(score, rows), [])

    works = {
        "own": lambda: driver.learn(*batch()),
        "training": lambda: [step(passes) for passes in steps],
        "scoring": lambda: [score(rows) for rows in scored],
    } | ({"recorded": recorded} if graphs else {})
    _, *rounds = [{part: seconds_of(work, device) for part, work in works.items()} for _ in range(1 + REPEATS)]

    def share(*parts):
        return f"{median(sum(seconds[part] for part in parts) / seconds['own'] for seconds in rounds):.2f}"

    rate = f"{median(len(steps) / seconds['own'] for seconds in rounds):.0f}"
    return [f"`{name}`", rate, share("training"), share("training", "scoring"), share("recorded") if graphs else "–"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = resolve_device(parser.parse_args().device)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        lines = [shares(name, device) for name in METHODS]
    columns = ["Share of a bare loop", "Of one that also scores", "Of that one under CUDA graphs"]
    print_rows(["Method", "Steps a second", *columns], lines)
