"""Is the model fine, and if not, what is the one thing to do?"""

import shlex
from collections.abc import Iterator
from typing import Literal, TypedDict

import numpy as np

from driftsieve.core.errors import listing, quote
from driftsieve.model.model import Model
from driftsieve.model.status import Status
from driftsieve.monitor.events import ListedEvent
from driftsieve.monitor.origins import Origin
from driftsieve.noise.estimate import margin_of_error

RECENT_INPUTS = 20
"""About as many as `status` keeps commits for. An older bad day has mostly left the model's short memories."""
RECENT_STEPS = 3
LEAST_FALL = 0.2
"""In an input's agreement, against the median of the others. Ordinary drift costs less from one file to the next."""
LEAST_POSITIVES = 20
LEAST_RECALL = 0.1
"""A class that is found less often than this is as good as never predicted."""
NOISY = 0.1
"""From this share of wrong labels on, a review is worth its time."""


class Verdict(TypedDict):
    level: Literal["ok", "watch", "act"]
    message: str
    next: str | None
    """A command."""


def findings(model: Model, summary: Status, folder: str = "MODEL") -> list[Verdict]:
    """The gravest first, and among equally grave ones the most specific."""
    return [
        Verdict(level=level, message=message, next=command(folder, *words) if words else None)
        for level, message, words in sorted(_findings(model, summary), key=lambda own: own[0] != "act")
    ]


def command(folder: str, name: str, *flags: str) -> str:
    return shlex.join(["driftsieve", name, folder, *flags])


def is_far_below(agreement: float, rows: int, usual: float) -> bool:
    return agreement + margin_of_error(agreement, rows) <= usual - LEAST_FALL


Finding = tuple[Literal["ok", "watch", "act"], str, list[str]]


def _findings(model: Model, summary: Status) -> Iterator[Finding]:
    yield from _held(model)
    bad_inputs = list(_bad_inputs(model))
    yield from bad_inputs
    yield from _unpredicted_class(model)
    tested = model.assessment.tested
    if tested is None:
        yield "watch", "The model has not been tested yet. It will be, on the next batch that it learns.", []
        return
    if not tested.beats_majority and not model.settings.threshold and not _ranks_well(summary):
        message = (
            f"The model is no better than always guessing the commonest label: {tested.agreement:.0%} against "
            f"{tested.majority:.0%}. Either the labels are mostly wrong, or the columns say little about them."
        )
        yield "act", message, ["review", "-o", "sheet.csv"]
    for event in reversed(summary["drift_events"]):
        is_told = event["kind"] == "held" or (event["kind"] == "noise" and bad_inputs)
        if event["until"] > model.steps - RECENT_STEPS and not is_told:
            yield _of_event(model, event)
    needs_review = not summary["estimates_from_reviews"] and summary["reviews_needed"] and _may_review(model)
    review = ["review", "-n", str(summary["reviews_needed"]), "-o", "sheet.csv"] if needs_review else []
    yield from _poor_source(summary, review)
    if review and summary["noise_rate"] >= NOISY:
        yield "watch", f"About {summary['noise_rate']:.0%} of recent labels look wrong.", review
    elif review and not summary["noise_is_clear"]:
        yield "watch", "The labels alone cannot show how many of them are wrong. A review can.", review
    yield "ok", f"The model is fine. It agreed with {tested.agreement:.0%} of the last {tested.rows:,} labels.", []


def _may_review(model: Model) -> bool:
    return bool(model.settings.pool_rows and model.settings.history_limit.rows)


def _ranks_well(summary: Status) -> bool:
    """Of two classes, the rarer may be ranked well although the commoner is always the likelier."""
    rarer = 1 - (summary["majority_baseline"] or 0)
    return len(summary["classes"]) == 2 and (summary["pr_auc"] or 0) > 2 * rarer


def _of_event(model: Model, event: ListedEvent) -> Finding:
    """Bad labels that have stopped coming can be taken back. Anything else needs a look first."""
    place = f" ({event['inputs'][0]})" if event["inputs"] else ""
    start = event["time"] or f"step {event['step']}"
    message = f"{'From' if event['has_recovered'] else 'Since'} {start}{place}, {event['message']}."
    if event["kind"] == "noise" and event["has_recovered"] and model.settings.history_limit.rows:
        steps = range(event["step"], event["until"] + 1)
        return "watch", message, ["forget", *(word for step in steps for word in ("--step", str(step)))]
    return "watch", message, ["report", "-o", "report.html"]


def _poor_source(summary: Status, review: list[str]) -> Iterator[Finding]:
    if len(summary["sources"]) < 2:
        return
    *others, worst = summary["sources"]
    usual = float(np.median([own["accuracy"] for own in others]))
    if worst["accuracy_interval"][1] < usual - NOISY:
        message = (
            f"The source {quote(worst['source'])} is right about {worst['accuracy']:.0%} of the time, against "
            f"{usual:.0%} for the others."
        )
        yield "watch", message + " A review would confirm it." * bool(review), review


def _forgetting(model: Model, origins: list[Origin]) -> list[str]:
    flags = [part for number in dict.fromkeys(own.number for own in origins) for part in ("--input", str(number))]
    return ["forget", *flags] if model.settings.history_limit.rows else ["rollback"]


def _held(model: Model) -> Iterator[Finding]:
    origins = model.monitor.origins
    waiting = [own for own in origins.held if own.first_step > model.steps]
    if waiting:
        message = (
            f"The model is unharmed, but has stopped learning: {listing(dict.fromkeys(own.name for own in waiting))} "
            f"is held, because {waiting[-1].reason}. Mend the feed, or learn it with --force if it is right."
        )
        yield "act", message, ["history"]


def _bad_inputs(model: Model) -> Iterator[Finding]:
    """Learnt inputs whose labels the model agreed with far less than with those before them."""
    entries = model.ledger.entries
    agreements = []
    for origin in model.monitor.origins.learnt[-RECENT_INPUTS:]:
        own = entries.take(slice(*np.searchsorted(entries.step, [origin.first_step, origin.last_step + 1])))
        own = own.take(own.guess >= 0)
        if len(own.guess):
            agreements.append((origin, float((own.guess == own.given).mean()), len(own.guess)))
    usual: list[float] = []
    for place, (origin, agreement, rows) in enumerate(agreements):
        level = float(np.median(usual)) if usual else 0.0
        if not is_far_below(agreement, rows, level):
            usual.append(agreement)
            continue
        is_over = any(later > level - LEAST_FALL / 2 for _, later, _ in agreements[place + RECENT_STEPS :])
        if not is_over:
            when = model.monitor.timeline.start(origin.first_step) or f"step {origin.first_step}"
            message = (
                f"Only {agreement:.0%} of the labels of {origin.name} ({when}) agreed with the model, against "
                f"{level:.0%} before, and they were learnt. If they are wrong, forget them."
            )
            yield "act", message, _forgetting(model, [origin])
            return


def _unpredicted_class(model: Model) -> Iterator[Finding]:
    scores, labels = model.monitor.tested()
    if model.settings.threshold or not len(labels):
        return
    guesses = model.weighted(scores).argmax(1)
    counts = np.bincount(labels)
    for index in np.flatnonzero(counts >= LEAST_POSITIVES)[np.argsort(counts[counts >= LEAST_POSITIVES])].tolist():
        is_own = labels == index
        recall = float((guesses[is_own] == index).mean())
        is_ranked = scores[is_own, index].mean() > 1.5 * scores[:, index].mean()
        if recall < LEAST_RECALL and is_ranked:
            label = model.classes.labels[index]
            message = (
                f"The model finds only {recall:.0%} of the rows of {quote(label)}, which is rare. A threshold helps."
            )
            yield "act" if len(counts) == 2 else "watch", message, ["learn", "--threshold", f"{label}=f1"]
            return
