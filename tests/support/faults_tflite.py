"""Faults in int8 TFLite models. Each faulty model still loads in LiteRT."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support import faults, tflite

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
SHARE_THEIR_INPUTS_SCALE = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESHAPE")
Activation = schema.ActivationFunctionType


def tensor_of(model, index):
    return model.subgraphs[0].tensors[index]


def requantize(model, index, factor, zero_point=None):
    """Changes a tensor's scale as a converter would: all that derives from it follows."""
    quantization = tensor_of(model, index).quantization
    quantization.scale = quantization.scale * np.float32(factor)
    if zero_point is not None:
        quantization.zeroPoint = np.array([zero_point])
    for user in model.subgraphs[0].operators:
        name = tflite.operator_name(model, user)
        if user.inputs[0] != index:
            continue
        if name in SHARE_THEIR_INPUTS_SCALE:
            requantize(model, user.outputs[0], factor, zero_point)
        elif name in LAYERS and len(user.inputs) > 2 and user.inputs[2] >= 0:
            bias = tensor_of(model, user.inputs[2])
            bias.quantization.scale = bias.quantization.scale * np.float32(factor)
            values = np.round(tflite.constant_of(model, bias) / factor)
            tflite.set_constant(model, bias, np.clip(values, -(2**30), 2**30).astype(np.int32))


def shrink_scale(model, layer):
    requantize(model, layer.outputs[0], 1 / faults.SCALE_FACTOR)
    return True


def enlarge_scale(model, layer):
    requantize(model, layer.outputs[0], faults.SCALE_FACTOR)
    return True


def shuffle_weights(model, layer):
    weights = tensor_of(model, layer.inputs[1])
    tflite.set_constant(model, weights, faults.shuffled(tflite.constant_of(model, weights)))
    return True


def shift_bias(model, layer):
    if len(layer.inputs) < 3 or layer.inputs[2] < 0:
        return False
    bias = tensor_of(model, layer.inputs[2])
    step = tensor_of(model, layer.outputs[0]).quantization.scale[0]
    values = faults.shifted_bias(tflite.constant_of(model, bias), bias.quantization.scale, step)
    tflite.set_constant(model, bias, values)
    return True


def move_padding(model, layer):
    """Puts all of a SAME convolution's padding at the start, through a PAD before it."""
    options = layer.builtinOptions
    if getattr(options, "padding", None) != schema.Padding.SAME:
        return False
    graph = model.subgraphs[0]
    source, result = tensor_of(model, layer.inputs[0]), tensor_of(model, layer.outputs[0])
    window = tensor_of(model, layer.inputs[1]).shape[1:3]
    reach = (result.shape[1:3] - 1) * [options.strideH, options.strideW] + window
    pads = np.zeros((4, 2), np.int32)
    pads[1:3, 0] = np.maximum(reach - source.shape[1:3], 0)
    if not pads.any():
        return False
    amounts = schema.TensorT(name="pads", shape=[4, 2], type=schema.TensorType.INT32)
    tflite.set_constant(model, amounts, pads)
    padded = schema.TensorT(
        name="padded",
        shape=source.shape + pads[:, 0],
        type=source.type,
        quantization=source.quantization,
    )
    graph.tensors += [amounts, padded]
    code = schema.BuiltinOperator.PAD
    model.operatorCodes.append(schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=code))
    pad = schema.OperatorT(
        opcodeIndex=len(model.operatorCodes) - 1,
        inputs=[layer.inputs[0], len(graph.tensors) - 2],
        outputs=[len(graph.tensors) - 1],
    )
    graph.operators.insert(graph.operators.index(layer), pad)
    layer.inputs = [pad.outputs[0], *layer.inputs[1:]]
    options.padding = schema.Padding.VALID
    return True


def drop_activation(model, layer):
    """The range must take in negative values too, or it would do the ReLU's work."""
    if layer.builtinOptions.fusedActivationFunction == Activation.NONE:
        return False
    layer.builtinOptions.fusedActivationFunction = Activation.NONE
    requantize(model, layer.outputs[0], 2, zero_point=0)
    return True


def change_activation(_model, layer):
    options = layer.builtinOptions
    had_none = options.fusedActivationFunction == Activation.NONE
    options.fusedActivationFunction = Activation.RELU if had_none else Activation.RELU_N1_TO_1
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


def real_values(model, index, samples):
    """What LiteRT computes at a tensor, dequantized."""
    interpreter = tflite.reference(model)
    scale, zero = interpreter.get_input_details()[0]["quantization"]
    stored = []
    for sample in samples:
        quantized = np.clip(np.round(sample / scale) + zero, -128, 127).astype(np.int8)
        tflite.invoke(interpreter, [quantized[None]])
        stored.append(interpreter.get_tensor(index))
    quantization = tensor_of(model, index).quantization
    return (np.array(stored, np.float64) - quantization.zeroPoint[0]) * quantization.scale[0]


def plant_all(path, samples, folder):
    """Every kind of fault at every weighted layer, where LiteRT shows it to have an effect."""
    healthy = tflite.load(path)
    for place, operator in enumerate(healthy.subgraphs[0].operators):
        if tflite.operator_name(healthy, operator) not in LAYERS:
            continue
        before = real_values(healthy, operator.outputs[0], samples)
        for kind, plant in KINDS.items():
            model = tflite.load(path)
            layer = model.subgraphs[0].operators[place]
            if plant(model, layer) and not np.array_equal(
                before, real_values(model, layer.outputs[0], samples)
            ):
                faulty = tflite.save(model, folder / f"{place} {kind}.tflite")
                yield faults.Planted(kind, faulty, model.subgraphs[0].operators.index(layer))
