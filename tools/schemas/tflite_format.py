"""The TFLite and Circle schemas."""

from schemas.from_flatbuffers import binding_source, read_bindings
from schemas.tables import Schema, constants, field_numbers, schema_files

TYPE_FIELDS = (
    "Tensor.type VariantSubType.type quantized_bias_type in_data_type out_data_type output_type "
    "out_type idx_out_type key_dtype value_dtype"
)
ENUM_OF = dict.fromkeys(TYPE_FIELDS.split(), "TensorType") | {
    "algorithm": "RngAlgorithm",
    "array_indices": "SparseIndexVector",
    "array_segments": "SparseIndexVector",
    "builtin_code": "BuiltinOperator",
    "builtin_options": "BuiltinOptions",
    "builtin_options_2": "BuiltinOptions2",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "composite_attributes_format": "CustomOptionsFormat",
    "compression_type": "CompressionType",
    "custom_options_format": "CustomOptionsFormat",
    "deprecated_builtin_code": "BuiltinOperator",
    "details": "QuantizationDetails",
    "DimensionMetadata.format": "DimensionType",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "padding": "Padding",
    "precision_config": "StablehloPrecisionConfig",
    "reduce_function": "ReduceWindowFunction",
    "RoPEOptions.mode": "RoPEMode",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}
# The tables that the reader names. Circle keeps their slots, but for the last of two of them.
READ = (
    "Model OperatorCode SubGraph Operator Tensor Buffer Metadata SignatureDef TensorMap "
    "QuantizationParameters BlockwiseQuantization SparsityParameters DimensionMetadata "
    "ExternalBuffer ExternalBufferGroup"
)


def read(package: str, pattern: str) -> Schema:
    # Bindings drop the underscore of "builtin_options_2".
    source = binding_source(package, pattern).replace("def BuiltinOptions2", "def BuiltinOptions_2")
    schema = read_bindings(source, ENUM_OF)
    for fields in schema.tables.values():
        for f in fields:
            if f.name == "padding" and f.repeated:  # StableHLO's is a list of sizes.
                f.names = None
    return schema


def generate() -> dict[str, str]:
    tflite = read("ai_edge_litert", "schema_py_generated.py")
    circle = read("circle_schema", "v0_10/circle/*.py")
    numbers = field_numbers(tflite, "tflite", READ.split())
    numbers += constants("tflite_dimension", tflite.enums["DimensionType"])
    return schema_files(
        "formats/tflite/tflite_schema",
        ["ai-edge-litert"],
        tflite,
        {"tflite_model_schema": "Model"},
        numbers,
    ) | schema_files(
        "formats/tflite/circle_schema",
        ["circle-schema"],
        circle,
        {"circle_model_schema": "Model"},
        field_numbers(circle, "circle", ["Tensor"]),
    )
