"""Short forms of what `nodes` and `tensors` report."""

import numpy as np

from support.command import nnprobe_json


def nodes_of(*arguments):
    return nnprobe_json("nodes", *arguments)["nodes"]


def tensors_of(*arguments):
    return {t["name"]: t for t in nnprobe_json("tensors", *arguments, "--values")["tensors"]}


def values_of(tensor):
    return np.array(tensor["values"]).reshape(tensor["shape"])


def names(operands):
    return [operand and operand["name"] for operand in operands]


def producers(node):
    return [link["index"] for link in node["input_nodes"]]
