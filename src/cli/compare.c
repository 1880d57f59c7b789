#include "command.h"

#include <stdlib.h>

static nnprobe_status execute(const invocation *call, nnprobe_report **out, nnprobe_error *err)
{
    size_t count = call->operand_count;
    nnprobe_model **models = calloc(count, sizeof *models);
    if (!models)
        return fail(err, NNPROBE_ERROR_LIMIT, "out of memory");
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < count && status == NNPROBE_OK; i++)
        status = nnprobe_model_open(call->operands[i], call->options, &models[i], err);
    if (status == NNPROBE_OK)
        status = nnprobe_compare(models[0], (const nnprobe_model *const *)models + 1, count - 1,
                                 call->options, out, err);
    for (size_t i = 0; i < count; i++)
        nnprobe_model_close(models[i]);
    free(models);
    return status;
}

const command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "Find the node at which two models' numbers part, and say why",
    .operands = "REFERENCE CANDIDATE...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .description = "Runs a reference model and each candidate on the same samples, pairs their "
                   "tensors, and measures the error that each node adds. The verdict is match, "
                   "noise or fault; a fault names its node and exits with 1. Without -i, it uses "
                   "8 random samples.",
    .examples = "  nnprobe compare float.onnx int8.onnx -i samples.npz\n"
                "  nnprobe compare float.tflite int8.tflite -i photos/ --std 255\n"
                "  nnprobe compare float.onnx a.tflite b.tflite --samples 32 --json\n",
    .flags = {INPUT_FLAGS},
    .execute = execute,
};
