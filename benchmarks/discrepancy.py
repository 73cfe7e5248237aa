"""Can any discrepancy beat a constant? Other measures in the place of Eq. 16, on the stream whose classes swap.

python benchmarks/discrepancy.py --data DIR
"""

from unittest.mock import patch

import numpy as np
from common import print_rows, run_parts
from sklearn.linear_model import RidgeClassifier

from driftsieve.bench.plans import make_plans
from driftsieve.bench.results import figure
from driftsieve.bench.runner import run
from driftsieve.bench.sets.pacs import SWAP_ROWS
from driftsieve.core.arrays import unit_rows
from driftsieve.methods.cnldd import CNLDD

OPTIONS = {"new_data_weight": 0.9, "uniform_pull": 0.1, "weight_step": 0.3, "clusters": 14, "buffer_size": 600}
OPTIONS |= {"refresh_ratio": True}
LARGEST = 2.5
"""What the other measures give a cluster that is wholly outdated: about the mean of Eq. 16 on this stream."""
SWAPPED_CLASSES = 4


def by_cluster(values, clusters):
    return LARGEST * np.bincount(clusters, values) / np.bincount(clusters)


def constant(method, features, labels, ratio, clusters):
    return by_cluster(np.ones(len(clusters)), clusters)


def contradiction(method, features, labels, ratio, clusters):
    """The share of a cluster's labels that a ridge classifier of the new rows disputes. Class shares play no part."""
    old, new, unit = slice(len(clusters)), slice(len(clusters), None), unit_rows(features)
    if not len(clusters):
        return np.zeros(0)
    return by_cluster(RidgeClassifier().fit(unit[new], labels[new]).predict(unit[old]) != labels[old], clusters)


def mean_contradiction(method, features, labels, ratio, clusters):
    """A control: as large as `contradiction` over the whole buffer, but the same for every cluster."""
    shares = contradiction(method, features, labels, ratio, clusters)
    return np.full(len(shares), shares[clusters].mean()) if len(shares) else shares


def oracle(method, features, labels, ratio, clusters):
    """The share of a cluster's labels that the swap has outdated, which no learner can know."""
    outdated = (method.buffer.ids < SWAP_ROWS // 2) & (method.buffer.y < SWAPPED_CLASSES)
    return by_cluster(outdated & (method.seen >= SWAP_ROWS // 2), clusters)


def above_constant(measure):
    """The whole buffer still gives way to the new rows, and `measure` comes on top."""
    return lambda *inputs: constant(*inputs) + measure(*inputs)


def compare(data, measures):
    plans, lines = make_plans("pacs-swap", "frozen", ["cnldd"], "sym:0.2", range(3), OPTIONS), []
    for name, measure in measures.items():
        with patch.object(CNLDD, "_discrepancies", measure):
            runs = [run(plan, data) for plan in plans]
        lines.append([name, figure(runs, "during_last_stage"), figure(runs, "accuracy")])
    print_rows(["Discrepancy", "After the swap", "At the end"], lines)


def alone(data):
    measures = {"Eq. 16": CNLDD._discrepancies, "Constant": constant, "Contradiction": contradiction, "Oracle": oracle}
    compare(data, measures)


def added(data):
    measures = {"contradiction": contradiction, "its mean": mean_contradiction, "oracle": oracle}
    compare(data, {"Constant": constant} | {f"Constant + {name}": above_constant(m) for name, m in measures.items()})


if __name__ == "__main__":
    run_parts(__doc__, alone, added)
