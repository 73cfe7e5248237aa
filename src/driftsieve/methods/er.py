"""Experience replay (Chaudhry et al., 2019)."""

from driftsieve.core.batch import Batch
from driftsieve.methods.base import Context
from driftsieve.methods.replay import Replay
from driftsieve.methods.stages import consolidation
from driftsieve.methods.stages.pairing import PairedConfig, fit_robustly


class ERConfig(PairedConfig):
    buffer_fit: bool = False
    """Fit the buffer with cross-entropy after each timestep."""


class ExperienceReplay(Replay):
    """Every step takes one mean cross-entropy over new rows and rows from the reservoir."""

    Options = ERConfig
    config: ERConfig

    def __init__(self, config: ERConfig, context: Context) -> None:
        super().__init__(config, context)
        self.peer = None if config.robust == "none" else self.new_net("peer")

    def train(self, batch: Batch) -> None:
        with self.resident(batch) as placed:
            super().train(placed)
        with self.context.timed("end_stage"):
            if self.peer:
                fit_robustly(self, self.nets, self.config)
            elif self.config.buffer_fit:
                consolidation.fit(self, self.buffer.rows, self.config)

    def step(self, rows: Batch) -> None:
        joined = self.replay() + rows
        for net in self.nets:
            self.fit_step(net, joined)
