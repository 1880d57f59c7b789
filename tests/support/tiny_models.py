"""ONNX models of a few nodes, for tests of the command itself."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.command import nnprobe_json


def declare(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def save(path, nodes, inputs, outputs, constants=None, opset=21, **fields):
    """Inputs are {name: (dtype, shape)}, and outputs are names."""
    graph = helper.make_graph(
        nodes,
        "tiny",
        [declare(name, *kind) for name, kind in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("custom", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10, **fields), path)
    return path


def echo_model(folder, **inputs):
    """A model that gives each input back as the output `NAME_out`."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in inputs]
    return save(folder / "echo.onnx", nodes, inputs, [f"{name}_out" for name in inputs])


def fed(model, folder, *flags):
    """What a run's inputs were, by name, and the report's notes."""
    trace = folder / "fed.npz"
    report = nnprobe_json("run", model, "--trace", trace, *flags)
    with np.load(trace) as arrays:
        return dict(arrays), " ".join(report["notes"])


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
