"""What the neural methods share: their options, their network, and the pace of training."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

import numpy as np
import torch
from pydantic import Field
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.batch import Batch, Revision
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import Context, Exported, Method, MethodConfig
from driftsieve.nn.device import resolve_device, seeded
from driftsieve.nn.graphs import is_fixed
from driftsieve.nn.net import Net
from driftsieve.nn.networks import Classifier, Leading, build_body, count_features
from driftsieve.nn.resident import Pool
from driftsieve.nn.steps import plain_step
from driftsieve.nn.views import Inputs, views_for

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

Rows = TypeVar("Rows", Batch, Array)

REVISION_STEPS = 20
"""At least so many, or the optimiser's momentum from the wrong labels would outweigh the reviewed ones."""


class NeuralConfig(MethodConfig):
    network: Literal["auto", "linear", "mlp", "encoder", "convnet", "resnet18", "resnet34", "skeleton"] = "auto"
    """`auto` is `mlp` on a table, and `linear` on a pretrained encoder's output. `encoder` trains that encoder too."""
    width: int | None = Field(None, ge=2, le=65536)
    """The hidden units of `mlp` (256), or the first channels of `convnet` (16), a ResNet (64) or `skeleton` (32)."""
    protocol: Literal["drift", "task"] = "drift"
    """`drift`: every method takes the same number of steps a batch. `task`: a file is a task, passed over in epochs."""
    epochs: int = Field(5, ge=1)
    """I: passes a timestep. Under `drift`, a pass is as many steps as the batch and a full buffer need."""
    minibatch: int = Field(64, ge=1)
    """Rows a step. Under `drift` half of them are replayed; under `task` as many again."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """The optimiser, whose moments carry over between timesteps."""
    lr: float | None = Field(None, ge=0)
    """The learning rate: by default 0.003 with Adam (0.0001 for `network=encoder`), and 0.03 with SGD."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """Momentum, for `sgd`."""
    weight_decay: float = Field(0.0, ge=0)
    """The L2 penalty on weights."""
    view: Literal["auto", "plain", "weak", "strong", "augmix"] = "auto"
    """The augmentation of training rows. `auto` is `weak` on pixels and `plain` on anything else."""
    mirror: bool = True
    """Whether augmentation may mirror an image."""

    @property
    def learns_tasks(self) -> bool:
        return self.protocol == "task"

    @property
    def trains_on_raw(self) -> bool:
        return self.network not in ("auto", "linear", "mlp")

    @property
    def learning_rate(self) -> float:
        usual = 0.03 if self.optimiser == "sgd" else 0.0001 if self.network == "encoder" else 0.003
        return usual if self.lr is None else self.lr

    def make_optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """Fused, so that a step is one kernel. On a CPU that pays for Adam alone: SGD is one pass anyway."""
        weights = list(parameters)
        if self.optimiser == "adam":
            return torch.optim.Adam(weights, self.learning_rate, weight_decay=self.weight_decay, fused=True)
        return torch.optim.SGD(
            weights, self.learning_rate, self.momentum, weight_decay=self.weight_decay, fused=weights[0].is_cuda
        )


class TaskConfig(NeuralConfig):
    """The defaults of the methods that were made for tasks of new classes."""

    protocol: Literal["drift", "task"] = Field("task", description=NeuralConfig.model_fields["protocol"].description)
    epochs: int = Field(10, ge=1)
    """Passes over a task."""
    minibatch: int = Field(32, ge=1)
    """New rows a step; as many again are replayed."""


class NeuralMethod(Method):
    """A method with a network and a buffer. A subclass writes `train`, and may leave the buffer empty."""

    Options: ClassVar[type[NeuralConfig]] = NeuralConfig
    config: NeuralConfig
    saved: ClassVar[tuple[str, ...]] = ("net", "peer", "buffer", "seen")
    has_network = True

    def __init__(self, config: NeuralConfig, context: Context, cosine: bool = False) -> None:
        super().__init__(config, context)
        self.device = resolve_device(context.device)
        self.views = views_for(context.space, self.device, config.mirror)
        self.net = self.new_net("net", cosine)
        self.peer: Net | None = None  # a second network, for methods that train two
        self.buffer = Reservoir(config.buffer_size)
        self.seen = 0
        self._resident: Pool | None = None

    def new_net(self, name: str, cosine: bool = False, n_outputs: int | None = None) -> Net:
        """A fresh network, whose initial weights depend on `name`. It has an output a class, or `n_outputs`."""
        config, context = self.config, self.context
        with seeded(context.rng(f"weights of {name}"), self.device):
            body = copy.deepcopy(context.body)
            if body is None:
                body = build_body(config.network, context.space, config.width, context.encoder)
            elif context.space.is_vector:
                body = nn.Sequential(Leading(context.body_width), body)
            body = body.to(self.device)
            n_features = count_features(body, self.views.plain(np.zeros((2, *context.space.shape), np.float32)))
            module = Classifier(body, n_features, n_outputs or context.n_classes, cosine)
        heavy = context.body is not None or not context.space.is_vector
        records = self.device.type == "cuda" and context.body is None and is_fixed(module)
        return Net(module, config.make_optimiser, self.views, heavy, not heavy, n_outputs is None, records)

    def new_head(self, name: str) -> Net:
        """A further linear head on the main network's features."""
        with seeded(self.context.rng(f"weights of {name}"), self.device):
            module = Classifier(nn.Identity(), self.net.module.head.in_features, self.context.n_classes)
        on_inputs = isinstance(self.net.module.body, nn.Identity)
        return Net(module, self.config.make_optimiser, self.views, False, on_inputs, grows_classes=True)

    @property
    def nets(self) -> list[Net]:
        return [self.net] if self.peer is None else [self.net, self.peer]

    @abstractmethod
    def train(self, batch: Batch) -> None:
        """One timestep of the method's own algorithm."""

    def learn(self, batch: Batch) -> None:
        with seeded(self.context.rng("torch"), self.device):
            self.train(batch)
        self.seen += len(batch)

    @property
    def deciders(self) -> list[Net]:
        """The networks whose logits are added for a prediction."""
        return [self.net]

    def scores(self, x: Array) -> Array:
        return softmax(sum(net.outputs(x).logits.astype(np.float64) for net in self.deciders), axis=1)

    def onnx(self, x: "Value", with_rows: bool) -> Exported:
        """By PyTorch's own exporter. A subclass that scores rows in its own way must write its own."""
        from driftsieve.nn.inference import as_onnx
        from driftsieve.ops.graph import OPSETS

        if type(self).scores is not NeuralMethod.scores:
            return super().onnx(x, with_rows)
        example = self.views.plain(np.ones((2, *self.context.space.shape), np.float32)).cpu()
        modules = (as_onnx(net.module, example, OPSETS[""]) for net in self.deciders)
        logits = [x.graph.inline(module, x).cast(np.float64) for module in modules]
        return Exported(reduce(lambda first, second: first + second, logits)("Softmax", axis=1))

    def relabel(self, revision: Revision) -> None:
        """A network cannot unlearn, so relabel the buffer and replay the reviewed rows among its rows."""
        self.buffer.relabel(revision.rows)
        with seeded(self.context.rng("torch"), self.device):
            passes = max(self.config.epochs * -(-len(revision.rows) // self.config.minibatch), REVISION_STEPS)
            for rows in islice(self.cycled(revision.rows, self.config.minibatch), passes):
                for net in self.nets:
                    self.fit_step(net, self.replay() + rows)

    def stored(self) -> Batch:
        return self.buffer.rows

    @contextmanager
    def resident(self, batch: Batch) -> Iterator[Batch]:
        """Keep the stored and the new rows on the device, and give the batch back with places for its inputs.

        Meanwhile the buffer's `x` holds places too. Rows are drawn, joined and stored as ever, without copying an
        image, and only `view` can read them.
        """
        rows = self.buffer.rows + batch
        n_stored = len(self.buffer)
        self._resident = Pool.of(rows, self.device)
        self.buffer.x = np.arange(n_stored)
        try:
            yield replace(batch, x=np.arange(n_stored, len(rows)))
        finally:
            self.buffer.x = rows.x[self.buffer.x]
            self._resident = None

    def augmented(self, x: Inputs) -> Tensor:
        """The training view of inputs."""
        return getattr(self.views, self.views.default if self.config.view == "auto" else self.config.view)(x)

    def view(self, rows: Batch) -> Tensor:
        """The training view of the rows."""
        return self.augmented(rows.x if self._resident is None else self._resident.at(rows.x).x)

    def labels(self, rows: Batch) -> Tensor:
        return self.views.tensor(rows.y)

    def one_hot(self, rows: Batch) -> Tensor:
        return one_hot(self.labels(rows), self.context.n_classes).float()

    @property
    def n_known(self) -> int:
        """The classes of the tasks so far. They come first in the head."""
        return self.context.n_classes - self.context.future_classes

    def absent_from(self, batch: Batch) -> Tensor:
        """A mask of the known classes that the batch lacks. Future classes are not among them."""
        classes = np.arange(self.context.n_classes)
        return self.views.tensor(~np.isin(classes, batch.y) & (classes < self.n_known))

    def loss_of(self, net: Net, rows: Batch) -> Tensor:
        """The mean cross-entropy of the rows' training view."""
        return cross_entropy(net(self.view(rows)), self.labels(rows))

    def fit_step(self, net: Net, rows: Batch) -> None:
        """Descend on `loss_of`, at the usual learning rate."""
        net.repeat(plain_step, self.view(rows), self.labels(rows))

    def shuffled(self, rows: Rows, size: int) -> Iterator[Rows]:
        """One pass over the rows."""
        order = self.context.rng("order").permutation(len(rows))
        return (rows[order[part]] for part in chunks(len(rows), size))

    def cycled(self, rows: Rows, size: int) -> Iterator[Rows]:
        """Passes over the rows, without end. If there are none, every minibatch is empty."""
        while True:
            yield from self.shuffled(rows, size) if len(rows) else [rows]

    @property
    def replay_size(self) -> int:
        return self.config.minibatch if self.config.learns_tasks else max(self.config.minibatch // 2, 1)

    def replay(self) -> Batch:
        return self.buffer.rows[self.buffer.draw(self.replay_size, self.context.rng("replay"))]

    def steps_per_epoch(self, batch: Batch) -> int:
        past = 0 if self.config.learns_tasks else min(self.seen, self.config.buffer_size)
        return -(-(len(batch) + past) // self.config.minibatch)

    def minibatches(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        """The epoch and the new rows of each training step of a timestep."""
        stream = self.cycled(batch, self.replay_size if len(self.buffer) else self.config.minibatch)
        for epoch in range(self.config.epochs):
            for _ in range(self.steps_per_epoch(batch)):
                yield epoch, next(stream)
