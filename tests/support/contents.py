"""Compares what `tensors` reports with arrays."""

import numpy as np

from support.command import nnprobe_json


def tensor_list(path, *flags):
    """In the file's order, since names may repeat."""
    return nnprobe_json("tensors", path, *flags)["tensors"]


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
