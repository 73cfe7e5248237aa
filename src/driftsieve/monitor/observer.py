"""What an observer is shown."""

from dataclasses import dataclass

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.core.state import Stateful
from driftsieve.monitor.readings import Readings


@dataclass(frozen=True)
class Identities:
    """What recognises each row when it comes again."""

    ids: list[str]
    """The user's id, or "" for a row without one."""
    content: Array
    """A hash of the row's cells."""
    keys: Array
    """A hash of both, which equals `content` for a row without an id."""

    def __getitem__(self, rows: Array) -> "Identities":
        return Identities([self.ids[row] for row in rows.tolist()], self.content[rows], self.keys[rows])


@dataclass(frozen=True)
class Labelled:
    """The rows of a timestep, and what the model made of them."""

    step: int
    batch: Batch
    identities: Identities
    serials: Array
    """Each row's number among all that the model was given. Unlike its position, it stays when others are forgotten."""
    tested: slice
    """The rows that the model scored before it learnt them."""
    arrival: Array | None
    """Its probabilities for those rows, or None in the first timestep."""
    guesses: Array
    """The class that it predicted for each row, or -1 for one that was not tested."""
    held_out: Array
    """Scores that each row's own label had no part in, or NaN where there are none."""
    readings: Readings
    times: Array | None
    """From the user's time column."""


class Observer(Stateful):
    """Keeps a bounded record of what it is shown."""

    def see_labelled(self, rows: Labelled) -> None:
        pass
