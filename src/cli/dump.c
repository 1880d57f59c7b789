#include "command.h"

static const flag FLAGS[] = {
    {"full", 0, NULL, "Do not shorten long arrays, strings and data"},
    {NULL},
};

static nnprobe_status print(const invocation *call, nnprobe_error *err)
{
    const char *path = call->operands[0];
    return call->wants_json ? nnprobe_dump_json(path, stdout, err)
                            : nnprobe_dump_text(path, call->options, stdout, err);
}

const command DUMP_COMMAND = {
    .name = "dump",
    .summary = "Every field that a model file stores",
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .description = "Shows a file field by field, under the names of its format's schema. It "
                   "works on files that other commands refuse, and shows a damaged file up to "
                   "the damage.",
    .examples = "  nnprobe dump model.tflite | less\n"
                "  nnprobe dump model.onnx --full\n"
                "  nnprobe dump model.circle --json | jq '.subgraphs[0].operators[3]'\n",
    .flags = {FLAGS},
    .print = print,
};
