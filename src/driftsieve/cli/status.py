"""The tables that `driftsieve status` prints below the headline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftsieve.cli.terminal import print_table

if TYPE_CHECKING:
    from driftsieve.model.status import Status
    from driftsieve.store.folder import Logged

SHOWN_GAPS, SHOWN_EVENTS, SHOWN_COMMITS, SHOWN_FILES = 10, 10, 5, 3
SHOWN_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
BAR, SHOWN_SOURCES = 20, 10
STATUS_CLASSES = 12


def print_section(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print()
        print_table(header, rows)


def print_left_out(total: int, shown: int, which: str = "more") -> None:
    if total > shown:
        print(f"and {total - shown} {which}; --json lists all")


def print_classes(summary: "Status") -> None:
    from driftsieve.model.status import is_noise_known

    classes = summary["classes"]
    is_known = is_noise_known(summary)
    matrix = len(classes) <= STATUS_CLASSES and is_known
    by_class = zip(classes, summary["class_counts"], summary["recall"], summary["noise_matrix"], strict=True)
    rows = [
        [
            label,
            f"{rows:,}",
            "–" if recall is None or not is_known else f"{recall:.0%}",
            *(f"{share:.2f}" for share in shares if matrix),
        ]
        for label, rows, recall, shares in list(by_class)[:STATUS_CLASSES]
    ]
    print_table(["class", "labels", "recall", *(f"given {label}" for label in classes if matrix)], rows)
    print_left_out(len(classes), STATUS_CLASSES)


def print_decisions(summary: "Status") -> None:
    curves = summary["decisions"]
    if not curves:
        return
    first = curves["precision_recall"][0]
    points = [point for point in first["points"] if point["threshold"] in SHOWN_CUTS]
    print_section(
        [f"threshold for {first['label']}", "precision", "recall"],
        [[point["threshold"], f"{point['precision']:.0%}", f"{point['recall']:.0%}"] for point in points],
    )
    kept = [point for point in curves["accuracy_coverage"] if point["min_confidence"] in (0, *SHOWN_CUTS[2:])]
    print_section(
        ["min-confidence", "coverage", "accuracy"],
        [[point["min_confidence"], f"{point['coverage']:.0%}", f"{point['accuracy']:.0%}"] for point in kept],
    )

    def plot(confidence: float, accuracy: float) -> str:
        bar, at = ("#" * round(BAR * accuracy)).ljust(BAR + 1), round(BAR * confidence)
        return f"{bar[:at]}|{bar[at + 1 :]}"

    print_section(
        ["confidence", "right", "rows", "reliability: a bar should end at its |"],
        [
            [f"{sure:.0%}", f"{right:.0%}", f"{band['rows']:,}", plot(sure, right)]
            for band in curves["reliability"]
            for sure, right in [(band["confidence"], band["accuracy"])]
        ],
    )
    if not curves["noise_undone"]:
        print("These three are against the given labels, wrong ones included.")


def print_sources(summary: "Status") -> None:
    """The best and the worst."""
    rows = [
        [
            own["source"],
            f"{own['labels']:,}",
            "{:.0%} ({:.0%} to {:.0%})".format(own["accuracy"], *own["accuracy_interval"]),
        ]
        for own in summary["sources"]
    ]
    if (more := len(rows) - 2 * SHOWN_SOURCES) > 1:
        rows[SHOWN_SOURCES:-SHOWN_SOURCES] = [[f"({more:,} more; --json lists all)", "", ""]]
    print_section(["source", "labels", "right"], rows)


def print_gaps(summary: "Status") -> None:
    gaps, rows = list(summary["gaps"].items()), summary["gaps_counted_in"]
    print_section(["column", "gaps", "of rows"], [[name, f"{n:,}", f"{n / rows:.1%}"] for name, n in gaps[:SHOWN_GAPS]])
    print_left_out(len(gaps), SHOWN_GAPS)


def print_events(summary: "Status") -> None:
    events = summary["drift_events"][-SHOWN_EVENTS:]
    is_dated = any(event["time"] for event in events)
    rows = [[event["step"], *[event["time"] or ""] * is_dated, event["message"]] for event in events]
    print_section(["step", *["time"] * is_dated, "drift event"], rows)


def print_commits(log: Sequence["Logged"]) -> None:
    def source(commit: "Logged") -> str:
        files, more = commit["files"][:SHOWN_FILES], len(commit["files"]) - SHOWN_FILES
        text = ", ".join(files) + f" and {more} more" * (more > 0)
        return f"rollback to {commit['restores']}" if commit["restores"] else text

    rows = [[own["commit"], (own["time"] or "")[:19].replace("T", " "), source(own)] for own in log[-SHOWN_COMMITS:]]
    print_section(["commit", "written (UTC)", "from"], rows)
    print_left_out(len(log), SHOWN_COMMITS, "earlier")
