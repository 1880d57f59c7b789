"""Caffe2's NetDef. The numbers are those of PyTorch 1.x, the last to include Caffe2."""

from schemas.from_lists import add_enums, add_tables
from schemas.tables import Schema, field_numbers, schema_files

ENUMS = {
    "DataType": "UNDEFINED FLOAT INT32 BYTE STRING BOOL UINT8 INT8 UINT16 INT16 INT64 FLOAT16=12 "
    "DOUBLE ZERO_COLLISION_HASH",
    "StorageType": "TYPED=1 RAW EXTERNAL NO_CONTENT",
    "SourceType": "INLINE_CONTAINER SIMPLE_FILE",
    "DeviceType": "CPU CUDA MKLDNN OPENGL OPENCL IDEEP HIP FPGA",
}
TABLES = {
    "Net": "name:string op:Operator* type:string num_workers:int32 device_option:Device "
    "arg:Argument* external_input:string* external_output:string* partition_info:Partition*",
    "Operator": "input:string* output:string* name:string type:string arg:Argument* "
    "device_option:Device engine:string control_input:string* is_gradient_op:bool "
    "debug_info:string domain:string op_version:int64",
    "Argument": "name:string f:float32 i:int64 s:bytes floats:float32* ints:int64* strings:bytes* "
    "n:Net nets:Net* t:Tensor tensors:Tensor* qtensors:Qtensor*",
    "Tensor": "dims:int64* data_type:DataType float_data:float32* int32_data:int32* "
    "byte_data:bytes string_data:bytes* name:string device_detail:Device double_data:float64* "
    "int64_data:int64* segment:Segment storage_type:StorageType raw_data:bytes "
    "external_data:ExternalData data_format:uint32",
    "Qtensor": "dims:int64* precision:int32 scale:float64 bias:float64 is_signed:bool data:int32* "
    "name:string data_type:DataType scales:float64* biases:float64* axis:int32 is_multiparam:bool",
    "Segment": "begin:int64 end:int64",
    "ExternalData": "source_type:SourceType record_id:string offset:int64 strides:int64* "
    "record_size:uint64",
    # Older text files have cuda_gpu_id where newer ones have device_id.
    "Device": "device_type:DeviceType device_id:int32 random_seed:uint32 node_name:string "
    "numa_node_id:int32 extra_info:string* cuda_gpu_id=2:int32",
    "Partition": "name:string device_id:int32* extra_info:string backend_options:Backend*",
    "Backend": "backend_name:string option:Option*",
    "Option": "key:string val:string",
}


def net_schema() -> Schema:
    schema = Schema()
    add_enums(schema, ENUMS)
    add_tables(schema, TABLES, first=1, enum_type="INT32")
    return schema


def generate() -> dict[str, str]:
    schema = net_schema()
    read = ["Net", "Operator", "Argument", "Tensor", "Qtensor", "Device"]
    numbers = field_numbers(schema, "caffe2", read)
    return schema_files("formats/caffe2/schema", [], schema, {"caffe2_net_schema": "Net"}, numbers)
