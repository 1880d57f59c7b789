"""Fully connected layers that unpack their weights a tile at a time, against onnxruntime."""

import numpy as np
import onnx
import pytest
from support.command import nnprobe
from support.onnx_nodes import check, integers, reals
from support.onnx_oracle import assert_agrees
from support.tiny_onnx import Net


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(
    ("bits", "block_size", "zero_points"),
    [
        (2, 32, np.uint8),
        (4, 16, None),
        (4, 16, np.uint8),
        (4, 256, np.float32),
        (8, 128, None),
        (8, 128, np.uint8),
    ],
)
def test_packed_weights_of_several_tiles(bits, block_size, zero_points, rows, tmp_path):
    inputs, outputs = 2560, 83
    blocks = inputs // block_size
    zeros = {
        None: None,
        np.uint8: integers(np.uint8, outputs, blocks * bits // 8),
        np.float32: 8 + reals(outputs, blocks),
    }[zero_points]
    fields = integers(np.uint8, outputs, blocks, block_size * bits // 8)
    operands = reals(rows, inputs), fields, reals(outputs, blocks), zeros, None, reals(outputs)
    options = {"K": inputs, "N": outputs, "bits": bits, "block_size": block_size}
    check(tmp_path, "MatMulNBits", *operands, domain="com.microsoft", **options)


def test_many_rows_of_a_narrow_layer_need_little_more_than_their_own_memory(tmp_path):
    rows, inputs, outputs = 100_003, 16, 24
    net = Net()
    x = net.input([rows, inputs])
    weights = integers(np.uint8, outputs, 1, inputs // 2), reals(outputs, 1)
    options = {"K": inputs, "N": outputs, "bits": 4, "block_size": inputs}
    path = net.save(
        tmp_path / "narrow.onnx", net.MatMulNBits(x, *weights, domain="com.microsoft", **options)
    )
    assert_agrees(onnx.load(path), {"x": reals(rows, inputs)}, tmp_path)
    nnprobe("run", path, "--threads", 2, "--memory-limit", "64M")


def large_model(path, dtype, rows):
    """With 43 million weights, which take 173 MB as float32, in both orders."""
    generator = np.random.default_rng(0)
    net = Net()
    x = net.input([rows, 1100], element=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    for _ in range(13):
        up, down = (generator.standard_normal((2, 1100, 1513), np.float32) / 36).astype(dtype)
        x = net.Gemm(net.MatMul(x, up), down, reals(1100).astype(dtype), transB=1)
    return net.save(path, x)


@pytest.mark.parametrize(("dtype", "rows"), [(np.float32, 9), (np.float16, 1)])
def test_a_large_model_s_weights_are_never_copied(dtype, rows, tmp_path):
    path = large_model(tmp_path / "large.onnx", dtype, rows)
    assert_agrees(onnx.load(path), {"x": reals(rows, 1100).astype(dtype)}, tmp_path)
    # A packed copy would not fit, but a file's pages do not count.
    nnprobe("run", path, "--samples", 2, "--threads", 2, "--memory-limit", "32M")
