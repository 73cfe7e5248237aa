"""Building an ONNX graph by writing arithmetic. Numbers are double precision unless they are cast."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, compose, helper, numpy_helper

OPSETS = {"": 20, "ai.onnx.ml": 2, "com.microsoft": 1}
IR_VERSION = 10


def _binary(operator: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    return lambda own, other: own.graph(operator, *((other, own) if swapped else (own, other)))


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that an array on the left defers to these operators
    __add__, __sub__, __mul__, __truediv__ = map(_binary, ("Add", "Sub", "Mul", "Div"))
    __matmul__, __gt__, __lt__, __and__, __mod__ = map(_binary, ("MatMul", "Greater", "Less", "And", "Mod"))

    def __call__(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph(operator, self, *others, **attributes)

    def __invert__(self) -> "Value":
        return self("Not")

    def where(self, if_true: Any, otherwise: Any) -> "Value":
        return self("Where", if_true, otherwise)

    def cast(self, dtype: type) -> "Value":
        return self("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps that dimension."""
        return self("Reshape", np.array(shape))

    def sum(self, axis: int, keepdims: bool = False) -> "Value":
        return self("ReduceSum", np.array([axis]), keepdims=int(keepdims))

    def max(self, axis: int) -> "Value":
        return self("ReduceMax", np.array([axis]), keepdims=1)

    def columns(self, indices: Any) -> "Value":
        return self("Gather", np.asarray(indices, np.int64), axis=1)


@dataclass(frozen=True)
class GraphRows:
    """`Encoded`, in a graph."""

    x: Value
    codes: Value | None = None
    n_codes: int = 0
    terms: tuple[Value, Value] | None = None
    """Each row's slots and their values, padded with zeros. Either may have one row, which serves for all."""


class Graph:
    def __init__(self) -> None:
        self.proto = helper.make_graph([], "driftsieve", [], [])
        self.functions: list[Any] = []
        self._numbers = count(1)

    def _name(self) -> str:
        return f"driftsieve/{next(self._numbers)}"

    def constant(self, value: Any) -> Value:
        if isinstance(value, Value):
            return value
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name := self._name()))
        return Value(self, name)

    def nodes(self, operator: str, inputs: list[Any], outputs: int, **attributes: Any) -> list[Value]:
        names, results = [self.constant(value).name for value in inputs], [self._name() for _ in range(outputs)]
        self.proto.node.append(helper.make_node(operator, names, results, **attributes))
        return [Value(self, name) for name in results]

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.nodes(operator, list(inputs), 1, **attributes)[0]

    def input(self, name: str, dtype: type, *shape: int | str) -> Value:
        self.proto.input.append(_declared(name, dtype, shape))
        return Value(self, name)

    def fold(self, step: Callable[..., list[Value]], start: list[Value], matrices: list[Value]) -> list[Value]:
        """`step(*state, *columns)` gives the next state, for each column of the matrices in turn. Returns the last."""
        body = Graph()
        body._numbers = self._numbers  # a name is used once in the whole file
        inputs = [Value(body, body._name()) for _ in [*start, *matrices]]
        outputs = step(*inputs)
        body.proto.input.extend(helper.make_empty_tensor_value_info(value.name) for value in inputs)
        body.proto.output.extend(helper.make_empty_tensor_value_info(value.name) for value in outputs)
        scanned = {"num_scan_inputs": len(matrices), "scan_input_axes": [1] * len(matrices)}
        return self.nodes("Scan", [*start, *matrices], len(start), body=body.proto, **scanned)

    def output(self, name: str, value: Value, dtype: type, *shape: int) -> None:
        while any(name == given.name for given in self.proto.input):
            name += "_"
        self.proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self.proto.output.append(_declared(name, dtype, shape))

    def inline(self, model: ModelProto, argument: Value) -> Value:
        """Apply another model that has one input and one output."""
        part = compose.add_prefix_graph(model.graph, self._name() + "/")
        self.proto.node.append(helper.make_node("Identity", [argument.name], [part.input[0].name]))
        for node in part.node:
            node.ClearField("metadata_props")  # these name files of the machine that exported it
        self.proto.node.extend(part.node)
        self.proto.initializer.extend(part.initializer)
        self.functions += model.functions
        return Value(self, part.output[0].name)

    def model(self, metadata: dict[str, str]) -> ModelProto:
        domains = {"", *(node.domain for node in self.proto.node)}
        opsets = [helper.make_opsetid(domain, OPSETS.get(domain, 1)) for domain in sorted(domains)]
        model = helper.make_model(
            self.proto,
            opset_imports=opsets,
            functions=self.functions,
            ir_version=IR_VERSION,
            producer_name="driftsieve",
        )
        helper.set_model_props(model, metadata)
        return model


def _declared(name: str, dtype: type, shape: tuple[int | str, ...]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *shape])
