"""Small ONNX models for compare, written node by node."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Net:
    """`net.Relu(x)` adds a node and gives its output's name; arrays become initializers."""

    def __init__(self, opset=17):
        self.opset = opset
        self.nodes, self.constants, self.inputs = [], [], []

    def input(self, shape, name="x", element=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def operand(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, out=None, **attributes):
            name = out or f"t{len(self.nodes)}"
            inputs = [self.operand(value) for value in operands]
            self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
            return name

        return add

    def rounded(self, x, scale, zero_point=0, out=None):
        """A Q/DQ pair of int8; `out` names the integer tensor."""
        parameters = np.float32(scale), np.int8(zero_point)
        return self.DequantizeLinear(self.QuantizeLinear(x, *parameters, out=out), *parameters)

    def save(self, path, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.constants)
        imports = [helper.make_opsetid("", self.opset)]
        imports += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} - {""}]
        onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=9), path)
        return path
