"""Votes of the nearest among the most recent rows."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import through
from driftsieve.ops.neighbours import as_points, as_queries, index_bits, smallest

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

REACH, ROWS_PER_CLASS = 2000, 20
"""It looks among the first number of rows, or among more if that leaves a class fewer than the second."""
FRAME_ROWS = 300
VOTES = {"1.0": [1.0, 0.0], "5.0": [5.0, 1 / 2000]}
"""Each vote's weights fall by a factor of e over so many ranks, and halve so often with each row of a voter's age."""
NEIGHBOURS = 24
UNIT, RADIUS = 512.0, 1900.0
"""A typical point's length on the lattice, and the greatest. Every sum in a squared distance stays under 2²⁴."""


class Neighbours(Expert):
    """Its state is the window itself. The voters are derived from that when they are first needed."""

    name = "neighbours"
    holds_rows = may_rest = True
    saved = ("reach", "votes")

    def __init__(self) -> None:
        self.reach = REACH
        self.votes = VOTES
        self._voters: list[Voters] = []

    @property
    def variants(self) -> list[str]:  # type: ignore[override]
        return [f"{space} {vote}" for space in ("scaled", "roots") for vote in self.votes]

    def grow(self, n_classes: int, space: Space) -> None:
        self._voters = []

    def learn(self, batch: Batch, memory: Memory) -> None:
        self.reach = max(REACH, ROWS_PER_CLASS * memory.context.n_classes)
        self.votes = VOTES
        self._voters = []

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._voters = []

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.grow(mapping.size, memory.context.space)
        return True

    def voters(self, memory: Memory) -> list["Voters"]:
        """The latest rows, in each space."""
        if not self._voters:
            newest_first = slice(None, -self.reach - 1, -1)
            spaces = coordinates(memory.buffer.x[newest_first], memory.context.space)
            self._voters = [Voters(points, memory, newest_first, self.votes) for points in spaces]
        return self._voters

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        spaces = coordinates(rows.x, memory.context.space)
        return np.concatenate(list(map(Voters.votes, self.voters(memory), spaces)))

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        x = rows.x
        space, sinh = memory.context.space, (x("Exp") - x("Neg")("Exp")) / 2.0
        raw = x.graph("Where", space.scale > 0, sinh * space.scale + space.centre, x)
        roots = raw("Sign") * raw("Abs")("Sqrt")
        return x.graph("Concat", *map(Voters.onnx, self.voters(memory), (x, roots)), axis=1)


def coordinates(x: Array, space: Space) -> tuple[Array, Array]:
    """The two spaces in which neighbours are sought: the scaled inputs, and signed square roots of the raw numbers.

    Roots suit counts and shares, whose spread grows with their size.
    """
    raw = space.raw(x)
    roots = np.abs(raw)
    return x, np.copysign(np.sqrt(roots, out=roots), raw, out=roots)


class Voters:
    """Labelled points. A neighbour's weight fades with its rank and its age.

    Points and queries are rounded to whole numbers. Their distances are then exact in single precision, which is
    twice as fast as double, and do not depend on how a matrix product orders its sums.
    """

    def __init__(self, points: Array, memory: Memory, rows: slice, votes: dict[str, list[float]]) -> None:
        frame = points[:: -(-len(points) // FRAME_ROWS)]
        self.centre = frame.mean(0, dtype=np.float64)
        self.scale = UNIT / (float(np.linalg.norm(frame - self.centre)) / len(frame) ** 0.5 or 1.0)
        self.points = as_points(self._on_lattice(points))
        self.transition = memory.transition
        # A reviewed label is counted apart, in a second set of columns, and then passed through T.
        trusted = memory.trusted[rows]
        self.columns = memory.buffer.y[rows] + len(self.transition) * trusted
        self.width = len(self.transition) * (2 if trusted.any() else 1)
        scales, fading = np.array(list(votes.values())).T[:, :, None]
        self.count = min(int(3 * scales.max()), NEIGHBOURS, len(points))  # further ranks would add 5%
        self.by_rank = np.exp(-np.arange(self.count) / scales)
        self.by_voter = memory.mass[rows] * np.exp2(-np.minimum(memory.ages[rows] * fading, 20))

    def _on_lattice(self, points: Array) -> Array:
        centred = points - self.centre
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        centred *= RADIUS / np.maximum(lengths, RADIUS / self.scale)[:, None]
        return np.rint(centred, out=centred).astype(np.float32)

    def votes(self, queries: Array) -> Array:
        """Shaped (votes, rows, classes)."""
        near = smallest(as_queries(self._on_lattice(queries), 1), self.points, self.count)
        cells = (np.arange(len(near))[:, None] * self.width + self.columns[near]).ravel()
        weights = self.by_rank[:, None] * self.by_voter.take(near, 1)
        sums = [np.bincount(cells, own.ravel(), len(near) * self.width) for own in weights]
        votes = np.reshape(sums, (-1, len(near), self.width))
        given, reviewed = np.split(votes, [len(self.transition)], axis=2)
        return given + through(reviewed, self.transition) if reviewed.size else given

    def onnx(self, queries: "Value") -> "Value":
        """Shaped (rows, votes, classes). Distances are rounded as `smallest` does, by arithmetic in place of bits."""
        graph, centred = queries.graph, queries - self.centre
        lengths = (centred * centred).sum(1, True)("Sqrt")("Max", RADIUS / self.scale)
        lattice, points = (centred / lengths * RADIUS)("Round"), self.points.astype(np.float64)
        squares = lattice @ points[:-2] + points[-2] + (lattice * lattice).sum(1, True) + 1.0
        bits = index_bits(points.shape[1])
        steps = 2.0 ** (23 - bits)
        exponent = ((squares + 0.5)("Log") / np.log(2))("Floor")
        rounded = exponent * steps + (squares / graph("Pow", 2.0, exponent) * steps)("Floor")
        keys = rounded * 2.0**bits + np.arange(float(points.shape[1]))
        near = graph.nodes("TopK", [keys, np.array([self.count])], 2, largest=0)[1]
        columns = graph("Gather", self.columns[:, None], near)
        ballots = columns("Equal", np.arange(self.width)).cast(np.float64)
        if self.width > len(self.transition):
            ballots = ballots @ np.vstack([np.eye(len(self.transition)), self.transition])
        # No product with a transpose: ONNX Runtime 1.20 would fuse the two into a kernel that lacks double precision.
        weights = graph("Gather", self.by_voter.T, near) * self.by_rank.T
        return (weights.reshape(0, 0, -1, 1) * ballots.reshape(0, 0, 1, -1)).sum(1)
