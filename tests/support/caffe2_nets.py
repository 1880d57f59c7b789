"""Caffe2 nets through protobuf's own parser and printer.

No package has Caffe2's messages, so they are built from the generator's lists. The binary nets of
the corpus, which Caffe2 wrote, are what checks the numbers in those lists.
"""

import sys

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
