"""Reads a schema from protobuf descriptors."""

from typing import Any

from schemas.tables import Field, Schema

# By FieldDescriptorProto.Type. Fixed-width and zigzag integers are left out: no format has them.
TYPES = {
    1: "FLOAT64",
    2: "FLOAT32",
    3: "INT64",
    4: "UINT64",
    5: "INT32",
    8: "BOOL",
    9: "STRING",
    11: "TABLE",
    12: "BYTES",
    13: "UINT32",
    14: "INT32",
}


def local_name(descriptor: Any) -> str:
    return str(descriptor.full_name).split(".", 1)[1].replace(".", "_")


def add_enum(schema: Schema, descriptor: Any) -> str:
    schema.enums[local_name(descriptor)] = {v.name: v.number for v in descriptor.values}
    return local_name(descriptor)


def add_message(schema: Schema, descriptor: Any) -> str:
    """Adds the message and all that it refers to, and gives its name."""
    name = local_name(descriptor)
    if name in schema.tables:
        return name
    fields = schema.tables[name] = []
    for nested in descriptor.enum_types:
        add_enum(schema, nested)
    for f in descriptor.fields:
        entry = Field(f.name, f.number, TYPES[f.type], f.is_repeated)
        if isinstance(f.default_value, int | float):
            entry.fallback = f.default_value + 0  # Turns a bool into a number.
        if f.message_type:
            entry.table = add_message(schema, f.message_type)
        if f.enum_type:
            entry.names = add_enum(schema, f.enum_type)
        fields.append(entry)
    return name
