"""SPR, self-purified replay (Kim et al., ICCV 2021)."""

import torch
from pydantic import Field
from torch.optim.lr_scheduler import CosineAnnealingLR, StepLR

from driftsieve.core.batch import Batch
from driftsieve.memory.balanced import ClassBalanced
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.nn.losses import simclr
from driftsieve.nn.net import Net
from driftsieve.ops.centrality import clean_chances

PROJECTION = 256


class SPRConfig(TaskConfig):
    epochs: int = Field(1, ge=1)
    """Passes of a timestep's rows through the delayed buffer."""
    delay_size: int = Field(500, ge=1)
    """|D|: the rows that are judged together. They are not kept between timesteps."""
    expert_epochs: int = Field(20, ge=1)
    """Full-batch steps of the expert for each fill of the delayed buffer (4,000 in the paper)."""
    base_epochs: int = Field(15, ge=1)
    """Full-batch steps of the base network for each fill (3,000 in the paper)."""
    contrastive_lr: float = Field(3e-4, ge=0)
    """Adam's rate for both self-supervised networks. `lr` is that of the final classifier (0.002)."""
    fit_epochs: int = Field(50, ge=1)
    """The epochs of the final classifier."""
    minibatch: int = Field(16, ge=1)
    """The rows a step of the final classifier."""


class SPR(NeuralMethod):
    """Learns features without labels, and stores a row only if it is central among those that share its label."""

    Options = SPRConfig
    config: SPRConfig
    buffer: ClassBalanced
    saved = ("base",)

    def __init__(self, config: SPRConfig, context: Context) -> None:
        super().__init__(config, context)
        self.buffer = ClassBalanced(config.buffer_size)
        self.base = self.new_net("base", n_outputs=PROJECTION)

    def train(self, batch: Batch) -> None:
        config, rng = self.config, self.context.rng("buffer")
        for _ in range(config.epochs):
            for delayed in self.shuffled(batch, config.delay_size):
                expert = self.new_net("expert", n_outputs=PROJECTION)
                self.self_supervise(expert, delayed, config.expert_epochs, replay=False)
                self.self_supervise(self.base, delayed, config.base_epochs, replay=not self.buffer.room)
                with self.context.timed("buffer"):
                    purity = clean_chances(expert.outputs(delayed.x).logits, delayed.y, rng)
                    offered = rng.random(len(delayed)) < purity
                    self.buffer.offer_by_purity(delayed[offered], purity[offered], rng)
        self.fit_classifier()

    def self_supervise(self, net: Net, rows: Batch, steps: int, replay: bool) -> None:
        """SimCLR. With `replay`, half of each step's rows are purified ones."""
        rng, half = self.context.rng("replay"), -(-len(rows) // 2)
        with net.using(torch.optim.Adam, lr=self.config.contrastive_lr) as optimiser:
            schedule = CosineAnnealingLR(optimiser, steps)
            for _ in range(steps):
                x = rows.x
                if replay:
                    x = (rows[rng.permutation(len(rows))[:half]] + self.buffer.rows[self.buffer.draw(half, rng)]).x
                net.step(simclr(net(self.views.contrastive(x)), net(self.views.contrastive(x))))
                schedule.step()

    def fit_classifier(self) -> None:
        """A copy of the base, with a new head, trained on the purified rows. It never feeds back into the base."""
        self.net = net = self.new_net("classifier")
        net.module.body.load_state_dict(self.base.module.body.state_dict())
        with net.using(torch.optim.Adam, lr=2e-3 if self.config.lr is None else self.config.lr) as optimiser:
            schedule = StepLR(optimiser, 300, 0.1)
            for _ in range(self.config.fit_epochs):
                for rows in self.shuffled(self.buffer.rows, self.config.minibatch):
                    net.step(self.loss_of(net, rows), clip_value=0.5)
                    schedule.step()
