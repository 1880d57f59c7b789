#include "command.h"

static const flag FLAGS[] = {
    {"try", 0, "SCHEME[,SCHEME]",
     "Show what float weights would lose and save: int8, uint8, int8-channel, int4-group32, fp16, "
     "bf16 and the like"},
    {NULL},
};

const command QUANT_COMMAND = {
    .name = "quant",
    .summary = "How a model is quantized, and how well",
    .operands = "MODEL [SELECTOR...]",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .description = "Shows the scales, zero points and real ranges around each quantized node, how "
                   "its weights use their levels, the float islands, requantizations and "
                   "observed ranges. " SELECTOR_HELP,
    .examples = "  nnprobe quant model.tflite\n"
                "  nnprobe quant model.onnx op:Conv --json\n"
                "  nnprobe quant float.onnx --try int8,int8-channel,int4-group32,fp16\n",
    .flags = {FLAGS, SURVEY_FLAGS},
    .question = nnprobe_quant,
};
