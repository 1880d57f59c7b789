"""Plants one fault at a time in quantized models, and scores what compare blames."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support.command import nnprobe_json

SCALE_FACTOR = 16
BIAS_STEPS = 12

# The causes that rightly describe each kind of fault.
CAUSES = {
    "scale too small": {"clipping"},
    "scale too large": {"coarse-step"},
    "weights shuffled": {"weights"},
    "bias shifted": {"bias"},
    "padding moved": {"attribute"},
    "activation dropped": {"missing-op"},
    "activation changed": {"attribute"},
}


@dataclass
class Planted:
    kind: str
    path: Path
    node: int  # The index of the layer in the faulty file.


def shuffled(array):
    return np.random.default_rng(0).permutation(array.ravel()).reshape(array.shape)


def shifted_bias(bias, bias_scales, output_scale):
    moved = bias + np.round(BIAS_STEPS * output_scale / np.asarray(bias_scales, np.float64))
    return np.clip(moved, -(2**30), 2**30).astype(np.int32)


def blame(reference, faults, *input_flags):
    """For each fault: itself, and the culprit that compare names or None."""
    results = []
    for fault in faults:
        report = nnprobe_json("compare", reference, fault.path, *input_flags, status=(0, 1))
        results.append((fault, report["candidates"][0]["culprit"]))
    return results


def wrong_node(results):
    return [
        f"{fault.kind} at #{fault.node}: {culprit}"
        for fault, culprit in results
        if culprit is None or culprit["node"] != fault.node
    ]


def wrong_cause(results):
    return [
        f"{fault.kind} at #{fault.node}: {culprit}"
        for fault, culprit in results
        if culprit is None or culprit["cause"] not in CAUSES[fault.kind]
    ]
