"""Where CNLDD loses its points on PACS at 40% instance noise: each stage against the truth, and the truth in its place.

python benchmarks/cnldd_stages.py --data DIR [--device cuda] [--jobs 2]

This is a diagnosis: it hands the method true labels, which no experiment may. Runs are added to
sweeps/results/cnldd-stages.jsonl, and those that are there already are not made again.
"""

from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from common import print_rows, run_rows

from driftsieve.bench.corruption import NoiseSpec, instance_distributions
from driftsieve.bench.plans import make_plans
from driftsieve.bench.published import Published
from driftsieve.bench.results import append_result, figure, read_results
from driftsieve.bench.runner import play
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.random import random_stream
from driftsieve.methods import registry
from driftsieve.methods.cnldd import CNLDD, row_weights
from driftsieve.ops.cover import covering_radius

RESULTS = Path(__file__).parents[1] / "sweeps" / "results" / "cnldd-stages.jsonl"
NOISE = "inst:0.4"
SEEDS = (0,)

ARMS = {
    "": "`cnldd`",
    "β": "With the true β",
    "T": "With the true T",
    "buffer": "With right labels alone in the buffer",
}
"""By the stage that the truth stands in for."""


def true_likelihoods(scenario, stream, seed):
    """T(x)[:, ỹ] of each row. The generator draws its flip rates and its projection whatever the labels are."""
    inputs = scenario.noise_inputs
    n_classes = len(scenario.data.classes)
    rate = NoiseSpec.parse(NOISE).rate
    columns = []
    for label in range(n_classes):
        rng = random_stream(seed, "noise")
        chances = instance_distributions(np.full(len(inputs), label), inputs, n_classes, rate, rng)
        columns.append(chances[stream.order, stream.observed])
    return np.column_stack(columns)


def diagnosed(stream, true_likelihood, truth):
    """CNLDD that measures its stages, with the truth in place of the one that `truth` names."""
    right = stream.observed == stream.truth
    true_diagonal = true_likelihood[np.arange(len(right)), stream.observed]

    class Diagnosed(CNLDD):
        def train(self, batch):
            self.pool_ids = (self.buffer.rows + batch).ids
            super().train(batch)

        def _label_likelihoods(self, features, labels):
            blend = self.config.identity_blend
            if truth == "T":
                return (1 - blend) * true_likelihood[self.pool_ids] + blend * np.eye(true_likelihood.shape[1])[labels]
            return super()._label_likelihoods(features, labels)

        def _ratio(self, *arguments, **named):
            if truth == "β":
                return right[self.pool_ids] / true_diagonal[self.pool_ids]
            return super()._ratio(*arguments, **named)

        def _minimise_bound(self, pool, ratio, likelihood, *others):
            super()._minimise_bound(pool, ratio, likelihood, *others)
            if len(self.buffer):
                self.context.measures["stages"] = self._compared(pool, ratio, likelihood)

        def _compared(self, pool, ratio, likelihood):
            is_right = right[pool.ids]
            is_new = np.arange(len(pool)) >= len(self.buffer)
            weights = ratio * row_weights(
                np.full(len(pool), 1 / len(pool)), len(self.buffer), self.config.new_data_weight
            )
            fitted = self.net.outputs(pool.x).logits.argmax(1) == pool.y
            values = {
                "T[ỹ, ỹ], estimated": likelihood[np.arange(len(pool)), pool.y],
                "T[ỹ, ỹ], true": true_diagonal[pool.ids],
                "T[y, ỹ] of wrong labels, estimated": likelihood[np.arange(len(pool)), stream.truth[pool.ids]][
                    ~is_right
                ],
                "T[y, ỹ] of wrong labels, true": true_likelihood[pool.ids, stream.truth[pool.ids]][~is_right],
                "β of new rows, right": ratio[is_new & is_right],
                "β of new rows, wrong": ratio[is_new & ~is_right],
                "β of stored rows, right": ratio[~is_new & is_right],
                "β of stored rows, wrong": ratio[~is_new & ~is_right],
                "New rows that the guard gives β = 1": ratio[is_new] == 1,
                "Wrong labels' share of the rows": ~is_right,
                "Wrong labels' share of the weight": weights[~is_right].sum(keepdims=True) / weights.sum(),
                "Wrong labels that are fitted after training": fitted[~is_right],
            }
            return {name: float(own.mean()) for name, own in values.items() if len(own)}

        def _update_buffer(self, pool, batch, *others):
            if truth == "buffer":
                pool, batch = pool[right[pool.ids]], batch[right[batch.ids]]
            super()._update_buffer(pool, batch, *others)
            if self.pool_ids[-1] == len(right) - 1:
                self.context.measures["stages"] |= self._radii()

        def _radii(self):
            """Over all rows of the stream, under the last network. A reservoir is a uniform sample of them."""
            features = self.net.outputs(stream.x).features
            sample = np.random.default_rng(0).choice(len(features), len(self.buffer), replace=False)
            cover = covering_radius(features, features[self.buffer.ids])
            return {"The cover's radius over a reservoir's": cover / covering_radius(features, features[sample])}

    return Diagnosed


def result_of(truth, seed, data, device):
    (plan,) = make_plans("pacs", "whole", ["cnldd"], NOISE, [seed], {})
    key = f"{plan.key} {truth}".strip()
    known = read_results(RESULTS)
    if key in known:
        return known[key]
    torch.set_num_threads(1)
    scenario = load_scenario(plan.scenario, data, StreamConfig.parse(plan.stream, "The stream"), device)
    stream = scenario.stream(NoiseSpec.parse(plan.noise), plan.seed)
    method = diagnosed(stream, true_likelihoods(scenario, stream, plan.seed), truth)
    with patch.object(registry, "load", lambda _: method):
        result = asdict(plan) | play(Published(plan, scenario, stream, device))
    result |= {"key": key, "truth": truth, "device": device}
    append_result(RESULTS, result)
    return result


def mean_of_stages(runs):
    """Over the seeds, and over all timesteps but the first."""
    steps = [step["stages"] for run in runs for step in run["history"] if "stages" in step]
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: np.mean([step[name] for step in steps if name in step]) for name in names}


def main():
    runs = run_rows(__doc__, result_of, {truth: [(truth, seed) for seed in SEEDS] for truth in ARMS})
    lines = [[ARMS[truth], figure(own, "accuracy"), figure(own, "purity")] for truth, own in runs.items()]
    print_rows(["Run", "Accuracy", "Purity"], lines)
    print_rows(["Stage of `cnldd`", "Mean"], [[name, f"{mean:.2f}"] for name, mean in mean_of_stages(runs[""]).items()])


if __name__ == "__main__":
    main()
