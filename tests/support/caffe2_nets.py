"""Caffe2 nets through protobuf's own parser and printer.

No package has Caffe2's messages, so they are built from the generator's lists. The binary nets of
the corpus, which Caffe2 wrote, are what checks the numbers in those lists.
"""

import sys

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from support.paths import PROJECT

sys.path.append(str(PROJECT / "tools"))
from schemas.caffe2_format import net_schema

Field = descriptor_pb2.FieldDescriptorProto


def net_class():
    schema = net_schema()
    file = descriptor_pb2.FileDescriptorProto(name="caffe2.proto", package="caffe2")
    for name, members in schema.enums.items():
        enum = file.enum_type.add(name=name)
        for member, number in members.items():
            enum.value.add(name=member, number=number)
    for name, fields in schema.tables.items():
        message = file.message_type.add(name=name)
        for f in {f.number: f for f in reversed(fields)}.values():
            kind = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE", "TABLE": "MESSAGE"}.get(f.type, f.type)
            message.field.add(
                name=f.name,
                number=f.number,
                type=Field.TYPE_ENUM if f.names else Field.Type.Value(f"TYPE_{kind}"),
                type_name=f.table or f.names,
                label=Field.LABEL_REPEATED if f.repeated else Field.LABEL_OPTIONAL,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("caffe2.Net"))


Net = net_class()


def parse_net(text):
    return text_format.Parse(text, Net())


def load_net(path):
    if path.suffix == ".pbtxt":
        return parse_net(path.read_text())
    return Net.FromString(path.read_bytes())


def add_operator(net, op, inputs, outputs, arguments):
    added = net.op.add(type=op, input=inputs, output=outputs)
    for name, value in arguments.items():
        first = value[0] if isinstance(value, list) else value
        if isinstance(value, str | bytes):
            added.arg.add(name=name, s=value.encode() if isinstance(value, str) else value)
        elif isinstance(value, list):
            added.arg.add(name=name, **{"floats" if isinstance(first, float) else "ints": value})
        else:
            added.arg.add(name=name, **{"f" if isinstance(first, float) else "i": value})


class Builder:
    """`net.Relu("x")` adds an operator and gives its first output. Arrays go to the init net."""

    def __init__(self):
        self.predict, self.init = Net(), Net(external_output=["unused"])

    def weight(self, array, scale=None, zero_point=None, name=None):
        name = name or f"w{len(self.init.op)}"
        op = {"f": "GivenTensorFill", "u": "Int8GivenTensorFill", "i": "Int8GivenIntTensorFill"}
        values = array.tobytes() if array.dtype == np.uint8 else array.ravel().tolist()
        arguments = {"shape": list(array.shape), "values": values}
        if scale:
            arguments |= {"Y_scale": scale, "Y_zero_point": zero_point}
        add_operator(self.init, op[array.dtype.kind], [], [name], arguments)
        return name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **arguments):
            inputs = [x if isinstance(x, str) else self.weight(x) for x in operands]
            names = [f"t{len(self.predict.op)}_{i}" for i in range(outputs)]
            add_operator(self.predict, op, inputs, names, arguments)
            return names[0]

        return add

    def save(self, folder, output):
        """Gives the arguments that open the model."""
        self.predict.external_output.append(output)
        (folder / "predict.pb").write_bytes(self.predict.SerializeToString())
        (folder / "init.pb").write_bytes(self.init.SerializeToString())
        return [folder / "predict.pb", "--init", folder / "init.pb"]
