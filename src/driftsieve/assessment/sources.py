"""Rating the sources of labels, and combining their votes."""

import numpy as np

from driftsieve.assessment.assessor import Learner
from driftsieve.assessment.probe import Probe
from driftsieve.core.arrays import Array, one_hot
from driftsieve.monitor.arrivals import RECENT_ROWS
from driftsieve.monitor.ledger import Entries
from driftsieve.noise.estimate import assess_noise
from driftsieve.noise.suspicion import Suspicion
from driftsieve.noise.votes import Votes, combine

REFITS = 2
"""A third gains nothing."""
CONTESTED_SHARE, LEAST_ROWS = 0.2, 100
"""With fewer rows that have several votes, the combined labels are much the same as those that the scores came from."""


def rate_sources(model: Learner) -> tuple[Array, Array]:
    """Rate each source by its votes on the ledger's rows. Returns those entries, and their likeliest classes."""
    store = model.monitor.sources
    entries = model.monitor.ledger.entries
    telling = np.flatnonzero(~_had_broken_inputs(model, entries.step) | np.isin(entries.position, store.contested))
    found, votes = store.votes(entries.position[telling])
    voted = telling[found]
    if not len(voted):
        return voted, voted
    rows = entries.take(voted)
    is_good = model.assessor.source_weights.of(votes.source) == 1
    good = Votes._make(part[is_good] for part in votes) if is_good.sum() >= LEAST_ROWS else votes
    prior = _prior(rows, good, model.monitor.is_table)
    combined = combine(votes, prior)
    # The recorded scores were learnt from the first labels. If those were poor, they would mark a good source down.
    refitted, x = _stored(model, rows, votes)
    for _ in range(REFITS if len(refitted) else 0):
        probe = Probe()
        probe.learn(x, combined.chances[refitted], model.driver.context.space)
        fresh = rows.take(refitted)._replace(scores=probe.left_out(x, combined.chances[refitted]))
        prior[refitted] = _prior(fresh, votes.on(refitted), model.monitor.is_table)
        combined = combine(votes, prior)
    for detail in store.rate(votes, combined, rows.position, rows.step):
        model.monitor.drift.note(model.driver.steps, "source", detail)
    return voted, combined.chances.argmax(1)


def _had_broken_inputs(model: Learner, steps: Array) -> Array:
    """The steps in which the inputs moved and agreement fell. There a disagreement is no evidence against a label."""
    events = [event for event in model.monitor.drift.events if event.kind == "inputs" and event.agreement]
    return np.isin(steps, [step for event in events for step in range(event.step, event.until + 1)])


def _prior(rows: Entries, votes: Votes, is_table: bool) -> Array:
    """Calibrated on the votes themselves: combined labels have the scores in them, and would confirm them."""
    scores = rows.scores[votes.row[-RECENT_ROWS:]]
    labels = votes.label[-RECENT_ROWS:]
    prior = Suspicion.fitted(scores, labels, assess_noise(scores, labels, is_table), is_table).prior(rows.scores)
    prior[rows.trusted] = one_hot(rows.label[rows.trusted], prior.shape[1])
    return prior


def _stored(model: Learner, rows: Entries, votes: Votes) -> tuple[Array, Array]:
    """Which of the rows the method stores, and their features, if enough of them have several votes."""
    none = np.zeros(0, np.int64)
    contested = np.bincount(votes.row) > 1
    if not model.driver.context.space.is_vector or not contested.any():
        return none, none
    stored = model.driver.stored()
    _, found, slots = np.intersect1d(rows.position, stored.ids, return_indices=True)
    if len(found) < LEAST_ROWS or contested[found].mean() < CONTESTED_SHARE:
        return none, none
    return found, stored.x[slots]
