"""Which stored row makes way for a new one in AER. The choice is made on the device, and is never read back."""

import numpy as np
import torch
from torch import Tensor


def victim_chances(losses: Tensor, group: Tensor, evict_high: Tensor) -> Tensor:
    """Within the mask `group`, in proportion to the min–max normalised loss or to one minus it; uniform if all tie."""
    lowest = losses.masked_fill(~group, torch.inf).min()
    highest = losses.masked_fill(~group, -torch.inf).max()
    weights = torch.where(evict_high, losses - lowest, highest - losses).double() * group
    weights = torch.where(weights.sum() > 0, weights, group)
    return weights / weights.sum()


def _drawn(chances: Tensor, rng: np.random.Generator) -> Tensor:
    ends = chances.cumsum(0)
    return (ends / ends[-1] <= rng.random()).sum()


def high_loss_victim(losses: Tensor, rng: np.random.Generator) -> Tensor:
    """LASS: a high loss is probably noise."""
    everyone = torch.ones_like(losses, dtype=torch.bool)
    return _drawn(victim_chances(losses, everyone, evict_high=everyone[0]), rng)


def asymmetric_victim(losses: Tensor, current: Tensor, rng: np.random.Generator) -> Tensor:
    """ABS. Among the current task's rows a high loss is probably noise, and goes; among past rows an easy one goes."""
    from_current = current.double().mean() > rng.random()
    return _drawn(victim_chances(losses, current == from_current, evict_high=from_current), rng)
