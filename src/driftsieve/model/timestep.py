"""One timestep: encode the rows, screen them, score them, learn them, and show the observers."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote, warn
from driftsieve.core.random import random_stream
from driftsieve.encoders.parsed import Cells
from driftsieve.model.incumbent import partly_hidden
from driftsieve.model.model import Model
from driftsieve.model.predicted import Predicted
from driftsieve.model.screening import Verdict
from driftsieve.monitor.observer import Identities, Labelled
from driftsieve.monitor.twins import near_twins

KEPT_MEASURES = 200
NAMED_TWINS = 5


class Rows(NamedTuple):
    """All that is known of rows that are about to be learnt."""

    cells: Cells
    y: Array
    identities: Identities
    serials: Array
    weights: Array
    sources: Array | None
    """The index of the one source that labelled each row, or -1."""
    times: Array | None
    predicted: Predicted | None

    def take(self, rows: Array) -> "Rows":
        return Rows._make(None if part is None else part[rows] for part in self)


def learn_timestep(model: Model, rows: Rows, decided: Verdict | None) -> Verdict:
    """The rows are learnt unless the verdict is to hold them, or to release others first. Then the model is spoilt."""
    # Encode. The method learns with some of an incumbent's opinions hidden, and is tested with all of them.
    step = model.steps + 1
    opinions = model.opinions(rows.cells)
    if opinions is None:
        x = whole = model.prepare(rows.cells)
    else:
        rng = random_stream(model.settings.seed, "incumbent", step)
        x = model.prepare(partly_hidden(rows.cells, model.settings.incumbent, model.encoder, rng))
        whole = model.encode(rows.cells)
    readings = model.readings(rows.cells, x.x)

    # Screen.
    verdict = Verdict()
    if model.settings.gate is not False:
        verdict = model.screen.judge(model, whole.x, readings, rows.y, decided)
    if verdict.hold or verdict.release:
        return verdict
    model.make_room(int(rows.y.max()) + 1)
    _announce_twins(model, rows.y)

    # Score. A row that was predicted while it waited for its label is tested by that prediction.
    tested = model.assessor.tested(model, len(x))
    guesses = np.full(len(x), -1)
    scores = arrival = None
    if model.steps:
        scores = arrival = model.scores(whole[tested])
        if opinions is not None:
            arrival = model.pooling.pooled(scores, opinions[tested])
        guesses[tested] = (arrival * model.class_weights()).argmax(1)
        if rows.predicted:
            arrival, guesses[tested] = rows.predicted[tested].replacing(arrival, guesses[tested])

    # Learn.
    batch = x.labelled(rows.y, model.driver.next_positions(len(x)), rows.weights)
    prepared = model.assessor.before_learning(model, batch, scores, rows.identities, rows.sources)
    guesses[prepared.copies.of_learnt_rows] = -1  # a guess at a copy of a learnt row is no test
    left_out = model.driver.learn(x.x, prepared.labels, x.sparse, prepared.batch.weights)
    held_out = model.assessor.held_out(prepared, left_out)
    model.check_finite(x)

    # Record.
    model.counts = model.counts + np.bincount(rows.y, minlength=len(model.counts))
    measures = model.driver.context.measures
    if measures:
        model.measures = [*model.measures, {"step": step} | measures][-KEPT_MEASURES:]
    seen = Labelled(
        step=step,
        batch=prepared.batch,
        identities=rows.identities,
        serials=rows.serials,
        tested=tested,
        arrival=arrival,
        guesses=guesses,
        held_out=held_out,
        readings=readings,
        times=rows.times,
    )
    model.monitor.see_labelled(seen)
    model.assessor.after_learning(model)
    if opinions is not None:
        assessment = model.assessment
        own = assessment.suspicion.prior(held_out[tested]) if scores is None else scores
        model.pooling.learn(batch.ids[tested], own, opinions[tested], model.ledger, assessment.noise.transition)
    return verdict


def _announce_twins(model: Model, y: Array) -> None:
    labels = model.classes.labels
    new = np.unique(y[model.counts[y] == 0]).tolist()
    if not new:
        return
    twins = near_twins(labels, new, np.flatnonzero(model.counts).tolist())
    pairs = [f"{quote(labels[own])} looks like {quote(labels[known])}" for own, known in twins.items()]
    if pairs:
        detail = ", ".join(pairs[:NAMED_TWINS]) + f" and {len(pairs) - NAMED_TWINS} more" * (len(pairs) > NAMED_TWINS)
        model.monitor.drift.note(model.steps + 1, "class", detail)
        warn(f"The new class {detail}. If that is a slip, merge the two with classes --rename, or roll back.")
