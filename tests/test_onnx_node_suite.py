"""The operator tests that ship in the onnx wheel. Each passes or is refused by name."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.command import nnprobe

SUITES = Path(onnx.__file__).parent / "backend" / "test" / "data"
# The suite's own tolerances.
RELATIVE, ABSOLUTE = 1e-3, 1e-7


def read_tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def difference(actual, expected):
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"{actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if expected.dtype.kind in "iub":
        return None if np.array_equal(actual, expected) else "the integers differ"
    relative = 2**-6 if expected.dtype.name == "bfloat16" else RELATIVE
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    if np.allclose(actual, expected, relative, ABSOLUTE, equal_nan=True):
        return None
    return f"off by {np.max(np.abs(actual - expected))}"


def expected_outputs(case, model, input_names):
    data = case / "test_data_set_0"
    # These cases store results that wrapped around, where the operator is defined to saturate.
    if case.name.startswith("test_qlinearmatmul") and "_int8_" in case.name:
        feeds = {name: read_tensor(data / f"input_{i}.pb") for i, name in enumerate(input_names)}
        return [saturated_product(*feeds.values())]
    # These store float32 rounding errors where the result is 0, and the tolerance is smaller.
    if case.name.startswith("test_dft_inverse"):
        spectrum = read_tensor(data / "input_0.pb").astype(np.float64) @ [1, 1j]
        signal = np.fft.ifft(spectrum, axis=1)
        return [np.stack([signal.real, signal.imag], -1).astype(np.float32)]
    return [read_tensor(data / f"output_{i}.pb") for i in range(len(model.graph.output))]


def saturated_product(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero):
    factor = float(a_scale[0]) * float(b_scale[0]) / float(y_scale[0])
    sums = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero)
    return np.clip(np.rint(sums * factor) + y_zero, -128, 127).astype(np.int8)


def outcome(case, scratch):
    """One of passed, refused and wrong, with the reason."""
    model = onnx.load(case / "model.onnx")
    stored = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in stored]
    data, results = case / "test_data_set_0", scratch / case.name
    flags = [f"--input={name}={data}/input_{i}.pb" for i, name in enumerate(names)]
    run = nnprobe("run", case / "model.onnx", *flags, "-o", results, "--threads", 1, status=(0, 2))
    if run.returncode == 2:
        is_named = "unsupported operator" in run.stderr or "not supported" in run.stderr
        return "refused" if is_named else "wrong", run.stderr.strip()
    for i, expected in enumerate(expected_outputs(case, model, names)):
        if problem := difference(read_tensor(results / f"output_{i}.pb"), expected):
            return "wrong", f"output {i}: {problem}"
    return "passed", ""


@pytest.mark.parametrize(
    ("suite", "least_passed"),
    [("node", 1568), ("pytorch-converted", 82), ("pytorch-operator", 35), ("simple", 15)],
)
def test_each_case_passes_or_is_refused_by_name(suite, least_passed, tmp_path):
    cases = sorted((SUITES / suite).iterdir())
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda case: (case.name, *outcome(case, tmp_path)), cases))
    assert [(name, why) for name, kind, why in outcomes if kind == "wrong"] == []
    assert sum(kind == "passed" for _, kind, _ in outcomes) >= least_passed
