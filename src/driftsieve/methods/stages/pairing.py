"""Giving a buffer method a noise-robust end stage."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from driftsieve.methods.neural import NeuralMethod
from driftsieve.methods.stages import coteaching, dividemix
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.net import Net


class PairedConfig(StageConfig):
    robust: Literal["none", "co-teaching", "dividemix"] = "none"
    """A learner that takes the place of cross-entropy in the fit on the buffer. It needs a second network."""
    noise_rate: float | None = Field(None, ge=0, lt=1)
    """ε, for Co-teaching. None estimates it."""

    @property
    def wants_noise_rate(self) -> bool:
        return self.robust == "co-teaching" and self.noise_rate is None


def fit_robustly(method: NeuralMethod, nets: Sequence[Net], config: PairedConfig) -> None:
    """The learner sees the buffer alone, and does not affect what is stored."""
    if config.robust == "co-teaching":
        coteaching.fit(method, nets, method.buffer.rows, config, config.noise_rate)
    else:
        dividemix.fit(method, nets, method.buffer.rows, config)
