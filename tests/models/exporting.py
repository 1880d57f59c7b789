"""Exports PyTorch code, and checks that nnprobe computes what PyTorch does."""

import copy

import numpy as np
import torch
from support.command import nnprobe
from torch.utils import _pytree


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return _pytree.tree_leaves(self.function(*inputs))


def as_array(value):
    tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def eager_results(module, inputs):
    """On copies, because the code may change its inputs and buffers."""
    with torch.no_grad():
        return _pytree.tree_leaves(copy.deepcopy(module)(*copy.deepcopy(inputs)))


def save_pt2(path, module, inputs, *, core=False, **options):
    program = torch.export.export(copy.deepcopy(module), copy.deepcopy(inputs), **options)
    torch.export.save(program.run_decompositions() if core else program, path)
    return path


def save_pte(path, module, inputs):
    from executorch.exir import EdgeCompileConfig, to_edge  # Slow to import.

    program = torch.export.export(copy.deepcopy(module), copy.deepcopy(inputs))
    edge = to_edge(program, compile_config=EdgeCompileConfig(_check_ir_validity=False))
    path.write_bytes(edge.to_executorch().buffer)
    return path


def save_inputs(model, inputs):
    path = model.with_name("inputs.npz")
    np.savez(path, *map(as_array, inputs))
    return path


def run(model, inputs):
    results = model.with_name("outputs.npz")
    nnprobe("run", model, "-i", save_inputs(model, inputs), "-o", results)
    with np.load(results) as arrays:
        return [arrays[name] for name in arrays.files]


def assert_matches(model, inputs, expected, tolerance=1e-5):
    """`tolerance` is a share of each result's largest finite value."""
    actual = run(model, inputs)
    assert len(actual) == len(expected)
    for index, (got, result) in enumerate(zip(actual, expected, strict=True)):
        wanted, where = as_array(result), f"output {index}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), where
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, where)
            continue
        is_half = isinstance(result, torch.Tensor) and result.element_size() == 2
        share = 2 * torch.finfo(result.dtype).eps if is_half else tolerance
        largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        np.testing.assert_allclose(got, wanted, rtol=0, atol=share * largest, err_msg=where)
