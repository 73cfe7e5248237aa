"""Votes of the nearest among the most recent rows."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.compiled import compiled
from driftsieve.core.space import Space
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import through
from driftsieve.ops.neighbours import as_points, as_queries, index_bits, smallest

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

REACH, ROWS_PER_CLASS = 2000, 20
"""It looks among the first number of rows, or among more if that leaves a class fewer than the second."""
NEIGHBOURS = 24
FRAME_ROWS = 300
RANK_SCALES = (1.0, 4.0, 16.0)
RECENT_SCALE, RECENT_HALF_LIFE = 8.0, 400.0
VOTES = len(RANK_SCALES) + 1
UNIT, RADIUS = 512.0, 1900.0
"""A typical point's length on the lattice, and the greatest. Every sum in a squared distance stays under 2²⁴."""


class Neighbours(Expert):
    """Its state is the window itself. The voters are derived from that when they are first needed."""

    name = "neighbours"
    variants = tuple(f"{space} {vote}" for space in ("scaled", "roots") for vote in (*RANK_SCALES, "recent"))
    holds_rows = may_rest = True
    saved = ("reach",)

    def __init__(self) -> None:
        self.reach = REACH
        self._voters: list[Voters] = []

    def grow(self, n_classes: int, space: Space) -> None:
        self._voters = []

    def learn(self, batch: Batch, memory: Memory) -> None:
        self.reach = max(REACH, ROWS_PER_CLASS * memory.context.n_classes)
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
            self._voters = [Voters(points, memory, newest_first) for points in spaces]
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
    """Labelled points. A neighbour's weight fades with its rank, at three rates. The last vote also fades with age.

    Points and queries are rounded to whole numbers. Their distances are then exact in single precision, which is
    twice as fast as double, and do not depend on how a matrix product orders its sums.
    """

    def __init__(self, points: Array, memory: Memory, rows: slice) -> None:
        frame = points[:: -(-len(points) // FRAME_ROWS)]
        self.centre = frame.mean(0, dtype=np.float64)
        self.scale = UNIT / (float(np.linalg.norm(frame - self.centre)) / len(frame) ** 0.5 or 1.0)
        self.points = as_points(self._on_lattice(points))
        self.transition = memory.transition
        # A reviewed label is counted apart, in a second set of columns, and then passed through T.
        trusted = memory.trusted[rows]
        self.columns = (memory.buffer.y[rows] + len(self.transition) * trusted).astype(np.uint32)
        self.width = len(self.transition) * (2 if trusted.any() else 1)
        self.mass = memory.mass[rows].astype(np.float32)
        self.recency = np.exp2(-np.minimum(memory.ages[rows] / RECENT_HALF_LIFE, 20)).astype(np.float32)
        self.count = min(NEIGHBOURS, len(points))
        scales = np.array([*RANK_SCALES, RECENT_SCALE], np.float32)
        self.rank_weights = np.exp(-np.arange(self.count, dtype=np.float32) / scales[:, None])

    def _on_lattice(self, points: Array) -> Array:
        lattice = np.empty(points.shape, np.float32)
        _round(np.ascontiguousarray(points, np.float64), self.centre, self.scale, lattice)
        return lattice

    def votes(self, queries: Array) -> Array:
        """Shaped (VOTES, rows, classes)."""
        near = smallest(as_queries(self._on_lattice(queries), 1), self.points, self.count)
        votes = np.zeros((VOTES, len(queries), self.width), np.float32)
        _count(near, self.columns, self.mass, self.rank_weights, self.recency, votes)
        given, reviewed = np.split(votes, [len(self.transition)], axis=2)
        return given + through(reviewed, self.transition) if reviewed.size else given

    def onnx(self, queries: "Value") -> "Value":
        """Shaped (rows, VOTES, classes). Distances are rounded as `smallest` does, by arithmetic in place of bits."""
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
        columns = graph("Gather", self.columns.astype(np.int64)[:, None], near)
        mass = graph("Gather", self.mass.astype(np.float64)[:, None], near)
        ballots = columns("Equal", np.arange(self.width)).cast(np.float64) * mass
        if self.width > len(self.transition):
            ballots = ballots @ np.vstack([np.eye(len(self.transition)), self.transition])
        weights, recency = self.rank_weights.astype(np.float64), self.recency.astype(np.float64)
        recent = (graph("Gather", recency, near) * weights[-1]).reshape(0, 1, self.count)
        return graph("Concat", graph("MatMul", weights[:-1], ballots), recent @ ballots, axis=1)


@compiled
def _round(points: Array, centre: Array, scale: float, lattice: Array) -> None:
    for row in range(len(points)):
        square = 0.0
        for column in range(len(centre)):
            square += (points[row, column] - centre[column]) ** 2
        factor = RADIUS / max(np.sqrt(square), RADIUS / scale)
        for column in range(len(centre)):
            lattice[row, column] = np.rint((points[row, column] - centre[column]) * factor)


@compiled
def _count(near: Array, columns: Array, mass: Array, rank_weights: Array, recency: Array, votes: Array) -> None:
    for row in range(len(near)):
        for rank in range(near.shape[1]):
            voter = near[row, rank]
            for vote in range(VOTES):
                weight = rank_weights[vote, rank] * (recency[voter] if vote == VOTES - 1 else np.float32(1))
                votes[vote, row, columns[voter]] += weight * mass[voter]
