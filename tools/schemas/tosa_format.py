"""The TOSA schemas: 1.x from tosa-tools, and 0.80, which no package describes any more."""

from dataclasses import replace

from schemas.from_fbs import package_text, read_fbs
from schemas.from_lists import add_enums, add_tables
from schemas.tables import Schema, field_numbers, schema_files

OLD_ENUMS = {
    "DType": "UNKNOWN BOOL UINT8 INT4 INT8 INT16 INT32 INT48 FP32 UINT16 FP16 BF16 SHAPE",
    "Op": "UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FULLY_CONNECTED MATMUL "
    "MAX_POOL2D TRANSPOSE_CONV2D CLAMP RESERVED SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT "
    "BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT "
    "LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ EXP FLOOR "
    "LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ANY "
    "REDUCE_ALL REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE "
    "TILE TRANSPOSE GATHER SCATTER RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP "
    "FFT2D RFFT2D ERF DIM",
}
ZERO_POINTS = "input_zp:int32 weight_zp:int32"
# In the order of their union tags.
OLD_ATTRIBUTES = {
    "Pool": "pad:int32* kernel:int32* stride:int32* input_zp:int32 output_zp:int32 "
    "accum_dtype:DType",
    "Conv": f"pad:int32* stride:int32* dilation:int32* {ZERO_POINTS} local_bound:bool",
    "TransposeConv": f"out_pad:int32* stride:int32* output_shape:int32* {ZERO_POINTS} "
    "local_bound:bool",
    "Pad": "padding:int32* pad_const_int:int32 pad_const_fp:bytes",
    "Axis": "axis:int32",
    "Reshape": "new_shape:int32*",
    "Slice": "start:int32* size:int32*",
    "Tile": "multiples:int32*",
    "Resize": "scale:int16* offset:int16* border:int16* mode:ResizeMode",
    "Clamp": "min_int:int32 max_int:int32 min_fp:bytes max_fp:bytes",
    "Rescale": "input_zp:int32 output_zp:int32 multiplier:int32* shift:int32* scale32:bool "
    "double_round:bool per_channel:bool input_unsigned:bool output_unsigned:bool",
    "Mul": "shift:int32",
    "ArithmeticRightShift": "round:bool",
    "CondIf": "then_branch:string else_branch:string",
    "WhileLoop": "cond_branch:string body_branch:string",
    "Transpose": "perms:int32*",
    "Table": "table:int16*",
    "MatMul": "a_zp:int32 b_zp:int32",
    "FullyConnected": ZERO_POINTS,
    "Negate": "input1_zp:int32 output_zp:int32",
    "Custom": "operator_name:string domain_name:string implementation_attrs:bytes",
    "FFT": "inverse:bool local_bound:bool",
    "RFFT": "local_bound:bool",
}
# The tables that 1.x only added fields to, and the last field that 0.80 has.
OLD_LAST_FIELD = {
    "TosaGraph": "regions",
    "TosaBasicBlock": "outputs",
    "TosaOperator": "outputs",
    "TosaTensor": "variable_name",
}
READ = "TosaGraph TosaRegion TosaBasicBlock TosaOperator TosaTensor TosaShape"


def current_schema() -> Schema:
    return read_fbs(package_text("tosa-tools", "tosa_tools/bin/tosa.fbs"))


def add_early_root(schema: Schema) -> None:
    """The first files with variables have a tensor's `variable` before its `data`."""
    path = ["TosaGraph", "TosaRegion", "TosaBasicBlock", "TosaTensor"]
    for table in path:
        schema.tables[f"Early{table}"] = [
            replace(f, table=f"Early{f.table}" if f.table in path else f.table)
            for f in schema.tables[table]
        ]
    fields = {f.name: f for f in schema.tables["EarlyTosaTensor"]}
    data, variable = fields["data"], fields["variable"]
    data.number, variable.number = variable.number, data.number


def old_schema() -> Schema:
    schema = current_schema()
    attributes = {f"{name}Attribute": fields for name, fields in OLD_ATTRIBUTES.items()}
    add_enums(schema, OLD_ENUMS | {"Attribute": " ".join(["NONE", *attributes])})
    add_tables(schema, attributes, first=0, enum_type="UINT32")
    schema.unions["Attribute"] = {name: name for name in attributes}
    for table, last in OLD_LAST_FIELD.items():
        fields = schema.tables[table]
        del fields[[f.name for f in fields].index(last) + 1 :]
    add_early_root(schema)
    return schema


def generate() -> dict[str, str]:
    schema = current_schema()
    numbers = field_numbers(schema, "tosa", [*READ.split(), "OpLocation"])
    return schema_files(
        "formats/tosa/schema_1",
        ["tosa-tools"],
        schema,
        {"tosa_1_schema": "TosaGraph"},
        numbers.replace("TOSA_TOSA_", "TOSA_"),
    ) | schema_files(
        "formats/tosa/schema_0_80",
        ["tosa-tools"],
        old_schema(),
        {"tosa_0_80_schema": "TosaGraph", "tosa_early_schema": "EarlyTosaGraph"},
    )
