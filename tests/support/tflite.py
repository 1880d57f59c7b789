"""Builds, edits and runs TFLite models with LiteRT, the format's own implementation."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from support.command import nnprobe

OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


# For the few operators that have no reference kernel.
PLAIN_KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


def load(path):
    """The model as editable objects."""
    return schema.ModelT.InitFromPackedBuf(bytearray(Path(path).read_bytes()), 0)


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def save(model, path):
    Path(path).write_bytes(serialize(model))
    return path


def operator_name(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def constant_of(model, tensor):
    """A copy of the tensor's stored values."""
    data = bytes(model.buffers[tensor.buffer].data)
    return np.frombuffer(data, TYPES[tensor.type]).reshape(tensor.shape).copy()


def set_constant(model, tensor, array):
    """Gives the tensor a buffer of its own, since buffers can be shared."""
    tensor.buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))


class Builder:
    """Makes a model. Tensors are indices; `scale` and `zero` may be one number or one per index."""

    def __init__(self):
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()]
        )
        self.begin_graph()

    def begin_graph(self):
        """Later calls add to a new subgraph, whose index this returns."""
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)
        return len(self.model.subgraphs) - 1

    def tensor(self, dtype, shape=(), scale=None, zero=0, axis=0, variable=False):
        index = len(self.graph.tensors)
        tensor = schema.TensorT(name=f"t{index}", shape=list(shape), isVariable=variable)
        tensor.type = getattr(schema.TensorType, str(dtype).upper())
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            zeros = np.broadcast_to(zero, scales.shape).astype(np.int64)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        self.graph.tensors.append(tensor)
        return index

    def input(self, *arguments, **quantization):
        self.graph.inputs.append(self.tensor(*arguments, **quantization))
        return self.graph.inputs[-1]

    def output(self, *arguments, **quantization):
        self.graph.outputs.append(self.tensor(*arguments, **quantization))
        return self.graph.outputs[-1]

    def constant(self, values, dtype=None, **quantization):
        """The dtype "int4" packs two values into a byte."""
        array = np.asarray(values, np.int8 if dtype == "int4" else dtype)
        index = self.tensor(dtype or array.dtype, array.shape, **quantization)
        if dtype == "int4":
            nibbles = np.append(array.ravel(), [0] * (array.size % 2)).astype(np.int8) & 15
            array = nibbles[::2] | nibbles[1::2] << 4
        set_constant(self.model, self.graph.tensors[index], array)
        return index

    def ints(self, values):
        return self.constant(values, "int32")

    def operator(self, name, inputs, outputs, options=None, **fields):
        """`options` names a table without its suffix, such as "Conv2D"; `fields` fill it."""
        code = getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes), inputs=list(inputs), outputs=list(outputs)
        )
        self.model.operatorCodes.append(
            schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        if options:
            table = getattr(schema, f"{options}OptionsT")(**fields)
            if hasattr(schema.BuiltinOptions, f"{options}Options"):
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
                operator.builtinOptions = table
            else:
                operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, f"{options}Options")
                operator.builtinOptions2 = table
        self.graph.operators.append(operator)


def reference(model, kernels="BUILTIN_REF"):
    """LiteRT's reference kernels, keeping every tensor. `model` is a path or a loaded model."""
    interpreter = Interpreter(
        model_content=serialize(model) if hasattr(model, "Pack") else Path(model).read_bytes(),
        experimental_op_resolver_type=OpResolverType[kernels],
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs):
    """The outputs, for a list of inputs."""
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def random_array(rng, dtype, shape):
    """Normal floats, or integers over the whole range of a narrow type."""
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    low, high = (limits.min, limits.max) if limits.bits <= 16 else (0, 3)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def random_inputs(interpreter, rng):
    return [random_array(rng, d["dtype"], d["shape"]) for d in interpreter.get_input_details()]


def run_nnprobe(path, inputs, folder, *flags, env=None):
    """The outputs of `nnprobe run`, for a list of inputs."""
    np.savez(folder / "in.npz", *inputs)
    given = ("-i", folder / "in.npz") if inputs else ()
    nnprobe("run", path, *given, "-o", folder / "out.npz", *flags, env=env)
    with np.load(folder / "out.npz") as outputs:
        return list(outputs.values())


def assert_agrees(actual, expected, label="", tolerance=1e-4):
    """Integers must be equal, and floats within a share of the expected range."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind == "f" and (finite := expected[np.isfinite(expected)]).size:
        limit = tolerance * (float(finite.max()) - float(finite.min()) or abs(float(finite[0])))
        # NumPy's own check is slow, so it is asked only to explain, and to judge NaN and infinity.
        with np.errstate(invalid="ignore"):
            if not np.abs(actual - expected).max() <= limit:
                np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
