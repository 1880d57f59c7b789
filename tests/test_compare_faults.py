"""Faults planted at every weighted layer must be blamed on that layer. `pytest -s` shows scores."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantType
from support import faults, faults_onnx, faults_tflite, real_samples
from support.command import nnprobe_json
from support.paths import PROJECT

DIGITS = PROJECT / "examples" / "digits"


def check(name, reference, healthy, samples, planted):
    report = nnprobe_json("compare", reference, healthy, "-i", samples)["candidates"][0]
    assert (report["verdict"], report["culprit"]) == ("noise", None)

    results = faults.blame(reference, planted, "-i", samples)
    nodes, causes = faults.wrong_node(results), faults.wrong_cause(results)
    total = len(results)
    print(f"\n{name}: {total} faults, {total - len(nodes)} nodes, {total - len(causes)} causes")
    print(*dict.fromkeys(nodes + causes), sep="\n")
    assert len({fault.kind for fault, _ in results}) >= 6
    assert len(nodes) <= 0.05 * total
    assert len(causes) <= 0.15 * total


@pytest.mark.parametrize("name", ["resnet8", "vww", "ad01"])
def test_tflite_int8(name, corpus, tmp_path):
    reference, healthy, samples = real_samples.tflite_pair(corpus, name, tmp_path)
    planted = faults_tflite.plant_all(healthy, np.load(samples), tmp_path)
    check(name, reference, healthy, samples, planted)


def test_onnx_digits(tmp_path):
    samples, healthy = DIGITS / "samples.npz", DIGITS / "int8.onnx"
    planted = faults_onnx.plant_all(healthy, np.load(samples)["x"], tmp_path)
    check("digits", DIGITS / "float.onnx", healthy, samples, planted)


def test_onnx_mnist_per_tensor_uint8(corpus, tmp_path):
    reference = tmp_path / "float.onnx"
    model = onnx.load(corpus / "onnx/cnn_mnist_pytorch.onnx")
    onnx.save(onnx.version_converter.convert_version(model, 13), reference)
    images = (real_samples.mnist(corpus).transpose(0, 3, 1, 2) - 0.1307) / 0.3081
    np.save(tmp_path / "samples.npy", images)
    healthy = faults_onnx.quantize(
        reference, tmp_path / "uint8.onnx", images, activation_type=QuantType.QUInt8
    )
    planted = faults_onnx.plant_all(healthy, images, tmp_path)
    check("mnist", reference, healthy, tmp_path / "samples.npy", planted)
