"""What the history costs, and what forgetting does: the tables of docs/results/history.md.

python benchmarks/history.py --data DIR

`learning` and `folder` compare with the last release that had no history, which they take from git or from
`--release SRC`.
"""

import copy
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import print_rows, run_parts
from release import command, compare, run, two_versions

from driftsieve import StreamClassifier

DAY = 1000
REPEATS = 3

IN_PYTHON = """
import sys, time, polars as pl
from driftsieve import StreamClassifier
frame, size = pl.read_csv(sys.argv[1], infer_schema_length=None), int(sys.argv[2])
StreamClassifier().fit(frame[:3000].drop("label"), frame[:3000]["label"])  # loads the compiled loops
model, started = StreamClassifier(), time.process_time()
for rows in frame.iter_slices(size):
    model.partial_fit(rows.drop("label"), rows["label"])
print(time.process_time() - started)
"""


def bookings(data, rows):
    """The table, again and again with a little noise in its prices if more rows are wanted than it has."""
    frame = pl.read_csv(data / "hotel_bookings" / "hotel_bookings.csv.gz", infer_schema_length=None)
    frame = pl.concat([frame] * -(-rows // len(frame)))[:rows]
    jitter = np.random.default_rng(0).normal(0, 1, rows) * (np.arange(rows) >= 39_000)
    return frame.with_columns((pl.col("adr") + jitter).round(2))


def learn(source, *arguments):
    return command(source, "learn", *arguments, "--target", "label")


def learning(data, release):
    """Processor time and peak memory against the earlier release: the least of three runs, taken in turn."""
    frame = bookings(data, 300_000)

    def in_python(source, file, size):
        _, megabytes, (seconds,) = run(source, "-c", IN_PYTHON, file, size)
        return float(seconds), megabytes

    with two_versions(release) as sources:
        for name, rows in {"20k": frame[:20_000], "5k": frame[:5000], "300k": frame}.items():
            rows.write_csv(f"{name}.csv")
        for repeat in range(REPEATS):
            frame[20_000 + repeat * DAY :][:DAY].write_csv(f"day{repeat}.csv")
        for version, source in sources.items():
            learn(source, version, "20k.csv")
        cases = {
            "`learn`, a day of 1,000 rows": lambda version, n: learn(sources[version], version, f"day{n}.csv"),
            "`learn`, a first file of 20,000 rows": lambda version, n: learn(
                sources[version], f"{version}-a{n}", "20k.csv"
            ),
            "`learn`, a first file of 300,000 rows": lambda version, n: learn(
                sources[version], f"{version}-b{n}", "300k.csv"
            ),
            "`partial_fit`, 20 times 1,000 rows": lambda version, n: in_python(sources[version], "20k.csv", 1000),
            "`partial_fit`, 50 times 100 rows": lambda version, n: in_python(sources[version], "5k.csv", 100),
        }
        compare(cases, REPEATS)


def megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


def folder(data, release):
    """After 20 daily files, each a commit."""
    days = "import sys; from driftsieve.cli.app import app\nfor day in range(20):\n"
    days += "    app(['learn', sys.argv[1], f'{day}.csv', '--target', 'label'], standalone_mode=False)"
    with two_versions(release) as sources:
        for day, rows in enumerate(bookings(data, 20 * DAY).iter_slices(DAY)):
            rows.write_csv(f"{day}.csv")
        for version, source in sources.items():
            run(source, "-c", days, version)
        before, now = map(megabytes, sources)
    print_rows(["MB before", "MB now", "Share"], [[f"{before:.1f}", f"{now:.1f}", f"{now / before:.2f}"]])


def growth(data):
    """The folder with its 20 commits, as batches of 1,000 rows go on coming. The 20 before each count are saved."""
    counts = (250, 500, 1000, 1500, 2000)
    model = StreamClassifier()
    sizes = []
    with tempfile.TemporaryDirectory() as scratch:
        for number, rows in enumerate(bookings(data, counts[-1] * DAY).iter_slices(DAY), 1):
            model.partial_fit(rows.drop("label"), rows["label"])
            if any(0 <= count - number < 20 for count in counts):
                model.save(scratch)
            if number in counts:
                sizes.append(f"{megabytes(scratch):.1f}")
    print_rows(["Batches", *(f"{count:,}" for count in counts)], [["MB", *sizes]])


def forgetting(data):
    """Forgetting the day that was learnt k rows ago, against learning k + 10,000 rows day by day, in processor time.

    The day is the last before a checkpoint where k allows, which is the worst case.
    """
    days = list(bookings(data, 96 * DAY).iter_slices(DAY))
    model = StreamClassifier().fit(days[0].drop("label"), days[0]["label"])
    seconds = [0.0]
    for rows in days[1:]:
        started = time.process_time()
        model.partial_fit(rows.drop("label"), rows["label"])
        seconds.append(time.process_time() - started)
    lines = []
    for k in (0, 4, 16, 48, 80):
        own = copy.deepcopy(model)
        started = time.process_time()
        own.forget(inputs=len(days) - k)
        cost = time.process_time() - started
        lines.append([f"{k * DAY:,}", f"{cost:.2f}", f"{cost / sum(seconds[-(k + 10) :]):.2f}"])
    print_rows(["k", "Seconds", "Against learning k + 10,000 rows"], lines)


if __name__ == "__main__":
    run_parts(__doc__, learning, folder, growth, forgetting)
