"""Makes the files in this folder from a trained digit classifier and its held-out digits.

Usage: make_models.py FLOAT.onnx SAMPLES.npz
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

HERE = Path(__file__).parent
CALIBRATION_SAMPLES = 100


class Digits(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, images: NDArray[np.float32]) -> None:
        self._feeds: Iterator[dict[str, Any]] = ({name: image[None]} for image in images)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def quantize(name: str, digits: Digits, overrides: dict[str, Any]) -> None:
    quantize_static(
        HERE / "float.onnx",
        HERE / name,
        digits,
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        extra_options={"TensorQuantOverrides": overrides},
    )


def main(model_path: str, samples_path: str) -> None:
    model = onnx.load(model_path)
    onnx.save(model, HERE / "float.onnx")
    name = model.graph.input[0].name
    images = np.load(samples_path)["x"]
    np.savez_compressed(HERE / "samples.npz", **{name: images})

    calibration = images[:CALIBRATION_SAMPLES]
    quantize("int8.onnx", Digits(name, calibration), {})
    # As if the pointwise convolution's range had been recorded on far weaker inputs.
    pointwise = next(node for node in model.graph.node if "pw" in node.name)
    too_narrow = {"rmin": np.float32(-0.8), "rmax": np.float32(0.7)}
    overrides = {pointwise.output[0]: [too_narrow]}
    quantize("int8_miscalibrated.onnx", Digits(name, calibration), overrides)


if __name__ == "__main__":
    main(*sys.argv[1:])
