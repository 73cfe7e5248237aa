"""The model behind the command line and the estimator: encode a table, score it, learn it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError, ModelError
from driftsieve.core.labels import Vocabulary, canonical
from driftsieve.core.state import State
from driftsieve.data.table import Table, fold
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import Cells, TableEncoder, text_hash
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.monitor.ledger import Ledger
from driftsieve.ops.transition import estimate_noise
from driftsieve.settings import DEFAULT_BATCH_SIZE, Runtime, Settings

NOISE_ROWS = 5000


@dataclass
class Tally:
    """What became of the rows that were given."""

    learnt: int = 0
    unlabelled: int = 0
    repeated: int = 0
    broken: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))


class Learner:
    def __init__(self, settings: Settings, runtime: Runtime | None = None) -> None:
        self.config = configure(settings.method, settings.options)
        # Every option is stored, so that a later change of a default leaves this model as it is.
        self.settings = settings.model_copy(update={"options": self.config.model_dump()})
        self.runtime = runtime or Runtime()
        self.encoder = TableEncoder()
        self.classes = Vocabulary()
        self.ledger = Ledger()
        if self.runtime.network is not None and "network" not in self.settings.options:
            raise InputError(f"The method {settings.method} has no network. Choose a neural method, such as cnldd.")
        self._body_width = 0  # the inputs of a user's network, and 0 without one
        self._driver: Driver | None = None

    @property
    def is_fitted(self) -> bool:
        return self._driver is not None

    @property
    def driver(self) -> Driver:
        if self._driver is None:
            raise ModelError("The model has learnt nothing yet.")
        return self._driver

    @property
    def batch_size(self) -> int | None:
        """The rows of a timestep, or None where each input is one."""
        return self.settings.batch_size or (None if self.config.learns_tasks else DEFAULT_BATCH_SIZE)

    @property
    def media_choices(self) -> MediaChoices:
        raw = self.config.trains_on_raw or self.runtime.network is not None
        return MediaChoices(self.settings.encoder, self.settings.image_size, raw)

    def proceed(self, choices: Mapping[str, Any]) -> None:
        """Take the choices of a later call."""
        self.settings = self.settings.continued(choices)
        for column in self.encoder.media if "encoder" in choices else ():
            column.relocate(choices["encoder"])

    def inputs(self, table: Table) -> Table:
        """The table without its label, id and ignored columns."""
        settings = self.settings
        return table if table.positional else table.without([settings.target, settings.id, *settings.ignore])

    def learn(
        self,
        table: Table,
        labels: Sequence[Any],
        names: Sequence[str] | None = None,
        batch_size: int | None = None,
        force: bool = False,
        on_step: Callable[[int], None] | None = None,
    ) -> Tally:
        """Learn the table in timesteps. Everything is checked first, so bad input leaves the model as it was.

        A row whose id (in `names`) and content are both in the ledger is skipped, unless `force` is set.
        """
        labelled = np.array([label is not None for label in labels], bool)
        if not labelled.any():
            return Tally(unlabelled=len(labels))
        encoder, classes = copy.deepcopy((self.encoder, self.classes))
        encoder.infer(self.inputs(table), self.settings.types, self.media_choices)
        cells = encoder.parse(self.inputs(table), self.runtime.device)
        names = names or [""] * len(table)
        content = cells.hashes()
        keys = content ^ np.array([text_hash(canonical(name)) if name else 0 for name in names], np.int64)
        usable = labelled & ~cells.broken
        wanted = usable.copy()
        if not force:
            named = usable & (keys != content)
            wanted[named] = self.ledger.is_new(keys[named])
        classes.extend((labels[row] for row in np.flatnonzero(wanted)), table.from_text)
        y = classes.find(labels)
        self.encoder, self.classes = encoder, classes
        for part in chunks(len(table), batch_size or self.batch_size or len(table)):
            rows = part.start + np.flatnonzero(wanted[part])
            if len(rows):
                self._step(cells[rows], y[rows], [names[row] for row in rows], content=content[rows], key=keys[rows])
            if on_step:
                on_step(part.stop)
        return Tally(
            int(wanted.sum()), int((~labelled).sum()), int((usable & ~wanted).sum()), int((labelled & ~usable).sum())
        )

    def declare(self, labels: Sequence[Any]) -> None:
        """Add classes that have no rows yet."""
        self.classes.extend(labels)
        self._make_room(len(self.classes))

    def adopt_target(self, name: str) -> None:
        """Remember the label column's name for the command line, unless an input has it."""
        if fold(name) not in map(fold, self.encoder.kinds):
            self.settings = self.settings.model_copy(update={"target": name})

    def _step(self, cells: Cells, y: Array, names: list[str], **identity: Array) -> None:
        self.encoder.adapt(cells)
        x = self.encoder.encode(cells)
        self._make_room(int(y.max()) + 1)
        driver, n = self.driver, len(y)
        before = driver.method.scores(x) if driver.steps else np.full((n, driver.context.n_classes), np.nan)
        positions = driver.next_ids(n)
        left_out = driver.learn(x, y)
        self.ledger.record(
            names,
            **identity,
            position=positions,
            step=np.full(n, driver.steps),
            width=np.full(n, x.shape[1]),
            label=y,
            trusted=np.zeros(n, bool),
            scores=before if left_out is None else left_out,
        )

    def _make_room(self, n_classes: int) -> None:
        """Start the method, or let it grow to the classes and features so far."""
        if self._driver is None:
            context = Context(self.encoder.space, n_classes, self.settings.seed, device=self.runtime.device)
            context.encoder = next((column.encoder for column in self.encoder.media), None)
            if self.runtime.network is not None:
                self._body_width = self._body_width or context.space.width
                context.body, context.body_width = self.runtime.network, self._body_width
            self._driver = Driver(self.settings.method, self.config, context)
        context = self._driver.context
        context.space, context.n_classes = self.encoder.space, max(n_classes, context.n_classes)
        self._driver.grow()
        self.ledger.grow(context.n_classes, context.space)

    def parse(self, table: Table) -> Cells:
        return self.encoder.parse(self.inputs(table), self.runtime.device)

    def probabilities(self, cells: Cells) -> Array:
        """A column for each class, in order of arrival."""
        method, scores = self.driver.method, np.empty((len(cells), len(self.classes)))
        for part in chunks(len(cells), 10_000):
            scores[part] = method.scores(self.encoder.encode(cells[np.arange(part.start, part.stop)]))
        return scores

    def noise(self) -> tuple[float, Array]:
        """The share of recent labels that are wrong, and T."""
        scores, labels = self.ledger["scores"][-NOISE_ROWS:], self.ledger["label"][-NOISE_ROWS:]
        scored = ~np.isnan(scores[:, 0])
        noise = estimate_noise(scores[scored], labels[scored])
        return float(1 - noise.prior.mean(0) @ np.diag(noise.transition)) if scored.any() else 0.0, noise.transition

    def state(self) -> State:
        return {
            "settings": self.settings.model_dump(),
            "encoder": self.encoder.state(),
            "classes": self.classes.state(),
            "body_width": self._body_width,
            "ledger": self.ledger.state(),
            "driver": self.driver.state(),
        }

    @classmethod
    def from_state(cls, state: State, runtime: Runtime | None = None) -> "Learner":
        learner = cls(Settings.parse(state["settings"], "The stored model"), runtime)
        learner._body_width = state["body_width"]
        if bool(learner._body_width) != (learner.runtime.network is not None):
            raise ModelError(
                "A model that was trained on a network of your own needs that network to open, and no other does: "
                "StreamClassifier.load(path, network=module)."
            )
        learner.encoder.restore(state["encoder"])
        learner.classes.restore(state["classes"])
        learner._make_room(len(learner.classes))
        learner.ledger.restore(state["ledger"])
        learner.driver.restore(state["driver"])
        return learner
