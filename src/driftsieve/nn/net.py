"""A classifier with its optimiser: stepping, scoring, growing and storing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.batch import Batch
from driftsieve.core.errors import ModelError
from driftsieve.core.space import Space
from driftsieve.core.state import State, Stateful
from driftsieve.nn.device import mixed_precision, repeatable
from driftsieve.nn.graphs import Graphs
from driftsieve.nn.networks import Classifier
from driftsieve.nn.views import Views

OptimiserFactory = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]


class Outputs(NamedTuple):
    features: Array
    logits: Array


def pad_like(tensor: Tensor, shape: torch.Size) -> Tensor:
    """`tensor` in the leading corner of zeros."""
    padded = tensor.new_zeros(shape)
    padded[tuple(map(slice, tensor.shape))] = tensor
    return padded


def to_array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy().copy()


def gradients(loss: Tensor, weights: dict[str, Tensor], differentiable: bool = False) -> dict[str, Tensor]:
    """By name, and zero for a weight that the loss does not use."""
    found = torch.autograd.grad(loss, list(weights.values()), create_graph=differentiable, materialize_grads=True)
    return dict(zip(weights, found, strict=True))


def cross_entropies(logits: Array, labels: Array) -> Array:
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]


class Net(Stateful):
    """Calling it gives logits in training mode; `outputs` gives arrays in evaluation mode.

    A `heavy` network is a deep one or a user's: mixed precision pays, and few rows fill the memory. One that
    `records` may have its steps replayed as CUDA graphs.
    """

    def __init__(
        self,
        module: Classifier,
        make_optimiser: OptimiserFactory,
        views: Views,
        heavy: bool,
        grows_inputs: bool,
        grows_classes: bool,
        records: bool = False,
    ) -> None:
        self.module = module.to(views.device).train()
        self.make_optimiser = make_optimiser
        self.optimiser = make_optimiser(self.module.parameters())
        self.views = views
        self.heavy, self.grows_inputs, self.grows_classes = heavy, grows_inputs, grows_classes
        self.records = records
        self._graphs: Graphs | None = None

    def features(self, inputs: Tensor) -> Tensor:
        if not self.heavy:
            return self.module.body(inputs)
        training = self.module.body.training
        if len(inputs) == 1:  # batch normalisation has no statistics for one row
            self.module.body.eval()
        with mixed_precision(self.views.device):
            features = self.module.body(inputs)
        if len(inputs) == 1:
            self.module.body.train(training)
        return features.float()

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.module.classify(self.features(inputs))

    @property
    def weights(self) -> dict[str, Tensor]:
        """The trainable parameters by name."""
        return {name: weight for name, weight in self.module.named_parameters() if weight.requires_grad}

    def call_with(self, weights: dict[str, Tensor], inputs: Tensor) -> Tensor:
        """Logits under other weights, twice differentiable, and leaving batch normalisation's statistics alone."""
        statistics = {name: buffer.clone() for name, buffer in self.module.named_buffers()}
        if not self.heavy:
            return functional_call(self.module, weights | statistics, inputs, tie_weights=False)
        self.module.train(len(inputs) > 1)
        with sdpa_kernel(SDPBackend.MATH):
            logits = functional_call(self.module, weights | statistics, inputs)
        self.module.train()
        return logits

    def step(self, loss: Tensor, clip: float | None = None, clip_value: float | None = None) -> None:
        """Descend on `loss`, with the gradient's norm or its entries clipped."""
        loss.backward()
        if clip_value is not None:
            nn.utils.clip_grad_value_(self.module.parameters(), clip_value)
        if clip is not None:
            nn.utils.clip_grad_norm_(self.module.parameters(), clip)
        self.apply_gradients()

    def repeat(self, work: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """`work(self, *inputs)`, for work that comes again and again, and that draws and reads nothing on the host.

        The learning rate must stay as it is.
        """
        if not self.records:
            return work(self, *inputs)
        if self._graphs is None or self._graphs.optimiser is not self.optimiser:
            self._graphs = Graphs(self.optimiser, self.views.device)
        return self._graphs.run(work, partial(work, self), inputs)

    def apply_gradients(self) -> None:
        self.optimiser.step()
        for group in self.optimiser.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    @contextmanager
    def using(
        self, optimiser: Callable[..., torch.optim.Optimizer], **settings: Any
    ) -> Iterator[torch.optim.Optimizer]:
        """Step with a fresh optimiser for a while."""
        usual, self.optimiser = self.optimiser, optimiser(self.module.parameters(), **settings)
        try:
            yield self.optimiser
        finally:
            self.optimiser = usual

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Put the weights and batch statistics back afterwards, in place. The optimiser's moments go on."""
        tensors = [tensor.detach() for tensor in (*self.module.parameters(), *self.module.buffers())]
        earlier = [tensor.clone() for tensor in tensors]
        yield
        for tensor, value in zip(tensors, earlier, strict=True):
            tensor.copy_(value)

    @torch.no_grad()
    def guess(self, inputs: Tensor) -> Tensor:
        """Probabilities in evaluation mode."""
        self.module.eval()
        probabilities = self(inputs).softmax(1)
        self.module.train()
        return probabilities

    def losses(self, rows: Batch) -> Array:
        return cross_entropies(self.outputs(rows.x).logits, rows.y)

    @torch.no_grad()
    def outputs(self, x: Array) -> Outputs:
        self.module.eval()
        with repeatable(self.views.device):
            passes = chunks(len(x), 64 if self.heavy else 8192)
            features = torch.cat([self.features(self.views.plain(x[rows])) for rows in passes])
            logits = self.module.classify(features)
        self.module.train()
        return Outputs(features.cpu().numpy(), logits.cpu().numpy())

    def grow(self, n_classes: int, space: Space) -> None:
        """New classes and inputs start with zero weights and zero optimiser moments."""
        first = next((layer for layer in self.module.modules() if isinstance(layer, nn.Linear)), self.module.head)
        if self.grows_inputs:
            self._resize(first, first.out_features, space.width)
        if self.grows_classes:
            self._resize(self.module.head, n_classes, self.module.head.in_features)

    def _resize(self, layer: nn.Linear, n_outputs: int, n_inputs: int) -> None:
        if (n_outputs, n_inputs) == layer.weight.shape:
            return
        moments = dict(self.optimiser.state)
        layer.out_features, layer.in_features = n_outputs, n_inputs
        for name, old in list(layer.named_parameters()):
            new = nn.Parameter(pad_like(old.detach(), torch.Size((n_outputs, n_inputs)[: old.ndim])))
            setattr(layer, name, new)
            moments[new] = {
                key: pad_like(value, new.shape) if value.ndim else value for key, value in moments.pop(old, {}).items()
            }
        self.optimiser = self.make_optimiser(self.module.parameters())
        self.optimiser.state.update({parameter: held for parameter, held in moments.items() if held})

    def state(self) -> State:
        moments = self.optimiser.state_dict()["state"]
        return {
            "weights": {name: to_array(value) for name, value in self.module.state_dict().items()},
            "moments": {
                str(index): {name: to_array(value) for name, value in moments[index].items()}
                for index in sorted(moments)
            },
        }

    def restore(self, state: State) -> None:
        def tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
            return {name: torch.from_numpy(np.array(value)) for name, value in arrays.items()}

        self._graphs = None
        try:
            self.module.load_state_dict(tensors(state["weights"]))
        except RuntimeError as error:
            raise ModelError(f"The stored weights do not fit the network: {' '.join(str(error).split())}") from None
        moments = {int(index): tensors(held) for index, held in state["moments"].items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        for parameter, held in self.optimiser.state.items():
            for name, value in held.items():
                if value.ndim:  # a fused step assumes that a moment is laid out in memory as its parameter is
                    held[name] = torch.empty_like(parameter).copy_(value)
