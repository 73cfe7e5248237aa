"""`check` and `explain` on the business tables in their real order: the tables of docs/results/operation.md.

python benchmarks/operation.py --data DIR [--skip ROWS] [--seed N] [checks] [explanations]
"""

import argparse
import time
import warnings
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from breaks import KINDS, column_groups, inject
from common import BUSINESS, load_business, print_rows
from scipy.stats import chi2_contingency, ks_2samp
from threadpoolctl import threadpool_limits

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks

BATCH, FIRST_ROWS = 500, 2000
REFERENCE_ROWS, LEVEL = 2000, 0.01
PLANTED_SHARE = 0.1


def shares_test(before, after):
    """Chi-squared, with rare values pooled: its p-value, and the total variation distance."""
    codes = pl.concat([before, after]).cast(pl.String).fill_null("").rank("dense").to_numpy().astype(int)
    counts = np.array([np.bincount(own, minlength=codes.max() + 1) for own in np.split(codes, [len(before)])])
    rare = counts.sum(0) < 25  # which leaves five expected in the batch
    counts = np.column_stack([counts[:, ~rare], counts[:, rare].sum(1)])
    counts = counts[:, counts.any(0)]
    return chi2_contingency(counts).pvalue, np.abs(counts[0] / len(before) - counts[1] / len(after)).sum() / 2


def peer_distances(past, batch, names, numbers, level):
    """For each column, the size of its change if a test finds one, or else 0. Gaps get a test of their own."""
    found = {}
    for name in names:
        before, after = past[name], batch[name]
        tests = [shares_test(before.is_null(), after.is_null())] if before.has_nulls() or after.has_nulls() else []
        if name not in numbers:
            tests.append(shares_test(before.cast(pl.String), after.cast(pl.String)))
        elif before.count() and after.count():
            result = ks_2samp(before.drop_nulls().to_numpy(), after.drop_nulls().to_numpy(), method="asymp")
            tests.append((result.pvalue, result.statistic))
        found[name] = max((size for p, size in tests if p < level), default=0.0)
    return found


def walk(frame, truth, seed):
    """Each batch is checked as it is and with one break of each kind, and is then learnt as it is."""
    model = StreamClassifier(batch_size=BATCH, random_state=seed).fit(frame[:FIRST_ROWS], truth[:FIRST_ROWS])
    rng, untouched, broken = np.random.default_rng(seed), [], []
    for rows in list(chunks(len(frame) // BATCH * BATCH, BATCH))[FIRST_ROWS // BATCH :]:
        batch, past = frame[rows], frame[rows.start - REFERENCE_ROWS : rows.start]
        numbers, categories = column_groups(model.learner_.encoder.kinds)
        level, checked = LEVEL / len(numbers + categories), model.check(batch)
        untouched.append(
            {
                "alert": bool(checked["alerts"]),
                "peer": max(peer_distances(past, batch, numbers + categories, numbers, level).values()),
                "expected": checked["expected_accuracy"],
                "accuracy": model.score(batch, truth[rows]),
            }
        )
        for what, columns, changed in filter(None, (inject(batch, kind, numbers, categories, rng) for kind in KINDS)):
            named = {alert["column"] for alert in model.check(changed)["alerts"]}
            size = max(peer_distances(past, changed, columns, numbers, level).values())
            broken.append({"what": what, "caught": bool(named & set(columns)), "peer": size})
        model.partial_fit(batch, truth[rows])
    return untouched, broken, [event["kind"] for event in model.drift_events_]


def checks(streams, seed):
    """The tuned peer also asks for a least change: with hindsight, the lowest that alarms on one batch in ten."""
    alarms, catches, errors, kinds, events = {}, {}, {}, defaultdict(list), {}
    for stream, (frame, truth) in streams.items():
        untouched, broken, events[stream] = walk(frame, truth, seed)
        least = np.quantile([batch["peer"] for batch in untouched], 0.9, method="higher")
        alarms[stream] = [(batch["alert"], batch["peer"] > 0, batch["peer"] > least) for batch in untouched]
        catches[stream] = [(case["caught"], case["peer"] > 0, case["peer"] > least) for case in broken]
        errors[stream] = [
            (batch["expected"] - batch["accuracy"], batch["accuracy"] - before["accuracy"])
            for before, batch in pairwise(untouched)
            if batch["expected"] is not None
        ]
        for case, caught in zip(broken, catches[stream], strict=True):
            kinds[case["what"]].append(caught)

    def with_all(groups):
        named = [(f"`{name}`", own) for name, own in groups.items()]
        return [*named, ("**All**", [item for own in groups.values() for item in own])]

    def shares(groups):
        return ([name, str(len(own)), *(f"{share:.1%}" for share in np.mean(own, axis=0))] for name, own in groups)

    rivals = ["`check`", "KS or χ²", "Tuned KS or χ²"]
    print_rows(["Untouched batches with an alert", "Batches", *rivals], shares(with_all(alarms)))
    print_rows(["Breaks caught and named", "Breaks", *rivals], shares(with_all(catches)))
    print_rows(["Breaks caught and named", "Breaks", *rivals], shares(sorted(kinds.items())))
    lines = []
    for name, own in with_all(errors):
        off, bias = 100 * np.abs(own).mean(0), 100 * np.mean(own, axis=0)[0]
        lines.append([name, str(len(own)), f"{off[0]:.1f}", f"{bias:+.1f}", f"{off[1]:.1f}"])
    print_rows(["Expected accuracy", "Batches", "Off by", "Bias", "Last batch's true accuracy is off by"], lines)
    names = ["inputs", "relation", "noise"]
    counts = ([stream, *(str(own.count(name)) for name in names)] for stream, own in with_all(events))
    print_rows(["Events while learning", *(f"`{name}`" for name in names)], counts)


def planted(frame, kinds, rng):
    """A random column of each type, and the tenth or so of the rows that its top values or one category pick out."""
    for pool in column_groups(kinds):
        for name in rng.permutation(pool).tolist():
            cells = frame[name]
            if kinds[name] == "number":
                picked = cells > cells.quantile(1 - PLANTED_SHARE)
            else:
                shares = cells.drop_nulls().value_counts(normalize=True, name="share").sort(name)
                picked = cells == shares[name][(shares["share"] - PLANTED_SHARE).abs().arg_min()]
            picked = picked.fill_null(False).to_numpy()
            if all(PLANTED_SHARE / 3 < part.mean() < PLANTED_SHARE * 3 for part in np.split(picked, [-1000])):
                yield name, picked
                break


def fastest(call, rows):
    """Of two orders of the rows, since `sieve` keeps its scores for the rows that it was last given."""
    seconds = []
    for ordered in (rows.reverse(), rows):
        started = time.process_time()
        call(ordered)
        seconds.append(time.process_time() - started)
    return min(seconds)


def explanations(streams, seed):
    """Rows that a planted rule picks out get the rarest common class. It decides those of them that had another label
    and that the model predicts as that class. The last 1,000 of 6,000 rows are explained.
    """
    lines, hits, rng = [], [], np.random.default_rng(seed)
    for stream, (frame, truth) in streams.items():
        frame, truth = frame[:6000], truth[:6000]
        counts = np.bincount(truth)
        label = np.where(counts > len(truth) / 50, counts, len(truth)).argmin()
        kinds = StreamClassifier().fit(frame[:1000], truth[:1000]).learner_.encoder.kinds
        for name, picked in planted(frame, kinds, rng):
            model = StreamClassifier(random_state=seed).fit(frame[:-1000], np.where(picked, label, truth)[:-1000])
            rows = frame[-1000:]
            found = model.explain(rows)
            decided = (picked & (truth != label))[-1000:] & (found["prediction"].to_numpy() == label)
            first = (found["column_1"].to_numpy() == name)[decided]
            hits.extend(first)
            ratio = fastest(model.explain, rows) / fastest(model.predict, rows)
            share = f"{first.mean():.1%}" if len(first) else ""
            lines.append([f"`{stream}`", f"`{name}`", str(len(first)), share, f"{ratio:.1f}"])
    lines.append(["**All**", "", str(len(hits)), f"{np.mean(hits):.1%}", ""])
    print_rows(["Stream", "Planted cause", "Rows that it decides", "Named first", "Times `predict`'s time"], lines)


def main():
    parts = {part.__name__: part for part in (checks, explanations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--streams", default=",".join(BUSINESS))
    parser.add_argument("--skip", type=int, default=0, help="start after so many rows; shorter streams are left out")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    streams = {stream: load_business(args.data, stream, args.skip) for stream in args.streams.split(",")}
    for name in args.parts:
        parts[name]({stream: own for stream, own in streams.items() if len(own[1]) > 2 * FIRST_ROWS}, args.seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
