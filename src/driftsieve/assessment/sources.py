"""Rating the sources of labels, and combining their votes."""

from driftsieve.assessment.assessor import Learner
from driftsieve.core.arrays import Array, one_hot
from driftsieve.monitor.arrivals import RECENT_ROWS
from driftsieve.noise.estimate import assess_noise
from driftsieve.noise.suspicion import Suspicion
from driftsieve.noise.votes import combine


def rate_sources(model: Learner) -> tuple[Array, Array]:
    """Rate each source by its votes on the ledger's rows. Returns those entries, and their likeliest classes."""
    store, ledger = model.monitor.sources, model.monitor.ledger.entries
    voted, votes = store.votes(ledger.position)
    if not len(voted):
        return voted, voted
    rows = ledger.take(voted)
    # Fitted to the votes themselves: combined labels have the scores in them, and would confirm them.
    scores, labels = rows.scores[votes.row[-RECENT_ROWS:]], votes.label[-RECENT_ROWS:]
    prior = Suspicion.fitted(scores, labels, assess_noise(scores, labels, model.monitor.is_table)).prior(rows.scores)
    prior[rows.trusted] = one_hot(rows.label[rows.trusted], prior.shape[1])
    combined = combine(votes, prior)
    for detail in store.rate(votes, combined, rows.position, rows.step):
        model.monitor.drift.note(model.driver.steps, "source", detail)
    return voted, combined.chances.argmax(1)
