"""The outputs of a learner that cannot merge them, such as a network."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import Stateful

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value


class Outputs(Stateful):
    """It keeps an output for every class that there has been. A merged class's chance is the sum of its parts', and
    its new rows teach the largest of them. Until classes are remapped, outputs and classes are the same.
    """

    saved = shared = ("owners", "places")

    def __init__(self) -> None:
        self.owners: Array = np.zeros(0, np.int64)  # the class of each output as of the last remapping, or -1
        self.places: Array = np.zeros(0, np.int64)  # the output of each class

    def count(self, n_classes: int) -> int:
        return n_classes + len(self.owners) - len(self.places)

    def of(self, labels: Array) -> Array:
        """The output that each class teaches. -1, for no class, stays."""
        if not len(self.owners):
            return labels
        later = np.arange(len(self.owners), self.count(max(labels.max(initial=0) + 1, len(self.places))))
        return np.concatenate([self.places, later, [-1]])[labels]

    def spread(self, targets: Array) -> Array:
        """From a column a class to a column an output."""
        if not len(self.owners):
            return targets
        spread = np.zeros((len(targets), self.count(targets.shape[1])), targets.dtype)
        spread[:, self.of(np.arange(targets.shape[1]))] = targets
        return spread

    def to_classes(self, n_outputs: int) -> ClassMap:
        later = np.arange(len(self.places), n_outputs - self.count(0))
        return ClassMap(np.concatenate([self.owners, later]), n_outputs - self.count(0), np.ones(n_outputs))

    def chances(self, of_outputs: Array) -> Array:
        return self.to_classes(of_outputs.shape[-1]).shares(of_outputs) if len(self.owners) else of_outputs

    def chances_in_onnx(self, of_outputs: "Value", n_classes: int, axis: int) -> "Value":
        if not len(self.owners):
            return of_outputs
        n_outputs = self.count(n_classes)
        summed = of_outputs @ self.to_classes(n_outputs).summed(np.eye(n_outputs)) + 1e-9
        return summed / summed.sum(axis, keepdims=True)

    def remap_classes(self, mapping: ClassMap) -> None:
        owners = self.to_classes(self.count(len(mapping.targets))).targets
        self.owners, self.places = mapping.labels(owners), self.of(mapping.largest)
