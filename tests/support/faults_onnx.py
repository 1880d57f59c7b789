"""Faults in ONNX Q/DQ models as onnxruntime's quantizer writes them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

from support import faults

LAYERS = ("Conv", "Gemm", "MatMul")


class Feeds(CalibrationDataReader):
    def __init__(self, name, samples):
        self.feeds = ({name: sample[None]} for sample in samples)

    def get_next(self):
        return next(self.feeds, None)


def input_name(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    return next(value.name for value in model.graph.input if value.name not in stored)


def quantize(source, target, samples, **options):
    feeds = Feeds(input_name(onnx.load(source)), samples)
    quantize_static(source, target, feeds, **({"quant_format": QuantFormat.QDQ} | options))
    return target


class Layer:
    """A weighted node, and the Q/DQ nodes around it."""

    def __init__(self, model, index):
        self.model = model
        self.node = model.graph.node[index]
        self.quantizer = next(n for n in model.graph.node if self.node.output[0] in n.input)
        assert self.quantizer.op_type == "QuantizeLinear"

    def read(self, name):
        return numpy_helper.to_array(self.initializer(name))

    def write(self, name, array):
        kept = np.asarray(array, self.read(name).dtype)
        self.initializer(name).CopyFrom(numpy_helper.from_array(kept, name))

    def initializer(self, name):
        return next(tensor for tensor in self.model.graph.initializer if tensor.name == name)

    def dequantizer_of(self, position):
        return next(n for n in self.model.graph.node if self.node.input[position] in n.output)

    def rescale(self, factor):
        self.write(self.quantizer.input[1], self.read(self.quantizer.input[1]) * factor)

    def has_relu(self):
        """The quantizer drops a ReLU, and lets a range that starts at zero do its work."""
        zero_point = self.read(self.quantizer.input[2])
        return zero_point == np.iinfo(zero_point.dtype).min


def shrink_scale(layer):
    layer.rescale(1 / faults.SCALE_FACTOR)
    return True


def enlarge_scale(layer):
    layer.rescale(faults.SCALE_FACTOR)
    return True


def shuffle_weights(layer):
    name = layer.dequantizer_of(1).input[0]
    layer.write(name, faults.shuffled(layer.read(name)))
    return True


def shift_bias(layer):
    if len(layer.node.input) < 3:
        return False
    bias, scales = layer.dequantizer_of(2).input[:2]
    step = layer.read(layer.quantizer.input[1])
    layer.write(bias, faults.shifted_bias(layer.read(bias), layer.read(scales), step))
    return True


def move_padding(layer):
    for attribute in layer.node.attribute:
        if attribute.name == "pads" and any(attribute.ints):
            top, left, bottom, right = attribute.ints
            attribute.ints[:] = [top + bottom, left + right, 0, 0]
            return True
    return False


def drop_activation(layer):
    if not layer.has_relu():
        return False
    layer.rescale(2)
    zero_point = layer.quantizer.input[2]
    layer.write(zero_point, layer.read(zero_point).astype(int) + 128)
    return True


def change_activation(layer):
    """A ReLU becomes a clip to [0, 1], and a layer that had none gets a ReLU."""
    graph = layer.model.graph
    bounds = {"added_low": 0, "added_high": 1} if layer.has_relu() else {}
    graph.initializer.extend(numpy_helper.from_array(np.float32(v), k) for k, v in bounds.items())
    added = helper.make_node("Clip" if bounds else "Relu", ["before", *bounds], layer.node.output)
    place = list(graph.node).index(layer.node)
    layer.node.output[0] = "before"
    graph.node.insert(place + 1, added)
    return True


KINDS = {
    "scale too small": shrink_scale,
    "scale too large": enlarge_scale,
    "weights shuffled": shuffle_weights,
    "bias shifted": shift_bias,
    "padding moved": move_padding,
    "activation dropped": drop_activation,
    "activation changed": change_activation,
}


def real_values(layer, samples):
    """What onnxruntime computes at the layer's quantized output, dequantized."""
    model = onnx.ModelProto()
    model.CopyFrom(layer.model)
    name = layer.quantizer.output[0]
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    stored = [session.run([name], {input_name(model): sample[None]})[0] for sample in samples]
    scale, zero_point = map(layer.read, layer.quantizer.input[1:])
    return (np.array(stored, np.float64) - zero_point) * scale


def plant_all(path, samples, folder):
    """Every kind of fault at every weighted layer, where onnxruntime shows it to have an effect."""
    healthy = onnx.load(path)
    for index, node in enumerate(healthy.graph.node):
        if node.op_type not in LAYERS:
            continue
        before = real_values(Layer(healthy, index), samples)
        for kind, plant in KINDS.items():
            layer = Layer(onnx.load(path), index)
            if plant(layer) and not np.array_equal(before, real_values(layer, samples)):
                faulty = folder / f"{index} {kind}.onnx"
                onnx.save(layer.model, faulty)
                yield faults.Planted(kind, faulty, index)
