"""The model, which owns its encoder, classes, method and observers."""

import copy
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from driftsieve.assessment.assessment import Assessment
from driftsieve.assessment.assessor import Assessor
from driftsieve.core.arrays import Array, chunks, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, ModelError, diverged
from driftsieve.core.labels import Vocabulary
from driftsieve.core.state import State
from driftsieve.data.table import Table, fold
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder
from driftsieve.methods import registry
from driftsieve.methods.base import Context, Exported
from driftsieve.methods.driver import Driver, configure
from driftsieve.model.class_weights import class_weights
from driftsieve.model.predicted import Predicted
from driftsieve.model.settings import DEFAULT_BATCH_SIZE, Runtime, Settings
from driftsieve.monitor.events import ListedEvent
from driftsieve.monitor.ledger import Ledger, as_learnt
from driftsieve.monitor.monitor import Monitor
from driftsieve.monitor.observer import Identities, Inputs, Labelled
from driftsieve.monitor.pool import Pool
from driftsieve.monitor.readings import Readings, read
from driftsieve.monitor.timeline import Timeline
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.suspicion import Suspicion

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows

RARE_SHARE = 0.05
"""The part of a buffer that is set aside, in equal shares, for the classes."""
KEPT_MEASURES = 200
SCORED_ROWS = 10_000
"""Rows are encoded and scored so many at a time, to bound memory."""


class Model:
    """An error may leave a model part-way through a change, so changes are made to a `copy`: see `Service`."""

    def __init__(self, settings: Settings, runtime: Runtime | None = None) -> None:
        self.config = configure(settings.method, settings.options)
        # Every option is stored, so that a later change of a default leaves this model as it is.
        self.settings = settings.model_copy(update={"options": self.config.model_dump()})
        self.runtime = runtime or Runtime()
        if self.runtime.network is not None and not registry.load(settings.method).has_network:
            raise InputError(f"The method {settings.method} has no network. Choose a neural method, such as cnldd.")
        self.encoder, self.classes, self.monitor = TableEncoder(self.config.takes_sparse), Vocabulary(), Monitor()
        self.counts: Array = np.zeros(0, np.int64)  # of each label
        self.measures: list[dict[str, Any]] = []  # what the method reported on its latest timesteps
        self.unlabelled = 0
        self.weight_unit = 1.0
        self.assessor = Assessor()
        self.read_only = False
        self.commit: int | None = None  # its number, for a model that is served from a folder
        self._body_width = 0  # the inputs of a user's network, and 0 without one
        self._driver: Driver | None = None
        self._scoring = threading.Lock()  # a network is switched between modes as it scores

    # What the model knows

    @property
    def is_fitted(self) -> bool:
        return self._driver is not None

    @property
    def driver(self) -> Driver:
        if self._driver is None:
            raise ModelError("The model has learnt nothing yet.")
        return self._driver

    @property
    def steps(self) -> int:
        return self.driver.steps if self.is_fitted else 0

    @property
    def rows(self) -> int:
        return self.driver.rows if self.is_fitted else 0

    @property
    def ledger(self) -> Ledger:
        return self.monitor.ledger

    @property
    def events(self) -> list[ListedEvent]:
        return [event.listed(self.monitor.timeline) for event in self.monitor.drift.events]

    @property
    def batch_size(self) -> int | None:
        """The rows of a timestep, or None where each input is one."""
        return self.settings.batch_size or (None if self.config.learns_tasks else DEFAULT_BATCH_SIZE)

    @property
    def media_choices(self) -> MediaChoices:
        raw = self.config.trains_on_raw or self.runtime.network is not None
        return MediaChoices(self.settings.encoder, self.settings.image_size, raw)

    def stored_rows(self) -> Batch:
        return self.driver.stored()

    @property
    def assessment(self) -> Assessment:
        return Assessment(self, self.assessor)

    def noise(self) -> LabelNoise:
        return self.assessment.noise

    def suspicion(self) -> Suspicion:
        return self.assessment.suspicion

    # Scoring, which changes nothing

    def inputs(self, table: Table) -> Table:
        """The table without its label, id, source, weight and ignored columns."""
        return table if table.positional else table.without(self.settings.other_columns)

    def parse(self, table: Table) -> Cells:
        return self.encoder.parse(self.inputs(table), self.runtime.device)

    def encode(self, cells: Cells) -> Encoded:
        return self.encoder.encode_all(cells)

    def readings(self, cells: Cells, x: Array | None = None) -> Readings:
        """What the observers watch of these cells. `x` holds their features, if those are at hand."""
        return read(self.encoder, cells, x, self.settings.time)

    def scores(self, rows: Encoded) -> Array:
        """The method's probabilities for encoded rows, with a column for each class in order of arrival."""
        with self._scoring:
            return self.driver.scores(rows)

    def probabilities(self, cells: Cells) -> Array:
        """`scores`, with the class weights."""
        scores = np.empty((len(cells), len(self.classes)))
        for part in chunks(len(cells), SCORED_ROWS):
            scores[part] = self.scores(self.encode(cells[np.arange(part.start, part.stop)]))
        return self.weighted(scores)

    def weighted(self, scores: Array) -> Array:
        if self.settings.class_weight == "none":
            return scores
        scores = scores * self.class_weights()
        return scores / scores.sum(1, keepdims=True)

    def class_weights(self) -> Array:
        """What each class's probability is multiplied by. For a calibrated model that equals weighting its rows."""
        return class_weights(self.settings.class_weight, self.classes, self.counts)

    def onnx(self, rows: "GraphRows", with_rows: bool) -> Exported:
        with self._scoring:
            return self.driver.onnx(rows, with_rows)

    # Changes

    def require_writable(self) -> None:
        if self.read_only:
            raise ModelError("This model is a read-only snapshot. Change it in a transaction.")

    def update_settings(self, choices: Mapping[str, Any], owner: str = "learn") -> None:
        """Take the choices of a later call."""
        self.require_writable()
        earlier, self.settings = self.settings, self.settings.continued(choices, owner)
        if fold(self.settings.time or "") != fold(earlier.time or ""):
            self.monitor.timeline = Timeline()
        if not self.settings.pool_rows:
            self.monitor.pool, self.monitor.drawn = Pool(), Pool()
        if self.encoder.kinds:
            self.encoder.override(self.settings.types, choices.get("decimal"))
        for column in self.encoder.media if self.settings.encoder != earlier.encoder else ():
            column.relocate(choices["encoder"])

    def move(self, runtime: Runtime) -> None:
        """Run on another device from now on."""
        self.require_writable()
        if runtime.network is not self.runtime.network:
            raise InputError("The model was created with another network, which cannot change. Start a new model.")
        if runtime.device != self.runtime.device:
            self.runtime, self.driver.context.device = runtime, runtime.device
            self._driver = self.driver.copy()

    def declare(self, labels: Sequence[Any], from_text: bool = False) -> None:
        """Add classes that have no rows yet."""
        self.require_writable()
        self.classes.extend(labels, from_text)
        self._make_room(len(self.classes))

    def adopt_target(self, name: str) -> None:
        """Remember the label column's name for the command line, unless an input has it."""
        if fold(name) not in map(fold, self.encoder.kinds):
            self.update_settings({"target": name})

    def prepare(self, cells: Cells, y: Array) -> Encoded:
        """Encode rows that are about to be learnt, making room for their features and classes."""
        self.require_writable()
        if not self.is_fitted and self.runtime.network is None:
            self.encoder.arrange(cells)
        self.encoder.adapt(cells)
        self._make_room(int(y.max()) + 1)
        return self.encode(cells)

    def step(
        self,
        rows: Encoded,
        y: Array,
        identities: Identities,
        inputs: Inputs,
        predicted: Predicted | None = None,
        weights: Array | None = None,
        sources: Array | None = None,
    ) -> None:
        """One timestep, of rows from `prepare`: test the method on them, have it learn them, and show the observers.

        A row that was `predicted` while it waited for its label is tested by that prediction.
        """
        driver, n, step = self.driver, len(y), self.steps + 1
        batch = rows.labelled(y, driver.next_positions(n), weights)
        tested = self.assessor.tested(self, n)
        scores, arrival, guesses = None, None, np.full(n, -1)
        if self.steps:
            scores = arrival = self.scores(rows[tested])
            guesses[tested] = (arrival * self.class_weights()).argmax(1)
            if predicted:
                arrival, guesses[tested] = predicted[tested].replacing(arrival, guesses[tested])
        prepared = self.assessor.before_learning(self, batch, scores, identities, sources)
        batch = prepared.batch
        left_out = driver.learn(rows.x, prepared.labels, rows.sparse, batch.weights)
        held_out = self.assessor.held_out(prepared, left_out)
        self._check_finite(rows)
        self.counts = self.counts + np.bincount(y, minlength=len(self.counts))
        if driver.context.measures:
            self.measures = [*self.measures, {"step": step} | driver.context.measures][-KEPT_MEASURES:]
        self.monitor.see_inputs(inputs)
        self.monitor.see_labelled(Labelled(step, batch, identities, tested, arrival, guesses, held_out))
        self.assessor.after_learning(self)

    def relabel(self, entries: Array, rows: Encoded, y: Array, trusted: bool = True, restated: bool = False) -> None:
        """Give these entries of the ledger, whose inputs are `rows`, the classes `y`. See `Revision`."""
        known = self.ledger.entries.take(entries)
        batch = as_learnt(rows, known.width).labelled(y, known.position, known.weight)
        self._revise(Revision(batch, known.label.astype(np.int64), known.trusted, trusted, restated))
        self.ledger.amend(entries, label=y, trusted=trusted)
        self.monitor.suspects.remove(batch.ids)

    def add_reviewed(self, rows: Encoded, y: Array, identities: Identities, given: Array, trusted: bool = True) -> None:
        """Add rows from `prepare` that the ledger lacks. `given` holds the labels that they had before."""
        batch = rows.labelled(y, self.driver.next_positions(len(y)))
        self._revise(Revision(batch, np.full(len(y), -1), np.zeros(len(y), bool), trusted))
        self.ledger.add_reviewed(self.steps, batch, identities, given, trusted)
        self.monitor.reviews.total += len(y) * trusted

    def study(self) -> None:
        """Learn from the reviewed rows how labels go wrong, and have the method take that in."""
        self.require_writable()
        self.assessor.fit_reviews(self)

    def remap_classes(self, mapping: ClassMap) -> None:
        """Merge and retire classes in every part."""
        self.require_writable()
        self.assessor.remap_classes(self, mapping)
        for part in (self.classes, self.monitor, self.driver):
            part.remap_classes(mapping)
        self.counts = mapping.summed(self.counts)
        self.study()

    def _revise(self, revision: Revision) -> None:
        self.require_writable()
        self.driver.relabel(revision)
        self.assessor.relabel(revision)
        self._check_finite(revision.rows.inputs)
        added, removed = revision.rows.y, revision.previous[revision.previous >= 0]
        size = len(self.counts)
        self.counts = self.counts + np.bincount(added, minlength=size) - np.bincount(removed, minlength=size)

    def _check_finite(self, rows: Encoded) -> None:
        if self.driver.method.has_network and not np.isfinite(self.scores(rows[:8])).all():
            raise diverged()

    def _make_room(self, n_classes: int) -> None:
        """Start the method, or let every part grow to the classes and features so far."""
        if self._driver is None:
            self._start(n_classes)
        context = self.driver.context
        n_classes = max(n_classes, self.driver.n_classes)
        context.space, context.n_classes = self.encoder.space, self.driver.outputs.count(n_classes)
        self.driver.make_room()
        self.monitor.grow(n_classes, context.space)
        self.counts = widen(self.counts, n_classes)
        self.assessor.grow(self, n_classes)

    def _start(self, n_classes: int) -> None:
        context = Context(self.encoder.space, n_classes, self.settings.seed, device=self.runtime.device)
        context.rare_share = RARE_SHARE
        context.encoder = next((column.encoder for column in self.encoder.media), None)
        if self.runtime.network is not None:
            self._body_width = self._body_width or context.space.width
            context.body, context.body_width = self.runtime.network, self._body_width
        self._driver = Driver(self.settings.method, self.config, context)

    # Copies and storage

    def copy(self) -> "Model":
        """A copy that can change while this model stays as it is. Large arrays are shared until they are replaced."""
        twin = copy.copy(self)
        twin.read_only, twin._scoring = False, threading.Lock()
        twin.encoder, twin.classes, twin.monitor = self.encoder.copy(), self.classes.copy(), self.monitor.copy()
        twin._driver = self._driver and self._driver.copy()
        twin.assessor = self.assessor.copy()
        return twin

    def differs_from(self, earlier: "Model") -> bool:
        """Whether this copy of `earlier` has learnt, been corrected or taken other settings since."""

        def traits(model: Model) -> tuple[Any, ...]:
            monitor = model.monitor
            votes = monitor.sources.position.tobytes(), monitor.sources.label.tobytes()
            changes = (
                model.driver.updates,
                monitor.reviews.draws,
                monitor.reviews.asked.truth.tobytes(),
                model.ledger.entries.given.tobytes(),
                votes,
            )
            return changes, model.classes.state(), model.settings, model.encoder.columns

        return traits(self) != traits(earlier)

    def state(self) -> State:
        return {
            "settings": self.settings.model_dump(),
            "encoder": self.encoder.state(),
            "classes": self.classes.state(),
            "counts": self.counts.copy(),
            "measures": copy.deepcopy(self.measures),
            "body_width": self._body_width,
            "unlabelled": self.unlabelled,
            "weight_unit": self.weight_unit,
            "assessor": self.assessor.state(self),
            "monitor": self.monitor.state(),
            "driver": self.driver.state(),
        }

    @classmethod
    def from_state(cls, state: State, runtime: Runtime | None = None) -> "Model":
        model = cls(Settings.parse(state["settings"], "The stored model"), runtime)
        model._body_width = state["body_width"]
        if bool(model._body_width) != (model.runtime.network is not None):
            raise ModelError(
                "A model that was trained on a network of your own needs that network to open, and no other does: "
                "StreamClassifier.load(path, network=module)."
            )
        model.encoder.restore(state["encoder"])
        model.classes.restore(state["classes"])
        model._make_room(len(model.classes))
        model.counts, model.measures, model.unlabelled = state["counts"], state["measures"], state["unlabelled"]
        model.weight_unit = state["weight_unit"]
        model.monitor.restore(state["monitor"])
        model.assessor.restore(model, state["assessor"])
        model.driver.restore(state["driver"])
        return model
