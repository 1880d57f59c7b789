"""Writes TOSA graphs in either version, and runs them in Arm's reference model."""

import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np

from support import flatc
from support.command import nnprobe
from support.paths import PROJECT

sys.path.append(str(PROJECT / "tools"))
from schemas.tosa_format import old_schema

REFERENCE = flatc.installed("tosa-tools", "tosa_tools/bin/tosa_reference_model")
TYPES = {
    "BOOL": np.bool_,
    "INT8": np.int8,
    "UINT8": np.uint8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT48": np.int64,
    "FP16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "FP32": np.float32,
    "FP8E4M3": ml_dtypes.float8_e4m3fn,
}
CONVOLUTION = ("Conv", 3, "input_zp weight_zp")
# For 0.80: the table of attributes, and which inputs from a position on are attributes in it.
OLD_FORMS = {
    "AVG_POOL2D": ("Pool", 1, "input_zp output_zp"),
    "MAX_POOL2D": ("Pool", 1, ""),
    "CONV2D": CONVOLUTION,
    "CONV3D": CONVOLUTION,
    "DEPTHWISE_CONV2D": CONVOLUTION,
    "TRANSPOSE_CONV2D": ("TransposeConv", 3, "input_zp weight_zp"),
    "FULLY_CONNECTED": ("FullyConnected", 3, "input_zp weight_zp"),
    "MATMUL": ("MatMul", 2, "a_zp b_zp"),
    "MUL": ("Mul", 2, "shift"),
    "NEGATE": ("Negate", 1, "input1_zp output_zp"),
    "PAD": ("Pad", 1, "padding pad_const"),
    "RESCALE": ("Rescale", 1, "multiplier shift input_zp output_zp"),
    "RESHAPE": ("Reshape", 1, "new_shape"),
    "RESIZE": ("Resize", 1, "scale offset border"),
    "SLICE": ("Slice", 1, "start size"),
    "TABLE": ("Table", 1, "table"),
    "TILE": ("Tile", 1, "multiples"),
}


@dataclass
class Tensor:
    name: str
    dtype: type
    shape: tuple


def type_name(dtype):
    return next(name for name, known in TYPES.items() if np.dtype(known) == dtype)


def attribute_table(op, tables):
    wanted = op.replace("_", "").lower() + "attribute"
    return next((name for name in tables if name.lower() == wanted), None)


@cache
def current_tables():
    return re.findall(r"table (\w+Attribute)", flatc.TOSA.read_text())


@cache
def old_definitions():
    """The schema of 0.80, in flatc's language."""
    schema = old_schema()
    attributes = list(schema.unions["Attribute"])
    lines = [f"union Attribute {{ {', '.join(attributes)} }}"]
    for name in ("DType", "Op", "ResizeMode"):
        lines.append(f"enum {name}:uint32 {{ {', '.join(schema.enums[name])} }}")
    graph = ["Version", "TosaTensor", "TosaOperator", "TosaBasicBlock", "TosaRegion", "TosaGraph"]
    for name in attributes + graph:
        fields = ""
        for f in schema.tables[name]:
            kind = f.table or f.names or f.type.lower().replace("bytes", "[ubyte]")
            if f.name != "attribute_type":
                kind = f"[{kind}]" if f.repeated else kind
                fields += f"{f.name}:{kind}{' = -1' if f.fallback == -1 else ''}; "
        lines.append(f"table {name} {{ {fields}}}")
    return "\n".join([*lines, 'root_type TosaGraph; file_identifier "TOSA";'])


def old_number(name, value):
    """Limits and fills have one attribute for floats and another for integers."""
    if value.dtype.kind in "ib":
        return {f"{name}_int": int(value.item())}
    return {f"{name}_fp": list(np.float32(value).tobytes())}


def old_attributes(op, operands, attributes):
    table, first, names = OLD_FORMS.get(op, (None, len(operands), ""))
    table = f"{table or 'Axis'}Attribute" if table or "axis" in attributes else None
    table = table or attribute_table(op, old_schema().unions["Attribute"])
    stored = {}
    for name, value in [*zip(names.split(), operands[first:], strict=True), *attributes.items()]:
        if name in ("min_val", "max_val", "pad_const"):
            stored |= old_number(name.removesuffix("_val"), value)
        elif name.endswith("_zp") or (name, op) == ("shift", "MUL"):
            stored[name] = int(value.item())
        elif name == "rounding_mode":
            stored["double_round"] = value == "DOUBLE_ROUND"
        elif name not in ("acc_type", "nan_mode"):
            stored[name.replace("_graph", "_branch")] = np.asarray(value).tolist()
    return table, operands[:first], stored


class Graph:
    """`g.ABS(x)` adds a node. Arrays become constants, and lists constant shapes.

    The result has the first operand's type and shape, unless `dtype` or `shape` is given.
    """

    def __init__(self, version="1.1", name="main"):
        self.version, self.name, self.feeds, self.inner = version, name, {}, []
        self.block = {"name": name, "tensors": [], "operators": [], "inputs": [], "outputs": []}

    def tensor(self, dtype, shape, **fields):
        name = f"{self.name}{len(self.block['tensors'])}"
        declared = {"name": name, "type": type_name(dtype), "shape": list(shape)}
        self.block["tensors"].append(declared | fields)
        return Tensor(name, dtype, tuple(shape))

    def input(self, array):
        x = self.tensor(array.dtype, array.shape)
        self.block["inputs"].append(x.name)
        self.feeds[x.name] = array
        return x

    def subgraph(self, name):
        self.inner.append(Graph(self.version, name))
        return self.inner[-1]

    def operand(self, value):
        if isinstance(value, Tensor):
            return value
        if isinstance(value, list):
            shapes = self.block.setdefault("shapes", [])
            made = Tensor(f"{self.name}_shape{len(shapes)}", np.int64, (len(value),))
            data = list(np.int64(value).tobytes())
            shapes.append({"name": made.name, "rank": len(value), "data": data})
        else:
            data = np.frombuffer(value.tobytes(), np.uint8).reshape(value.size, -1)[:, :6]
            made = self.tensor(value.dtype, value.shape, data=data.ravel().tolist())
        self.node("CONST_SHAPE" if isinstance(value, list) else "CONST", [], [made])
        return made

    def node(self, op, operands, outputs, **attributes):
        if self.version == "0.80":
            table, operands, stored = old_attributes(op, operands, attributes)
        else:
            table = attribute_table(op, current_tables())
            stored = {k: list(v.tobytes()) if "_val" in k else v for k, v in attributes.items()}
        inputs = [self.operand(value).name for value in operands]
        entry = {"op": op, "inputs": inputs, "outputs": [y.name for y in outputs]}
        self.block["operators"].append(
            entry | ({"attribute_type": table, "attribute": stored} if table else {})
        )

    def __getattr__(self, op):
        def add(x, *operands, dtype=None, shape=None, **attributes):
            y = self.tensor(dtype or x.dtype, x.shape if shape is None else shape)
            self.node(op, [x, *operands], [y], **attributes)
            return y

        return add

    def gives(self, *outputs):
        self.block["outputs"] = [y.name for y in outputs]
        return self.name

    def save(self, path, *outputs):
        self.gives(*outputs)
        major, minor = map(int, self.version.split("."))
        root = {
            "version": {"_major": major, "_minor": minor, "_patch": 0},
            "regions": [{"name": g.name, "blocks": [g.block]} for g in [self, *self.inner]],
        }
        schema = flatc.TOSA
        if major == 0:
            schema = path.with_suffix(".fbs")
            schema.write_text(old_definitions())
        path.write_bytes(flatc.encode(schema, root))
        return path


def run_reference(path, feeds, outputs, folder):
    """The named outputs. The command is used because its Python binding cannot pass INT48."""
    files = {name: folder / f"reference{i}.npy" for i, name in enumerate([*feeds, *outputs])}
    for name, array in feeds.items():
        np.save(files[name], array)
    flags = [f"--tosa_file={path}", f"--flatbuffer_dir={folder}", f"--output_dir={folder}"]
    for side, names in [("ifm", feeds), ("ofm", outputs)]:
        flags.append(f"--{side}_name={','.join(names)}")
        flags.append(f"--{side}_file={','.join(files[name].name for name in names)}")
    subprocess.run([REFERENCE, *flags], check=True)
    return [np.load(files[name]) for name in outputs]


def run_nnprobe(path, feeds, folder):
    np.savez(folder / "in.npz", **feeds)
    nnprobe("run", path, "-i", folder / "in.npz", "-o", folder / "out.npz")
    with np.load(folder / "out.npz") as outputs:
        return list(outputs.values())
