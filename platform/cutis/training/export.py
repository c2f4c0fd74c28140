"""Writes a trained network: its weights as half-precision safetensors, and an ONNX graph that reads the same file."""

import json
import warnings
from pathlib import Path

import onnx
import torch
from onnx import TensorProto, external_data_helper, helper
from onnxscript import optimizer
from safetensors.torch import save
from torch import nn

from cutis.arrays import Size
from cutis.hashes import file_sha256
from cutis.models.building import output_names
from cutis.models.card import GRAPH_FILE, WEIGHTS_FILE

_LEAST_HALVED = 1024
"""Smaller tensors hold the biases and variances, which need their precision and cost nothing."""
_HEADER_LENGTH_BYTES = 8


def export(network: nn.Module, input_size: Size, folder: Path) -> None:
    state = {
        name: (tensor.half() if tensor.numel() >= _LEAST_HALVED else tensor).contiguous()
        for name, tensor in network.eval().state_dict().items()
    }
    (folder / WEIGHTS_FILE).write_bytes(save(state))
    network.load_state_dict(state)

    example = torch.zeros(1, input_size[1], input_size[0], 3, dtype=torch.uint8)
    names = output_names(network)
    with warnings.catch_warnings(action="ignore"):
        # The optimiser would merge layers into new weights. ONNX Runtime merges them when it loads the graph.
        program = torch.onnx.export(
            network, (example,), input_names=["pixels"], output_names=names, dynamo=True, optimize=False, verbose=False
        )
    assert program is not None
    optimizer.fold_constants(program.model, input_size_limit=_LEAST_HALVED - 1)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    _forget_source(model.graph)
    _read_weights_from(folder / WEIGHTS_FILE, model.graph)
    # So that the graph's hash, which names the model, changes with any weight.
    helper.set_model_props(model, {"weights_sha256": file_sha256(folder / WEIGHTS_FILE)})
    (folder / GRAPH_FILE).write_bytes(model.SerializeToString())


def _forget_source(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, with the training machine's paths, on every node."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")


def _read_weights_from(file: Path, graph: onnx.GraphProto) -> None:
    """ONNX Runtime folds the casts when it loads the graph, and then computes in single precision."""
    with file.open("rb") as opened:
        header = json.loads(opened.read(int.from_bytes(opened.read(_HEADER_LENGTH_BYTES), "little")))
        data_start = opened.tell()
    for tensor in graph.initializer:
        name = tensor.name
        if name in header and header[name]["dtype"] == "F16":
            start, end = header[name]["data_offsets"]
            external_data_helper.set_external_data(tensor, file.name, data_start + start, end - start)
            tensor.ClearField("raw_data")
            tensor.name, tensor.data_type = f"{name}.half", TensorProto.FLOAT16
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
