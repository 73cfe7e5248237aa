"""The model, which owns its encoder, classes, method, observers and history."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from driftsieve.assessment.assessment import Assessment
from driftsieve.assessment.assessor import Assessor
from driftsieve.core.arrays import Array, chunks, widen
from driftsieve.core.batch import Encoded
from driftsieve.core.errors import InputError, ModelError, diverged
from driftsieve.core.labels import Vocabulary
from driftsieve.core.state import State
from driftsieve.data.table import Table, fold
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder
from driftsieve.history.history import History
from driftsieve.methods import registry
from driftsieve.methods.base import Context, Exported
from driftsieve.methods.driver import Driver, configure
from driftsieve.model.class_weights import class_weights
from driftsieve.model.incumbent import Pooling, check_probabilities, opinions_of, own_column
from driftsieve.model.screening import Screen
from driftsieve.model.settings import DEFAULT_BATCH_SIZE, Runtime, Settings
from driftsieve.model.thresholds import decide, solved
from driftsieve.monitor.events import ListedEvent
from driftsieve.monitor.ledger import Ledger
from driftsieve.monitor.monitor import Monitor
from driftsieve.monitor.profile import Profile
from driftsieve.monitor.readings import Readings, read
from driftsieve.monitor.timeline import Timeline

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows

RARE_SHARE = 0.05
"""The part of a buffer that is set aside, in equal shares, for the classes."""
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
        self.encoder = TableEncoder(self.config.takes_sparse)
        self.classes = Vocabulary()
        self.monitor = Monitor()
        self.screen = Screen()
        self.assessor = Assessor()
        self.pooling = Pooling(settings.incumbent)
        self.open_history: Callable[[], History] = History
        self.counts: Array = np.zeros(0, np.int64)  # of each label
        self.measures: list[dict[str, Any]] = []  # what the method reported on its latest timesteps
        self.unlabelled = 0
        self.weight_unit = 1.0
        self.read_only = False
        self.commit: int | None = None  # its number, for a model that is served from a folder
        self._body_width = 0  # the inputs of a user's network, and 0 without one
        self._driver: Driver | None = None
        self._thresholds: Array | None = None  # kept only while the model is read-only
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
        monitor = self.monitor
        return [event.listed(monitor.timeline, monitor.origins) for event in monitor.drift.events]

    @property
    def batch_size(self) -> int | None:
        """The rows of a timestep, or None where each input is one."""
        return self.settings.batch_size or (None if self.config.learns_tasks else DEFAULT_BATCH_SIZE)

    @property
    def media_choices(self) -> MediaChoices:
        raw = self.config.trains_on_raw or self.runtime.network is not None
        return MediaChoices(self.settings.encoder, self.settings.image_size, raw)

    @cached_property
    def history(self) -> History:
        """It is read only when it is needed. Every change of the model replaces it."""
        return self.open_history()

    @property
    def assessment(self) -> Assessment:
        return Assessment(self, self.assessor)

    # Scoring, which changes nothing

    def inputs(self, table: Table) -> Table:
        """The table without its label, id, source, weight and ignored columns."""
        return table if table.positional else table.without(self.settings.other_columns, but=self.encoder.columns)

    def parse(self, table: Table) -> Cells:
        cells = self.encoder.parse(self.inputs(table), self.runtime.device)
        for label, name in self.settings.incumbent.items():
            if label:
                check_probabilities(cells.values[own_column(self.encoder, name).name], name, table)
        return cells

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
        """`scores`, pooled with any incumbent's, and with the class weights."""
        scores = np.empty((len(cells), len(self.classes)))
        for part in chunks(len(cells), SCORED_ROWS):
            scores[part] = self.scores(self.encode(cells[part]))
        opinions = self.opinions(cells)
        return self.weighted(scores if opinions is None else self.pooling.pooled(scores, opinions))

    def opinions(self, cells: Cells) -> Array | None:
        """The incumbent's probabilities, if there is one."""
        columns = self.settings.incumbent
        return opinions_of(cells, columns, self.encoder, self.classes) if columns else None

    def decisions(self, probabilities: Array) -> Array:
        """Each row's class under the thresholds. Ties go to the first in sorted order."""
        order = self.classes.sorted_order()
        return order[decide(probabilities[:, order], self.thresholds()[order])[0]]

    def thresholds(self) -> Array:
        """By class, and NaN for one without."""
        thresholds = solved(self, self.settings.threshold) if self._thresholds is None else self._thresholds
        self._thresholds = thresholds if self.read_only else None
        return thresholds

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

    def update_settings(self, choices: Mapping[str, Any], owner: str = "learn", of_columns: bool = False) -> None:
        """It records nothing, so by itself it suits a snapshot: see `changes.change_settings`."""
        self.require_writable()
        earlier = self.settings
        self.settings = settings = earlier.continued(choices, owner)
        if fold(settings.time or "") != fold(earlier.time or ""):
            self.monitor.timeline = Timeline()
        if settings.incumbent != earlier.incumbent:
            self.pooling = Pooling(settings.incumbent)
        if not settings.history_limit.rows:
            self.monitor.suspects.drop_cells()
        if not self.encoder.kinds:
            return
        newly_ignored = [name for name in settings.ignore if name not in earlier.ignore]
        if of_columns and self.encoder.change_columns(settings.types, newly_ignored):
            self.monitor.profile = Profile()  # it knows columns by their places
            self.screen.abandon()
        self.encoder.override(settings.types, choices.get("decimal"))
        for column in self.encoder.media if settings.encoder != earlier.encoder else ():
            column.relocate(choices["encoder"])

    def move(self, runtime: Runtime) -> None:
        """Run on another device from now on."""
        self.require_writable()
        if runtime.network is not self.runtime.network:
            raise InputError("The model was created with another network, which cannot change. Start a new model.")
        if runtime.device != self.runtime.device:
            self.runtime = runtime
            self.driver.context.device = runtime.device
            self._driver = self.driver.copy()

    def declare(self, labels: Sequence[Any], from_text: bool = False) -> None:
        """Add classes that have no rows yet."""
        self.require_writable()
        self.classes.declare(labels, from_text)
        if self.is_fitted:
            self.make_room()

    def prepare(self, cells: Cells) -> Encoded:
        """Encode rows that are about to be learnt, with any new features that they need. `make_room` must follow."""
        self.require_writable()
        if not self.is_fitted and self.runtime.network is None:
            self.encoder.arrange(cells)
        self.encoder.adapt(cells)
        return self.encode(cells)

    def check_finite(self, rows: Encoded) -> None:
        if self.driver.method.has_network and not np.isfinite(self.scores(rows[:8])).all():
            raise diverged()

    def make_room(self, n_classes: int | None = None) -> None:
        """Start the method, or let every part grow to the features so far and that many classes, by default all."""
        n_classes = n_classes or len(self.classes)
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
        twin.read_only = False
        twin._thresholds = None
        twin._scoring = threading.Lock()
        for name in ("encoder", "classes", "monitor", "screen", "pooling", "assessor", "_driver"):
            part = getattr(self, name)
            setattr(twin, name, None if part is None else part.copy())
        return twin

    def become(self, other: "Model") -> None:
        """Take the place of the other model, which must not be used again."""
        self.__dict__ = vars(other) | {"commit": self.commit}

    def state(self) -> State:
        """Without the history, which holds earlier states."""
        state = {
            "settings": self.settings.model_dump(),
            "encoder": self.encoder.state(),
            "classes": self.classes.state(),
            "counts": self.counts.copy(),
            "measures": copy.deepcopy(self.measures),
            "body_width": self._body_width,
            "unlabelled": self.unlabelled,
            "weight_unit": self.weight_unit,
            "monitor": self.monitor.state(),
            "screen": self.screen.state(),
            "pooling": self.pooling.state(),
        }
        if self.is_fitted:
            state |= {"assessor": self.assessor.state(self), "driver": self.driver.state()}
        return state

    @classmethod
    def from_state(cls, state: State, runtime: Runtime | None = None) -> "Model":
        model = cls(Settings.parse(state["settings"], "The stored model"), runtime)
        model.encoder.restore(state["encoder"])
        model.classes.restore(state["classes"])
        model._body_width = state["body_width"]
        if "driver" in state:
            if bool(model._body_width) != (model.runtime.network is not None):
                raise ModelError(
                    "A model that was trained on a network of your own needs that network to open, and no other "
                    "does: StreamClassifier.load(path, network=module)."
                )
            model.make_room()
            model.assessor.restore(model, state["assessor"])
            model.driver.restore(state["driver"])
        model.counts = state["counts"]
        model.measures = state["measures"]
        model.unlabelled = state["unlabelled"]
        model.weight_unit = state["weight_unit"]
        model.monitor.restore(state["monitor"])
        model.screen.restore(state["screen"])
        model.pooling.restore(state["pooling"])
        return model
