"""What `nodes` and `tensors` say of a model."""

import numpy as np

from support.command import nnprobe_json


def nodes_of(path, *flags):
    return nnprobe_json("nodes", path, *flags)["nodes"]


def tensors_of(path, *flags):
    return nnprobe_json("tensors", path, *flags)["tensors"]


def tensors_by_name(path, *flags):
    """With their values."""
    return {tensor["name"]: tensor for tensor in tensors_of(path, "--values", *flags)}


def operand_names(operands):
    """An omitted operand is None."""
    return [operand and operand["name"] for operand in operands]


def assert_values(tensor, expected, key="values"):
    """Floats must be equal as float32, or as float64 if that is their type."""
    expected = np.asarray(expected)
    assert tensor["shape"] == list(expected.shape), tensor["name"]
    if expected.dtype.kind in "iub" or "int" in expected.dtype.name:
        assert np.ravel(np.array(tensor[key], object)).tolist() == expected.ravel().tolist()
        return
    kind = np.float64 if expected.dtype == np.float64 else np.float32
    actual = np.array(tensor[key], object).astype(kind).reshape(expected.shape)
    np.testing.assert_array_equal(actual, expected.astype(kind), err_msg=tensor["name"])
