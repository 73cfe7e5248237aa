"""The tables of docs/drift-results.md and docs/task-results.md. Resumable: finished runs are read from --results.

python benchmarks/papers.py --data DIR TABLE...
"""

import argparse
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from driftsieve.bench.plans import make_plans
from driftsieve.bench.results import run_all


class Row(NamedTuple):
    """A method and its options, as in `aer end_stage=fit`, and the published figure for each column, or "–"."""

    run: str
    published: str = ""


class Table(NamedTuple):
    scenario: str
    noises: str
    rows: list[Row]
    preset: str = "frozen"
    seeds: int = 1
    details: tuple[str, ...] = ()
    """Further measures, of the last column's runs."""


SEVEN = "none sym:0.2 sym:0.4 pair:0.2 pair:0.4 inst:0.2 inst:0.4"
PACS_CNLDD = "85.8 77.7 62.2 75.1 58.8 75.7 60.9"
TASK_DETAILS = ("forgetting", "purity", "seconds", "peak_memory_mb")
# Each method, with the supplement's figures on CIFAR-10 (Table A) and on CIFAR-100 (Table B).
TASK_METHODS = [
    ("joint", "79.7 73.1 60.5", "38.5 42.6"),
    ("finetune", "18.8 18.0 16.0", "7.6 5.7"),
    ("er", "50.5 33.6 22.9", "14.6 18.9"),
    ("er robust=co-teaching", "50.1 34.9 23.0", "14.5 20.8"),
    ("er robust=dividemix", "55.7 38.9 26.1", "22.9 26.1"),
    ("er-ace", "", ""),
    ("derpp", "", ""),
    ("gdumb", "35.5 27.8 19.4", "11.3 11.8"),
    ("gdumb robust=co-teaching", "36.9 31.3 19.8", "13.2 12.1"),
    ("gdumb robust=dividemix", "38.6 32.3 21.1", "15.7 13.3"),
    ("puridiver", "31.0 27.2 24.3", "24.4 18.8"),
    ("puridiver-me", "55.5 49.4 41.7", "37.6 30.2"),
    ("dividermix", "57.1 45.7 32.2", "22.4 21.2"),
    ("spr", "", ""),
    ("cnll", "", ""),
    ("cnll unbounded=true", "", ""),
    ("aer", "60.8 59.5 45.1", "38.6 29.3"),
    ("aer end_stage=fit", "69.1 64.8 50.0", "41.6 31.5"),
    ("aer end_stage=mixmatch", "68.8 67.1 54.6", "40.3 32.6"),
    ("aer end_stage=puridiver", "71.1 67.6 54.4", "42.1 30.5"),
    ("aer ace=false", "59.3 54.9 35.9", "29.5 25.1"),
    ("aer ace=false end_stage=fit", "65.6 61.8 44.0", "39.8 32.6"),
    ("sieve", "", ""),
]


def reordered(published, order):
    figures = published.split()
    return " ".join("–" if index is None else figures[index] for index in order) if figures else ""


TABLES = {
    "pacs": Table(
        "pacs",
        SEVEN,
        [
            Row("sieve"),
            Row("sieve buffer_size=200"),
            Row("cnldd", PACS_CNLDD),
            Row("er", "67.4 53.4 38.8 50.4 43.5 51.0 34.3"),
            Row("finetune", "39.7 34.8 27.9 45.2 37.0 33.4 26.9"),
        ],
        seeds=3,
        details=("best_of_last_five", "forgetting", "purity"),
    ),
    "pacs-default-encoder": Table(
        "pacs", SEVEN, [Row("sieve stream.encoder=facebook/dinov2-small", "86.9" + PACS_CNLDD[4:])], seeds=3
    ),
    "ablations": Table(
        "pacs",
        "inst:0.4",
        [
            Row("cnldd", "60.9"),
            Row("cnldd cover=false", "57.1"),
            Row("cnldd selective_transfer=false", "54.9"),
            Row("cnldd reweight=false", "51.7"),
            Row("cnldd uniform_pull=0.1 weight_step=0.3"),
        ],
        seeds=3,
    ),
    "pacs-cpu": Table(
        "pacs",
        "inst:0.4",
        [Row("cnldd", "60.9"), Row("er", "34.3"), Row("finetune", "26.9")],
        "cpu",
        details=("best_of_last_five", "seconds"),
    ),
    "digits-cpu": Table(
        "digits-p1",
        "inst:0.4",
        [Row("cnldd", "61.7"), Row("er", "44.6"), Row("finetune", "42.1")],
        "cpu",
        details=("best_of_last_five", "seconds"),
    ),
    "ag-news": Table("ag-news", "human:noisy_label", [Row("sieve"), Row("cnldd"), Row("er")], seeds=3),
    "seq-cifar10": Table(
        "seq-cifar10",
        "sym:0.2 sym:0.6 human:worse_label sym:0.4",
        [Row(run, reordered(published, (0, 2, None, 1))) for run, published, _ in TASK_METHODS] + [Row("er lr=0.03")],
        details=TASK_DETAILS,
    ),
    "seq-cifar100": Table(
        "seq-cifar100",
        "asym:0.4 sym:0.4",
        [Row(run, reordered(published, (1, 0))) for run, _, published in TASK_METHODS],
        details=TASK_DETAILS,
    ),
    "table-e": Table(
        "seq-cifar100",
        "sym:0.6",
        [
            Row("aer alpha=0 aer=false eviction=reservoir", "11.7"),
            Row("aer aer=false eviction=reservoir", "20.0"),
            Row("aer eviction=reservoir", "24.2"),
            Row("aer", "26.3"),
            Row("aer aer=false", "21.7"),
        ],
        details=("purity",),
    ),
    "table-f": Table(
        "seq-cifar10",
        "sym:0.2 sym:0.4 sym:0.6",
        [
            Row("puridiver epochs=1", "51.1 48.1 38.8"),
            Row("puridiver epochs=1 augment_stream=false", "56.7 50.5 43.6"),
            Row("puridiver-me", "55.5 52.5 46.4"),
        ],
    ),
    "seq-cifar10-cpu": Table(
        "seq-cifar10", "sym:0.4", [Row("aer", "59.5"), Row("er-ace"), Row("er", "33.6")], "cpu", details=TASK_DETAILS
    ),
    "order": Table(
        "seq-cifar10",
        "none",
        [Row(f"sieve{memory}{order}") for memory in ("", " memory=long") for order in (" stream.shuffle=true", "")],
        seeds=3,
    ),
}


def figure(runs, measure):
    values = [run[measure] for run in runs if run[measure] is not None]
    if not values:
        return "–"
    if measure in ("seconds", "peak_memory_mb"):
        return f"{mean(values):.0f}"
    return f"{100 * mean(values):.1f}" + (f" ± {100 * stdev(values):.1f}" if len(values) > 1 else "")


def print_table(table, data, results):
    noises = table.noises.split()
    header = ["Method", *noises, *(name.replace("_", " ") for name in table.details)]
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in table.rows:
        method, *options = row.run.split()
        sets, cells = dict(option.split("=") for option in options), []
        for noise, published in zip(noises, row.published.split() or ["–"] * len(noises), strict=True):
            plans = make_plans(table.scenario, table.preset, [method], noise, range(table.seeds), sets)
            runs = list(run_all(plans, data, "cpu", results))
            cells.append(figure(runs, "accuracy") + ("" if published == "–" else f" ({published})"))
        print(
            "| " + " | ".join([f"`{row.run}`", *cells, *(figure(runs, name) for name in table.details)]) + " |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=list(TABLES), metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=Path("results/papers.jsonl"))
    args = parser.parse_args()
    for name in args.tables:
        print(f"\n{name}\n")
        print_table(TABLES[name], args.data, args.results)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
