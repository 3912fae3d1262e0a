"""Writes the encoder as an ONNX graph without weights, which `Transformer` supplies from the base model."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from memsync_pipeline.text.reader.transformer import LAYERS

WIDTH, WIDE, HEADS = 384, 1536, 12
_RUNTIME = "com.microsoft"


class _Graph:
    def __init__(self) -> None:
        self.nodes, self.tensors = [], []

    def node(self, operation: str, *inputs: str, **attributes) -> str:
        self.nodes.append(helper.make_node(operation, inputs, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: np.ndarray) -> str:
        self.tensors.append(numpy_helper.from_array(value, f"c{len(self.tensors)}"))
        return self.tensors[-1].name

    def supplied(self, name: str, *shape: int, data_type: int = TensorProto.FLOAT) -> str:
        tensor = TensorProto(name=name, dims=shape, data_type=data_type, data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="supplied")
        self.tensors.append(tensor)
        return name

    def linear(self, name: str, values: str, inputs: int, outputs: int) -> str:
        weight = self.supplied(f"{name}.weight", inputs, outputs, data_type=TensorProto.INT8)
        scale, bias = self.supplied(f"{name}.scale", outputs), self.supplied(f"{name}.bias", outputs)
        return self.node("DynamicQuantizeMatMul", values, weight, scale, "", bias, domain=_RUNTIME)

    def norm(self, name: str, values: str) -> str:
        weight, bias = self.supplied(f"{name}.weight", WIDTH), self.supplied(f"{name}.bias", WIDTH)
        return self.node("LayerNormalization", values, weight, bias, epsilon=1e-12)

    def layer(self, name: str, states: str) -> str:
        parts = [f"{name}.{part}" for part in ("query", "key", "value")]
        together = self.linear(f"{name}.attend", states, WIDTH, 3 * WIDTH)
        self.nodes.append(helper.make_node("Split", [together], parts, axis=2, num_outputs=3))
        attended = self.node("MultiHeadAttention", *parts, num_heads=HEADS, domain=_RUNTIME)
        mixed = self.linear(f"{name}.mix", attended, WIDTH, WIDTH)
        states = self.norm(f"{name}.mix_norm", self.node("Add", states, mixed))
        wide = self.node("Gelu", self.linear(f"{name}.widen", states, WIDTH, WIDE), domain=_RUNTIME)
        narrow = self.linear(f"{name}.narrow", wide, WIDE, WIDTH)
        return self.norm(f"{name}.narrow_norm", self.node("Add", states, narrow))


def write_graph(path: Path) -> None:
    graph = _Graph()
    states = graph.norm("input_norm", "inputs")
    for number in range(LAYERS):
        states = graph.layer(f"layers.{number}", states)
    inputs, outputs = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, "tokens", WIDTH])] for n in ("inputs", states)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.tensors),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME, 1)],
    )
    path.write_bytes(model.SerializeToString())
