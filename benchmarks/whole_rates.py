"""Tunes the preset `whole` on PACS at 40% instance noise: each method's rate, and with it `cnldd`'s α.

python benchmarks/whole_rates.py --data DIR [--device cuda] [--jobs 2]

A setting is chosen by its agreement with the noisy labels of training rows that the preset's stream leaves out. Every
label counts alike, since this noise sends most flips to one, which a model could otherwise gain by naming.

A run here is also seed 0 of sweeps/pacs-whole.toml, and is added to that sweep's results unless it is there already.
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from common import print_rows, run_rows
from sklearn.metrics import balanced_accuracy_score

from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.bench.plans import make_plans
from driftsieve.bench.published import Published, predictions
from driftsieve.bench.results import append_result, read_results
from driftsieve.bench.runner import play
from driftsieve.bench.sets.base import sample
from driftsieve.core.random import random_stream
from driftsieve.data.images import pixels

RESULTS = Path(__file__).parents[1] / "sweeps" / "results" / "pacs-whole" / "results.jsonl"
NOISE = "inst:0.4"
RATES = (0.0002, 0.0005)
ROWS = {
    "`finetune`": ("finetune", {}),
    "`er`": ("er", {}),
    "`wsc`": ("wsc", {}),
    "`continual-crust`": ("continual-crust", {}),
    "`cnldd`, α = 0.2": ("cnldd", {"new_data_weight": 0.2}),
    "`cnldd`, α = 0.9": ("cnldd", {"new_data_weight": 0.9}),
}


def held_out(scenario, seed):
    """Images and noisy labels. They are as many as the stream's, so the generator draws the same projection."""
    train = scenario.data.train
    places = replace(train, items=range(len(train)))
    used, twice = (sample(places, times * scenario.config.train_rows).items for times in (1, 2))
    spare = train.take(np.setdiff1d(twice, used))
    x = np.array([pixels(item, size=scenario.config.image_size) for item in spare.items])
    return x, corrupt(spare.labels, len(scenario.data.classes), NoiseSpec.parse(NOISE), random_stream(seed, "noise"), x)


def result_of(row, rate, data, device):
    method, options = ROWS[row]
    (plan,) = make_plans("pacs", "whole", [method], NOISE, [0], options | {"lr": rate})
    known = read_results(RESULTS).get(plan.key, {})
    if "agreement" in known:
        return known
    torch.set_num_threads(1)
    experiment = Published.planned(plan, data, device)
    result = asdict(plan) | play(experiment) | {"key": plan.key, "device": device}
    x, labels = held_out(experiment.scenario, plan.seed)
    result["agreement"] = balanced_accuracy_score(labels, predictions(experiment.driver, x))
    append_result(RESULTS, result)
    return result


def main():
    runs = run_rows(__doc__, result_of, {row: [(row, rate) for rate in RATES] for row in ROWS})
    lines = [[row, *(f"{run['agreement']:.1%} ({run['accuracy']:.1%})" for run in own)] for row, own in runs.items()]
    print_rows(["Agreement (test accuracy)", *map(str, RATES)], lines)


if __name__ == "__main__":
    main()
