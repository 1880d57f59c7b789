"""ExecuTorch's programs (.pte) and their external data (.ptd)."""

from schemas.from_fbs import package_text, read_fbs
from schemas.from_lists import add_tables
from schemas.tables import constants, field_numbers, schema_files, snake_case

SCALAR_TYPES = "executorch/exir/_serialize/scalar_type.fbs"
PROGRAM = "executorch/exir/_serialize/program.fbs"
DATA = "executorch/extension/flat_tensor/serialize/flat_tensor.fbs"
READ = (
    "Program ExecutionPlan EValue Tensor ExtraTensorInfo Chain Instruction Operator KernelCall "
    "DelegateCall MoveCall JumpFalseCall FreeCall BackendDelegate BackendDelegateDataReference "
    "AllocationDetails "
    "BackendDelegateInlineData CompileSpec Buffer DataSegment SubsegmentOffsets FrameList Frame"
)
# The first .ptd files, which have the same identifier and version as today's.
EARLY_DATA = {
    "EarlyFlatTensor": "version:uint32 tensor_alignment:uint32 tensors:TensorMetadata* "
    "segments:DataSegment* named_data:EarlyNamedData*",
    "TensorMetadata": "fully_qualified_name:string scalar_type:ScalarType sizes:int32* "
    "dim_order:uint8* segment_index:uint32 offset:uint64",
    "DataSegment": "offset:uint64 size:uint64",
    "EarlyNamedData": "key:string segment_index:uint32",
}


def generate() -> dict[str, str]:
    program = read_fbs(package_text("executorch", SCALAR_TYPES, PROGRAM))
    numbers = field_numbers(program, "pte", READ.split())
    for prefix, union in ("pte_kind", "KernelTypes"), ("pte_call", "InstructionArguments"):
        tags = {
            snake_case(name.removesuffix("Call")): n for name, n in program.enums[union].items()
        }
        numbers += constants(prefix, tags)
    numbers += constants("pte_scalar", program.enums["ScalarType"])

    data = read_fbs(package_text("executorch", SCALAR_TYPES, DATA))
    add_tables(data, EARLY_DATA, first=0, enum_type="INT8")
    read = ["FlatTensor", "NamedData", "TensorLayout", "EarlyFlatTensor", "TensorMetadata"]
    return schema_files(
        "formats/pte/pte_schema", ["executorch"], program, {"pte_schema": "Program"}, numbers
    ) | schema_files(
        "formats/pte/ptd_schema",
        ["executorch"],
        data,
        {"ptd_schema": "FlatTensor", "ptd_early_schema": "EarlyFlatTensor"},
        field_numbers(data, "ptd", read),
    )
