"""Which stored row makes way for a new one."""

import numpy as np

from driftsieve.core.arrays import Array, unit_rows


def victim_chances(losses: Array, evict_high: bool) -> Array:
    """In proportion to the min–max normalised loss, or to one minus it; uniform where all losses tie."""
    weights = (losses - losses.min() if evict_high else losses.max() - losses).astype(np.float64)
    return weights / weights.sum() if weights.sum() > 0 else np.full(len(losses), 1 / len(losses))


def asymmetric_victim(losses: Array, current: Array, rng: np.random.Generator) -> int:
    """ABS. Among the current task's rows a high loss is probably noise, and goes; among past rows an easy one goes."""
    from_current = bool(rng.random() < current.mean())
    group = np.flatnonzero(current == from_current)
    return int(rng.choice(group, p=victim_chances(losses[group], evict_high=from_current)))


def least_pure_or_diverse(losses: Array, features: Array, diversity: float) -> int:
    """PuriDivER's victim within a class: the highest blend of standardised loss and similarity to its classmates."""

    def standardised(values: Array) -> Array:
        spread = values.std()
        return (values - values.mean()) / spread if spread > 1e-7 else np.zeros(len(values))

    unit = unit_rows(features)
    return int(((1 - diversity) * standardised(losses) + diversity * standardised(unit @ unit.mean(0))).argmax())
