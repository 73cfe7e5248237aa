"""DER++ (Buzzega et al., NeurIPS 2020)."""

import torch
from pydantic import Field
from torch.nn.functional import cross_entropy

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import TaskConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.net import to_array


class DERConfig(TaskConfig):
    logit_weight: float = Field(0.2, ge=0)
    """α: the weight of the stored logits."""
    label_weight: float = Field(0.5, ge=0)
    """β: the weight of the stored labels."""


class DERPlusPlus(Replay):
    """Replays the logits that a row had when it was stored and, in a second draw, its label.

    A class that came later has no stored logit, and takes no part in that row's error.
    """

    Options = DERConfig
    config: DERConfig

    def step(self, rows: Batch) -> None:
        self.logits = self.net(self.view(rows))
        loss = cross_entropy(self.logits, self.labels(rows))
        if len(self.buffer):
            slots = self.buffer.draw(self.replay_size, self.context.rng("replay"))
            stored = self.views.tensor(self.buffer.notes["logits"][slots])
            errors = (self.net(self.view(self.buffer.rows[slots])) - stored.nan_to_num())[~torch.isnan(stored)]
            loss = loss + self.config.logit_weight * errors.square().mean()
            loss = loss + self.config.label_weight * self.loss_of(self.net, self.replay())
        self.net.step(loss)
        self.logits = self.logits.detach()

    def notes(self, rows: Batch) -> dict[str, Array]:
        return {"logits": to_array(self.logits) if self.config.learns_tasks else self.net.outputs(rows.x).logits}
