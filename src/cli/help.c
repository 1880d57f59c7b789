#include "help.h"

#include <string.h>

enum { WIDTH = 80, FLAG_COLUMN = 28 };

/* The cursor is at `margin`. */
static void print_wrapped(FILE *out, const char *words, int margin)
{
    while ((int)strlen(words) > WIDTH - margin) {
        int length = WIDTH - margin;
        while (length > 1 && words[length] != ' ')
            length--;
        fprintf(out, "%.*s\n%*s", length, words, margin, "");
        words += length + 1;
    }
    fprintf(out, "%s\n", words);
}

void print_overview(FILE *out)
{
    fputs("nnprobe shows what is in a neural-network model file, and where it goes wrong.\n\n"
          "Usage: nnprobe COMMAND [FLAGS] ...\n\nCommands:\n",
          out);
    for (const command *const *c = COMMANDS; *c; c++)
        fprintf(out, "  %-9s %s\n", (*c)->name, (*c)->summary);
    fputs("\nExamples:\n"
          "  nnprobe info model.onnx\n"
          "  nnprobe run model.tflite -i photo.jpg\n"
          "  nnprobe compare float.onnx int8.onnx -i samples.npz\n\n"
          "Exit status: 0 nothing wrong, 1 a fault was found, 2 the job could not be done.\n"
          "See also nnprobe COMMAND --help and nnprobe --version.\n",
          out);
}

static void print_flag(FILE *out, const flag *f)
{
    int used = f->letter ? fprintf(out, "  -%c, ", f->letter) : fprintf(out, "      ");
    used += fprintf(out, "--%s %s", f->name, f->value ? f->value : "");
    fprintf(out, "%*s", used < FLAG_COLUMN ? FLAG_COLUMN - used : 1, "");
    print_wrapped(out, f->help, FLAG_COLUMN);
}

void print_command_help(FILE *out, const command *c)
{
    fprintf(out, "Usage: nnprobe %s %s [FLAGS]\n\n", c->name, c->operands);
    print_wrapped(out, c->description, 0);
    fputs("\nFlags:\n", out);
    const flag *f;
    for (size_t i = 0; (f = command_flag(c, i)); i++)
        print_flag(out, f);
    fprintf(out, "\nExamples:\n%s", c->examples);
}
