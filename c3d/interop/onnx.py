"""Exporting a network to ONNX. The graph includes its input features, so it runs without c3d."""

import importlib.util
import logging
import warnings
from pathlib import Path

import torch

from c3d.nets.base import Network
from c3d.utils.errors import C3DError
from c3d.utils.files import write_bytes

OPSET = 20  # fixed here, since torch's default changes between its releases


def export_onnx(network: Network, path: Path) -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise C3DError("export needs more packages: install c3d with the extra [onnx]")
    # The example has several boards, since torch would treat a batch size of 1 as a constant.
    example = torch.zeros(3, network.game.position_size), torch.zeros(3, network.noise_size)
    batch = {0: torch.export.Dim("batch")}
    # The exporter warns about its own internals, which a user can do nothing about.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            example,
            input_names=["board", "noise"],
            output_names=["policy", "value"],
            dynamic_shapes=(batch, batch),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # these hold stack traces, which would reveal the user's paths
    model.metadata_props.add(key="game", value=str(network.game))
    write_bytes(path, model.SerializeToString())
