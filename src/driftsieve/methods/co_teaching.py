"""Co-teaching (Han et al., NeurIPS 2018) on a stream."""

from pydantic import Field

from driftsieve.core.batch import Batch
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay
from driftsieve.methods.stages import coteaching


class CoTeachingConfig(NeuralConfig):
    noise_rate: float | None = Field(None, ge=0, lt=1)
    """ε: the share of rows that is dropped in the end. None estimates it."""
    ramp: int = Field(10, ge=1)
    """The timesteps over which the dropped share rises from 0 to ε."""

    @property
    def wants_noise_rate(self) -> bool:
        return self.noise_rate is None


class CoTeaching(Replay):
    """Two networks choose each other's rows among the new and the replayed. The reservoir is unfiltered."""

    Options = CoTeachingConfig
    config: CoTeachingConfig

    def __init__(self, config: CoTeachingConfig, context: Context) -> None:
        super().__init__(config, context)
        self.peer = self.new_net("peer")

    def train(self, batch: Batch) -> None:
        rate = self.config.noise_rate
        if rate is None:
            rate = coteaching.estimated_noise_rate(self, self.buffer.rows + batch)
        self.forget_rate = rate * min(self.context.step / self.config.ramp, 1)
        super().train(batch)

    def step(self, rows: Batch) -> None:
        coteaching.step(self, self.nets, self.replay() + rows, self.forget_rate)
