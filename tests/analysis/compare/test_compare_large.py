"""compare on what large models have: weights packed for MatMulNBits, and many activations."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from support.command import nnprobe_json, peak_megabytes
from support.tiny_onnx import Net

WIDTHS = [80, 64, 96, 48]


def compare(tmp_path, damage=None, **options):
    generator = np.random.default_rng(0)
    net = Net()
    x = net.input([1, 24, WIDTHS[0]])
    for i in range(3):
        weights = generator.normal(size=WIDTHS[i : i + 2]) / 8
        x = net.Tanh(net.MatMul(x, weights, out=f"layer{i}"))
    reference = net.save(tmp_path / "float.onnx", x)
    quantizer = MatMulNBitsQuantizer(onnx.load(reference), block_size=32, **options)
    quantizer.process()
    model = quantizer.model.model
    if damage:
        position, change = damage
        layer = next(n for n in model.graph.node if n.output[0] == "layer1")
        stored = next(t for t in model.graph.initializer if t.name == layer.input[position])
        stored.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(stored)), stored.name))
    onnx.save(model, tmp_path / "packed.onnx")
    report = nnprobe_json("compare", reference, tmp_path / "packed.onnx", status=(0, 1))
    return report["candidates"][0]


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_healthy_blocks_are_noise(bits, is_symmetric, tmp_path):
    result = compare(tmp_path, bits=bits, is_symmetric=is_symmetric)
    assert result["verdict"] == "noise"
    pairs = {pair["candidate"]: pair["reference"] for pair in result["pairs"]}
    assert [pairs[f"layer{i}"] for i in range(3)] == ["layer0", "layer1", "layer2"]


@pytest.mark.parametrize(
    "damage",
    [(1, lambda packed: packed >> 4 | packed << 4), (2, lambda scales: scales * 4)],
    ids=["swapped halves", "scales"],
)
def test_damaged_blocks_are_blamed_on_the_weights(damage, tmp_path):
    culprit = compare(tmp_path, damage)["culprit"]
    assert (culprit["tensors"][-1], culprit["cause"]) == ("layer1", "weights")


def test_a_long_skip_in_a_model_too_large_to_keep_its_activations(tmp_path):
    """Pairing forgets the tensor behind the view, and must compute it again for the last node."""
    paths = []
    for name, last in (("reference", "Add"), ("candidate", "Sub")):
        net = Net()
        x = early = net.Abs(net.input([1, 256, 512]))
        skip = net.Identity(early)
        for _ in range(140):
            x = net.Neg(x)
        paths.append(net.save(tmp_path / f"{name}.onnx", getattr(net, last)(x, skip, out="y")))
    result = nnprobe_json("compare", *paths, "--samples", "1", status=1)["candidates"][0]
    assert result["culprit"]["tensors"][-1] == "y"
    assert len(result["pairs"]) >= 142


def test_skip_connections_do_not_make_pairing_hold_later_blocks(tmp_path):
    """Each tensor takes 2 MB, and each block has three."""
    generator = np.random.default_rng(0)
    net = Net()
    x = net.input([1, 32768, 16])
    for _ in range(40):
        x = net.Add(x, net.Tanh(net.MatMul(x, generator.normal(size=(16, 16)) / 8)))
    path = net.save(tmp_path / "residual.onnx", x)
    assert peak_megabytes("compare", path, path, "--samples", 1) < 200
