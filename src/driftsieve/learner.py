"""The model behind the command line and the estimator: encode a table, score it, learn it."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from itertools import compress
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import DriftsieveError, HeldBackError, InputError, ModelError, diverged
from driftsieve.core.labels import Vocabulary
from driftsieve.core.state import State
from driftsieve.data.table import Table, fold
from driftsieve.encoders.leaks import warn_of_counters, warn_of_label_copies
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import Cells, TableEncoder
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.monitor.gate import objection
from driftsieve.monitor.ledger import Ledger
from driftsieve.monitor.watch import Watch
from driftsieve.settings import BACKLOG_BATCH_SIZE, BACKLOG_WIDTH, DEFAULT_BATCH_SIZE, Runtime, Settings

RARE_SHARE = 0.05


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
        self.unlabelled = 0
        if self.runtime.network is not None and "network" not in self.settings.options:
            raise InputError(f"The method {settings.method} has no network. Choose a neural method, such as cnldd.")
        self._body_width = 0  # the inputs of a user's network, and 0 without one
        self._watch: Watch | None = None

    @property
    def is_fitted(self) -> bool:
        return self._watch is not None

    @property
    def watch(self) -> Watch:
        if self._watch is None:
            raise ModelError("The model has learnt nothing yet.")
        return self._watch

    @property
    def driver(self) -> Driver:
        return self.watch.driver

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
        following: int = 0,
    ) -> Tally:
        """Learn the table in timesteps. Everything is checked first, so bad input leaves the model as it was.

        Only the gate or a network that diverges can stop it part-way: see `undoing`. A row whose id (in `names`)
        and content are both in the ledger is skipped. `force` learns it, and opens the gate. At least `following`
        more rows of the same input will come.
        """
        labelled = np.array([label is not None for label in labels], bool)
        if not labelled.any():
            self.unlabelled += len(labels)
            return Tally(unlabelled=len(labels))
        encoder, classes, inputs = self.encoder.copy(), copy.deepcopy(self.classes), self.inputs(table)
        encoder.infer(inputs, self.settings.types, self.media_choices)
        cells, names = encoder.parse(inputs, self.runtime.device), names or [""] * len(table)
        content, keys = cells.identities(names)
        usable = labelled & ~cells.broken
        wanted = usable.copy()
        if not force:
            named = usable & (keys != content)
            wanted[named] = (self.watch.ledger if self.is_fitted else Ledger()).is_new(keys[named])
        classes.extend(compress(labels, wanted), table.from_text)
        y = classes.find(labels)
        if not self.is_fitted:
            warn_of_counters(cells)
            warn_of_label_copies(cells[np.flatnonzero(wanted)], y[wanted])
        self.encoder, self.classes = encoder, classes
        for part in self._timesteps(table, batch_size, following):
            if len(rows := part.start + np.flatnonzero(wanted[part])):
                x = self.prepare(cells[rows], y[rows])
                if self.settings.gate and not force:
                    self._check_gate(x, y[rows], table.where(rows[0]))
                self._step(x, y[rows], names=[names[row] for row in rows], content=content[rows], key=keys[rows])
            if on_step:
                on_step(part.stop)
        if wanted.any():
            self.watch.suspects.describe(inputs, np.flatnonzero(wanted), self.driver.rows - wanted.sum(), encoder.media)
        self.unlabelled += int((~labelled).sum())
        return Tally(
            int(wanted.sum()), int((~labelled).sum()), int((usable & ~wanted).sum()), int((labelled & ~usable).sum())
        )

    def _timesteps(self, table: Table, batch_size: int | None, following: int) -> Iterator[slice]:
        """Unless a size was asked for, a backlog's blocks are taken whole, but for the first and the last full one."""
        hurry = self.config.hurries_backlogs and not (batch_size or self.settings.batch_size or self.settings.gate)
        start = 0
        while start < len(table):
            size, position, left = batch_size or self.batch_size or len(table), table.start + start, len(table) - start
            at_block = position > 0 and position % BACKLOG_BATCH_SIZE == 0
            is_narrow = len(self.encoder.layout) + len(self.classes) <= BACKLOG_WIDTH
            if hurry and at_block and is_narrow and min(left, (left + following) // 2) >= BACKLOG_BATCH_SIZE:
                size = BACKLOG_BATCH_SIZE
            yield slice(start, start + min(size, left))
            start += size

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Put the model back as it was if the gate or a diverging network stops a call."""
        before = self.state() if self.is_fitted and (self.settings.gate or "network" in self.settings.options) else None
        try:
            yield
        except DriftsieveError:
            if before:
                vars(self).update(vars(Learner.from_state(before, self.runtime)))
            raise

    def declare(self, labels: Sequence[Any], from_text: bool = False) -> None:
        """Add classes that have no rows yet."""
        classes = copy.deepcopy(self.classes)
        classes.extend(labels, from_text)
        self.classes = classes
        self._make_room(len(self.classes))

    def adopt_target(self, name: str) -> None:
        """Remember the label column's name for the command line, unless an input has it."""
        if fold(name) not in map(fold, self.encoder.kinds):
            self.settings = self.settings.model_copy(update={"target": name})

    def prepare(self, cells: Cells, y: Array) -> Array:
        """Encode rows that are about to be learnt, making room for their features and classes."""
        if not self.is_fitted and self.runtime.network is None:
            self.encoder.arrange(cells)
        self.encoder.adapt(cells)
        self._make_room(int(y.max()) + 1)
        return self.encoder.encode(cells)

    def _check_gate(self, x: Array, y: Array, place: str) -> None:
        ledger, recent = self.watch.ledger, self.watch.recent
        if not self.driver.steps:
            return
        guesses = (self.driver.method.scores(x) * self.class_weights()).argmax(1)
        if reason := objection(guesses, y, ledger["guess"][recent], ledger["given"][recent], self.classes.labels):
            raise HeldBackError(
                f"{place}: the batch that starts here is held back, because only {reason}. Nothing was learnt. "
                "Check its labels and columns; if they are right, learn it with --force (force=True in Python)."
            )

    def _step(self, x: Array, y: Array, **identity: Any) -> None:
        self.watch.step(x, y, self.encoder.steady_owners, self.class_weights(), **identity)
        self.check_finite(x)

    def check_finite(self, x: Array) -> None:
        """Closed-form methods cannot diverge."""
        if "network" in self.settings.options and not np.isfinite(self.driver.method.scores(x[:8])).all():
            raise diverged()

    def class_weights(self) -> Array:
        """What each class's probability is multiplied by. For a calibrated model that equals weighting its rows."""
        counts, wished = self.watch.counts, self.settings.class_weight
        if wished == "balanced":
            return 1 / np.where(counts > 0, counts, counts.max() + 1)
        weights = np.ones(len(counts))
        if isinstance(wished, dict):
            for index, weight in zip(self.classes.find(list(wished)), wished.values(), strict=True):
                weights[np.arange(len(counts)) == index] = weight
        return weights

    def _make_room(self, n_classes: int) -> None:
        """Start the method, or let it grow to the classes and features so far."""
        if self._watch is None:
            context = Context(self.encoder.space, n_classes, self.settings.seed, device=self.runtime.device)
            context.rare_share = RARE_SHARE
            context.encoder = next((column.encoder for column in self.encoder.media), None)
            if self.runtime.network is not None:
                self._body_width = self._body_width or context.space.width
                context.body, context.body_width = self.runtime.network, self._body_width
            self._watch = Watch(Driver(self.settings.method, self.config, context))
        context = self.driver.context
        context.space, context.n_classes = self.encoder.space, max(n_classes, context.n_classes)
        self.driver.make_room()
        self.watch.grow(context.n_classes, context.space)

    def parse(self, table: Table) -> Cells:
        return self.encoder.parse(self.inputs(table), self.runtime.device)

    def probabilities(self, cells: Cells) -> Array:
        """A column for each class, in order of arrival."""
        method, scores = self.driver.method, np.empty((len(cells), len(self.classes)))
        for part in chunks(len(cells), 10_000):
            scores[part] = method.scores(self.encoder.encode(cells[np.arange(part.start, part.stop)]))
        if self.settings.class_weight != "none":
            scores *= self.class_weights()
            scores /= scores.sum(1, keepdims=True)
        return scores

    def state(self) -> State:
        return {
            "settings": self.settings.model_dump(),
            "encoder": self.encoder.state(),
            "classes": self.classes.state(),
            "body_width": self._body_width,
            "unlabelled": self.unlabelled,
            "watch": self.watch.state(),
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
        learner.unlabelled = state["unlabelled"]
        learner.watch.restore(state["watch"])
        learner.driver.restore(state["driver"])
        return learner
