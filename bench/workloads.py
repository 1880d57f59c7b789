"""Builds the models and samples that the benchmarks use, once, in a cache folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from safetensors.numpy import load_file

Floats = NDArray[np.float32]
IMAGE_SIDE = 224


class SampleReader(CalibrationDataReader):  # type: ignore[misc]
    """Feeds a stack of samples to onnxruntime's tools, one at a time."""

    def __init__(self, samples: Floats) -> None:
        self._feeds: Iterator[dict[str, Floats]] = ({"input": s[None]} for s in samples)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)


class ResNet18Builder:
    """Writes timm's ResNet-18 as PyTorch's exporter does, with batch norm folded."""

    def __init__(self, state: dict[str, Floats]) -> None:
        self.state = state
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def node(self, op: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name=f"/{name}", **attributes))
        return name

    def constant(self, name: str, value: Floats) -> str:
        self.weights.append(numpy_helper.from_array(value.astype(np.float32), name))
        return name

    def conv(self, x: str, conv: str, norm: str, stride: int) -> str:
        state = self.state
        gain = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
        weight = state[f"{conv}.weight"] * gain[:, None, None, None]
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
        inputs = [x, self.constant(f"{conv}.weight", weight), self.constant(f"{conv}.bias", bias)]
        side = weight.shape[2]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        return self.node("Conv", conv, inputs, **window)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1", stride)
        y = self.node("Relu", f"{name}.act1", [y])
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", f"{name}.act2", [self.node("Add", f"{name}.add", [y, x])])

    def build(self) -> onnx.ModelProto:
        x = self.node("Relu", "act1", [self.conv("input", "conv1", "bn1", 2)])
        x = self.node("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            x = self.block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
            x = self.block(x, f"layer{stage}.1", 1)
        x = self.node("Flatten", "flatten", [self.node("GlobalAveragePool", "pool", [x])])
        head = [self.constant(name, self.state[name]) for name in ("fc.weight", "fc.bias")]
        self.node("Gemm", "logits", [x, *head], transB=1)
        shape = [1, 3, IMAGE_SIDE, IMAGE_SIDE]
        graph = helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
            self.weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def textures(count: int, seed: int) -> Floats:
    """Normalised noise with the 1/f spectrum of photographs."""
    generator = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(IMAGE_SIDE)[:, None], np.fft.rfftfreq(IMAGE_SIDE))
    images = np.empty((count, 3, IMAGE_SIDE, IMAGE_SIDE), np.float32)
    for image in images:
        noise = generator.normal(size=image.shape[1:]) + 0.4 * generator.normal(size=image.shape)
        shaped = np.fft.irfft2(np.fft.rfft2(noise) / np.maximum(frequency, 1 / IMAGE_SIDE))
        image[:] = np.clip(shaped / shaped.std(), -2.1, 2.6)
    return images


def resnet18(folder: Path) -> tuple[Path, Path]:
    """Returns the float model and its Q/DQ version, made by onnxruntime's quantizer."""
    reference, candidate = folder / "resnet18.onnx", folder / "resnet18_qdq.onnx"
    if not candidate.exists():
        state = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        onnx.save(ResNet18Builder(state).build(), reference)
        quantize_static(
            reference,
            candidate,
            SampleReader(textures(16, seed=1)),
            quant_format=QuantFormat.QDQ,
            per_channel=True,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
        )
    return reference, candidate


def samples(folder: Path, count: int) -> Path:
    path = folder / f"samples_{count}.npy"
    if not path.exists():
        np.save(path, textures(count, seed=2))
    return path


def dense_chain(folder: Path, layers: int, width: int) -> Path:
    """MatMul and Relu in turn, each MatMul with float weights of its own."""
    path = folder / f"chain_{layers}x{width}.onnx"
    if path.exists():
        return path
    weights = np.random.default_rng(3).standard_normal((width, width), np.float32)
    ends = [
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, width]) for i in (0, layers)
    ]
    model = helper.make_model(
        helper.make_graph([], "chain", ends[:1], ends[1:]),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    for i in range(layers):
        model.graph.initializer.append(numpy_helper.from_array(weights, f"w{i}"))
        model.graph.node.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"y{i}"]))
        model.graph.node.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))
    onnx.save(model, path)
    return path
