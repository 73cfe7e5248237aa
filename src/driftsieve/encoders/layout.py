"""The positions of features in an encoded row."""

from dataclasses import dataclass, field

import numpy as np

from driftsieve.core.space import Kind, Space


@dataclass
class Layout:
    """Features are only ever appended. See `Space` for the meaning of the three lists."""

    gain: list[float] = field(default_factory=list)
    centre: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.gain)

    def add(self, gain: float, count: int = 1, centre: float = 0.0, scale: float = 0.0) -> int:
        """Append features and return the position of the first."""
        self.gain += [gain] * count
        self.centre += [centre] * count
        self.scale += [scale] * count
        return len(self) - count

    def space(self, kind: Kind) -> Space:
        return Space(kind, (len(self),), np.array(self.gain), np.array(self.centre), np.array(self.scale))
