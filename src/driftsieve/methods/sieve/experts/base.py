"""The interface of an expert, and a set of experts by name."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import State, Stateful
from driftsieve.methods.sieve.memory import Memory

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value


class Expert(Stateful, ABC):
    """Estimates the share of each *observed* label. `sieve` mixes the experts, and only then undoes the noise.

    An expert lists its state in `saved`, and makes room for new classes and features in `grow`.
    """

    name: ClassVar[str]
    variants: Sequence[str] = ("main",)
    """An expert may give several opinions, which are weighted apart."""
    holds_rows: ClassVar[bool] = False
    """Whether its ONNX form contains training rows."""
    may_rest: ClassVar[bool] = False
    """Whether it is so costly to ask that, while it adds little, it gets no weight and is only tried now and then."""
    may_wait: ClassVar[bool] = False
    """Whether a timestep costs it so much that small batches are joined for it. They come without their terms."""
    is_lasting: ClassVar[bool] = False
    """Whether its first opinion draws on all the past, and so belongs to the long memory."""
    forgets_classes: ClassVar[bool] = False
    """Whether it unlearns a class that stops coming, and so leaves the long memory while one is absent."""

    @abstractmethod
    def learn(self, batch: Batch, memory: Memory) -> None:
        """Take a timestep's rows, which `memory` has just been offered."""

    @abstractmethod
    def revise(self, revision: Revision, memory: Memory) -> None:
        """Replace learnt labels by reviewed ones. `memory` has the new labels already."""

    @abstractmethod
    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        """Scores shaped (variants, rows, classes). They are clipped at zero and scaled to sum to one."""

    @abstractmethod
    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        """The same scores in an ONNX graph, shaped (rows, variants, classes)."""

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        """Merge and drop classes, as `memory` has. An expert that returns False, since it cannot, starts afresh."""
        return False

    @property
    def is_active(self) -> bool:
        """Whether it has opinions. An expert may be inactive on inputs that it has no use for."""
        return True

    @property
    def opinion_names(self) -> list[str]:
        return [f"{self.name}/{variant}" for variant in self.variants]


class Experts(Stateful):
    """Stored by name, so that an expert which a stored model lacks starts afresh."""

    def __init__(self, experts: Iterable[Expert]) -> None:
        self._experts = {expert.name: expert for expert in experts}

    def __iter__(self) -> Iterator[Expert]:
        return iter(self._experts.values())

    def __getitem__(self, name: str) -> Any:
        return self._experts[name]

    def _parts(self) -> dict[str, Any]:
        return self._experts

    def restore(self, state: State) -> None:
        for name in state.keys() & self._experts.keys():
            self._experts[name].restore(state[name])

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._experts = {name: expert.copy() for name, expert in self._experts.items()}
        return twin
