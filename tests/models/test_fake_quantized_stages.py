"""Every fake-quantizer of the stages against PyTorch, run on the same program."""

import numpy as np
import pytest
import tico  # noqa: F401  It registers the circle_custom operators.
import torch
from support.command import nnprobe


class Recorder(torch.fx.Interpreter):
    """Keeps each fake-quantizer's result and its largest step."""

    def __init__(self, module):
        super().__init__(module)
        self.rounded = {}

    def run_node(self, node):
        result = super().run_node(node)
        if node.op == "call_function" and "fake_quantize" in str(node.target):
            scale = self.fetch_args_kwargs_from_env(node)[0][1]
            self.rounded[node.name] = result.detach().numpy(), float(torch.as_tensor(scale).max())
        return result


@pytest.mark.parametrize(
    "stage",
    [
        "linear/quantized",
        "digits_cnn/quantized",
        "digits_cnn/quantized_unfolded",
        "digits_cnn/broken_pw_scale",
        "llama_block/quantized",
    ],
)
def test_each_node_is_within_one_step(stage, stages, tmp_path):
    model, inputs = stages / stage / "model.pt2", stages / stage / "inputs.npz"
    recorder = Recorder(torch.export.load(model).module())
    recorder.run(*map(torch.from_numpy, np.load(inputs).values()))
    nnprobe("run", model, "-i", inputs, "--trace", tmp_path / "trace.npz")
    trace = np.load(tmp_path / "trace.npz")

    assert recorder.rounded
    for name, (expected, step) in recorder.rounded.items():
        np.testing.assert_allclose(trace[name], expected, rtol=0, atol=1.001 * step, err_msg=name)
