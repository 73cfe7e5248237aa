"""Running a method through timesteps."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision, Sparse
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import State, Stateful
from driftsieve.memory.outputs import Outputs
from driftsieve.methods import registry
from driftsieve.methods.base import Context, Exported, MethodConfig

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows


def configure(name: str, options: Mapping[str, Any]) -> MethodConfig:
    return registry.load(name).Options.parse(options, f"The method {name}")


def share_options(names: Sequence[str], options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each method's part of `options`, checked. An option that none of them has is an error."""
    fields = {name: registry.load(name).Options.model_fields for name in names}
    unclaimed = set(options).difference(*fields.values())
    parts = {name: {key: options[key] for key in options if key in fields[name] or key in unclaimed} for name in names}
    for name, part in parts.items():
        configure(name, part)
    return parts


def _in_proportion(weights: Array, rng: np.random.Generator) -> Array:
    """As many rows again, by systematic resampling: each comes within one of its due number of times."""
    ends = np.cumsum(weights, dtype=float)
    return np.searchsorted(ends, (np.arange(len(ends)) + rng.random()) * ends[-1] / len(ends)).clip(max=len(ends) - 1)


class Driver(Stateful):
    """A method with its clock. Set `context.space` and `context.n_classes` before a batch that enlarges them."""

    saved = ("method", "outputs", "steps", "updates", "rows")

    def __init__(self, name: str, config: MethodConfig, context: Context) -> None:
        self.context = context
        self.method = registry.load(name)(config, context)
        self.outputs = Outputs()
        self.steps = 0
        self.updates = 0  # timesteps and corrections, each of which has random streams of its own
        self.rows = 0
        self._size: tuple[int, tuple[int, ...]] | None = None
        self.make_room()

    def make_room(self) -> None:
        size = (self.context.n_classes, self.context.space.shape)
        if size != self._size:
            self.method.grow(self.context.n_classes, self.context.space)
            self._size = size

    def _begin(self) -> None:
        self.make_room()
        self.context.begin(self.updates)
        self.updates += 1

    def next_positions(self, count: int) -> Array:
        return self.rows + np.arange(count)

    def learn(self, x: Array, y: Array, sparse: Sparse | None = None, weights: Array | None = None) -> Array | None:
        """One timestep. Returns the method's own out-of-sample scores for these rows, if it has any."""
        self._begin()
        batch = Batch(x, self.outputs.of(y), self.next_positions(len(y)), sparse, weights)
        if resampled := weights is not None and not self.method.config.takes_weights:
            batch = batch[_in_proportion(batch.mass, self.context.rng("weights"))]
        with self.context.timed("step"):
            scores = self.method.learn(batch)
        self.steps += 1
        self.rows += len(y)
        return None if resampled or scores is None else self.outputs.chances(scores)

    def relabel(self, revision: Revision) -> None:
        self._begin()
        rows = replace(revision.rows, y=self.outputs.of(revision.rows.y))
        self.method.relabel(replace(revision, rows=rows, previous=self.outputs.of(revision.previous)))
        self.rows += int((revision.previous < 0).sum())

    def apply_reviews(self) -> None:
        self._begin()
        self.method.apply_reviews()

    def scores(self, rows: Encoded) -> Array:
        return self.outputs.chances(self.method.scores_of(rows))

    def onnx(self, rows: "GraphRows", with_rows: bool) -> Exported:
        chances, remarks = self.method.onnx_of(rows, with_rows)
        return Exported(self.outputs.chances_in_onnx(chances, self.n_classes, 1), remarks)

    def stored(self) -> Batch:
        rows = self.method.stored()
        return replace(rows, y=self.outputs.to_classes(self.context.n_classes).labels(rows.y))

    @property
    def n_classes(self) -> int:
        return self.context.n_classes - self.outputs.count(0)

    def remap_classes(self, mapping: ClassMap) -> None:
        self._begin()
        if self.method.config.remaps_classes:
            self.context.n_classes = mapping.size
        else:  # the rows that it stores still move to the output of their class, or leave
            self.outputs.remap_classes(mapping)
            mapping = self.outputs.to_classes(self.context.n_classes)
            mapping = replace(mapping, targets=self.outputs.of(mapping.targets), size=self.context.n_classes)
        self.method.remap_classes(mapping)
        self.make_room()

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.context = replace(self.context, seconds={}, measures={}, _streams={})
        twin.method, twin.outputs = self.method.copy_for(twin.context), self.outputs.copy()
        return twin

    def restore(self, state: State) -> None:
        n_classes = self.n_classes
        self.outputs.restore(state["outputs"])
        self.context.n_classes = self.outputs.count(n_classes)
        self.make_room()
        super().restore(state)
