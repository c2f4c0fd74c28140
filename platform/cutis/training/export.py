"""Writes a trained network as an ONNX graph and as safetensors, both in half precision to halve their size."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from safetensors.torch import save
from torch import nn

from cutis.arrays import Size
from cutis.models.building import output_names
from cutis.models.card import GRAPH_FILE, WEIGHTS_FILE

_LEAST_HALVED = 1024
"""Smaller tensors hold the biases and variances, which need their precision and cost nothing."""


def export(network: nn.Module, input_size: Size, folder: Path) -> str:
    """Returns the graph's SHA-256."""
    state = {
        name: (tensor.half() if tensor.numel() >= _LEAST_HALVED else tensor).contiguous()
        for name, tensor in network.eval().state_dict().items()
    }
    (folder / WEIGHTS_FILE).write_bytes(save(state))
    network.load_state_dict(state)

    example = torch.zeros(1, input_size[1], input_size[0], 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, (example,), input_names=["pixels"], output_names=output_names(network), dynamo=True, verbose=False
        )
    assert program is not None
    model = program.model_proto
    _forget_source(model.graph)
    _store_halved(model.graph)
    content = model.SerializeToString()
    (folder / GRAPH_FILE).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def _forget_source(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, with the training machine's paths, on every node."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")


def _store_halved(graph: onnx.GraphProto) -> None:
    """ONNX Runtime folds the casts when it loads the graph, and then computes in single precision."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= _LEAST_HALVED:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
