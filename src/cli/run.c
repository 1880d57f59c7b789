#include "command.h"

static const flag FLAGS[] = {
    {"output", 'o', "PATH",
     "Save the outputs: to OUT.npz, to OUT.npy if there is only one, or to a folder, as ONNX "
     "tensors named output_N.pb"},
    {"trace", 0, "FILE.npz", "Save every tensor that is fed or computed"},
    {"dequantize", 0, NULL, "Show and save quantized tensors as real values"},
    {NULL},
};

const command RUN_COMMAND = {
    .name = "run",
    .summary = "Run a model, and show or save what it computes",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .description = "Runs a model on each sample, and shows the type, shape, range and first or "
                   "highest values of its outputs. In saved files, several samples stack on a new "
                   "leading axis.",
    .examples = "  nnprobe run model.onnx -i x.npy -o outputs.npz\n"
                "  nnprobe run model.tflite -i photo.jpg --mean 127.5 --std 127.5\n"
                "  nnprobe run model.onnx -i ids=ids.npy -i mask=mask.npy --trace trace.npz\n"
                "  nnprobe run model.onnx --shape image=1x3x224x224 --samples 4\n",
    .flags = {INPUT_FLAGS, FLAGS},
    .question = nnprobe_run,
};
