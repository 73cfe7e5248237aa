"""Which stored row makes way for a new one."""

import numpy as np

from driftsieve.core.arrays import Array, unit_rows


def least_pure_or_diverse(losses: Array, features: Array, diversity: float) -> int:
    """PuriDivER's victim within a class: the highest blend of standardised loss and similarity to its classmates."""

    def standardised(values: Array) -> Array:
        spread = values.std()
        return (values - values.mean()) / spread if spread > 1e-7 else np.zeros(len(values))

    unit = unit_rows(features)
    return int(((1 - diversity) * standardised(losses) + diversity * standardised(unit @ unit.mean(0))).argmax())
