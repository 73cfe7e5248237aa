"""The contract that every method meets."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from pydantic import Field

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.config import Config
from driftsieve.core.errors import ModelError
from driftsieve.core.random import random_stream
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.review_fit import NO_REVIEWS, ReviewFit

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

TESTED_ROWS = 1000
TESTED_CELLS = 500_000
"""Rows times classes. Scoring takes some dozens of arrays of this size."""


def rows_at_once(n_classes: int) -> int:
    return min(TESTED_ROWS, TESTED_CELLS // n_classes)


def tested_rows(count: int, n_classes: int) -> slice:
    """The rows of a batch that a model is tested on before it learns them: all, or an even sample of a large one."""
    return slice(None, None, -(-count // rows_at_once(n_classes)))


@dataclass
class Context:
    """What a method may know of the run. The model keeps it current."""

    space: Space
    n_classes: int
    seed: int = 0
    step: int = 0
    device: str = "cpu"
    body: Any = None
    """A `torch.nn.Module` from inputs to features, to train in place of the network that the options name."""
    body_width: int = 0
    """The number of a vector's features that `body` takes."""
    encoder: str | None = None
    """The pretrained network that `network=encoder` starts from."""
    rare_share: float = 0.0
    """The part of a reservoir that is set aside, in equal shares, for each class. Published methods have none."""
    future_classes: int = 0
    """How many of the last classes belong to tasks that are yet to come. Only an experiment can know of any."""
    reviews: ReviewFit = NO_REVIEWS
    """What reviewed rows have shown of how labels go wrong."""
    originals: Array | None = None
    """For each row of this timestep, the id of the row that it is a copy of, or its own. None if there is no copy."""
    row_measures: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """The ids of rows and a value for each, which an experiment sets against the true labels. They are not stored."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The time that each stage of this timestep took."""
    measures: dict[str, Any] = field(default_factory=dict)
    """JSON values that the method reports on this timestep."""
    _streams: dict[str, np.random.Generator] = field(default_factory=dict)

    def begin(self, step: int) -> None:
        self.step, self.seconds, self.measures, self.row_measures, self._streams = step, {}, {}, {}, {}

    def rng(self, name: str) -> np.random.Generator:
        """This timestep's random stream of that name. Calls within a timestep continue it."""
        if name not in self._streams:
            self._streams[name] = random_stream(self.seed, name, self.step)
        return self._streams[name]

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start


class MethodConfig(Config):
    buffer_size: int = Field(1000, ge=1)
    """M: the most rows that the method stores."""

    @property
    def learns_tasks(self) -> bool:
        """Whether a whole file is one timestep, rather than being cut into several."""
        return False

    @property
    def hurries_backlogs(self) -> bool:
        """Whether the middle of a long input may be learnt in larger timesteps, at no cost to the final model."""
        return False

    @property
    def learns_afresh(self) -> bool:
        """Whether each timestep starts a new network from the buffer, so that an experiment needs only the last."""
        return False

    @property
    def trains_on_raw(self) -> bool:
        """Whether images and texts are wanted as pixels and tokens, rather than as an encoder's features."""
        return False

    @property
    def takes_sparse(self) -> bool:
        """Whether it learns from `Batch.sparse`, and scores with `scores_of`."""
        return False

    @property
    def takes_weights(self) -> bool:
        """Whether it reads `Batch.weights`. Otherwise each batch is resampled in proportion to them."""
        return False

    @property
    def uses_reviews(self) -> bool:
        """Whether it reads `Context.reviews`. Otherwise the labels of its buffer and its batches are mended for it."""
        return False

    @property
    def remaps_classes(self) -> bool:
        """Whether its `remap_classes` covers all its state. Otherwise the driver adds up its outputs."""
        return False

    @property
    def wants_noise_rate(self) -> bool:
        """Whether an experiment should tell the method its noise rate, as the option `noise_rate`."""
        return False


class HeldOutScores(Protocol):
    """Estimates of the share of each *observed* label, which a row's own label has no part in."""

    def shares(self, rows: Encoded) -> Array:
        """For rows that were not learnt."""

    def rough_shares(self, x: Array) -> Array:
        """The same, less exactly and at little cost."""

    def left_out(self, batch: Batch) -> Array:
        """For learnt rows, from all other rows up to now."""


class Exported(NamedTuple):
    probabilities: "Value"
    remarks: tuple[str, ...] = ()
    """What the file's user should know."""


class Method(Stateful, ABC):
    """A learner of batches. A subclass annotates `config` with its own options and lists its state in `saved`.

    The model calls `grow` before any batch that brings new classes or features, the first included, and also
    before `restore`.
    """

    Options: ClassVar[type[MethodConfig]] = MethodConfig
    has_network: ClassVar[bool] = False
    """Whether it can train a user's network. Such a method may diverge, and is checked after each timestep."""

    def __init__(self, config: Any, context: Context) -> None:
        self.config = config
        self.context = context

    @property
    def floor(self) -> int:
        """The rows of each class that the buffer should keep, however rare the class."""
        return int(self.context.rare_share * self.config.buffer_size / self.context.n_classes)

    @abstractmethod
    def learn(self, batch: Batch) -> Array | None:
        """Take one timestep. A method that can score the batch's rows without their own labels returns those scores."""

    @abstractmethod
    def scores(self, x: Array) -> Array:
        """Class probabilities. A row's scores depend on that row alone, and scoring changes no state."""

    def scores_of(self, rows: Encoded) -> Array:
        return self.scores(rows.x)

    @abstractmethod
    def relabel(self, revision: Revision) -> None:
        """Replace learnt labels by reviewed ones."""

    def apply_reviews(self) -> None:
        """`Context.reviews` has changed."""

    @abstractmethod
    def stored(self) -> Batch:
        """Every row that the method holds."""

    @property
    def held_out(self) -> HeldOutScores | None:
        """The method's own held-out scores. Without them, the model keeps a ridge regression to provide some."""
        return None

    @property
    def noise(self) -> LabelNoise | None:
        """The estimate that the method corrects its predictions by, which the audit and the status then share."""
        return None

    def onnx_of(self, rows: "GraphRows", with_rows: bool) -> Exported:
        return self.onnx(rows.x, with_rows)

    def onnx(self, x: "Value", with_rows: bool) -> Exported:
        """`scores`, in an ONNX graph. Stored rows may be written into it only `with_rows`."""
        raise ModelError(f"The method {type(self).__name__} scores rows in a way that cannot be exported.")

    def copy_for(self, context: Context) -> Self:
        """A copy that can learn while this method stays as it is."""
        twin = type(self)(self.config, context)
        twin.grow(context.n_classes, context.space)
        twin.restore(self.state())
        return twin

    def labelled(self) -> Batch:
        """The stored rows whose labels the method trains on."""
        return self.stored()
